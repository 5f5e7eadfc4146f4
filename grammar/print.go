package grammar

import (
	"context"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
)

// Print returns what a source is lowered to, for people to read: a JSON Schema's normal form, or else the rules of a
// grammar and then the normal form of each schema in it. Reasoning is shown as for a prompt that says nothing of it.
// The layout may change between releases.
//
// Print builds no machine, so it can show a grammar that Compile refuses. Its errors are of type *Error.
func (c *Compiler) Print(s *Source) (text string, err error) {
	err = counted(context.Background(), s.work, func(meter *work.Compile) (err error) {
		text, err = s.print(c.builder(s, meter))
		return err
	})
	return text, s.explained(err)
}

func (s *Source) print(b *cfg.Builder) (string, error) {
	think := s.think(b.Vocabulary)
	if s.schema != nil && think.End == "" {
		result, err := cfg.JSON(s.schema, b.Options, refusal.Place{}).Normalize(b)
		if err != nil {
			return "", err
		}
		return normal.Print(result.Root, "json"), nil
	}
	root, err := s.lower(b)
	if err != nil {
		return "", err
	}
	if think.End != "" {
		roots, _ := think.before(b, root)
		root = roots[undecided]
	}
	return cfg.Print(b, root), nil
}
