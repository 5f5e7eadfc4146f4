package validate

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/vocab"
)

const (
	// automataBytes is for the automata of the patterns that no Cache compiles, which is room for some thousands.
	automataBytes = 64 << 20
	// maxEngineWork is for one text, and is about two seconds.
	maxEngineWork = 8 * grammar.CallWork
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
	_, err := compileMasks(context.Background(), byteCompiler(), schema, Open)
	refusal, refused := errors.AsType[*grammar.Error](err)
	return refused && refusal.Cause == grammar.Unsatisfiable
}

// compileMasks returns the engine's grammar for a schema, with keys in any order.
func compileMasks(ctx context.Context, engine *grammar.Compiler, schema string, objects Objects) (*grammar.Grammar, error) {
	options := grammar.Options{Order: grammar.AnyOrder, OpenObjects: objects == Open}
	source, err := grammar.ParseContext(ctx, grammar.Spec{Kind: grammar.JSONSchema, Text: schema, Options: options})
	if err != nil {
		return nil, err
	}
	return engine.CompileContext(ctx, source)
}

// A recognizer runs one text through a grammar, within a limit on its work.
type recognizer struct {
	matcher grammar.Matcher
	meter   grammar.Meter
	spent   int
	err     error // why it has stopped
}

// advance takes the next byte, and reports whether the recognizer goes on.
func (r *recognizer) advance(ctx context.Context, b byte) bool {
	r.meter.Reset(min(grammar.CallWork, maxEngineWork-r.spent)) // so that ctx is soon looked at again
	next, err := r.matcher.Metered(&r.meter).Advance(int32(b))
	r.spent += r.meter.Spent()
	r.err = cmp.Or(ctx.Err(), err)
	if r.err == nil {
		r.matcher = next
	}
	return r.err == nil
}

// verdict reports whether the text is in the language, or why that is not known.
func (r *recognizer) verdict() (accepted bool, stuck error) {
	switch {
	case r.err == nil:
		return r.matcher.Metered(nil).Accepting(), nil
	case errors.Is(r.err, grammar.ErrNotAllowed):
		return false, nil
	case errors.Is(r.err, grammar.ErrWorkBudget):
		return false, errWork
	}
	return false, r.err
}

// accepts runs a text through a grammar. It fails if that passes the deadline or a limit of the engine, or ctx ends.
func accepts(ctx context.Context, g *grammar.Grammar, text []byte, deadline time.Time) (bool, error) {
	r := recognizer{matcher: g.Start()}
	for i := 0; i < len(text) && r.advance(ctx, text[i]); i++ {
		if i%bytesPerClockCheck == 0 && time.Now().After(deadline) {
			return false, errPatternTime
		}
	}
	return r.verdict()
}

// masksAllow has the last word where a schema leaves room for two readings: on formats, and on
// which keys a closed object has when negations or several branches name them.
func (j *judge) masksAllow(schema string, v *jsonvalue.Value) bool {
	g, compiled := j.masks[schema]
	if !compiled {
		g, _ = compileMasks(j.ctx, j.engine, schema, Closed) // a schema that is refused has no masks to agree with
		j.masks[schema] = g
	}
	if !j.spend(1) || g == nil {
		return false
	}
	allowed, err := accepts(j.ctx, g, jsonvalue.AppendCompact(nil, v), j.deadline)
	if err != nil {
		j.stuck = err // under a negation, false would let the value pass
	}
	return allowed
}
