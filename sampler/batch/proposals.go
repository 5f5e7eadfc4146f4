package batch

import (
	"slices"

	"logitgate/internal/observe/panics"
	"logitgate/mask"
	"logitgate/sampler/internal/propose"
	"logitgate/vocab"
)

// Proposals come last in a step, when every row has its masks. They are only ever a help: a row that runs out of work
// or memory for them gets fewer, or none.

const (
	// proposalWork is what the proposals of one step may take, shared equally by its rows.
	proposalWork = 4 * millisecond
	// leastProposalWork is a row's share in a large step.
	leastProposalWork = millisecond / 10
)

// A Proposer guesses how sequences go on, and learns from them how each grammar's outputs are laid out. It is safe for
// concurrent use.
type Proposer struct{ shared *propose.Proposer }

// NewProposer returns a proposer that has learned nothing. It takes no memory until it is used.
func NewProposer(v *vocab.Vocabulary) *Proposer { return &Proposer{propose.New(v)} }

// A proposalStep is what the current step asks of proposals.
type proposalStep struct {
	isAsked     bool
	asDrafts    bool
	leastChance float32
	masks       []*mask.Mask // spare memory for Result.Masks
}

// A proposing is the feature of a sequence that has been given a prompt, or has asked for proposals.
type proposing struct {
	noHooks
	batch  *Batch
	output *propose.Output

	// The last proposal, less what the sequence has taken of it, and the length of the sequence that it follows.
	offered []int32
	offset  int

	// Memory that each row reuses.
	tokens []int32
	masks  []*mask.Mask
}

// proposingOf gives a sequence with a grammar the feature, if it does not have it yet.
func (b *Batch) proposingOf(q *sequence) *proposing {
	f := featureOf[*proposing](q)
	if f == nil {
		f = &proposing{batch: b, output: b.Proposer.shared.Start(q.grammarID)}
		q.features = append(q.features, f)
	}
	return f
}

func (f *proposing) fork(bool) feature { return &proposing{batch: f.batch, output: f.output.Fork()} }

func (f *proposing) commit(e edit) {
	f.output.Truncate(e.keep)
	taken := 0
	for e.keep == f.offset && taken < min(len(e.tokens), len(f.offered)) && e.tokens[taken] == f.offered[taken] {
		taken++
	}
	if taken > 0 {
		f.batch.accepted.Add(int64(taken))
	}
	f.offset += taken
	f.offered = f.offered[taken:]
	if f.offset != e.keep+len(e.tokens) {
		f.offered = nil
	}
}

// takePrompt gives the row's prompt to its sequence, if there is memory for that.
func (b *Batch) takePrompt(r *row) {
	if q := r.sequence; q.grammar != nil {
		f := b.proposingOf(q)
		f.output.SetPrompt(r.Prompt)
		if !q.claimProposalBytes(f.output.Bytes()) {
			f.output.SetPrompt(nil)
		}
	}
}

// claimProposalBytes reports whether the sequence may keep so many bytes for its proposals.
func (q *sequence) claimProposalBytes(bytes int64) bool {
	if q.account.reserve(q.bytesWith(&q.history)-q.proposalBytes+bytes) != nil {
		return false
	}
	q.proposalBytes = bytes
	return true
}

// propose finds the proposals of the rows that ask for them.
func (b *Batch) propose() {
	if b.proposing.leastChance == 0 {
		b.proposing.leastChance = leastChanceFor(len(b.rows))
	}
	b.eachRow((*Batch).proposeRow)
	for i := range b.rows {
		b.result.Proposed += len(b.rows[i].Proposals)
	}
	if b.proposing.asDrafts && b.result.Proposed > 0 {
		b.draftProposals()
	}
}

// leastChanceFor returns how likely a token must be to be worth its place in a step of so many rows. A forward pass
// takes hardly longer for a few more tokens, until it has about fullPass of them. From there on its time grows with
// their number, and a rejected draft costs as much as an accepted one gains.
func leastChanceFor(rows int) float32 {
	const fullPass, lowest, highest = 48, 0.04, 0.9
	return min(lowest+float32(rows)/float32(rows+fullPass), highest)
}

func (b *Batch) proposeRow(r *row) error {
	q := r.sequence
	limit := min(max(proposalWork/len(b.rows), leastProposalWork), q.effort.surplus())
	if r.Propose <= 0 || len(r.Drafts) > 0 || q.grammar == nil || q.history.state.stopped || limit <= 0 {
		return nil
	}
	if rec := recorderOf(q); rec != nil && rec.ledger.Abstains() { // the row is about to fail
		return nil
	}
	f := b.proposingOf(q)
	defer func() {
		q.effort.allowance -= min(q.effort.spent(), limit)
		if cause := recover(); cause != nil {
			panics.Log("a row panicked", cause)
			f.output = b.Proposer.shared.Start(q.grammarID)
		}
	}()
	q.effort.begin(limit)
	if !f.catchUp(q) {
		return nil
	}
	guess := f.output.Propose(q.metered(&q.history.state), min(r.Propose, MaxProposals), b.proposing.leastChance)
	f.keepAllowed(r, guess, b.proposing.asDrafts)
	if b.proposing.asDrafts && b.wantProbes && !f.planProbes(r) {
		return nil
	}
	r.Proposals = f.tokens
	r.proposalMasks = f.masks
	f.offered = f.tokens
	f.offset = q.history.length()
	return nil
}

// catchUp gives the output the tokens that the sequence has taken since its last proposal, and reports whether it has all.
func (f *proposing) catchUp(q *sequence) bool {
	f.offered = nil
	f.tokens = slices.AppendSeq(f.tokens[:0], q.history.after(f.output.Len()))
	slices.Reverse(f.tokens)
	f.output.Append(f.tokens)
	return q.claimProposalBytes(f.output.Bytes())
}

// keepAllowed makes f.tokens the leading tokens of a guess that the sequence may take. For drafts, f.masks gets the
// row's mask and the one after each token.
func (f *proposing) keepAllowed(r *row, guess []int32, asDrafts bool) {
	q := r.sequence
	f.tokens = f.tokens[:0]
	f.masks = append(f.masks[:0], q.next)
	at := q.history.state
	for _, token := range guess {
		if q.isStop(token) || q.advance(&at, token) != nil {
			return
		}
		// An engine may end on a token of a draft's position, and would then never hear that the budget chose it.
		if !r.ForceClosed && q.metered(&at).ForceClosed() || q.effort.meter.Err() != nil {
			return
		}
		if asDrafts {
			m, err := q.maskAt(&at)
			if err != nil {
				return
			}
			m.ID()
			f.masks = append(f.masks, m)
		}
		f.tokens = append(f.tokens, token)
	}
}

// planProbes extends the probes of a row that keeps a receipt to the positions of f.tokens, and reports whether it could.
func (f *proposing) planProbes(r *row) bool {
	q := r.sequence
	rec := recorderOf(q)
	if rec == nil {
		return true
	}
	probes, err := rec.metered(q).Probes(f.tokens, f.masks, q.isStop)
	if err != nil || q.effort.meter.Err() != nil {
		return false
	}
	r.receipt.probes = probes
	return true
}

// draftProposals makes each row's proposals its drafts, and numbers the positions anew.
func (b *Batch) draftProposals() {
	masks := b.proposing.masks[:0]
	for i := range b.rows {
		r := &b.rows[i]
		own := b.result.Masks[r.first:][:1+len(r.Drafts)]
		if len(r.Proposals) > 0 {
			own = r.proposalMasks
			r.Drafts = r.Proposals
			r.AcceptedDrafts = len(r.Proposals)
		}
		r.first = len(masks)
		masks = append(masks, own...)
	}
	clear(b.result.Masks)
	b.proposing.masks = b.result.Masks
	b.result.Masks = masks
}
