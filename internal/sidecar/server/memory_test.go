package server_test

import (
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/sidecar/limits"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/transport/stepchannel"
	pb "logitgate/proto/logitgate/v1"
)

const claimedBySequences = "logitgate_claimed_bytes use=sequences"

// startWithRoom starts a sidecar whose requests may hold about so many bytes, and returns how many exactly.
func startWithRoom(t *testing.T, bytes int64) (*sidecar, int) {
	// The client shares this heap. Ballast makes the limit so large that its requests do not fill the margin.
	ballast := make([]byte, 400<<20)
	t.Cleanup(func() { runtime.KeepAlive(ballast) })
	testvocab.Small()
	runtime.GC()
	s := startLimited(t, limits.Limits{MemoryBytes: (limits.LiveHeap() + bytes) * 5 / 3})
	_, err := s.Info(t.Context(), &pb.InfoRequest{})
	check(t, err)
	return s, int(s.metrics()["logitgate_claimable_bytes"])
}

// withReceipt returns a step that starts a sequence which holds about so many bytes, nearly all in its receipt.
func withReceipt(grammarID string, bytes int) *pb.StepRequest {
	request := begin(masksOnly, grammarID)
	request.Starts[0].Receipt = new(pb.ReceiptOptions)
	request.Tokens = []int32(`"` + strings.Repeat("a", bytes/520))
	request.TokenCounts = []uint32{uint32(len(request.Tokens))}
	return request
}

func TestTheCostliestSequenceFails(t *testing.T) {
	onceIfShort(t)
	s, room := startWithRoom(t, 32<<20)
	id, idle, busy := s.compile(`{"type": "string"}`).GrammarId, s.open(), s.open()
	expectRowExhausted(t, busy.step(withReceipt(id, 5*room/4)), 0, "--max-memory-mib")

	expectSuccess(t, idle.step(withReceipt(id, 3*room/4)))
	eventually(t, "a smaller sequence takes its place", func() bool { return len(busy.step(withReceipt(id, room/3)).RowErrors) == 0 })
	eventually(t, "the idle stream's is freed", func() bool { return s.metrics()[claimedBySequences] < float64(room/2) })
	next := &pb.StepRequest{Action: masksOnly, SlotCount: 64, Sequences: []uint64{0}, Keeps: []uint32{1}}
	expectRowExhausted(t, idle.step(next), 0, "dropped")
	expectSuccess(t, busy.step(next))
	expectSuccess(t, idle.step(begin(masksOnly, id)))

	idle.finish()
	busy.finish()
	eventually(t, "nothing is claimed", func() bool { return s.metrics()[claimedBySequences] == 0 })
}

func TestRequestsAreAdmittedBeforeTheyAreReadOrDecoded(t *testing.T) {
	s, room := startWithRoom(t, 32<<20)
	id, open := s.compile(`true`).GrammarId, s.open()
	expectExhausted(t, s.tryCompile(strings.Repeat(" ", room*3/5)), "--max-memory-mib")

	long := &pb.StepRequest{Starts: []*pb.Start{{Origin: &pb.Start_GrammarId{GrammarId: strings.Repeat(" ", room*3/5)}}}}
	swelling := &pb.StepRequest{Starts: slices.Repeat([]*pb.Start{{}}, room/100)} // two bytes each, until it is decoded
	for _, request := range []*pb.StepRequest{long, swelling} {
		if got := open.step(request).Error; got.GetCode() != limit || !strings.Contains(got.Message, "--max-memory-mib") {
			t.Errorf("got %v", got)
		}
	}
	expectSuccess(t, open.step(begin(masksOnly, id)))
	check(t, s.tryCompile(strings.Repeat(" ", 1<<20)+"true"))
	s.expectMetrics(map[string]float64{"logitgate_limit_rejections_total limit=memory": 3})
	eventually(t, "nothing is claimed", func() bool { return s.metrics()["logitgate_claimed_bytes use=messages"] == 0 })
}

func TestAStalledStepGivesUpItsMemory(t *testing.T) {
	s, room := startWithRoom(t, 32<<20)
	header := binary.LittleEndian.AppendUint64(nil, uint64(room*2/5))
	connect(t, "unix", s.socket(), stepchannel.Greeting+string(header))
	eventually(t, "it has its claim", func() bool { return s.metrics()["logitgate_claimed_bytes use=messages"] > 0 })

	smaller := &pb.StepRequest{Starts: []*pb.Start{{Origin: &pb.Start_GrammarId{GrammarId: strings.Repeat(" ", room/4)}}}}
	if got := s.open().step(smaller).Error; got.GetCode() == limit {
		t.Errorf("got %v", got)
	}
	eventually(t, "its stream has ended", func() bool { return s.metrics()["logitgate_streams"] == 1 })
}
