package batch

import (
	"errors"

	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

const (
	// MaxTokens bounds one sequence, at more than any model's longest output. It takes about 6 MiB.
	MaxTokens = 1 << 20
	// MaxStopTokens bounds a sequence's extra stop tokens, which are checked at each of its masks.
	MaxStopTokens = 256
	// MaxProposals bounds the tokens that are proposed for one row.
	MaxProposals = 32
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
	// DraftProposals has Masks treat each row's proposals as its drafts, so that the result has their positions too.
	DraftProposals bool
	// LeastChance ends each proposal where the chance that all of it is accepted falls below that. If it is 0, the
	// number of rows decides.
	LeastChance float32
}

// bufferRow returns the row of the buffer that has a position's logits.
func (r *Request) bufferRow(position int) int {
	if len(r.BufferRows) == 0 {
		return position
	}
	return int(r.BufferRows[position])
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
	// MayWait lets the row come back as Waiting if its masks are costly, while they are finished away from the steps.
	MayWait bool
	// Measurements are what the caller has measured where it drew Tokens, for a sequence that keeps a receipt.
	Measurements []*pb.Measurement
	// Propose asks Masks for at most so many Outcome.Proposals. A row that has drafts, or no grammar, gets none.
	Propose int
	// Prompt, if not empty, is what the sequence's proposals may copy from, from now on.
	Prompt []int32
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
	// DropLeadingSpace begins a sequence from a grammar as grammar.Grammar.StartDroppingSpace does. A fork has its parent's.
	DropLeadingSpace bool
	// MaxTokens, if not 0, is the budget of a sequence from a grammar, as in grammar.Matcher.Within. A fork has its parent's.
	MaxTokens int
	// Sampling is nil for the parent's options, or else for the model's own distribution.
	Sampling *Sampling
	// Receipt, if not nil, makes the sequence keep one. A fork has one if its parent has, by default with the same options.
	Receipt *pb.ReceiptOptions
	// RequestID names the sequence in logs. A fork has its parent's by default.
	RequestID string
}

// forks reports whether the start is a fork of the given sequence.
func (s *Start) forks(id uint64) bool { return s.Origin == FromFork && s.Fork == id }

// A State is where a sequence stands.
type State int

// The states of a sequence.
const (
	Open      State = iota + 1 // the output needs more tokens
	Accepting                  // a stop token may come next
	Finished                   // the last token is a stop token
	Failed                     // the row has an error
	Waiting                    // the row has ErrWaiting, and empty masks
)

// An Outcome is the result of one row.
type Outcome struct {
	State          State
	AcceptedDrafts int // positions after a forbidden draft repeat its mask, and sample the token -1
	Err            error
	RequestID      string // of its Start, if there is an Err

	// For a sequence with a budget, as its grammar.Matcher gives them. ForceClosed covers the masks of all the row's positions.
	ForceClosed  bool
	NeededTokens int

	// For Row.WantForced, as grammar.Matcher.Forced gives them. They have not joined the sequence.
	ForcedText   []byte
	ForcedTokens []int32

	// For Row.Propose: how the sequence is likely to go on. Each token is allowed after those before it.
	Proposals []int32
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
	Waiting int          // how many rows are

	// Proposed counts the tokens of all rows' proposals, and Accepted those of earlier ones that the rows have taken.
	Proposed, Accepted int
}
