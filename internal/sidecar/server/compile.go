package server

import (
	"context"
	"errors"
	"time"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
)

func (s *service) Compile(ctx context.Context, request *pb.CompileRequest) (*pb.CompileResponse, error) {
	began := time.Now()
	spec, err := wire.DecodeSpec(request.Spec)
	if err != nil {
		return nil, err
	}
	compile := s.Grammars.CompileContext
	if request.Pin {
		compile = s.Grammars.PinContext
	}
	entry, err := compile(ctx, spec)
	s.metrics.seconds[spec.Kind].Observe(time.Since(began).Seconds())
	if refusal, ok := errors.AsType[*grammar.Error](err); ok {
		encoded := wire.EncodeRefusal(refusal)
		s.metrics.refusals[encoded.Cause].Inc()
		return &pb.CompileResponse{Refusal: encoded}, nil
	}
	if errors.Is(err, grammarcache.ErrPinBudget) {
		return nil, limits.Pins.Exceeded("%v", err)
	}
	if err != nil {
		return nil, err // of a limit or of the context
	}

	response := &pb.CompileResponse{GrammarId: entry.ID}
	for _, note := range entry.Notes {
		response.Notes = append(response.Notes, &pb.Note{Pointer: wire.Text(note.Pointer), Message: wire.Text(note.Message)})
	}
	return response, nil
}
