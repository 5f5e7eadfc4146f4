package command

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"logitgate/grammar"
	"logitgate/internal/cli/display"
)

// A printer writes a command's lines, above a progress bar if its messages go to a terminal.
type printer struct {
	out, messages io.Writer
	bar           *progressbar.ProgressBar
	err           error // of the first line that could not be written
}

func newPrinter(out, messages io.Writer, files int) *printer {
	return &printer{out: out, messages: messages, bar: progressbar.NewOptions(files,
		progressbar.OptionSetWriter(messages),
		progressbar.OptionSetVisibility(isTerminal(messages)),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish())}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// The bar is decoration, so its errors are dropped.
func (p *printer) fileDone() { _ = p.bar.Add(1) }

// linef writes a line to one of the printer's streams. After an error it writes nothing, and status returns the error.
func (p *printer) linef(w io.Writer, format string, args ...any) {
	if isTerminal(w) {
		_ = p.bar.Clear()
	}
	if p.err == nil {
		_, p.err = fmt.Fprintf(w, format+"\n", args...)
	}
}

func (p *printer) json(record any) {
	line, err := json.Marshal(record,
		jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		p.err = err
	}
	p.linef(p.out, "%s", line)
}

func (p *printer) notes(w io.Writer, place string, notes []grammar.Note) {
	for _, note := range notes {
		reference := display.Printable(asReference(note.Pointer))
		p.linef(w, "%s: note: %s: %s", display.Printable(place), reference, display.Printable(note.Message))
	}
}

// asReference puts # before a pointer, unless that starts with the name of another file.
func asReference(pointer string) string {
	if pointer == "" || pointer[0] == '/' && !strings.Contains(pointer, "#") {
		return "#" + pointer
	}
	return pointer
}

// status returns what the command ends with.
func (p *printer) status(findings bool) error {
	if p.err == nil && findings {
		return ErrFindings
	}
	return p.err
}

// escapedLines takes one line in each write, and keeps the names in it from steering a terminal or forging a line.
type escapedLines struct{ w io.Writer }

func (e escapedLines) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(e.w, display.Escape(strings.TrimSuffix(string(line), "\n")))
	return len(line), err
}
