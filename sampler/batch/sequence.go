package batch

import (
	"cmp"
	"fmt"

	"logitgate/grammar"
	"logitgate/mask"
)

// A sequence is the generated tokens of one request.
type sequence struct {
	rules
	grammarID string
	requestID string
	history   history
	drawing   drawing
	features  []feature
	next      *mask.Mask // the mask after history, once it is known
	step      uint64     // the last one in which it had a row

	unplanned int          // its token budget, until plan has given that to the matcher
	partial   *partialEdit // nil unless its last edit ran out of work
	job       *job         // nil unless its last row is waiting

	account      *account     // nil until it joins the batch
	held         *heldGrammar // nil unless its grammar is large
	receiptBytes int64        // what its receipt takes for each token
	dropped      error        // why it was freed, if its claim was evicted
}

// newSequence makes the sequence that a Start describes, for the given id. It does not add it to the batch.
func (b *Batch) newSequence(id uint64, start *Start) (*sequence, error) {
	q, err := b.fromOrigin(id, start)
	if err != nil {
		return nil, err
	}
	q.requestID = cmp.Or(start.RequestID, q.requestID)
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
		return &sequence{
			rules:   rules{tokenRules: b.tokens, grammar: g, extraStops: stops, effort: newEffort()},
			drawing: drawing{options: &plainSampling},
		}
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
		begin := g.StartAfter
		if start.DropLeadingSpace {
			begin = g.StartDroppingSpace
		}
		q.history = newHistory(state{matcher: begin(start.Prompt)})
		return q, nil
	case FromFork:
		parent := b.sequences[start.Fork]
		if parent == nil {
			return nil, fmt.Errorf("%w %d to fork", ErrUnknownSequence, start.Fork)
		}
		if parent.dropped != nil {
			return nil, parent.dropped
		}
		if len(start.StopTokens) > 0 || len(start.Prompt) > 0 || start.DropLeadingSpace {
			return nil, fmt.Errorf("%w: a fork keeps its parent's stop tokens, prompt and leading space", ErrInvalid)
		}
		return parent.fork(start.forks(id)), nil
	}
	return nil, fmt.Errorf("%w: a start needs a grammar, a sequence to fork, or to be unconstrained", ErrInvalid)
}

// fork returns a copy with features of its own. The caller gives it a drawing of its own.
func (q *sequence) fork(replaces bool) *sequence {
	child := *q
	child.effort = new(*q.effort)
	child.partial = nil
	child.job = nil
	child.account = nil
	child.held = nil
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
	if q.grammar != nil {
		q.history.state.matcher.Retire()
	}
	q.letGo()
}

// letGo gives up what a fork does not take over.
func (q *sequence) letGo() {
	q.abandonJob()
	if f := featureOf[*proposing](q); f != nil {
		f.free()
	}
	q.account.close()
	q.held.leave()
}

// plan finds the first ending of a sequence with a token budget. That may be costly, so it is part of its first row.
func (q *sequence) plan() error {
	if q.unplanned == 0 {
		return nil
	}
	matcher, err := q.metered(&q.history.state).Within(q.unplanned, q.extraStops.tokens...)
	if err != nil {
		return err
	}
	q.history = newHistory(state{matcher: matcher})
	q.unplanned = 0
	return nil
}

// trim gives back the memory that was claimed for tokens which the sequence does not have.
func (q *sequence) trim() { q.account.trim(q.bytesWith(&q.history)) }

// mask returns the tokens that may follow the sequence.
func (q *sequence) mask() (m *mask.Mask, err error) {
	if q.next == nil {
		q.next, err = q.maskAt(&q.history.state)
	}
	return q.next, err
}

// status is Outcome.State, for a row that has not failed.
func (q *sequence) status() State {
	switch at := &q.history.state; {
	case at.stopped:
		return Finished
	case q.accepts(at):
		return Accepting
	}
	return Open
}
