package session_test

import (
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"logitgate/grammar"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/session"
	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

// The steps themselves are tested in package server, over both transports.
func TestASessionStepsWithoutATransport(t *testing.T) {
	served, err := vocabularies.New(testvocab.Small(), vocabularies.Budgets{})
	if err != nil {
		t.Fatal(err)
	}
	defer served.Close()
	own, err := served.Use("")
	if err != nil {
		t.Fatal(err)
	}
	entry, err := own.Grammars.Compile(grammar.Spec{Kind: grammar.Regex, Text: "ab?"})
	if err != nil {
		t.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	pool := session.NewPool(session.Config{
		Vocabularies: served, Device: sampler.NewCPU(), Registry: registry,
		Limits: limits.Limits{Streams: 1}.WithDefaults(), Memory: limits.NewMemoryGuard(0, nil), Rejections: limits.NewRejections(registry),
	})
	s, exceeded := pool.Open(false)
	if exceeded != nil {
		t.Fatal(exceeded)
	}
	if _, exceeded := pool.Open(false); exceeded == nil || exceeded.Kind != limits.Streams || !errors.Is(exceeded, batch.ErrLimit) {
		t.Errorf("a session past the limit gives %v", exceeded)
	}

	response, err := s.Step(&pb.StepRequest{Sequences: []uint64{1}})
	if err != nil || response.Error.GetCode() != pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT {
		t.Fatalf("a row without its keep gives %v and %v", response, err)
	}
	response, err = s.Step(&pb.StepRequest{
		Action: pb.Action_ACTION_MASKS_ONLY, SlotCount: 1,
		Sequences: []uint64{1}, Keeps: []uint32{0}, TokenCounts: []uint32{1}, Tokens: []int32{'a'},
		Starts: []*pb.Start{{Origin: &pb.Start_GrammarId{GrammarId: entry.ID}}},
	})
	if err != nil || response.Error != nil || response.States[0] != pb.SequenceState_SEQUENCE_STATE_ACCEPTING || pool.Sequences() != 1 {
		t.Fatalf("the next step gives %v and %v, with %d sequences", response, err, pool.Sequences())
	}
	s.Close()
	if pool.Sessions() != 0 || pool.Sequences() != 0 {
		t.Errorf("%d sessions and %d sequences outlive Close", pool.Sessions(), pool.Sequences())
	}
}
