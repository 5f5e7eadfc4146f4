package batch

import (
	"fmt"

	"logitgate/internal/receipt"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
)

// A sequence is the generated tokens of one request.
type sequence struct {
	rules
	language
	member  member
	history history
	drawing drawing
	next    *mask.Mask // the mask after history, once it is known
	step    uint64     // the last one in which it had a row
	counted bool       // Batch.OnForceClosed has been told of it

	ledger *receipt.Ledger // nil unless it keeps a receipt
}

// rewrite makes the sequence its first keep tokens, then tokens. If it fails, nothing has changed.
func (q *sequence) rewrite(keep int, tokens []int32, measured ...*pb.Measurement) error {
	length := q.history.length()
	switch {
	case keep < 0 || keep > length:
		return fmt.Errorf("%w: cannot keep %d tokens of a sequence that has %d", ErrInvalid, keep, length)
	case keep+len(tokens) > MaxTokens:
		return fmt.Errorf("%w: a sequence may have %d tokens", ErrLimit, MaxTokens)
	case keep == length && len(tokens) == 0:
		return nil
	case keep == length-1 && len(tokens) > 0 && q.history.endsWith(tokens[0]):
		return q.rewrite(length, tokens[1:], measured...) // the client repeats the token that was sampled
	}

	rewritten := q.history
	if err := rewritten.truncate(keep, &q.rules); err != nil {
		return err
	}
	for i, token := range tokens {
		next, err := q.advance(rewritten.state, token)
		if err != nil {
			return fmt.Errorf("token %d at position %d: %w", token, keep+i, err)
		}
		rewritten.push(token, next)
	}
	if q.ledger != nil {
		if err := q.rewriteLedger(keep, tokens, measured); err != nil {
			return err
		}
	}
	if q.drawing.options.penalizes() {
		for token := range q.history.after(keep) {
			q.drawing.count(token, -1)
		}
		for _, token := range tokens {
			q.drawing.count(token, +1)
		}
	}
	q.member.rollBack(keep)
	q.history = rewritten
	q.next = nil
	return nil
}

func (q *sequence) mask() (m *mask.Mask, err error) {
	if q.next == nil {
		q.next, err = q.maskAt(q.history.state)
	}
	return q.next, err
}

func (q *sequence) standing() State {
	switch at := q.history.state; {
	case at.stopped:
		return Finished
	case q.accepts(at):
		return Accepting
	}
	return Open
}

func (q *sequence) needed() int {
	if at := q.history.state; !at.stopped {
		return at.matcher.Needed()
	}
	return 0
}
