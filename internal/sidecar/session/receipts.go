package session

import (
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler/batch"
)

// receipts answers a request's queries.
func (s *Session) receipts(request *pb.StepRequest) ([]*pb.Receipt, error) {
	queries := request.Receipts
	if len(queries) == 0 {
		return nil, nil
	}
	asked := map[uint64]bool{}
	for _, query := range queries {
		if asked[query.Sequence] {
			return nil, invalid("the receipt of sequence %d is asked for twice", query.Sequence)
		}
		if query.Keep == nil && len(query.Tokens) > 0 {
			return nil, invalid("the receipt query of sequence %d has tokens and no keep", query.Sequence)
		}
		asked[query.Sequence] = true
	}
	receipts := make([]*pb.Receipt, len(queries))
	measured := measurementsBySequence(request)
	for i, query := range queries {
		receipts[i] = s.batch.Receipt(query, measured[query.Sequence]...)
	}
	return receipts, nil
}

// measurementsBySequence returns nil if the request has none.
func measurementsBySequence(request *pb.StepRequest) map[uint64][]*pb.Measurement {
	if len(request.Measurements) == 0 {
		return nil
	}
	measured := map[uint64][]*pb.Measurement{}
	for _, m := range request.Measurements {
		measured[m.Sequence] = append(measured[m.Sequence], m)
	}
	return measured
}

// encodeProbes puts the probes' masks in the slots that the step's own masks have left. A probe that finds no slot is
// left out, and its position stays unmeasured.
func (s *Session) encodeProbes(probes []batch.Probe) (encoded []*pb.Probe) {
	for _, p := range probes {
		probe := &pb.Probe{Position: uint32(p.Position), Rank: p.Rank, OpenMass: float32(p.Open)}
		if p.Values != nil {
			slot, ok := s.table.place(p.Values)
			if !ok {
				continue
			}
			probe.ValueSlot = &slot
		}
		encoded = append(encoded, probe)
	}
	return encoded
}
