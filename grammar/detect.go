package grammar

import (
	"sync"

	"logitgate/grammar/internal/frontend/tools"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/vocab"
)

// probeBudget is for the few small grammars with which a tool format is tried.
const probeBudget = 8 << 20

// toolFormats reads tools specs. It finds a chat template's format by trying formats on the machine that will
// enforce them, which a front end cannot reach by itself.
var toolFormats = tools.NewDetector(func(source cfg.Source) (func(string) bool, error) {
	s := &Source{kind: Tools, general: source, options: Options{Order: DefaultOrder}}
	g, err := NewCompiler(byteVocabulary(), probeBudget).Compile(s)
	if err != nil {
		return nil, err
	}
	return func(text string) bool {
		m, ok := g.Start().AfterText([]byte(text))
		return ok && m.Accepting()
	}, nil
})

// byteVocabulary has a token for each byte and one stop token, so that every marker is plain text.
var byteVocabulary = sync.OnceValue(func() *vocab.Vocabulary {
	var tokens [][]byte
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	stop := []int32{int32(len(tokens))}
	v, err := vocab.New(append(tokens, []byte("\x00stop")), stop, stop)
	if err != nil {
		panic(err)
	}
	return v
})
