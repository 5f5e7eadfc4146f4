package batch

import (
	"errors"
	"fmt"

	"logitgate/grammar"
	"logitgate/sampler"
)

// Masks advances the rows and returns their masks. An error is the whole step's, and then nothing has changed.
func (b *Batch) Masks(request *Request) (*Result, error) {
	if err := b.advance(request, nil, (*Batch).advanceAndIdentify); err != nil {
		return nil, err
	}
	return &b.result, nil
}

// Mask is Masks, and also applies them to the logits. A failed row's logits all become -inf.
// If the error is the buffer's, the rows have advanced.
func (b *Batch) Mask(request *Request, logits sampler.Buffer) (*Result, error) {
	if err := b.advance(request, logits, (*Batch).advanceRow); err != nil {
		return nil, err
	}
	b.deviceRows = resize(b.deviceRows, len(b.result.Masks))
	for position := range b.deviceRows {
		b.deviceRows[position] = b.deviceRow(request, position)
	}
	if err := logits.Mask(b.deviceRows); err != nil {
		return nil, err
	}
	return &b.result, nil
}

// Sample is Masks, and also draws a token at each position. That of a row's first position joins its sequence.
// If the error is the buffer's, the rows have advanced, and no token has joined.
func (b *Batch) Sample(request *Request, logits sampler.Buffer) (*Result, error) {
	if err := b.advance(request, logits, (*Batch).findMasks); err != nil {
		return nil, err
	}
	positions := len(b.result.Masks)
	b.deviceRows = resize(b.deviceRows, positions)
	b.draws = resize(b.draws, positions)
	b.result.Tokens = resize(b.result.Tokens, positions)
	for position := range positions {
		b.deviceRows[position] = b.deviceRow(request, position)
		b.result.Tokens[position] = -1
	}
	b.eachRow((*Batch).setOptions)
	if err := b.sampleAligned(logits); err != nil {
		return nil, err
	}
	b.finishCostly(b.firstAttempts((*Batch).takeDraws))
	b.noteFailures()
	for position, token := range b.result.Tokens {
		if asked := &b.deviceRows[position]; token >= 0 && (asked.Logprobs || asked.Removed) {
			b.result.Reports = append(b.result.Reports, Report{Position: position, Result: b.draws[position]})
		}
	}
	return &b.result, nil
}

// Prepare computes the masks that follow the tokens just sampled, as far as they are cheap. Call it while the model
// runs, and the next step finds them ready. It ends the validity of the last Result.
func (b *Batch) Prepare() {
	b.firstAttempts(func(_ *Batch, r *row) error {
		m, err := r.sequence.mask()
		if err == nil {
			m.ID()
		}
		return err // the sequence's next row meets it again, and reports it
	})
}

// advance is the part that all three kinds of step share. Afterwards every position has its mask. Masks has no logits.
func (b *Batch) advance(request *Request, logits sampler.Buffer, advanceRow func(*Batch, *row) error) error {
	positions, err := b.bind(request)
	if err != nil {
		return err
	}
	b.result.Masks = resize(b.result.Masks, positions)
	b.result.Tokens = b.result.Tokens[:0]
	b.result.Reports = b.result.Reports[:0]
	b.result.Waiting = 0
	b.result.Proposed = 0
	b.result.Probes = resize(b.result.Probes, 0)
	if logits != nil {
		b.refuseDrafts()
	}
	b.wantProbes = b.mayHaveReceipts() && (logits != nil || request.WantProbes)
	b.finishCostly(deferWaiting(b.firstAttempts(advanceRow)))
	if logits == nil && b.proposing.isAsked {
		b.propose()
	}
	if err := b.measureReceipts(request, logits); err != nil {
		return err
	}
	b.noteFailures()
	b.result.Accepted = int(b.accepted.Swap(0))
	for i := range b.rows {
		if r := &b.rows[i]; r.Err != nil {
			b.clearAfter(r)
		}
	}
	return nil
}

// clearAfter empties the masks of a row that has an error, and frees what its attempts have left.
func (b *Batch) clearAfter(r *row) {
	for j := range 1 + len(r.Drafts) {
		b.result.Masks[r.first+j] = b.tokens.none
	}
	switch q := r.sequence; {
	case r.State == Waiting:
		b.result.Waiting++
	case q == nil || q != b.sequences[r.Sequence]:
	case q.unplanned != 0:
		b.forget(r)
	default:
		q.partial = nil
		q.trim()
	}
}

// advanceRow does all the work of a row that draws no token.
func (b *Batch) advanceRow(r *row) error {
	if err := b.findMasks(r); err != nil {
		return err
	}
	return r.findForced()
}

func (r *row) findForced() (err error) {
	if r.WantForced {
		r.ForcedText, r.ForcedTokens, err = r.sequence.forced(&r.sequence.history.state)
	}
	return err
}

// findMasks brings the row's sequence up to date, and finds the mask of each of its positions.
func (b *Batch) findMasks(r *row) error {
	q := r.sequence
	if err := q.plan(); err != nil {
		return err
	}
	if err := q.rewrite(edit{keep: r.Keep, tokens: r.Tokens, measurements: r.Measurements}); err != nil {
		return err
	}
	m, err := q.mask()
	if err != nil {
		return err
	}
	r.State = q.status()
	r.NeededTokens = q.neededTokens()
	b.result.Masks[r.first] = m

	// A forbidden draft is no error. Its position, and all after it, repeat the last mask.
	at := q.history.state
	r.AcceptedDrafts = 0
	for i, draft := range r.Drafts {
		if i == r.AcceptedDrafts { // none has been forbidden so far
			err := q.advance(&at, draft)
			if err == nil {
				r.AcceptedDrafts = i + 1
				m, err = q.maskAt(&at)
			}
			if err != nil && !errors.Is(err, grammar.ErrNotAllowed) {
				return fmt.Errorf("draft %d: %w", i, err)
			}
		}
		b.result.Masks[r.first+1+i] = m
	}
	r.ForceClosed = len(q.features) > 0 && q.metered(&at).ForceClosed()
	if r.ForceClosed {
		b.reportForceClosed(q)
	}
	if b.wantProbes {
		if err := b.planProbes(r); err != nil {
			return err
		}
	}
	return q.effort.meter.Err() // some of these calls have no error of their own to tell that the work ran out
}

// advanceAndIdentify also hashes new masks, here where it runs in parallel, for the slot table that comes next.
func (b *Batch) advanceAndIdentify(r *row) error {
	err := b.advanceRow(r)
	if err == nil {
		for _, m := range b.result.Masks[r.first:][:1+r.AcceptedDrafts] {
			m.ID()
		}
	}
	return err
}

func (b *Batch) deviceRow(request *Request, position int) sampler.Row {
	r := sampler.Row{Index: request.bufferRow(position), Mask: b.result.Masks[position]}
	if r.Mask == b.tokens.all {
		r.Mask = nil // spares the device a read of the mask
	}
	return r
}

// setOptions fills in the sampling options of the row's positions. Each accepted draft counts in the penalties after it.
func (b *Batch) setOptions(r *row) error {
	d := r.sequence.drawing
	for i := range 1 + r.AcceptedDrafts {
		if i > 0 {
			d = d.after(r.Drafts[i-1])
		}
		d.fill(&b.deviceRows[r.first+i], r.sequence.history.length()+i)
	}
	return nil
}

// takeDraws adds the token of the first position to the sequence. It publishes the row's tokens only once
// nothing more can fail.
func (b *Batch) takeDraws(r *row) error {
	draws := b.draws[r.first:][:1+r.AcceptedDrafts]
	for i := range draws {
		if draws[i].Err != nil {
			return draws[i].Err
		}
	}
	q := r.sequence
	r.drawn[0] = draws[0].Token
	if err := q.rewrite(edit{keep: r.Keep + len(r.Tokens), tokens: r.drawn[:]}); err != nil {
		return err
	}
	if err := r.findForced(); err != nil {
		return err
	}
	r.State = q.status()
	r.NeededTokens = q.neededTokens()
	if err := q.effort.meter.Err(); err != nil {
		return err
	}
	for i := range draws {
		b.result.Tokens[r.first+i] = draws[i].Token
	}
	return nil
}
