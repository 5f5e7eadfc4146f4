package command

import (
	"fmt"
	"io"
	"os"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/cli/display"
	"logitgate/internal/cli/input"
)

// Show prints what grammars are lowered to.
type Show struct {
	Tokenizer string `required:"" placeholder:"T" help:"A tokenizer.json, a model folder or a Hugging Face model name."`
	OptionFlags
	Paths []string `arg:"" name:"path" help:"Schemas, OpenAPI documents, .gbnf or .lark grammars, case files, or folders of them. FILE#NAME is one component."`
}

// Run runs the command. It returns ErrFindings if any grammar is refused.
func (s *Show) Run() error { return s.run(os.Stdout, os.Stderr) }

func (s *Show) run(out, messages io.Writer) error {
	options, err := s.options()
	if err != nil {
		return err
	}
	files, err := listRoots(s.Paths, input.SpecExtensions)
	if err != nil {
		return err
	}
	vocabulary, err := loadVocabulary(s.Tokenizer)
	if err != nil {
		return err
	}
	compiler := grammar.NewCompiler(vocabulary, 0)

	p := newPrinter(out, messages, len(files))
	failed := false
	gap := "" // before a heading
	for _, file := range files {
		for name, cases := range input.Specs(file, options) {
			for index, c := range cases {
				label := name
				if len(cases) > 1 {
					label = fmt.Sprintf("%s[%d]", name, index)
				}
				text, notes, err := showCase(compiler, c.Case)
				if text != "" {
					p.linef(out, "%s# %s\n%s", gap, display.Printable(label), strings.TrimSuffix(text, "\n"))
					gap = "\n"
				}
				p.notes(messages, label, c.PlaceNotes(notes))
				if err != nil {
					p.linef(messages, "%s: %s", display.Printable(label), display.Printable(c.PlaceError(err).Error()))
					failed = true
				}
				if p.err != nil {
					return p.err
				}
			}
		}
		p.fileDone()
	}
	return p.status(failed)
}

// showCase returns a case's lowered grammar, and why it is refused. It can return both, since the grammar is a help
// in understanding the refusal.
func showCase(compiler *grammar.Compiler, c casefile.Case) (string, []grammar.Note, error) {
	if c.Err != nil {
		return "", nil, c.Err
	}
	source, err := grammar.Parse(c.Spec)
	if err != nil {
		return "", nil, err
	}
	text, err := compiler.Print(source)
	if err != nil {
		return "", source.Notes(), err
	}
	_, err = compiler.Compile(source)
	return text, source.Notes(), err
}
