package validate

import (
	"errors"
	"sync"
	"time"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/vocab"
)

const (
	// automataBytes is for the automata of all patterns, which is room for some thousands.
	automataBytes = 64 << 20
	// bytesPerClockCheck makes reading the clock a small part of a match.
	bytesPerClockCheck = 64
)

// ByteVocabulary has one token for each byte, whose id is the byte, and a stop token.
var ByteVocabulary = sync.OnceValue(func() *vocab.Vocabulary {
	const stop = 256
	tokens := make([][]byte, stop+1)
	for b := range stop {
		tokens[b] = []byte{byte(b)}
	}
	v, _ := vocab.New(tokens, nil, []int32{stop}) // its stop token is in range
	return v
})

// byteCompiler is the engine itself, as a recogniser of text. So a pattern means here exactly what it means in a mask,
// and is matched without backtracking.
var byteCompiler = sync.OnceValue(func() *grammar.Compiler { return grammar.NewCompiler(ByteVocabulary(), automataBytes) })

// Unsatisfiable reports whether a schema, read with open objects, is proved to have no valid value.
func Unsatisfiable(schema string) bool {
	_, err := compileMasks(schema, Open)
	refusal, refused := errors.AsType[*grammar.Error](err)
	return refused && refusal.Cause == grammar.Unsatisfiable
}

// compileMasks returns the engine's grammar for a schema, with keys in any order.
func compileMasks(schema string, objects Objects) (*grammar.Grammar, error) {
	options := grammar.Options{Order: grammar.AnyOrder, OpenObjects: objects == Open}
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: schema, Options: options})
	if err != nil {
		return nil, err
	}
	return byteCompiler().Compile(source)
}

// accepts runs a text through a grammar. It fails if that passes the deadline, or a limit of the engine.
func accepts(g *grammar.Grammar, text []byte, deadline time.Time) (bool, error) {
	m := g.Start()
	for i, b := range text {
		var err error
		m, err = m.Advance(int32(b))
		if errors.Is(err, grammar.ErrNotAllowed) {
			return false, nil
		}
		if err != nil || i%bytesPerClockCheck == 0 && time.Now().After(deadline) {
			return false, errPatternTime
		}
	}
	return m.Accepting(), nil
}

// masksAllow has the last word where a schema leaves room for two readings: on formats, and on
// which keys a closed object has when negations or several branches name them.
func (j *judge) masksAllow(schema string, v *jsonvalue.Value) bool {
	g, compiled := j.masks[schema]
	if !compiled {
		g, _ = compileMasks(schema, Closed) // a schema that is refused has no masks to agree with
		j.masks[schema] = g
	}
	if g == nil {
		return false
	}
	allowed, err := accepts(g, jsonvalue.AppendCompact(nil, v), j.deadline)
	if err != nil {
		j.stuck = err // under a negation, false would let the value pass
	}
	return allowed
}
