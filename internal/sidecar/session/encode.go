package session

import (
	"errors"

	"logitgate/grammar"
	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

var states = [...]pb.SequenceState{
	batch.Open:      pb.SequenceState_SEQUENCE_STATE_OPEN,
	batch.Accepting: pb.SequenceState_SEQUENCE_STATE_ACCEPTING,
	batch.Finished:  pb.SequenceState_SEQUENCE_STATE_FINISHED,
	batch.Failed:    pb.SequenceState_SEQUENCE_STATE_FAILED,
	batch.Waiting:   pb.SequenceState_SEQUENCE_STATE_WAITING,
}

// encodeResult overwrites the response, and reuses the memory of its columns.
func encodeResult(result *batch.Result, drafts bool, response *pb.StepResponse) {
	*response = pb.StepResponse{
		States:         response.States[:0],
		AcceptedDrafts: response.AcceptedDrafts[:0],
		Slots:          response.Slots[:0],
		ProposalCounts: response.ProposalCounts[:0],
		ProposalTokens: response.ProposalTokens[:0],
		Tokens:         result.Tokens,
	}
	for i, outcome := range result.Rows {
		response.States = append(response.States, states[outcome.State])
		if drafts {
			response.AcceptedDrafts = append(response.AcceptedDrafts, uint32(outcome.AcceptedDrafts))
		}
		if result.Proposed > 0 {
			response.ProposalCounts = append(response.ProposalCounts, uint32(len(outcome.Proposals)))
			response.ProposalTokens = append(response.ProposalTokens, outcome.Proposals...)
		}
		if len(outcome.ForcedText) > 0 {
			forced := &pb.Forced{Row: uint32(i), Text: outcome.ForcedText, Tokens: outcome.ForcedTokens}
			response.Forced = append(response.Forced, forced)
		}
		if outcome.ForceClosed || outcome.NeededTokens > 0 {
			encodeBudget(result, i, response)
		}
		if outcome.State == batch.Failed {
			response.RowErrors = append(response.RowErrors, &pb.RowError{Row: uint32(i), Error: encodeError(outcome.Err)})
			if errors.Is(outcome.Err, batch.ErrAbstained) {
				response.States[i] = pb.SequenceState_SEQUENCE_STATE_ABSTAINED
			}
		}
	}
	for _, r := range result.Reports {
		response.Reports = append(response.Reports, encodeReport(r))
	}
}

func encodeReport(r batch.Report) *pb.Report {
	report := &pb.Report{
		Position: uint32(r.Position), Logprob: r.Logprob,
		RemovedMass: r.RemovedMass, BlockedToken: r.Blocked.Token, BlockedLogprob: r.Blocked.Logprob,
	}
	for _, alternative := range r.Alternatives {
		report.TopTokens = append(report.TopTokens, alternative.Token)
		report.TopLogprobs = append(report.TopLogprobs, alternative.Logprob)
	}
	return report
}

// encodeBudget adds a row's figures to the response, which has the budgets' column only if some row needs it.
func encodeBudget(result *batch.Result, row int, response *pb.StepResponse) {
	if response.Budgets == nil {
		response.Budgets = &pb.Budgets{NeededTokens: make([]uint32, len(result.Rows))}
	}
	budgets, outcome := response.Budgets, &result.Rows[row]
	budgets.NeededTokens[row] = uint32(outcome.NeededTokens)
	if outcome.ForceClosed {
		budgets.ForceClosedRows = append(budgets.ForceClosedRows, uint32(row))
	}
}

// errorCodes gives an error its code. If it wraps several of these, the last one counts.
var errorCodes = []struct {
	err  error
	code pb.ErrorCode
}{
	{batch.ErrInvalid, pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT},
	{batch.ErrLimit, pb.ErrorCode_ERROR_CODE_RESOURCE_EXHAUSTED},
	{batch.ErrUnknownGrammar, pb.ErrorCode_ERROR_CODE_UNKNOWN_GRAMMAR},
	{batch.ErrUnknownSequence, pb.ErrorCode_ERROR_CODE_UNKNOWN_SEQUENCE},
	{batch.ErrAbstained, pb.ErrorCode_ERROR_CODE_ABSTAINED},
	{grammar.ErrNotAllowed, pb.ErrorCode_ERROR_CODE_TOKEN_NOT_ALLOWED},
	{grammar.ErrWorkBudget, pb.ErrorCode_ERROR_CODE_WORK_BUDGET},
	{grammar.ErrTokenBudget, pb.ErrorCode_ERROR_CODE_TOKEN_BUDGET},
	{sampler.ErrNotFinite, pb.ErrorCode_ERROR_CODE_BAD_LOGITS},
	{sampler.ErrNoToken, pb.ErrorCode_ERROR_CODE_NO_TOKEN_LEFT},
	{sampler.ErrNoMemory, pb.ErrorCode_ERROR_CODE_DEVICE_MEMORY},
	{vocabularies.ErrUnknown, pb.ErrorCode_ERROR_CODE_UNKNOWN_VOCABULARY},
	{vocabularies.ErrNoDefault, pb.ErrorCode_ERROR_CODE_UNKNOWN_VOCABULARY},
	{errBadBuffer, pb.ErrorCode_ERROR_CODE_BAD_BUFFER},
}

func encodeError(err error) *pb.Error {
	encoded := &pb.Error{Code: pb.ErrorCode_ERROR_CODE_INTERNAL, Message: wire.Text(err.Error())}
	for _, known := range errorCodes {
		if errors.Is(err, known.err) {
			encoded.Code = known.code
		}
	}
	return encoded
}
