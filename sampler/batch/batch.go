// Package batch steps the sequences of one engine loop: it advances each through its grammar, and has a
// device mask or sample their logits. It lies apart from package sampler so that a device needs no grammar.
package batch

import (
	"errors"
	"fmt"

	"logitgate/grammar"
	"logitgate/internal/receipt"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/vocab"
)

const (
	// MaxTokens bounds one sequence, at more than any model's longest output. It takes about 6 MiB.
	MaxTokens = 1 << 20
	// MaxStopTokens bounds a sequence's extra stop tokens, which are checked at each of its masks.
	MaxStopTokens = 256
)

// Errors of a row or a step, to be tested with errors.Is. A row may also fail with grammar.ErrNotAllowed,
// grammar.ErrWorkBudget, grammar.ErrTokenBudget, sampler.ErrNotFinite, sampler.ErrNoToken or sampler.ErrNoMemory.
var (
	ErrInvalid         = errors.New("invalid argument")
	ErrLimit           = errors.New("limit exceeded")
	ErrUnknownGrammar  = errors.New("unknown grammar")
	ErrUnknownSequence = errors.New("unknown sequence")
)

// A Request is the input of one step, which keeps none of it.
//
// A row has one position for the token that follows its sequence, and one more after each draft token.
// Positions are numbered through the request, row after row.
type Request struct {
	Rows     []Row
	Releases []uint64 // sequences to forget, before any starts
	// BufferRows has the buffer's row for each position, no two alike. If it is empty, position i is in row i.
	BufferRows []uint32
	// ReleaseGroups are aligned groups to forget, before any sequence starts. Their members go on with plain masking.
	ReleaseGroups []uint64
	// WantProbes asks Masks for Result.Probes.
	WantProbes bool
}

// A Row says that a sequence is its first Keep tokens, then Tokens.
type Row struct {
	Sequence uint64
	Start    *Start // begins the sequence, replacing any that has its id
	Keep     int
	Tokens   []int32
	Drafts   []int32 // looked ahead over, and never kept
	// WantForced asks for the text that the grammar forces after the sequence, and its sampled token if any.
	WantForced bool
	// Measurements are what the caller has measured where it drew Tokens, for a sequence that keeps a receipt.
	Measurements []*pb.Measurement
}

// An Origin is what a sequence begins as.
type Origin int

// The origins of a sequence.
const (
	FromGrammar   Origin = iota + 1 // empty, under Start.Grammar
	FromFork                        // a copy of Start.Fork as it was before the step
	Unconstrained                   // empty, and free to take any token
)

// A Start begins a sequence.
type Start struct {
	Origin  Origin
	Grammar string
	Fork    uint64
	// StopTokens are allowed exactly where the model's own are. A fork has its parent's.
	StopTokens []int32
	// Prompt ends with the prompt's last tokens, which tell where a grammar with reasoning starts. Not for a fork.
	Prompt []int32
	// MaxTokens, if not 0, is the budget of a sequence from a grammar, as in grammar.Matcher.Within. A fork has its parent's.
	MaxTokens int
	// Sampling is nil for the parent's options, or else for the model's own distribution.
	Sampling *Sampling
	// Receipt, if not nil, makes the sequence keep one. A fork has one if its parent has, by default with the same options.
	Receipt *pb.ReceiptOptions
}

// A State is where a sequence stands.
type State int

// The states of a sequence.
const (
	Open      State = iota + 1 // the output needs more tokens
	Accepting                  // a stop token may come next
	Finished                   // the last token is a stop token
	Failed                     // the row has an error
)

// An Outcome is the result of one row.
type Outcome struct {
	State          State
	AcceptedDrafts int // positions after a forbidden draft repeat its mask, and sample the token -1
	Err            error

	// For a sequence with a budget, as its grammar.Matcher gives them. ForceClosed covers the masks of all the row's positions.
	ForceClosed  bool
	NeededTokens int

	// For Row.WantForced, as grammar.Matcher.Forced gives them. They have not joined the sequence.
	ForcedText   []byte
	ForcedTokens []int32
}

// A Report is the draw of a position whose sequence asks for logprobs or for the removed mass.
type Report struct {
	Position int
	sampler.Result
}

// A Result is the output of one step. It is valid until the next.
type Result struct {
	Rows    []Outcome
	Masks   []*mask.Mask // per position; empty for a row that failed before its logits were read
	Tokens  []int32      // from Sample, per position; -1 for a failed row
	Reports []Report     // from Sample
	Probes  []Probe      // from Masks, in order of position
}

// A Batch holds the sequences of one engine loop. It is not safe for concurrent use. It shares no lock
// with other batches, so that one's slow mask holds up no other.
type Batch struct {
	// Admit, if set, is asked before the batch holds one more sequence than the given number. Its error fails the row.
	Admit func(held int) error
	// OnForceClosed, if set, is called once for each sequence that its budget closes, from any goroutine.
	OnForceClosed func()
	// OnReceipt, if set, gets the receipt of each sequence that is released or replaced, if it names a request or a schema.
	OnReceipt func(*pb.Receipt)

	lexicon *receipt.Lexicon // nil until a sequence asks for a receipt

	tokens    *tokenRules
	grammars  func(id string) (*grammar.Grammar, bool)
	sequences map[uint64]*sequence
	groups    groups
	steps     uint64

	// The current step, in memory that the next one reuses.
	rows       []row
	result     Result
	deviceRows []sampler.Row
	draws      []sampler.Result
}

// row is a Row with its place in the step.
type row struct {
	Row
	*Outcome
	sequence *sequence
	first    int // its first position

	probes     []receipt.Probe // per position, for a sequence that keeps a receipt
	probeRows  [][]sampler.Row // per position, when the device weighs the probes
	firstProbe int
}

// New returns a batch with no sequences, which finds the grammar of each Start by its id.
func New(v *vocab.Vocabulary, grammars func(id string) (*grammar.Grammar, bool)) *Batch {
	return &Batch{tokens: newTokenRules(v), grammars: grammars, sequences: map[uint64]*sequence{}, groups: groups{byID: map[uint64]*group{}}}
}

// Len returns the number of sequences.
func (b *Batch) Len() int { return len(b.sequences) }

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
	b.groups.release(request.ReleaseGroups)
	b.rows = resize(b.rows, len(request.Rows))
	b.result.Rows = resize(b.result.Rows, len(request.Rows))
	first := 0
	for i := range b.rows {
		r := &b.rows[i]
		*r = row{Row: request.Rows[i], Outcome: &b.result.Rows[i], first: first}
		*r.Outcome = Outcome{}
		if r.Start != nil {
			b.guard(r, (*Batch).start) // before anything changes, so that forks see the old sequences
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

// claim gives the row sole use of its sequence for this step.
func (b *Batch) claim(r *row) error {
	current := b.sequences[r.Sequence]
	switch {
	case current != nil && current.step == b.steps:
		return fmt.Errorf("%w: sequence %d has two rows in this step", ErrInvalid, r.Sequence)
	case r.Err != nil:
		b.release(r.Sequence)
		return r.Err
	case r.Start == nil && current == nil:
		return fmt.Errorf("%w %d", ErrUnknownSequence, r.Sequence)
	case r.Start == nil:
		r.sequence = current
	default:
		if current == nil && b.Admit != nil {
			if err := b.Admit(len(b.sequences)); err != nil {
				return err
			}
		}
		if r.Start.Origin != FromFork || r.Start.Fork != r.Sequence {
			b.file(current)
		}
		b.sequences[r.Sequence] = r.sequence
	}
	r.sequence.step = b.steps
	return nil
}

func (b *Batch) start(r *row) error {
	start := r.Start
	stops, err := b.tokens.stopSet(start.StopTokens)
	if err != nil {
		return err
	}
	if start.MaxTokens != 0 && start.Origin != FromGrammar {
		return fmt.Errorf("%w: only a start from a grammar takes a token budget", ErrInvalid)
	}
	q := &sequence{rules: rules{tokenRules: b.tokens, extraStops: stops}, drawing: drawing{options: &plainSampling}}
	switch start.Origin {
	case Unconstrained:
	case FromGrammar:
		g, ok := b.grammars(start.Grammar)
		if !ok {
			return fmt.Errorf("%w %.64q: compile it again", ErrUnknownGrammar, start.Grammar)
		}
		matcher := g.StartAfter(start.Prompt)
		if start.MaxTokens != 0 {
			matcher, err = matcher.Within(start.MaxTokens, stops.tokens...)
			if err != nil {
				return err
			}
		}
		q.constrained, q.history = true, newHistory(state{matcher: matcher})
		q.language = language{start.Grammar, start.MaxTokens}
		q.ledger = b.newLedger(g, start)
	case FromFork:
		parent := b.sequences[start.Fork]
		if parent == nil {
			return fmt.Errorf("%w %d to fork", ErrUnknownSequence, start.Fork)
		}
		if len(start.StopTokens) > 0 || len(start.Prompt) > 0 {
			return fmt.Errorf("%w: a fork keeps its parent's stop tokens and prompt", ErrInvalid)
		}
		*q = *parent
	default:
		return fmt.Errorf("%w: a start needs a grammar, a sequence to fork, or to be unconstrained", ErrInvalid)
	}
	if err := q.ownLedger(start.Receipt); err != nil {
		return err
	}
	r.sequence = q
	if start.Sampling == nil {
		q.drawing = q.drawing.fork()
		return nil
	}
	q.drawing, err = newDrawing(start.Sampling, b.tokens.size, &q.history)
	if err != nil {
		return err
	}
	q.member, err = b.groups.join(q, start.Sampling)
	return err
}

// resize returns a slice of length n, in the memory of s if that is enough. What it drops can be collected.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/4)
	}
	clear(s[min(n, len(s)):])
	return s[:n]
}
