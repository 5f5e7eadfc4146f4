package batch

import (
	"errors"
	"fmt"

	"logitgate/grammar"
	"logitgate/mask"
)

// stagingWork is how many times a token's usual cost the features may spend on it. A receipt reads each of its bytes.
const stagingWork = 8

// A partialEdit is how far an edit got before its work ran out, so that the next attempt need not begin again.
type partialEdit struct {
	keep    int
	history history    // the kept tokens, and some or all of the edit's
	next    *mask.Mask // the mask after history, if it is known
}

// resumes reports whether an edit begins as the partial one did.
func (p *partialEdit) resumes(e edit) bool {
	if p == nil || p.keep != e.keep {
		return false
	}
	fed := p.history.length() - p.keep
	return fed <= len(e.tokens) && p.history.endsWith(e.tokens[:fed])
}

// rewrite applies an edit. If it fails, the sequence has the tokens that it had.
func (q *sequence) rewrite(e edit) error {
	length := q.history.length()
	if e.keep < 0 || e.keep > length {
		return fmt.Errorf("%w: cannot keep %d tokens of a sequence that has %d", ErrInvalid, e.keep, length)
	}
	if e.keep+len(e.tokens) > MaxTokens {
		return fmt.Errorf("%w: a sequence may have %d tokens", ErrLimit, MaxTokens)
	}
	switch {
	case e.keep == length && len(e.tokens) == 1 && len(q.features) == 0 && q.partial == nil:
		return q.appendToken(e)
	case len(e.measurements) == 0 && q.isAlready(e.keep, e.tokens):
		return nil
	}
	return q.rewriteCopy(e)
}

// appendToken is rewrite for the usual edit, which adds one token to a plain sequence. It copies no history.
func (q *sequence) appendToken(e edit) error {
	h, token := &q.history, e.tokens[0]
	next := h.state
	if err := q.advance(&next, token); err != nil {
		return fmt.Errorf("token %d at position %d: %w", token, e.keep, err)
	}
	if err := q.account.reserve(q.bytesWith(h) + max(next.bytes-h.state.bytes, 0)); err != nil {
		return err
	}
	if q.drawing.options.penalizes() {
		q.drawing.recount(h, e)
	}
	h.push(token, &next)
	q.next = nil
	q.abandonJob()
	return nil
}

// rewriteCopy is rewrite for any edit.
func (q *sequence) rewriteCopy(e edit) error {
	// First comes all that can fail, on copies.
	rewritten := q.history
	var next *mask.Mask
	if q.partial.resumes(e) {
		rewritten = q.partial.history
		if rewritten.length() == e.keep+len(e.tokens) {
			next = q.partial.next
		}
	} else if err := rewritten.truncate(q.sharedWith(e), &q.rules); err != nil {
		return err
	}
	if err := q.prepare(e, &rewritten); err != nil {
		if errors.Is(err, grammar.ErrWorkBudget) {
			q.partial = &partialEdit{keep: e.keep, history: rewritten}
		}
		return err
	}
	q.commit(q.withoutRepeat(e), &rewritten)
	q.next = next
	return nil
}

// isAlready reports whether the sequence is its first keep tokens, then tokens, as after a row that is sent again.
func (q *sequence) isAlready(keep int, tokens []int32) bool {
	return keep+len(tokens) == q.history.length() && q.history.endsWith(tokens)
}

// sharedWith returns how many of the sequence's tokens an edit leaves in place. A client may repeat the token that was
// sampled, and that is no rollback.
func (q *sequence) sharedWith(e edit) int {
	if e.keep == q.history.length()-1 && len(e.tokens) > 0 && q.history.endsWith(e.tokens[:1]) {
		return e.keep + 1
	}
	return e.keep
}

func (q *sequence) withoutRepeat(e edit) edit {
	shared := q.sharedWith(e)
	return edit{keep: shared, tokens: e.tokens[shared-e.keep:], measurements: e.measurements}
}

// prepare feeds a history the edit's tokens that it lacks, claims its memory, and readies the features.
func (q *sequence) prepare(e edit, h *history) error {
	known := featureOf[*proposing](q).statesAfter(e)
	for _, token := range e.tokens[h.length()-e.keep:] {
		next := h.state
		if i := h.length() - e.keep; i < len(known) {
			next = known[i]
		} else if err := q.advance(&next, token); err != nil {
			return fmt.Errorf("token %d at position %d: %w", token, h.length(), err)
		}
		h.push(token, &next)
		if err := q.account.reserve(q.bytesWith(h)); err != nil {
			return err
		}
	}
	if len(q.features) == 0 {
		return nil
	}

	// The tokens have just shown that they are cheap, so the features may go over them again.
	q.effort.lend(len(e.tokens) * stagingWork * tokenWork)
	defer q.effort.repay()
	for _, f := range q.features {
		if err := f.stage(q, q.withoutRepeat(e)); err != nil {
			return err
		}
	}
	return q.effort.meter.Err()
}

func (q *sequence) commit(e edit, rewritten *history) {
	for _, f := range q.features {
		f.commit(e)
	}
	if q.drawing.options.penalizes() {
		q.drawing.recount(&q.history, e)
	}
	isRollback := e.keep < q.history.length()
	q.history = *rewritten
	q.partial = nil
	q.abandonJob()
	if isRollback {
		q.trim()
	}
}
