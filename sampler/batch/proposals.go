package batch

import (
	"slices"
	"unsafe"

	"logitgate/internal/observe/panics"
	"logitgate/mask"
	"logitgate/sampler/internal/propose"
)

// Proposals come last in a step, when every row has its masks. They are only ever a help: a row that runs out of work
// or memory for them gets fewer, or none.

const (
	// proposalWork is what the proposals of one step may take, shared equally by its rows.
	proposalWork = 4 * millisecond
	// leastProposalWork is a row's share in a large step.
	leastProposalWork = millisecond / 10
	// workPerByte is about what it takes to read and index a text.
	workPerByte = 2

	// stepPromptBytes is the text that one step keeps of its prompts. Those that come after that keep leastPromptBytes.
	stepPromptBytes  = 2 << 20
	leastPromptBytes = 256
)

// A proposalStep is what the current step asks of proposals.
type proposalStep struct {
	isAsked     bool
	asDrafts    bool
	leastChance float32
	promptBytes int          // kept so far
	masks       []*mask.Mask // spare memory for Result.Masks
}

// A proposing is the feature of a sequence that has been given a prompt, or has asked for proposals.
type proposing struct {
	noHooks
	batch   *Batch
	output  *propose.Output // nil until it is needed, and after its memory was taken back
	account *account        // of the output

	// The last proposal, less what the sequence has taken of it, and the length of the sequence that it follows.
	offered []int32
	after   []state // by token of offered
	offset  int

	// Memory that each row reuses.
	tokens []int32
	states []state
	masks  []*mask.Mask
}

// proposingOf returns the feature of a sequence with a grammar, which gets one if it has none, with its output.
func (b *Batch) proposingOf(q *sequence) *proposing {
	f := featureOf[*proposing](q)
	if f == nil {
		f = &proposing{batch: b}
		q.features = append(q.features, f)
	}
	if f.output == nil {
		b.Proposer.makeRoom()
		f.output = b.Proposer.shared.Start(q.grammarID, q.grammar, q.history.start().matcher)
	}
	return f
}

// fork leaves the copy's memory to be claimed when it joins the batch, since its start may yet fail.
func (f *proposing) fork(bool) feature {
	child := &proposing{batch: f.batch}
	if f.output != nil {
		child.output = f.output.Fork()
	}
	return child
}

// reserve reports whether the output may hold so many bytes more than it does. If not, it is freed.
func (f *proposing) reserve(more int64) bool {
	if f.account == nil {
		f.account = f.batch.openAccountBy(f.batch.OpenSpareClaim)
	}
	states := int64(cap(f.states)) * int64(unsafe.Sizeof(state{}))
	if f.account.reserve(f.output.Bytes()+states+more) != nil {
		f.free()
	}
	return f.output != nil
}

// free gives back the feature's memory. Later proposals do without the prompt.
func (f *proposing) free() {
	f.account.close()
	*f = proposing{batch: f.batch}
}

// statesAfter returns the state after each of an edit's first tokens that were proposed, which spares feeding them
// twice. The feature may be nil.
func (f *proposing) statesAfter(e edit) []state {
	if f == nil || e.keep != f.offset {
		return nil
	}
	taken := 0
	for taken < min(len(e.tokens), len(f.offered)) && e.tokens[taken] == f.offered[taken] {
		taken++
	}
	return f.after[:taken]
}

func (f *proposing) commit(e edit) {
	if f.output != nil {
		f.output.Truncate(e.keep)
	}
	taken := len(f.statesAfter(e))
	if taken > 0 {
		f.batch.accepted.Add(int64(taken))
	}
	f.offset += taken
	f.offered = f.offered[taken:]
	f.after = f.after[taken:]
	if f.offset != e.keep+len(e.tokens) {
		f.offered = nil
	}
}

// takePrompt gives the row's prompt to its sequence, if there is memory for that.
func (b *Batch) takePrompt(r *row) {
	if r.sequence.grammar == nil {
		return
	}
	f := b.proposingOf(r.sequence)
	tokens, length := f.output.PromptEnd(r.Prompt, max(stepPromptBytes-b.proposing.promptBytes, leastPromptBytes))
	b.proposing.promptBytes += length
	if f.reserve(propose.PromptBytes(length)) {
		f.output.SetPrompt(tokens, length)
		f.reserve(0)
	}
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
	const fullPass, lowest, highest = 48, 0.08, 0.9
	return min(lowest+float32(rows)/float32(rows+fullPass), highest)
}

func (b *Batch) proposeRow(r *row) error {
	q := r.sequence
	rowWork := max(proposalWork/len(b.rows), leastProposalWork)
	limit := min(rowWork, q.effort.surplus())
	if r.Propose <= 0 || len(r.Drafts) > 0 || q.grammar == nil || q.history.state.stopped || limit <= 0 {
		return nil
	}
	if rec := recorderOf(q); rec != nil && rec.ledger.Abstains() { // the row is about to fail
		return nil
	}
	f := b.proposingOf(q)
	guessWork := 0
	defer func() {
		q.effort.allowance -= min(guessWork+q.effort.spent(), limit)
		if cause := recover(); cause != nil {
			panics.Log("a row panicked", cause)
			f.free()
		}
	}()
	q.effort.begin(limit / 2) // so that a guess which runs out can still be checked
	if !f.catchUp(q, rowWork/workPerByte) {
		return nil
	}
	most := min(r.Propose, MaxProposals)
	guess := f.output.Propose(f.tokens[:0], q.history.state.matcher, &q.effort.meter, most, b.proposing.leastChance)
	guessWork = q.effort.spent()
	q.effort.begin(limit - guessWork)
	f.keepAllowed(r, guess, b.proposing.asDrafts)
	if b.proposing.asDrafts && b.wantProbes && !f.planProbes(r) {
		return nil
	}
	r.Proposals = f.tokens
	r.proposalMasks = f.masks
	f.offered = f.tokens
	f.after = f.states
	f.offset = q.history.length()
	return nil
}

// catchUp gives the output the tokens that the sequence has taken since its last proposal, or the last of them that
// have so many bytes. It reports whether there was memory for that.
func (f *proposing) catchUp(q *sequence, mostBytes int) bool {
	f.offered = nil
	tokens, length := make([]int32, 0, MaxProposals+1), 0
	for token := range q.history.after(f.output.Len()) {
		if length >= mostBytes {
			f.output.SkipTo(q.history.length() - len(tokens))
			break
		}
		tokens = append(tokens, token)
		length += max(len(q.vocabulary.Bytes(token)), 1)
	}
	if !f.reserve(propose.TextBytes(length)) {
		return false
	}
	slices.Reverse(tokens)
	f.output.Append(tokens)
	return true
}

// keepAllowed makes f.tokens the leading tokens of a guess that the sequence may take. For drafts, f.masks gets the
// row's mask and the one after each token.
func (f *proposing) keepAllowed(r *row, guess []int32, asDrafts bool) {
	q := r.sequence
	f.tokens = guess[:0]
	f.states = slices.Grow(f.states[:0], len(guess))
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
		f.states = append(f.states, at)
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
