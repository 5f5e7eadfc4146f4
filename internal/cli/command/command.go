// Package command holds the bodies of logitgate's commands, as structs that kong fills and runs.
package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/vocab"
)

var (
	// ErrFindings means exit status 1. The findings have been printed.
	ErrFindings = errors.New("there are findings")
	// ErrUsage means exit status 2. The error that wraps it says what is wrong with the call.
	ErrUsage = errors.New("wrong call")
)

// loadVocabulary also catches an empty variable, which satisfies a required flag.
func loadVocabulary(tokenizer string) (*vocab.Vocabulary, error) {
	if tokenizer == "" {
		return nil, fmt.Errorf("%w: --tokenizer is empty", ErrUsage)
	}
	return vocab.Load(tokenizer)
}

// OptionFlags are the flags that set a grammar's options.
type OptionFlags struct {
	Order      string `enum:"declared,loose,any" default:"loose" help:"Order of an object's keys: declared, loose (optional keys come anywhere) or any."`
	Objects    string `enum:"open,closed" default:"closed" help:"With closed, an object that declares a property takes no others unless its schema allows them. With open, it takes any."`
	Whitespace string `enum:"flexible,compact,spaced" default:"flexible" help:"Blanks outside strings: flexible, compact or spaced."`
}

func (f OptionFlags) options() (grammar.Options, error) {
	var options grammar.Options
	err := errors.Join(
		casefile.SetOption(&options, "order", f.Order),
		casefile.SetOption(&options, "objects", f.Objects),
		casefile.SetOption(&options, "whitespace", f.Whitespace))
	return options, err
}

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

func (p *printer) linef(w io.Writer, format string, args ...any) {
	if isTerminal(w) {
		_ = p.bar.Clear()
	}
	if p.err == nil {
		_, p.err = fmt.Fprintf(w, format+"\n", args...)
	}
}

func (p *printer) json(record any) {
	line, err := json.Marshal(record, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		p.err = err
	}
	p.linef(p.out, "%s", line)
}

func (p *printer) notes(w io.Writer, place string, notes []grammar.Note) {
	for _, note := range notes {
		p.linef(w, "%s: note: #%s: %s", printable(place), printable(note.Pointer), printable(note.Message))
	}
}

// status returns what the command ends with.
func (p *printer) status(findings bool) error {
	if p.err == nil && findings {
		return ErrFindings
	}
	return p.err
}
