package command

import (
	"fmt"
	"io"
	"os"

	"logitgate/grammar"
	"logitgate/internal/cli/input"
)

// Tag prints the structural tag that a tools spec lowers to.
type Tag struct {
	Tokenizer string `required:"" placeholder:"T" help:"A tokenizer.json, a model folder or a Hugging Face model name."`
	Path      string `arg:"" name:"file" help:"A tools spec or an array of tools, as JSON or YAML."`
}

// Run runs the command.
func (t *Tag) Run() error { return t.run(os.Stdout, os.Stderr) }

func (t *Tag) run(out, _ io.Writer) error {
	if _, err := input.Stat(t.Path); err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}
	document, err := input.ReadDocument(t.Path)
	if err != nil {
		return fmt.Errorf("%s: %w", t.Path, err)
	}
	vocabulary, err := loadVocabulary(t.Tokenizer)
	if err != nil {
		return err
	}
	tag, err := grammar.PrintTools(document.Compact(), vocabulary)
	if err != nil {
		return fmt.Errorf("%s: %w", t.Path, err)
	}
	_, err = fmt.Fprintln(out, tag)
	return err
}
