package server_test

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
)

const (
	invalid   = pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT
	limit     = pb.ErrorCode_ERROR_CODE_RESOURCE_EXHAUSTED
	badBuffer = pb.ErrorCode_ERROR_CODE_BAD_BUFFER
)

func TestAWrongStepIsRefusedAndTheStreamGoesOn(t *testing.T) {
	s := startPlain(t)
	id, open := s.compile(`true`).GrammarId, s.open()
	logits := s.share("logits", 2)

	type request = *pb.StepRequest
	slots := func(n uint32) func(request) {
		return func(r request) { r.Action, r.SlotCount = pb.Action_ACTION_MASKS_ONLY, n }
	}
	good := func() request {
		r := begin(pb.Action_ACTION_SAMPLE, id, id)
		r.RegisterBuffers = []*pb.Buffer{{Memory: logits.Memory, Rows: logits.Rows, Width: logits.Width, Type: logits.Type}}
		return r
	}
	open.step(begin(pb.Action_ACTION_MASKS_ONLY, id))
	for _, c := range []struct {
		spoil   func(request)
		code    pb.ErrorCode
		message string
	}{
		{func(r request) { r.Action = 0 }, invalid, "action"},
		{func(r request) { r.Keeps = nil }, invalid, "0 keeps"},
		{func(r request) { r.Tokens = []int32{1} }, invalid, "token_counts add up to 0"},
		{func(r request) { r.TokenCounts = []uint32{math.MaxUint32, 1} }, invalid, "token_counts add up"},
		{func(r request) { r.DraftCounts = []uint32{0} }, invalid, "1 draft_counts"},
		{func(r request) { r.Starts[1].Row = 2 }, invalid, "row 2 of 2"},
		{func(r request) { r.ForcedRows = []uint32{0, 3} }, invalid, "row 3 of 2"},
		{func(r request) { r.ProposeCounts = []uint32{8} }, invalid, "1 propose_counts"},
		{func(r request) { r.ProposeCounts = []uint32{8, 8} }, invalid, "need ACTION_MASKS_ONLY"},
		{func(r request) { r.LeastChance = float32(math.NaN()) }, invalid, "least_chance is NaN"},
		{func(r request) { r.Prompts = []*pb.Prompt{{Row: 2}} }, invalid, "a prompt names row 2"},
		{func(r request) { r.Starts[1].Row = 0 }, invalid, "two starts"},
		{func(r request) { r.Sequences = make([]uint64, 8193) }, limit, "8192"},
		{func(r request) { r.BufferRows = []uint32{1, 1} }, invalid, "twice"},
		{func(r request) { r.BufferRows = []uint32{1} }, invalid, "1 buffer rows"},
		{func(r request) { r.BufferRows = []uint32{0, 2} }, badBuffer, "row 2"},
		{func(r request) { r.Buffer = 5 }, badBuffer, "not registered"},
		{func(r request) { r.RegisterBuffers, r.ReleaseBuffers = nil, []uint32{0} }, badBuffer, "not registered"},
		{func(r request) { r.RegisterBuffers = slices.Repeat(r.RegisterBuffers, 17) }, limit, "16 buffers"},
		{func(r request) { r.RegisterBuffers[0].Rows = 1 }, badBuffer, "1 rows"},
		{func(r request) { r.RegisterBuffers[0].Rows = 3 }, badBuffer, "do not fit"},
		{func(r request) { r.RegisterBuffers[0].Offset = 1 << 63 }, badBuffer, "offset"},
		{func(r request) { r.RegisterBuffers[0].Width-- }, badBuffer, "vocabulary"},
		{func(r request) { r.RegisterBuffers[0].Type = 0 }, badBuffer, "type"},
		{func(r request) { r.RegisterBuffers[0].Memory = nil }, badBuffer, "memory"},
		{func(r request) {
			r.RegisterBuffers[0].Memory = &pb.Buffer_CudaIpcHandle{CudaIpcHandle: make([]byte, 64)}
		}, badBuffer, "cannot reach"},
		{slots(1), invalid, "less than"},
		{slots(32), invalid, "shrank"},
		{slots(1 << 20), limit, "slots"},
	} {
		r := good()
		c.spoil(r)
		if got := open.step(r); got.Error.GetCode() != c.code || !strings.Contains(got.Error.Message, c.message) || len(got.Tokens) > 0 {
			t.Errorf("got %v, want %v with %q", got, c.code, c.message)
		}
		if got := open.step(good()); len(got.Tokens) != 2 || len(got.RowErrors) > 0 {
			t.Fatalf("after %q: %v", c.message, got)
		}
	}
}

func TestRowsFailAlone(t *testing.T) {
	s := startPlain(t)
	id, width := s.compile(`{"type": "array"}`).GrammarId, testvocab.Small().Size()
	request := begin(pb.Action_ACTION_SAMPLE, id, id, id, "evicted", id, id, id, id)
	request.RegisterBuffers = []*pb.Buffer{s.share("logits", 8)}

	logits := make([]float32, 8*width)
	logits[1*width+'['] = float32(math.NaN())
	copy(logits[2*width:], slices.Repeat([]float32{float32(math.Inf(-1))}, width))
	content, err := binary.Append(nil, binary.LittleEndian, logits)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(s.SharedFolder, "logits"), content, 0o600))
	request.TokenCounts, request.Tokens = []uint32{4: 1, 7: 0}, []int32{'}'}
	request.Starts[5].Sampling = &pb.Sampling{TopP: 2}
	request.Starts = slices.Delete(request.Starts, 6, 7)

	response := s.open().step(request)
	got := make([]pb.ErrorCode, 8)
	for _, failure := range response.RowErrors {
		got[failure.Row] = failure.Error.Code
	}
	want := []pb.ErrorCode{
		0, pb.ErrorCode_ERROR_CODE_BAD_LOGITS, pb.ErrorCode_ERROR_CODE_NO_TOKEN_LEFT, pb.ErrorCode_ERROR_CODE_UNKNOWN_GRAMMAR,
		pb.ErrorCode_ERROR_CODE_TOKEN_NOT_ALLOWED, invalid, pb.ErrorCode_ERROR_CODE_UNKNOWN_SEQUENCE, 0,
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v", response)
	}
	for row, code := range want {
		failed := code != 0
		if (response.Tokens[row] == -1) != failed || (response.States[row] == pb.SequenceState_SEQUENCE_STATE_FAILED) != failed {
			t.Errorf("row %d: token %d, state %v", row, response.Tokens[row], response.States[row])
		}
	}
}

func TestMaskWritesOnlyTheNamedRows(t *testing.T) {
	s := startPlain(t)
	request := begin(pb.Action_ACTION_MASK, s.compile(`{"type": "array"}`).GrammarId)
	request.RegisterBuffers, request.BufferRows = []*pb.Buffer{s.share("logits", 2)}, []uint32{1}
	s.open().step(request)

	content, err := os.ReadFile(filepath.Join(s.SharedFolder, "logits"))
	check(t, err)
	logits := make([]float32, len(content)/4)
	_, err = binary.Decode(content, binary.LittleEndian, logits)
	check(t, err)
	first, second := logits[:len(logits)/2], logits[len(logits)/2:]
	if slices.Min(first) != 0 || second['['] != 0 || !math.IsInf(float64(second['{']), -1) {
		t.Errorf("row 0 has %v; row 1 has %v for [ and %v for {", slices.Min(first), second['['], second['{'])
	}
}
