package client

import (
	"slices"

	pb "logitgate/proto/logitgate/v1"
)

const (
	// promptTail is how many of a prompt's last tokens the sidecar reads for reasoning, and maxPrompt for proposals.
	promptTail = 64
	maxPrompt  = 1 << 16
	// promptTokensPerStep is from how many tokens of prompts on a request takes no more. The others go with later ones.
	promptTokensPerStep = 1 << 17
	// maxProposals is the most tokens that the sidecar proposes for a sequence.
	maxProposals = 32
)

// Options are the settings of one sequence.
type Options struct {
	// Sampling says how Stream.Sample draws. Nil is the model's own distribution, with a random seed.
	Sampling *Sampling
	// StopTokens end the sequence, besides the model's own.
	StopTokens []int32
	// Prompt tells a grammar with reasoning whether that has begun or ended, and proposals copy from it.
	Prompt []int32
	// DropLeadingSpace is for a caller that decodes the output as the tokenizer does. If that drops a leading space, as
	// SentencePiece does, the first token may have one, which is no part of the output.
	DropLeadingSpace bool
	// MaxTokens, if not 0, makes the output end valid within so many tokens, its stop token included. It needs a grammar.
	MaxTokens uint32
	// Forced asks each step for Result.ForcedText and Result.ForcedTokens.
	Forced bool
	// Propose asks Stream.Masks for at most so many Result.Proposals, up to 32. It needs a grammar.
	Propose uint32
	// Receipt, if not nil, makes the sequence keep one, for Sequence.Receipt. It needs a grammar.
	Receipt *ReceiptOptions
}

// A Sequence is the generated tokens of one request, without its prompt. Its methods only note a change,
// which reaches the sidecar with the sequence's next step.
type Sequence struct {
	stream  *Stream
	id      uint64
	grammar *Grammar
	options Options
	tokens  []int32
	drafts  []int32

	started   bool // the sidecar has the sequence
	hasPrompt bool // and the prompt for its proposals
	synced    int  // how many leading tokens the sidecar has, in this sequence or in parent

	// A fork is a cheap copy of parent only in the very next request. Later it replays its tokens.
	parent   uint64
	forkedAt uint64 // the stream's count of requests at the fork
}

// Start returns an empty sequence that follows the grammar. With a nil grammar it may take any token.
func (s *Stream) Start(grammar *Grammar, options Options) *Sequence {
	kept := promptTail
	if options.Propose > 0 {
		kept = maxPrompt
	}
	options.Prompt = slices.Clone(lastOf(options.Prompt, kept))
	return &Sequence{stream: s, id: s.newID(), grammar: grammar, options: options}
}

func lastOf(tokens []int32, n int) []int32 { return tokens[max(len(tokens)-n, 0):] }

// Tokens returns the sequence's tokens. The caller must not change them.
func (q *Sequence) Tokens() []int32 { return slices.Clip(q.tokens) }

// Append adds tokens that the caller chose. Stream.Sample adds its own.
func (q *Sequence) Append(tokens ...int32) { q.tokens = append(q.tokens, tokens...) }

// Truncate rolls the sequence back to at most n tokens.
func (q *Sequence) Truncate(n int) {
	q.tokens = q.tokens[:min(n, len(q.tokens))]
	q.synced = min(n, q.synced)
}

// Draft makes the next step look ahead over these tokens, with one more position after each.
func (q *Sequence) Draft(tokens ...int32) { q.drafts = append(q.drafts[:0], tokens...) }

// Fork returns a copy of the sequence. With nil sampling, it has the same sampling options.
func (q *Sequence) Fork(sampling *Sampling) *Sequence {
	fork := q.stream.Start(q.grammar, q.options)
	fork.tokens = slices.Clone(q.tokens)
	if sampling != nil {
		fork.options.Sampling = sampling
	}
	if q.started {
		fork.parent = q.id
		fork.forkedAt = q.stream.requests
		fork.synced = q.synced
		fork.hasPrompt = q.hasPrompt
	}
	return fork
}

// Release frees the sidecar's memory of the sequence, with the stream's next call.
func (q *Sequence) Release() {
	q.stream.releases = append(q.stream.releases, q.id)
	q.started = false
	q.parent = 0
}

// addRow adds the row that brings the sidecar's copy of the sequence up to date.
func (q *Sequence) addRow(request *pb.StepRequest) {
	row := uint32(len(request.Sequences))
	if !q.started {
		request.Starts = append(request.Starts, q.start(row))
	}
	if q.options.Forced {
		request.ForcedRows = append(request.ForcedRows, row)
	}
	request.Sequences = append(request.Sequences, q.id)
	request.Keeps = append(request.Keeps, uint32(q.synced))
	request.TokenCounts = append(request.TokenCounts, uint32(len(q.tokens)-q.synced))
	request.Tokens = append(request.Tokens, q.tokens[q.synced:]...)
	request.DraftCounts = append(request.DraftCounts, uint32(len(q.drafts)))
	request.DraftTokens = append(request.DraftTokens, q.drafts...)
}

// start returns the message that makes the sidecar's copy of the sequence. Unless that is a fork, it begins empty,
// and so all tokens are marked to be sent again.
func (q *Sequence) start(row uint32) *pb.Start {
	start := &pb.Start{Row: row, Sampling: q.options.Sampling, Receipt: q.options.Receipt}
	if q.parent != 0 && q.forkedAt == q.stream.requests {
		start.Origin = &pb.Start_Fork{Fork: q.parent}
		return start
	}
	q.synced = 0
	q.hasPrompt = false
	start.StopTokens = q.options.StopTokens
	start.MaxTokens = q.options.MaxTokens
	if q.grammar == nil {
		start.Origin = &pb.Start_Unconstrained{}
		return start
	}
	start.Origin = &pb.Start_GrammarId{GrammarId: q.grammar.ID}
	start.PromptTail = lastOf(q.options.Prompt, promptTail)
	start.DropLeadingSpace = q.options.DropLeadingSpace
	return start
}

// askForProposals adds what the rows of a request need for their proposals. It returns how many positions those may add.
func (s *Stream) askForProposals(request *pb.StepRequest, sequences []*Sequence) (positions int) {
	if !slices.ContainsFunc(sequences, func(q *Sequence) bool { return q.options.Propose > 0 }) {
		return 0
	}
	request.DraftProposals = s.DraftProposals
	request.LeastChance = s.LeastChance
	room := promptTokensPerStep
	for row, q := range sequences {
		count := min(q.options.Propose, maxProposals)
		request.ProposeCounts = append(request.ProposeCounts, count)
		if s.DraftProposals {
			positions += int(count)
		}
		if count > 0 && !q.hasPrompt && len(q.options.Prompt) > 0 && room > 0 {
			request.Prompts = append(request.Prompts, &pb.Prompt{Row: uint32(row), Tokens: q.options.Prompt})
			room -= len(q.options.Prompt)
		}
	}
	return positions
}
