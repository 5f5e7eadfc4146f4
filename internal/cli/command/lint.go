package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"logitgate/internal/cli/display"
	"logitgate/internal/cli/input"
	"logitgate/internal/cli/lint"
	"logitgate/internal/spec/bundle"
)

// Lint finds what makes a schema or a tool hard for a model.
type Lint struct {
	JSON    bool     `name:"json" help:"Print one JSON line for each finding."`
	Disable []string `placeholder:"RULE" help:"Rules to turn off."`
	Paths   []string `arg:"" name:"path" help:"Schemas, tools, requests or OpenAPI documents, as JSON or YAML, or folders of them. FILE#NAME is one component."`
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
	files, err := listRoots(l.Paths, input.DocumentExtensions)
	if err != nil {
		return err
	}
	p := &printer{out: out}
	if l.JSON {
		p.out = escapedLines{out}
	}
	found := map[lintLine]bool{} // a part that many schemas share is reported once
	for _, file := range files {
		for document := range input.Documents(file) {
			for _, line := range lintDocument(document) {
				if found[line] || slices.Contains(l.Disable, line.Rule) {
					continue
				}
				found[line] = true
				l.print(p, line)
			}
		}
	}
	if !l.JSON {
		p.linef(p.out, "%s in %s", display.Count(len(found), "finding"), display.Count(len(files), "file"))
	}
	return p.status(len(found) > 0)
}

func (l *Lint) print(p *printer, line lintLine) {
	if l.JSON {
		p.json(line)
		return
	}
	p.linef(p.out, "%s: #%s: %s: %s", display.Escape(line.File), display.Escape(line.Pointer), p.paint(yellow, line.Rule),
		display.Escape(line.Message))
	p.linef(p.out, "    %s %s", p.paint(green, "fix:"), display.Escape(line.Fix))
}

// lintDocument returns the findings, each in the file where its cause was written.
func lintDocument(document input.Document) (lines []lintLine) {
	if why, ok := errors.AsType[*bundle.Error](document.Err); ok {
		f := lint.Unreadable(errors.New(why.Message))
		return []lintLine{{why.File, why.Pointer, f.Rule, f.Message, f.Fix}}
	}
	if document.Err != nil {
		f := lint.Unreadable(document.Err)
		return []lintLine{{document.File, f.Pointer, f.Rule, f.Message, f.Fix}}
	}
	for _, f := range lint.Check(document.Value) {
		place := document.Locate(f.Pointer)
		lines = append(lines, lintLine{place.File, place.Pointer, f.Rule, f.Message, f.Fix})
	}
	return lines
}
