package batch

import (
	"fmt"

	"logitgate/grammar"
	"logitgate/mask"
)

// A sequence is the generated tokens of one request.
type sequence struct {
	rules
	grammarID string
	history   history
	drawing   drawing
	features  []feature
	next      *mask.Mask // the mask after history, once it is known
	step      uint64     // the last one in which it had a row
}

// newSequence makes the sequence that a Start describes, for the given id. It does not add it to the batch.
func (b *Batch) newSequence(id uint64, start *Start) (*sequence, error) {
	q, err := b.fromOrigin(id, start)
	if err != nil {
		return nil, err
	}
	if start.Sampling == nil {
		q.drawing = q.drawing.fork()
	} else {
		q.drawing, err = newDrawing(start.Sampling, b.tokens.size, &q.history)
		if err != nil {
			return nil, err
		}
	}
	for _, startFeature := range starters {
		if err := startFeature(b, q, start); err != nil {
			return nil, err
		}
	}
	return q, nil
}

// fromOrigin returns an empty sequence with no options, or a copy of the one to fork.
func (b *Batch) fromOrigin(id uint64, start *Start) (*sequence, error) {
	stops, err := b.tokens.stopSet(start.StopTokens)
	if err != nil {
		return nil, err
	}
	empty := func(g *grammar.Grammar) *sequence {
		return &sequence{rules: rules{tokenRules: b.tokens, grammar: g, extraStops: stops}, drawing: drawing{options: &plainSampling}}
	}
	switch start.Origin {
	case Unconstrained:
		return empty(nil), nil
	case FromGrammar:
		g, ok := b.grammars(start.Grammar)
		if !ok {
			return nil, fmt.Errorf("%w %.64q: compile it again", ErrUnknownGrammar, start.Grammar)
		}
		q := empty(g)
		q.grammarID = start.Grammar
		q.history = newHistory(state{matcher: g.StartAfter(start.Prompt)})
		return q, nil
	case FromFork:
		parent := b.sequences[start.Fork]
		if parent == nil {
			return nil, fmt.Errorf("%w %d to fork", ErrUnknownSequence, start.Fork)
		}
		if len(start.StopTokens) > 0 || len(start.Prompt) > 0 {
			return nil, fmt.Errorf("%w: a fork keeps its parent's stop tokens and prompt", ErrInvalid)
		}
		return parent.fork(start.forks(id)), nil
	}
	return nil, fmt.Errorf("%w: a start needs a grammar, a sequence to fork, or to be unconstrained", ErrInvalid)
}

// fork returns a copy with features of its own. The caller gives it a drawing of its own.
func (q *sequence) fork(replaces bool) *sequence {
	child := *q
	child.features = nil
	for _, f := range q.features {
		child.features = append(child.features, f.fork(replaces))
	}
	return &child
}

func (q *sequence) release() {
	for _, f := range q.features {
		f.release(q)
	}
}

// rewrite applies an edit. If it fails, nothing has changed.
func (q *sequence) rewrite(e edit) error {
	length := q.history.length()
	if e.keep < 0 || e.keep > length {
		return fmt.Errorf("%w: cannot keep %d tokens of a sequence that has %d", ErrInvalid, e.keep, length)
	}
	if e.keep+len(e.tokens) > MaxTokens {
		return fmt.Errorf("%w: a sequence may have %d tokens", ErrLimit, MaxTokens)
	}
	if e.keep == length-1 && len(e.tokens) > 0 && q.history.endsWith(e.tokens[0]) {
		// The client repeats the token that was sampled. That is no rollback.
		e.keep++
		e.tokens = e.tokens[1:]
	}
	if e.keep == length && len(e.tokens) == 0 {
		return nil
	}

	// First comes all that can fail, on copies.
	rewritten := q.history
	if err := rewritten.truncate(e.keep, &q.rules); err != nil {
		return err
	}
	for i, token := range e.tokens {
		next, err := q.advance(rewritten.state, token)
		if err != nil {
			return fmt.Errorf("token %d at position %d: %w", token, e.keep+i, err)
		}
		rewritten.push(token, next)
	}
	for _, f := range q.features {
		if err := f.stage(q, e); err != nil {
			return err
		}
	}

	for _, f := range q.features {
		f.commit(e)
	}
	if q.drawing.options.penalizes() {
		q.drawing.recount(&q.history, e)
	}
	q.history = rewritten
	q.next = nil
	return nil
}

// mask returns the tokens that may follow the sequence.
func (q *sequence) mask() (m *mask.Mask, err error) {
	if q.next == nil {
		q.next, err = q.maskAt(q.history.state)
	}
	return q.next, err
}

// status is Outcome.State, for a row that has not failed.
func (q *sequence) status() State {
	switch at := q.history.state; {
	case at.stopped:
		return Finished
	case q.accepts(at):
		return Accepting
	}
	return Open
}
