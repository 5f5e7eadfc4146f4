package server_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// ambiguous compiles a grammar with so many readings of any word that its first mask passes the work budget.
func (s *sidecar) ambiguous() string {
	const rules = 200
	var text strings.Builder
	for i := range rules {
		fmt.Fprintf(&text, "r%d ::= root r%d root | root root | [a-z]\n", i, (i+1)%rules)
	}
	text.WriteString("root ::= r0")
	for i := 1; i < rules; i++ {
		fmt.Fprintf(&text, " | r%d", i)
	}
	response, err := s.Compile(s.t.Context(), &pb.CompileRequest{Spec: &pb.Spec{Kind: &pb.Spec_Gbnf{Gbnf: text.String()}}})
	check(s.t, err)
	return response.GrammarId
}

func TestARowPastItsWorkBudgetFailsAlone(t *testing.T) {
	onceIfShort(t)
	s := startPlain(t)
	plain, open := s.compile(`true`).GrammarId, s.open()
	request := begin(pb.Action_ACTION_SAMPLE, plain, s.ambiguous(), plain)
	request.RegisterBuffers, request.ForcedRows = []*pb.Buffer{s.share("logits", 3)}, []uint32{1}
	got := open.step(request)
	if e := got.RowErrors; len(e) != 1 || e[0].Row != 1 || e[0].Error.Code != pb.ErrorCode_ERROR_CODE_WORK_BUDGET {
		t.Fatalf("got %v", got)
	}
	if got.Tokens[0] < 0 || got.Tokens[1] != -1 || got.Tokens[2] < 0 || len(got.Forced) > 0 {
		t.Errorf("got %v", got)
	}
	got = open.step(&pb.StepRequest{Action: pb.Action_ACTION_SAMPLE, Sequences: []uint64{0, 2}, Keeps: []uint32{1, 1}})
	if got.Error != nil || len(got.RowErrors) > 0 {
		t.Errorf("the next step gives %v", got)
	}
}

// An announcingDevice tells when a buffer is opened, which is the first thing that a step does.
type announcingDevice struct {
	sampler.Device
	opened chan struct{}
}

func (d announcingDevice) Open(spec sampler.BufferSpec, vocabulary int) (sampler.Buffer, error) {
	close(d.opened)
	return d.Device.Open(spec, vocabulary)
}

func TestASlowMaskHoldsUpNoOtherStream(t *testing.T) {
	if testing.Short() {
		t.Skip("it spends the work budget of four masks")
	}
	var masksDone atomic.Bool
	device := announcingDevice{hookedDevice{sampler.NewCPU(), func() error { masksDone.Store(true); return nil }}, make(chan struct{})}
	s := start(t, server.Config{Device: device}, grammarcache.Budgets{})
	slow, quick := s.open(), s.open()
	const rows = 4
	request := begin(pb.Action_ACTION_SAMPLE, slices.Repeat([]string{s.ambiguous()}, rows)...)
	request.RegisterBuffers = []*pb.Buffer{s.share("logits", rows)}
	check(t, slow.Send(request))
	<-device.opened

	// The quick stream's grammar is new too, so it compiles and walks in the stores that both share.
	got := quick.step(begin(pb.Action_ACTION_MASKS_ONLY, s.compile(`{"type": "string", "pattern": "^[a-z]+$"}`).GrammarId))
	if masksDone.Load() || len(got.Slots) != 1 || len(got.RowErrors) > 0 {
		t.Errorf("the slow stream was done first (%v), or the quick one failed: %v", masksDone.Load(), got)
	}
	_, err := slow.Recv()
	check(t, err)
}
