package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"logitgate/internal/cli/display"
	"logitgate/internal/cli/input"
	"logitgate/internal/cli/translate"
)

// Translate rewrites a schema or tools for a provider's strict mode.
type Translate struct {
	To    string `required:"" enum:"openai,anthropic,gemini,mcp,vllm" placeholder:"DIALECT" help:"The target: openai, anthropic, gemini, mcp or vllm."`
	JSON  bool   `name:"json" help:"List the changes as JSON lines."`
	Exact bool   `help:"Exit with 1 if the meaning changes at all."`
	Path  string `arg:"" name:"file" help:"A schema, tools or a request, as JSON or YAML."`
}

// Run runs the command. It returns ErrFindings if the target would refuse the result.
func (t *Translate) Run() error { return t.run(os.Stdout, os.Stderr) }

func (t *Translate) run(out, messages io.Writer) error {
	info, err := os.Stat(t.Path)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}
	if info.IsDir() {
		return fmt.Errorf("%w: %s is a folder; translate takes one file", ErrUsage, t.Path)
	}
	changes, err := t.translate(out)
	if err != nil {
		return errors.New(display.Escape(t.Path + ": " + err.Error()))
	}
	p := &printer{out: escapedLines{messages}}
	for _, change := range changes {
		if t.JSON {
			p.json(change)
		} else {
			p.linef(p.out, "%s: #%s: %s: %s", t.Path, change.Pointer, change.Effect, change.Message)
		}
	}
	return p.status(slices.ContainsFunc(changes, func(c translate.Change) bool {
		return c.Effect == translate.Exceeds || t.Exact && c.Effect != translate.Ignores
	}))
}

func (t *Translate) translate(out io.Writer) ([]translate.Change, error) {
	document, err := input.ReadDocument(t.Path)
	if err != nil {
		return nil, err
	}
	result, changes, err := translate.Translate(document, t.To)
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	compact := display.Escape(result.Compact())
	if err := json.Indent(&indented, []byte(compact+"\n"), "", "  "); err != nil {
		return nil, err
	}
	_, err = indented.WriteTo(out)
	return changes, err
}
