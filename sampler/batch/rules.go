package batch

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"logitgate/grammar"
	"logitgate/mask"
	"logitgate/sampler"
	"logitgate/vocab"
)

// maxPatchedBytes bounds the bytes of masks that a batch keeps with extra stop tokens patched in.
const maxPatchedBytes = 4 << 20

// A state is where a sequence stands after some of its tokens.
type state struct {
	matcher grammar.Matcher
	bytes   int64 // that the matcher keeps alive
	stopped bool  // the last token is a stop token, which the matcher never sees
}

// rules say which tokens one sequence may take: its grammar's, if it has one, and its stop tokens.
type rules struct {
	*tokenRules
	grammar    *grammar.Grammar // nil if the sequence is unconstrained
	extraStops stopSet
	effort     *effort
}

// metered returns a state's matcher, charging this sequence. The state may be one that a fork's parent has saved.
func (r *rules) metered(at *state) grammar.Matcher { return at.matcher.Metered(&r.effort.meter) }

func (r *rules) accepts(at *state) bool { return r.grammar == nil || at.matcher.Accepting() }

func (r *rules) isStop(token int32) bool {
	return slices.Contains(r.modelStops, token) || slices.Contains(r.extraStops.tokens, token)
}

// advance moves a state past a token, unless it fails. A finished sequence takes more stop tokens, as padding.
// States go by pointer here, since copying them is much of a warm step.
func (r *rules) advance(at *state, token int32) error {
	stop := r.isStop(token)
	switch {
	case token < 0 || int(token) >= r.size:
		return fmt.Errorf("%w: the vocabulary has %d tokens", grammar.ErrNotAllowed, r.size)
	case stop && !r.accepts(at):
		return fmt.Errorf("%w: the output is not complete", grammar.ErrNotAllowed)
	case stop || r.grammar == nil:
		at.stopped = stop
		return nil
	case at.stopped:
		return fmt.Errorf("%w: the sequence has finished", grammar.ErrNotAllowed)
	}
	next, err := r.metered(at).Advance(token)
	switch {
	case r.effort.meter.Err() != nil:
		return grammar.ErrWorkBudget
	case errors.Is(err, grammar.ErrTooDeep):
		return fmt.Errorf("%w: %w", ErrLimit, err)
	case err != nil:
		return err
	}
	r.effort.forgiveToken()
	at.matcher = next
	at.bytes = next.Bytes()
	return nil
}

func (r *rules) maskAt(at *state) (m *mask.Mask, err error) {
	if r.grammar == nil {
		return r.all, nil
	}
	m = r.onlyStops
	if !at.stopped {
		m, err = r.metered(at).Mask()
		if err != nil {
			return nil, err
		}
	}
	if len(r.extraStops.tokens) > 0 {
		m = r.patch(m, r.extraStops, r.accepts(at))
	}
	if m.Count() == 0 { // the only token that continues the output was made a stop token, or there is no stop token
		return nil, fmt.Errorf("the grammar and the stop tokens allow nothing here: %w", sampler.ErrNoToken)
	}
	return m, nil
}

// forced returns the text that must come next, and those of its tokens that the sequence may take.
func (r *rules) forced(at *state) (text []byte, tokens []int32, err error) {
	if r.grammar == nil {
		return nil, nil, nil
	}
	text, tokens, err = r.metered(at).Forced()
	if i := slices.IndexFunc(tokens, func(token int32) bool { return slices.Contains(r.extraStops.tokens, token) }); i >= 0 {
		tokens = tokens[:i]
	}
	return text, tokens, err
}

// tokenRules are what the sequences of a batch share. They are safe for concurrent use.
type tokenRules struct {
	vocabulary           *vocab.Vocabulary
	size                 int
	modelStops           []int32
	none, all, onlyStops *mask.Mask

	mu           sync.RWMutex
	patched      map[patchKey]*mask.Mask // what patch has made
	patchedBytes int
}

// A stopSet is stop tokens that are not the model's own.
type stopSet struct {
	tokens []int32
	key    string // the same for equal sets
}

type patchKey struct {
	mask    mask.ID
	stops   string
	allowed bool
}

func newTokenRules(v *vocab.Vocabulary) *tokenRules {
	size := v.Size()
	every := slices.Repeat([]uint32{^uint32(0)}, mask.Words(size))
	every[len(every)-1] >>= 32*len(every) - size // the bits past the last token stay clear
	return &tokenRules{
		vocabulary: v, size: size, modelStops: v.Stops(),
		none: mask.Of(size), all: mask.New(every, nil), onlyStops: mask.Of(size, v.Stops()...),
		patched: map[patchKey]*mask.Mask{},
	}
}

func (t *tokenRules) stopSet(tokens []int32) (stopSet, error) {
	if len(tokens) > MaxStopTokens {
		return stopSet{}, fmt.Errorf("%w: a sequence may have %d stop tokens, not %d", ErrLimit, MaxStopTokens, len(tokens))
	}
	var extra []int32
	for _, token := range tokens {
		if err := checkToken("stop", token, t.size); err != nil {
			return stopSet{}, err
		}
		if !slices.Contains(t.modelStops, token) {
			extra = append(extra, token)
		}
	}
	slices.Sort(extra)
	return stopSet{tokens: extra, key: fmt.Sprint(extra)}, nil
}

func checkToken(role string, token int32, size int) error {
	if token < 0 || int(token) >= size {
		return fmt.Errorf("%w: %s token %d is outside the vocabulary of %d", ErrInvalid, role, token, size)
	}
	return nil
}

// patch returns m with the stop tokens all allowed, or all forbidden.
func (t *tokenRules) patch(m *mask.Mask, stops stopSet, allowed bool) *mask.Mask {
	if !slices.ContainsFunc(stops.tokens, func(token int32) bool { return m.Has(token) != allowed }) {
		return m
	}
	key := patchKey{m.ID(), stops.key, allowed}
	t.mu.RLock()
	patched := t.patched[key]
	t.mu.RUnlock()
	if patched != nil {
		return patched
	}

	if allowed {
		patched = m.With(stops.tokens, nil)
	} else {
		patched = m.With(nil, stops.tokens)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.patchedBytes > maxPatchedBytes {
		t.patched = map[patchKey]*mask.Mask{}
		t.patchedBytes = 0
	}
	t.patched[key] = patched
	t.patchedBytes += patched.Footprint() + len(key.stops)
	return patched
}
