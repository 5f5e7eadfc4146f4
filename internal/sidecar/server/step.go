package server

import (
	"errors"
	"time"

	"logitgate/grammar"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

// step answers one request. The response is valid until the next.
func (st *stream) step(request *pb.StepRequest) (*pb.StepResponse, error) {
	began := time.Now()
	if err := st.buffers.update(request); err != nil {
		return nil, err
	}
	if positions, most := len(request.Sequences)+len(request.DraftTokens), st.service.Limits.Batch; positions > most {
		return nil, batchLimit.exceeded("a step may have %d rows and draft tokens, not %d", most, positions)
	}
	if err := decodeStep(request, &st.request); err != nil {
		return nil, err
	}
	receipts, err := st.receipts(request)
	if err != nil {
		return nil, err
	}
	result, err := st.act(request)
	if err != nil {
		return nil, err
	}
	response := &st.response
	encodeResult(result, len(request.DraftCounts) > 0, response)
	response.Receipts = receipts
	if request.Action == pb.Action_ACTION_MASKS_ONLY {
		response.Slots = st.table.assign(result.Masks, response.Slots)
		response.Probes = st.encodeProbes(result.Probes)
		response.SlotUpdates = st.table.flush()
	}
	response.SidecarNanos = uint64(time.Since(began))
	if len(result.Rows) > 0 {
		st.service.metrics.countStep(request.Action, result, response)
	}
	return response, nil
}

func (st *stream) act(request *pb.StepRequest) (*batch.Result, error) {
	positions := len(request.Sequences) + len(request.DraftTokens)
	switch action := request.Action; {
	case positions == 0:
		return st.batch.Masks(&st.request)
	case action == pb.Action_ACTION_MASKS_ONLY:
		if err := st.table.resize(int(request.SlotCount), positions, st.service.Limits.slots()); err != nil {
			return nil, err
		}
		return st.batch.Masks(&st.request)
	case action != pb.Action_ACTION_MASK && action != pb.Action_ACTION_SAMPLE:
		return nil, invalid("a step with rows needs a known action, not %v", action)
	}
	logits, err := st.buffers.use(request.Buffer, request.BufferRows, positions)
	if err != nil {
		return nil, err
	}
	if request.Action == pb.Action_ACTION_MASK {
		return st.batch.Mask(&st.request, logits)
	}
	return st.batch.Sample(&st.request, logits)
}

var states = [...]pb.SequenceState{
	batch.Open:      pb.SequenceState_SEQUENCE_STATE_OPEN,
	batch.Accepting: pb.SequenceState_SEQUENCE_STATE_ACCEPTING,
	batch.Finished:  pb.SequenceState_SEQUENCE_STATE_FINISHED,
	batch.Failed:    pb.SequenceState_SEQUENCE_STATE_FAILED,
}

// encodeResult overwrites the response, and reuses the memory of its columns.
func encodeResult(result *batch.Result, drafts bool, response *pb.StepResponse) {
	*response = pb.StepResponse{
		States:         response.States[:0],
		AcceptedDrafts: response.AcceptedDrafts[:0],
		Slots:          response.Slots[:0],
		Tokens:         result.Tokens,
	}
	for i, outcome := range result.Rows {
		response.States = append(response.States, states[outcome.State])
		if drafts {
			response.AcceptedDrafts = append(response.AcceptedDrafts, uint32(outcome.AcceptedDrafts))
		}
		if len(outcome.ForcedText) > 0 {
			response.Forced = append(response.Forced, &pb.Forced{Row: uint32(i), Text: outcome.ForcedText, Tokens: outcome.ForcedTokens})
		}
		if outcome.ForceClosed || outcome.NeededTokens > 0 {
			encodeBudget(result, i, response)
		}
		if outcome.Err != nil {
			response.RowErrors = append(response.RowErrors, &pb.RowError{Row: uint32(i), Error: encodeError(outcome.Err)})
			if errors.Is(outcome.Err, batch.ErrAbstained) {
				response.States[i] = pb.SequenceState_SEQUENCE_STATE_ABSTAINED
			}
		}
	}
	for _, r := range result.Reports {
		report := &pb.Report{
			Position: uint32(r.Position), Logprob: r.Logprob,
			RemovedMass: r.RemovedMass, BlockedToken: r.Blocked.Token, BlockedLogprob: r.Blocked.Logprob,
		}
		for _, alternative := range r.Alternatives {
			report.TopTokens = append(report.TopTokens, alternative.Token)
			report.TopLogprobs = append(report.TopLogprobs, alternative.Logprob)
		}
		response.Reports = append(response.Reports, report)
	}
}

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
