package validate

import (
	"context"

	"logitgate/grammar"
	"logitgate/internal/observe/tracing"
)

// A Language is the set of texts that a spec of any kind allows.
type Language struct {
	Notes   []grammar.Note // about the spec
	grammar *grammar.Grammar
}

// Language compiles a spec, unless ctx ends first.
func (c *Cache) Language(ctx context.Context, spec grammar.Spec) (_ *Language, err error) {
	ctx, span := tracing.Start(ctx, "compile")
	defer func() { endCompile(span, err) }()
	source, err := grammar.ParseContext(ctx, spec)
	if err != nil {
		return nil, err
	}
	compiled, err := c.engine.CompileContext(ctx, source)
	if err != nil {
		return nil, err
	}
	return &Language{Notes: source.Notes(), grammar: compiled}, nil
}

// Bytes returns about how much memory the compiled spec holds.
func (l *Language) Bytes() int64 { return l.grammar.Footprint() }

// Validate returns a problem if a text is not in the language, or if that cannot be decided within the limits or
// before ctx ends. Its error is that of admit, which it asks for more bytes as its memory grows.
func (l *Language) Validate(ctx context.Context, text string, admit func(bytes int64) error) (Problems, error) {
	r := recognizer{matcher: l.grammar.Start()}
	var admitted int64
	for i := 0; i < len(text) && r.advance(ctx, text[i]); i++ {
		if held := r.matcher.Bytes(); held > admitted {
			more := held - admitted + held/4
			if err := admit(more); err != nil {
				return nil, err
			}
			admitted += more
		}
	}
	switch accepted, stuck := r.verdict(); {
	case stuck != nil:
		return undecided("text", "grammar", stuck), nil
	case !accepted:
		return Problems{problemAt(nil, "the text does not have the form that was asked for")}, nil
	}
	return nil, nil
}
