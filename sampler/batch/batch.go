package batch

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"logitgate/grammar"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/internal/receipt"
	"logitgate/vocab"
)

// A Batch holds the sequences of one engine loop. It is not safe for concurrent use. It finds its masks
// under no lock that other batches take, so one's slow mask holds up no other.
type Batch struct {
	// Admit, if set, is asked before the batch holds one more sequence than the given number. Its error fails the row.
	Admit func(held int) error
	// OpenClaim, if set, opens an empty claim for the memory of a sequence. To take the memory back, the owner calls
	// evicted from any goroutine, and then DropEvicted or a step.
	OpenClaim func(evicted func(cause error)) Claim
	// OpenSpareClaim is the same for the memory of a sequence's proposals. If that is refused or evicted, the sequence
	// goes on without them.
	OpenSpareClaim func(evicted func(cause error)) Claim
	// OnForceClosed, if set, is called once for each sequence that its budget closes, from any goroutine.
	OnForceClosed func()
	// OnReceipt, if set, gets the receipt of each sequence that is released or replaced, if it names a request or a schema.
	OnReceipt func(*pb.Receipt)
	// Links is where a receipt's Link is looked up. New gives each batch its own. To link sequences of several batches,
	// give them the same one before their first step.
	Links *Links
	// Proposer makes the proposals. New gives each batch its own. For several batches to learn from each other's
	// outputs, give them the same one before their first step.
	Proposer *Proposer

	tokens     *tokenRules
	grammars   func(id string) (*grammar.Grammar, bool)
	sequences  map[uint64]*sequence
	groups     groups
	held       map[*grammar.Grammar]*heldGrammar
	valueIndex *receipt.ValueIndex // nil until a sequence asks for a receipt
	steps      uint64              // how many there have been
	cores      int
	evictions  atomic.Bool  // some claim has been evicted since DropEvicted
	accepted   atomic.Int64 // proposed tokens that sequences have taken since the last step's count

	// The current step, in memory that the next one reuses.
	rows       []row
	result     Result
	deviceRows []sampler.Row
	draws      []sampler.Result
	wantProbes bool
	proposing  proposalStep

	// The current step's limits on work; see costly.go.
	work     func(*Batch, *row) error
	overruns atomic.Int64
	pool     int
}

// A row is a Row with what the current step has found for it.
type row struct {
	Row
	*Outcome
	sequence *sequence // nil if it has none
	first    int       // its first position
	drawn    [1]int32  // the token that Sample adds, kept here so that its edit allocates nothing
	receipt  rowProbes
	effort   rowEffort

	proposalMasks []*mask.Mask // after each of its proposals, if they are to be drafts
}

// New returns a batch with no sequences, which finds the grammar of each Start by its id.
func New(v *vocab.Vocabulary, grammars func(id string) (*grammar.Grammar, bool)) *Batch {
	return &Batch{
		Links:     new(Links),
		Proposer:  NewProposer(v),
		tokens:    newTokenRules(v),
		grammars:  grammars,
		cores:     runtime.GOMAXPROCS(0),
		sequences: map[uint64]*sequence{},
		held:      map[*grammar.Grammar]*heldGrammar{},
		groups:    groups{byID: map[uint64]*group{}},
	}
}

// Len returns the number of sequences.
func (b *Batch) Len() int { return len(b.sequences) }

// Close releases every sequence and every aligned group.
func (b *Batch) Close() {
	b.groups.release(slices.Collect(maps.Keys(b.groups.byID)))
	for id := range b.sequences {
		b.release(id)
	}
}

func (b *Batch) release(id uint64) {
	if q := b.sequences[id]; q != nil {
		q.release()
		delete(b.sequences, id)
	}
}

// bind applies the releases and starts, and finds each row's sequence. It returns the number of positions.
func (b *Batch) bind(request *Request) (int, error) {
	positions := len(request.Rows)
	for i := range request.Rows {
		positions += len(request.Rows[i].Drafts)
	}
	if n := len(request.BufferRows); n != 0 && n != positions {
		return 0, fmt.Errorf("%w: %d buffer rows for %d positions", ErrInvalid, n, positions)
	}

	b.steps++
	b.pool = grammar.StepWork
	b.DropEvicted()
	b.groups.release(request.ReleaseGroups)
	b.rows = resize(b.rows, len(request.Rows))
	b.result.Rows = resize(b.result.Rows, len(request.Rows))
	b.proposing = proposalStep{asDrafts: request.DraftProposals, leastChance: request.LeastChance, masks: b.proposing.masks}
	first := 0
	for i := range b.rows {
		r := &b.rows[i]
		*r = row{Row: request.Rows[i], Outcome: &b.result.Rows[i], first: first}
		*r.Outcome = Outcome{}
		if r.Start != nil {
			b.guard(r, (*Batch).start) // before anything changes, so that forks see the old sequences
		}
		if r.Propose > 0 {
			b.proposing.isAsked = true
		}
		first += 1 + len(r.Drafts)
	}
	for _, id := range request.Releases {
		b.release(id)
	}
	for i := range b.rows {
		b.guard(&b.rows[i], (*Batch).claim)
	}
	return positions, nil
}

func (b *Batch) start(r *row) (err error) {
	r.effort.credit = r.replayCredit()
	r.sequence, err = b.newSequence(r.Sequence, r.Start)
	if err == nil {
		r.effort.credit += r.leadingSpaceCredit()
	}
	return err
}

// claim gives the row sole use of its sequence for this step. A sequence that the row has started joins the batch here.
func (b *Batch) claim(r *row) error {
	current := b.sequences[r.Sequence]
	switch {
	case current != nil && current.step == b.steps:
		return fmt.Errorf("%w: sequence %d has two rows in this step", ErrInvalid, r.Sequence)
	case r.Err != nil: // its start failed, and the id must not go on to name the sequence that was to be replaced
		b.release(r.Sequence)
		return r.Err
	case r.Start == nil && current == nil:
		return fmt.Errorf("%w %d", ErrUnknownSequence, r.Sequence)
	case r.Start == nil:
		r.sequence = current
	default:
		if err := b.join(r, current); err != nil {
			return err
		}
	}
	r.sequence.step = b.steps
	if r.sequence.dropped != nil {
		return r.sequence.dropped
	}
	r.sequence.effort.refill()
	if len(r.Prompt) > 0 {
		b.takePrompt(r)
	}
	return r.collectJob()
}

// join adds the sequence that a row has started, in place of the current one if that is not nil.
func (b *Batch) join(r *row, current *sequence) error {
	if current == nil && b.Admit != nil {
		if err := b.Admit(len(b.sequences)); err != nil {
			return err
		}
	}
	if current != nil && r.Start.forks(r.Sequence) {
		current.letGo() // it has not ended: it goes on with new options
	} else {
		b.release(r.Sequence)
	}
	q := r.sequence
	b.sequences[r.Sequence] = q
	if err := b.claimFor(q); err != nil {
		b.forget(r)
		return err
	}
	if f := featureOf[*proposing](q); f != nil && f.output != nil { // a fork's
		f.reserve(0)
	}
	return nil
}

// forget takes back a sequence whose start has failed after it joined the batch. It files no receipt.
func (b *Batch) forget(r *row) {
	if rec := recorderOf(r.sequence); rec != nil {
		b.Links.withdraw(rec.publication)
	}
	r.sequence.letGo()
	r.sequence = nil
	delete(b.sequences, r.Sequence)
}

// resize returns a slice of length n, in the memory of s if that is enough. What it drops can be collected.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/4)
	}
	clear(s[min(n, len(s)):])
	return s[:n]
}
