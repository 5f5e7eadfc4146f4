package constraint

import (
	"sync"

	"logitgate/grammar"
	"logitgate/vocab"
)

// automataBytes bounds what is kept of the patterns and grammars that answers are checked against.
const automataBytes = 32 << 20

var (
	// The gateway has no tokenizer. With a token for each byte, the engine is a recogniser of text.
	byteVocabulary = sync.OnceValue(func() *vocab.Vocabulary {
		const stop = 256
		tokens := make([][]byte, stop+1)
		for b := range stop {
			tokens[b] = []byte{byte(b)}
		}
		v, _ := vocab.New(tokens, nil, []int32{stop}) // its stop token is in range
		return v
	})
	byteCompiler = sync.OnceValue(func() *grammar.Compiler { return grammar.NewCompiler(byteVocabulary(), automataBytes) })
)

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
