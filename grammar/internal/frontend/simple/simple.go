// Package simple reads the specs that are one regular text: a regex, and a choice among strings.
package simple

import (
	"crypto/sha256"
	"slices"
	"unicode/utf8"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/dialect"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// maxChoiceBytes leaves room for several hundred thousand names.
const maxChoiceBytes = 16 << 20

type regex struct{ dialect.Regex }

// ParseRegex reads a regular expression that the whole output must match. Its errors are *refusal.Error.
func ParseRegex(text string, meter *work.Compile) (cfg.Source, error) {
	rewritten, err := dialect.Whole(text)
	if err != nil {
		return nil, err
	}
	meter.Spend(dialect.Work(text, rewritten))
	return regex{rewritten}, nil
}

func (r regex) Digest() [32]byte { return sha256.Sum256([]byte(r.Regex)) }

func (regex) Notes() []schema.Note { return nil }

func (r regex) Lower(b *cfg.Builder) (*cfg.Node, error) {
	expr, err := r.Compile(b.Exprs)
	if err != nil {
		return nil, err
	}
	return cfg.Text(expr), nil
}

// A choice holds texts that are sorted and distinct.
type choice struct{ texts []string }

// ParseChoice reads a JSON array of strings, one of which the output must be. Its errors are *refusal.Error.
func ParseChoice(text string, meter *work.Compile) (cfg.Source, error) {
	if len(text) > maxChoiceBytes {
		return nil, refusal.New(refusal.TooLarge, refusal.Place{},
			"the choice has %d bytes; the limit is %d", len(text), maxChoiceBytes)
	}
	cfg.ChargeJSON(meter, text)
	list, err := jsonvalue.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, refusal.New(refusal.Malformed, refusal.Place{}, "a choice must be a JSON array of at least one string")
	}
	texts := make([]string, len(list.Items))
	for i, item := range list.Items {
		if item.Kind != jsonvalue.String {
			return nil, refusal.New(refusal.Malformed, refusal.At(item.Pointer()), "a choice must be a string, not %s", item.Kind)
		}
		if !utf8.ValidString(item.Text) {
			return nil, refusal.New(refusal.Malformed, refusal.At(item.Pointer()), "a choice cannot hold a lone surrogate")
		}
		texts[i] = item.Text
	}
	slices.Sort(texts)
	return choice{slices.Compact(texts)}, nil
}

func (c choice) Digest() [32]byte {
	var quoted []byte
	for _, text := range c.texts {
		quoted = jsonvalue.AppendQuoted(quoted, text)
	}
	return sha256.Sum256(quoted)
}

func (choice) Notes() []schema.Note { return nil }

func (c choice) Lower(b *cfg.Builder) (*cfg.Node, error) {
	return cfg.Text(b.Exprs.OneOf(c.texts)), nil
}
