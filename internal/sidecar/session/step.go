package session

import (
	"errors"
	"time"

	"logitgate/internal/sidecar/limits"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

// Step answers one request. The response is valid until the next call of Step or Prepare. An error is
// sampler.ErrDeviceFault or sampler.ErrBufferFault, after which the session can only be closed. Every other
// failure is told in the response.
func (s *Session) Step(request *pb.StepRequest) (*pb.StepResponse, error) {
	s.batchMu.Lock()
	defer s.batchMu.Unlock()
	if err := s.settleVocabulary(request.Vocabulary); err != nil {
		return s.Refuse(err), nil
	}
	response, err := s.step(request)
	if errors.Is(err, sampler.ErrDeviceFault) || errors.Is(err, sampler.ErrBufferFault) {
		return nil, err
	}
	if err != nil {
		response = s.Refuse(err)
	}
	s.count(holdings{sequences: s.batch.Len(), buffers: len(s.buffers.byID), slots: s.table.held})
	return response, nil
}

// Refuse returns the response to a request that has failed as a whole.
func (s *Session) Refuse(err error) *pb.StepResponse {
	s.pool.config.Rejections.CountError(err)
	return &pb.StepResponse{Error: encodeError(err)}
}

func (s *Session) step(request *pb.StepRequest) (*pb.StepResponse, error) {
	began := time.Now()
	if err := s.buffers.update(request); err != nil {
		return nil, err
	}
	positions := mostPositions(request)
	if most := s.pool.config.Limits.Batch; positions > most {
		return nil, limits.Batch.Exceeded("a step may have %d rows and draft tokens, not %d", most, positions)
	}
	if err := decodeStep(request, &s.request); err != nil {
		return nil, err
	}
	receipts, err := s.receipts(request) // before the step, which may release their sequences
	if err != nil {
		return nil, err
	}
	result, err := s.act(request, positions)
	if err != nil {
		return nil, err
	}

	response := &s.response
	encodeResult(result, len(request.DraftCounts) > 0 || request.DraftProposals, response)
	logRowErrors(result, response.RowErrors)
	response.Receipts = receipts
	if request.Action == pb.Action_ACTION_MASKS_ONLY {
		response.Slots = s.table.assign(result.Masks, response.Slots)
		response.Probes = s.encodeProbes(result.Probes)
		response.SlotUpdates = s.table.flush()
	}
	response.SidecarNanos = uint64(time.Since(began))
	if len(result.Rows) > 0 {
		s.pool.metrics.countStep(request.Action, result, response)
	}
	return response, nil
}

// act has the batch take the decoded step, with the action that the request names.
func (s *Session) act(request *pb.StepRequest, positions int) (*batch.Result, error) {
	switch action := request.Action; {
	case positions == 0: // it may still release sequences
		return s.batch.Masks(&s.request)
	case action == pb.Action_ACTION_MASKS_ONLY:
		if err := s.table.resize(int(request.SlotCount), positions, s.pool.config.Limits.Slots()); err != nil {
			return nil, err
		}
		return s.batch.Masks(&s.request)
	case action != pb.Action_ACTION_MASK && action != pb.Action_ACTION_SAMPLE:
		return nil, invalid("a step with rows needs a known action, not %v", action)
	}
	logits, err := s.buffers.use(request.Buffer, request.BufferRows, positions)
	if err != nil {
		return nil, err
	}
	if request.Action == pb.Action_ACTION_MASK {
		return s.batch.Mask(&s.request, logits)
	}
	return s.batch.Sample(&s.request, logits)
}
