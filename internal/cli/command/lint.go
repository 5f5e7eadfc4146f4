package command

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"logitgate/internal/cli/lint"
)

// Lint finds what makes a schema or a tool hard for a model.
type Lint struct {
	JSON    bool     `name:"json" help:"Print one JSON line for each finding."`
	Disable []string `placeholder:"RULE" help:"Rules to turn off."`
	Paths   []string `arg:"" name:"path" help:"Schemas, tools or requests, as JSON or YAML, or folders of them."`
}

type lintLine struct {
	File    string `json:"file"`
	Pointer string `json:"pointer"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Run runs the command. It returns ErrFindings if there are any.
func (l *Lint) Run() error { return l.run(os.Stdout, os.Stderr) }

func (l *Lint) run(out, _ io.Writer) error {
	for _, rule := range l.Disable {
		if !slices.Contains(lint.Rules, rule) {
			return fmt.Errorf("%w: --disable takes %s; not %q", ErrUsage, strings.Join(lint.Rules, ", "), rule)
		}
	}
	files, err := listFiles(l.Paths, documentExtensions)
	if err != nil {
		return err
	}
	p := &printer{out: escapedLines{out}}
	found := 0
	for _, file := range files {
		for _, f := range lintFile(file) {
			if slices.Contains(l.Disable, f.Rule) {
				continue
			}
			found++
			if l.JSON {
				p.json(lintLine{file, f.Pointer, f.Rule, f.Message, f.Fix})
			} else {
				p.linef(p.out, "%s: #%s: %s: %s", file, f.Pointer, f.Rule, f.Message)
				p.linef(p.out, "    fix: %s", f.Fix)
			}
		}
	}
	if !l.JSON {
		p.linef(p.out, "%s in %s", countOf(found, "finding"), countOf(len(files), "file"))
	}
	return p.status(found > 0)
}

func lintFile(path string) []lint.Finding {
	document, err := readDocument(path)
	if err != nil {
		return []lint.Finding{lint.Unreadable(err)}
	}
	return lint.Check(document)
}

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// escapedLines takes one line in each write, and keeps the names in it from steering a terminal or forging a line.
type escapedLines struct{ w io.Writer }

func (e escapedLines) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(e.w, escapeControls(strings.TrimSuffix(string(line), "\n")))
	return len(line), err
}

// escapeControls writes control characters as \uXXXX, which leaves one line of JSON with the same meaning.
func escapeControls(s string) string {
	var escaped strings.Builder
	for _, r := range s {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
