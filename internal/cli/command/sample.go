package command

import (
	"fmt"
	"io"
	"os"
	"slices"

	"logitgate/grammar"
	"logitgate/internal/cli/input"
	"logitgate/internal/cli/randomwalk"
	"logitgate/vocab"
)

// Sample prints random outputs of grammars, drawn through a tokenizer's real masks.
type Sample struct {
	Tokenizer string `required:"" placeholder:"T" help:"A tokenizer.json, a model folder or a Hugging Face model name."`
	Count     int    `short:"n" default:"1" help:"Outputs for each grammar."`
	Seed      int64  `default:"0" help:"The same seed gives the same outputs."`
	MaxTokens *int   `placeholder:"M" help:"Each output is valid within this many tokens, not counting a stop token."`
	OptionFlags
	Paths []string `arg:"" name:"path" help:"Schemas, OpenAPI documents, .gbnf or .lark grammars, case files, or folders of them. FILE#NAME is one component."`
}

// Run runs the command. It returns ErrFindings if any line holds an error.
func (s *Sample) Run() error { return s.run(os.Stdout, os.Stderr) }

type sampleLine struct {
	File  string  `json:"file"`
	Index *int    `json:"index,omitzero"`
	Text  *string `json:"text,omitzero"`
	Error string  `json:"error,omitzero"`
}

func (s *Sample) run(out, messages io.Writer) error {
	if s.Count < 1 {
		return fmt.Errorf("%w: -n must be at least 1", ErrUsage)
	}
	if s.MaxTokens != nil && *s.MaxTokens < 0 {
		return fmt.Errorf("%w: --max-tokens must not be negative", ErrUsage)
	}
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
	for _, file := range files {
		for name, cases := range input.Specs(file, options) {
			for index, c := range cases {
				line := sampleLine{File: name}
				if len(cases) > 1 {
					line.Index = &index
				}
				walk, notes := s.prepare(vocabulary, compiler, c)
				p.notes(messages, name, c.PlaceNotes(notes))
				if !s.print(p, line, walk) {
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

// print writes the outputs of one case as lines that start like the given one. It reports whether none has failed.
func (s *Sample) print(p *printer, start sampleLine, walk randomwalk.Source) bool {
	ok := true
	for i := 0; i < s.Count && p.err == nil; i++ {
		line := start
		if text, err := walk(); err != nil {
			line.Error = err.Error()
			ok = false
		} else {
			line.Text = &text
		}
		p.json(line)
	}
	return ok
}

// prepare returns the source of a case's outputs. For a case that is refused, it gives the reason each time.
func (s *Sample) prepare(v *vocab.Vocabulary, compiler *grammar.Compiler, c input.Case) (randomwalk.Source, []grammar.Note) {
	refuse := func(err error) randomwalk.Source {
		return func() (string, error) { return "", c.PlaceError(err) }
	}
	if c.Err != nil {
		return refuse(c.Err), nil
	}
	source, err := grammar.Parse(c.Spec)
	if err != nil {
		return refuse(err), nil
	}
	g, err := compiler.Compile(source)
	if err != nil {
		return refuse(err), source.Notes()
	}
	walk, err := s.source(v, g, c)
	if err != nil {
		return refuse(err), source.Notes()
	}
	return walk, slices.Concat(source.Notes(), g.Notes())
}

func (s *Sample) source(v *vocab.Vocabulary, g *grammar.Grammar, c input.Case) (randomwalk.Source, error) {
	prompt, err := v.Encode(c.Prompt)
	if err != nil {
		return nil, err
	}
	start, seed := g.StartAfter(prompt), uint64(s.Seed)
	walk, err := randomwalk.For(v, g, start, c.Spec, seed)
	if err != nil || s.MaxTokens == nil {
		return walk, err
	}
	return randomwalk.Within(v, start, *s.MaxTokens, seed, walk)
}
