package constraint

import (
	"sync"

	"logitgate/grammar"
	"logitgate/internal/rules/validate"
)

// automataBytes bounds what is kept of the patterns and grammars that answers are checked against.
const automataBytes = 32 << 20

// The gateway has no tokenizer. With a token for each byte, the engine is a recogniser of text.
var byteCompiler = sync.OnceValue(func() *grammar.Compiler {
	return grammar.NewCompiler(validate.ByteVocabulary(), automataBytes)
})

// A Language is the set of texts that a spec allows.
type Language struct {
	Notes   []grammar.Note // about the spec
	grammar *grammar.Grammar
}

// NewLanguage compiles a spec.
func NewLanguage(spec grammar.Spec) (*Language, error) {
	source, err := grammar.Parse(spec)
	if err != nil {
		return nil, err
	}
	compiled, err := byteCompiler().Compile(source)
	if err != nil {
		return nil, err
	}
	return &Language{Notes: source.Notes(), grammar: compiled}, nil
}

// Has reports whether a text is in the language.
func (l *Language) Has(text string) bool {
	matcher := l.grammar.Start()
	for i := range len(text) {
		var err error
		matcher, err = matcher.Advance(int32(text[i]))
		if err != nil {
			return false
		}
	}
	return matcher.Accepting()
}
