package command

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"logitgate/internal/cli/display"
	"logitgate/internal/cli/input"
	"logitgate/internal/cli/translate"
	"logitgate/internal/spec/bundle"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// Translate rewrites a schema or tools for a provider's strict mode.
type Translate struct {
	To    string `required:"" enum:"openai,anthropic,gemini,mcp,vllm" placeholder:"DIALECT" help:"The target: openai, anthropic, gemini, mcp or vllm."`
	JSON  bool   `name:"json" help:"List the changes as JSON lines."`
	Exact bool   `help:"Exit with 1 if the meaning changes at all."`
	Path  string `arg:"" name:"file" help:"A schema, tools, a request or an OpenAPI document, as JSON or YAML. FILE#NAME is one component."`
}

// Run runs the command. It returns ErrFindings if the target would refuse the result.
func (t *Translate) Run() error { return t.run(os.Stdout, os.Stderr) }

// changeLine is a change, with the file of its pointer if that is not the one given.
type changeLine struct {
	translate.Change `json:",inline"`
	File             string `json:"file,omitzero"`
}

func (t *Translate) run(out, messages io.Writer) error {
	file, _ := input.Split(t.Path)
	info, err := input.Stat(file)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}
	if info.IsDir() {
		return fmt.Errorf("%w: %s is a folder; translate takes one file", ErrUsage, file)
	}
	result, changes, failures := t.translate()
	if result != nil {
		if err := writeIndented(out, result); err != nil {
			return err
		}
	}
	p := &printer{out: escapedLines{messages}}
	for _, change := range changes {
		if t.JSON {
			p.json(change)
		} else {
			p.linef(p.out, "%s: #%s: %s: %s", cmp.Or(change.File, file), change.Pointer, change.Effect, change.Message)
		}
	}
	if failures != nil {
		return errors.Join(failures...)
	}
	return p.status(slices.ContainsFunc(changes, func(c changeLine) bool {
		return c.Effect == translate.Exceeds || t.Exact && c.Effect != translate.Ignores
	}))
}

// translate returns the translation. That of a whole OpenAPI document has each component that did not fail, by name.
func (t *Translate) translate() (result *jsonvalue.Value, changes []changeLine, failures []error) {
	listed := map[changeLine]bool{} // a part that many components share is listed once
	for document := range input.Documents(t.Path) {
		translated, lines, err := translateDocument(document, t.To)
		if err != nil {
			failures = append(failures, errors.New(display.Escape(document.Name+": "+err.Error())))
			continue
		}
		if component, ok := strings.CutPrefix(document.Name, t.Path+"#"); ok {
			translated = result.With(component, translated)
		}
		result = translated
		for _, line := range lines {
			if !listed[line] {
				listed[line] = true
				changes = append(changes, line)
			}
		}
	}
	return result, changes, failures
}

func translateDocument(document input.Document, to string) (*jsonvalue.Value, []changeLine, error) {
	if why, ok := errors.AsType[*bundle.Error](document.Err); ok {
		return nil, nil, refusal.New(why.Cause, refusal.At(why.From(document.File)), "%s", why.Message)
	}
	if document.Err != nil {
		return nil, nil, document.Err
	}
	result, changes, err := translate.Translate(document.Value, to)
	if why, ok := errors.AsType[*refusal.Error](err); ok {
		why.Pointer = document.Locate(why.Pointer).From(document.File)
	}
	lines := make([]changeLine, len(changes))
	for i, change := range changes {
		place := document.Locate(change.Pointer)
		change.Pointer = place.Pointer
		lines[i].Change = change
		if place.File != document.File {
			lines[i].File = place.File
		}
	}
	return result, lines, err
}

func writeIndented(out io.Writer, v *jsonvalue.Value) error {
	var indented bytes.Buffer
	compact := display.Escape(v.Compact())
	if err := json.Indent(&indented, []byte(compact+"\n"), "", "  "); err != nil {
		return err
	}
	_, err := indented.WriteTo(out)
	return err
}
