package command

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"logitgate/internal/cli/display"
	"logitgate/internal/cli/input"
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
	files, err := listFiles(l.Paths, input.DocumentExtensions)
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
		p.linef(p.out, "%s in %s", display.Count(found, "finding"), display.Count(len(files), "file"))
	}
	return p.status(found > 0)
}

func lintFile(path string) []lint.Finding {
	document, err := input.ReadDocument(path)
	if err != nil {
		return []lint.Finding{lint.Unreadable(err)}
	}
	return lint.Check(document)
}
