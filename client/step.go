package client

import (
	"context"
	"errors"
	"slices"

	pb "logitgate/proto/logitgate/v1"
)

// maxRecompiles bounds a step's attempts when the sidecar evicts grammars as fast as they are compiled.
const maxRecompiles = 3

// A Result is the outcome of one step for one sequence, which has one position and another for each draft token.
type Result struct {
	// Err is an *Error if the row failed. Its tokens are then -1, and its masks are empty.
	Err error
	// Waiting means that the row's masks are not ready; see Stream.MayWait. Its tokens are -1, and its masks are empty.
	Waiting bool
	// Accepting means that the output is complete, and Finished that it ends with a stop token.
	Accepting, Finished bool
	// AcceptedDrafts is how many leading draft tokens the grammar allows.
	AcceptedDrafts int
	// ForceClosed means that Options.MaxTokens has taken a token from a mask, in this step or before. The output
	// is valid, but may not be what the model meant: never run it as a tool call.
	ForceClosed bool
	// NeededTokens is the length of the shortest ending known, with its stop token, if there is a budget.
	NeededTokens int

	// Tokens has the token that Sample drew at each position. The first has joined the sequence.
	Tokens []int32
	// Reports has an entry for each token drawn, if the sequence's sampling options ask for them.
	Reports []*Report
	// Masks has the mask that Masks found for each position, with token t at bit t%32 of word t/32.
	// They are valid until the stream's next call, and the caller must not change them.
	Masks [][]uint32

	// ForcedText is how every valid output goes on after the sequence, if its options ask. ForcedTokens are the
	// model's tokens for it, less a tail that could merge with what follows. Append them to skip their steps.
	ForcedText   []byte
	ForcedTokens []int32

	// Proposals are the tokens that are likely to follow the sequence, if its options ask and it has no drafts. Each is
	// allowed after those before it. Append those that the model accepts.
	Proposals []int32
}

// Sample draws the next token of each sequence. The positions take the buffer's rows in order, from row 0,
// and the caller's writes to them must be complete.
func (s *Stream) Sample(ctx context.Context, logits *Buffer, sequences ...*Sequence) ([]Result, error) {
	response, err := s.step(ctx, pb.Action_ACTION_SAMPLE, logits, sequences)
	if err != nil {
		return nil, err
	}
	results := s.results(response, sequences)
	for i, q := range sequences {
		if results[i].Err == nil && !results[i].Waiting {
			q.Append(results[i].Tokens[0])
			q.synced++
		}
	}
	return results, nil
}

// Mask sets the logits of forbidden tokens to -inf, in the rows that Sample would read.
// Append the token that you then draw to its sequence.
func (s *Stream) Mask(ctx context.Context, logits *Buffer, sequences ...*Sequence) ([]Result, error) {
	// A row whose grammar was evicted would lose its logits, so sequences start in a step that has none.
	if slices.ContainsFunc(sequences, func(q *Sequence) bool { return !q.started }) {
		if _, err := s.step(ctx, pb.Action_ACTION_MASKS_ONLY, nil, sequences); err != nil {
			return nil, err
		}
	}
	response, err := s.attempt(ctx, pb.Action_ACTION_MASK, logits, sequences)
	if err != nil {
		return nil, err
	}
	return s.results(response, sequences), nil
}

// Masks returns the masks of the sequences, for a caller that applies them itself.
func (s *Stream) Masks(ctx context.Context, sequences ...*Sequence) ([]Result, error) {
	response, err := s.step(ctx, pb.Action_ACTION_MASKS_ONLY, nil, sequences)
	if err != nil {
		return nil, err
	}
	return s.results(response, sequences), nil
}

// step repeats an attempt until the sidecar knows every grammar. Repeating a row changes nothing.
func (s *Stream) step(ctx context.Context, action pb.Action, logits *Buffer, sequences []*Sequence) (*pb.StepResponse, error) {
	for recompiles := 0; ; recompiles++ {
		response, err := s.attempt(ctx, action, logits, sequences)
		if err != nil || recompiles == maxRecompiles {
			return response, err
		}
		if !s.recompileEvicted(ctx, response, sequences) {
			return response, nil
		}
	}
}

// recompileEvicted compiles the grammars that the sidecar did not know, and reports whether any of them compiled.
func (s *Stream) recompileEvicted(ctx context.Context, response *pb.StepResponse, sequences []*Sequence) (recompiled bool) {
	for _, failure := range response.RowErrors {
		if failure.Error.GetCode() != pb.ErrorCode_ERROR_CODE_UNKNOWN_GRAMMAR {
			continue
		}
		// A grammar that fails to compile this time fails its own row, not the batch.
		if _, err := s.client.compile(ctx, sequences[failure.Row].grammar.request); err != nil {
			failure.Error.Message += "; compiling it again: " + err.Error()
			continue
		}
		recompiled = true
	}
	return recompiled
}

// attempt sends one step, and notes what the sidecar then holds of each sequence.
func (s *Stream) attempt(ctx context.Context, action pb.Action, logits *Buffer, sequences []*Sequence) (*pb.StepResponse, error) {
	request := &pb.StepRequest{Action: action, MayWait: s.MayWait}
	for _, q := range sequences {
		if q.stream != s {
			return nil, errors.New("a sequence belongs to another stream")
		}
		q.addRow(request)
	}
	_, registered := s.buffers[logits]
	switch {
	case action == pb.Action_ACTION_MASKS_ONLY:
		positions := len(sequences) + len(request.DraftTokens) + s.askForProposals(request, sequences)
		request.SlotCount = s.table.sizeFor(positions, s.info.Limits.GetMaxSlots())
	case registered:
		request.Buffer = logits.id
	case s.discarded == nil: // a closed stream has no buffers, and roundTrip says that it is closed
		return nil, errors.New("the buffer is not registered on this stream")
	}
	response, err := s.roundTrip(ctx, request)
	if err != nil {
		return nil, err
	}
	if action == pb.Action_ACTION_MASKS_ONLY {
		s.table.update(request.SlotCount, response.SlotUpdates)
	}
	for _, prompt := range request.Prompts {
		sequences[prompt.Row].hasPrompt = true
	}
	for i, q := range sequences {
		// After a failure the sequence starts afresh, whatever the sidecar kept of it.
		q.started = response.States[i] != pb.SequenceState_SEQUENCE_STATE_FAILED
		if response.States[i] != pb.SequenceState_SEQUENCE_STATE_WAITING { // such a row must come again as it was
			q.synced = len(q.tokens)
		}
	}
	return response, nil
}

// results deals a response's columns out to the sequences, and uses up their drafts.
func (s *Stream) results(response *pb.StepResponse, sequences []*Sequence) []Result {
	masks := make([][]uint32, len(response.Slots))
	for position, slot := range response.Slots {
		masks[position] = s.table.row(slot)
	}
	results := make([]Result, len(sequences))
	reports, first := response.Reports, 0
	proposals := response.ProposalTokens
	for i, q := range sequences {
		r := &results[i]
		end := first + 1 + len(q.drafts) // the sequence's positions are from first up to end
		if len(proposals) > 0 {
			r.Proposals = slices.Clip(proposals[:response.ProposalCounts[i]])
			proposals = proposals[len(r.Proposals):]
		}
		if s.DraftProposals {
			end += len(r.Proposals)
		}
		r.Waiting = response.States[i] == pb.SequenceState_SEQUENCE_STATE_WAITING
		r.Finished = response.States[i] == pb.SequenceState_SEQUENCE_STATE_FINISHED
		r.Accepting = r.Finished || response.States[i] == pb.SequenceState_SEQUENCE_STATE_ACCEPTING
		r.AcceptedDrafts = int(response.AcceptedDrafts[i])
		if len(response.Tokens) > 0 {
			r.Tokens = response.Tokens[first:end:end]
		}
		if len(masks) > 0 {
			r.Masks = masks[first:end:end]
		}
		for ; len(reports) > 0 && int(reports[0].Position) < end; reports = reports[1:] {
			r.Reports = append(r.Reports, reports[0])
		}
		first = end
		q.drafts = q.drafts[:0]
	}
	for row, needed := range response.Budgets.GetNeededTokens() {
		results[row].NeededTokens = int(needed)
	}
	for _, row := range response.Budgets.GetForceClosedRows() {
		results[row].ForceClosed = true
	}
	for _, forced := range response.Forced {
		results[forced.Row].ForcedText = forced.Text
		results[forced.Row].ForcedTokens = forced.Tokens
	}
	for _, failure := range response.RowErrors {
		results[failure.Row].Err = &Error{Code: failure.Error.GetCode(), Message: failure.Error.GetMessage()}
	}
	return results
}
