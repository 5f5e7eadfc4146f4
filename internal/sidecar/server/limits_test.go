package server_test

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler/batch"
)

const masksOnly = pb.Action_ACTION_MASKS_ONLY

func startLimited(t *testing.T, bounds limits.Limits) *sidecar {
	return start(t, server.Config{Limits: bounds}, grammarcache.Budgets{})
}

func expectExhausted(t *testing.T, err error, text string) {
	t.Helper()
	if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want RESOURCE_EXHAUSTED with %q", err, text)
	}
}

func expectRowExhausted(t *testing.T, response *pb.StepResponse, row uint32, text string) {
	t.Helper()
	if e := response.RowErrors; len(e) != 1 || e[0].Row != row || e[0].Error.Code != limit || !strings.Contains(e[0].Error.Message, text) {
		t.Errorf("got %v, want row %d to fail with %q", e, row, text)
	}
}

func expectSuccess(t *testing.T, response *pb.StepResponse) {
	t.Helper()
	if response.Error != nil || len(response.RowErrors) > 0 {
		t.Errorf("got %v and %v", response.Error, response.RowErrors)
	}
}

func (s *sidecar) tryCompile(schema string) error {
	_, err := s.Compile(s.t.Context(), &pb.CompileRequest{Spec: spec(schema)})
	return err
}

func TestInfoReportsTheLimits(t *testing.T) {
	s := startLimited(t, limits.Limits{
		Streams: 1, Sequences: 2, StreamSequences: 3, Batch: 10000, MessageBytes: 5, Compiles: 6, CompileQueue: 7, MemoryBytes: 1 << 40,
	})
	info, err := s.Info(t.Context(), &pb.InfoRequest{})
	check(t, err)
	if !proto.Equal(info.Limits, &pb.Limits{
		MaxStreams: 1, MaxSequences: 2, MaxStreamSequences: 3, MaxBatch: 10000, MaxMessageBytes: 5, MaxCompiles: 6, MaxCompileQueue: 7,
		MaxMemoryBytes: 1 << 40, MaxVocabularies: 8, MaxSequenceTokens: 1 << 20, MaxBuffers: 16, MaxSlots: 40000,
	}) {
		t.Errorf("got %v", info.Limits)
	}
}

func TestStreamsAreLimited(t *testing.T) {
	s := startLimited(t, limits.Limits{Streams: 1})
	first := s.open()
	first.step(&pb.StepRequest{})
	_, err := s.open().try(&pb.StepRequest{})
	expectExhausted(t, err, "--max-streams")
	first.finish()
	s.open().step(&pb.StepRequest{})
	s.expectMetrics(map[string]float64{"logitgate_limit_rejections_total limit=streams": 1, "logitgate_streams": 1})
}

func TestSequencesAreLimited(t *testing.T) {
	s := startLimited(t, limits.Limits{Sequences: 3, StreamSequences: 2})
	id, first, second := s.compile(`true`).GrammarId, s.open(), s.open()
	expectRowExhausted(t, first.step(begin(masksOnly, id, id, id)), 2, "--max-stream-sequences")
	expectRowExhausted(t, second.step(begin(masksOnly, id, id)), 1, "--max-sequences")

	// At both limits, a sequence may still take the place of one that it replaces or that the step releases.
	swap := begin(masksOnly, id, id)
	swap.Sequences[1], swap.Releases = 9, []uint64{1}
	expectSuccess(t, first.step(swap))
	first.finish()
	expectSuccess(t, second.step(begin(masksOnly, id, id)))
	s.expectMetrics(map[string]float64{
		"logitgate_limit_rejections_total limit=sequences": 1, "logitgate_limit_rejections_total limit=stream_sequences": 1,
		"logitgate_row_errors_total code=resource_exhausted": 2, "logitgate_sequences": 2,
	})
}

func TestBatchesAndMessagesAreLimited(t *testing.T) {
	s := startLimited(t, limits.Limits{Batch: 2, MessageBytes: 1000})
	id, open := s.compile(`true`).GrammarId, s.open()
	request := begin(masksOnly, id, id)
	expectSuccess(t, open.step(request))
	request.DraftCounts, request.DraftTokens = []uint32{1, 0}, []int32{'1'}
	if got := open.step(request).Error; got.GetCode() != limit || !strings.Contains(got.Message, "not 3 (--max-batch)") {
		t.Errorf("got %v", got)
	}
	expectExhausted(t, s.tryCompile(strings.Repeat(" ", 1000)), "1000")
	_, err := open.try(&pb.StepRequest{Releases: make([]uint64, 1000)})
	expectExhausted(t, err, "1000")
	s.expectMetrics(map[string]float64{"logitgate_limit_rejections_total limit=batch": 1, "logitgate_limit_rejections_total limit=message": 2})
}

func TestTheFixedLimitsAreCounted(t *testing.T) {
	s := startPlain(t)
	open, request := s.open(), begin(masksOnly, s.compile(`true`).GrammarId)
	request.Starts[0].StopTokens = make([]int32, batch.MaxStopTokens+1)
	expectRowExhausted(t, open.step(request), 0, "256")
	request.SlotCount = 1 << 20
	open.step(request)
	open.step(&pb.StepRequest{RegisterBuffers: slices.Repeat([]*pb.Buffer{s.share("logits", 1)}, 17)})
	s.expectMetrics(map[string]float64{
		"logitgate_limit_rejections_total limit=sequence_size": 1, "logitgate_limit_rejections_total limit=slots": 1,
		"logitgate_limit_rejections_total limit=buffers": 1, "logitgate_buffers": 0,
	})
}

// A stalledWarmer holds the turn of Warm calls until it is told to go on.
type stalledWarmer struct {
	pb.UnimplementedPinServiceServer
	entered, resume chan struct{}
}

func (w stalledWarmer) Warm(context.Context, *pb.WarmRequest) (*pb.WarmResponse, error) {
	w.entered <- struct{}{}
	<-w.resume
	return nil, status.Error(codes.ResourceExhausted, "no room for the pin")
}

func startStalled(t *testing.T, bounds limits.Limits) (s *sidecar, warmer stalledWarmer, warm func() error) {
	warmer = stalledWarmer{entered: make(chan struct{}, 8), resume: make(chan struct{})}
	s = start(t, server.Config{
		Limits:   bounds,
		Register: func(r grpc.ServiceRegistrar) { pb.RegisterPinServiceServer(r, warmer) },
	}, grammarcache.Budgets{})
	return s, warmer, func() error {
		_, err := pb.NewPinServiceClient(s.conn).Warm(t.Context(), &pb.WarmRequest{})
		return err
	}
}

func TestWaitingWarmCallsHoldNoTurn(t *testing.T) {
	s, warmer, warm := startStalled(t, limits.Limits{Compiles: 2, CompileQueue: 1})
	warmed := make(chan error)
	for range 3 { // one runs, one waits, and one is refused
		go func() { warmed <- warm() }()
	}
	<-warmer.entered
	expectExhausted(t, <-warmed, "--max-compile-queue")
	check(t, s.tryCompile(`{"const": 1}`))
	close(warmer.resume)
	expectExhausted(t, <-warmed, "no room")
	expectExhausted(t, <-warmed, "no room")
	s.expectMetrics(map[string]float64{"logitgate_limit_rejections_total limit=compiles": 1, "logitgate_limit_rejections_total limit=pins": 2})
}

func TestNewWorkStopsNearTheMemoryLimitAndResumes(t *testing.T) {
	onceIfShort(t)
	testvocab.Small()
	runtime.GC()
	var before runtime.MemStats
	runtime.ReadMemStats(&before)
	memory := 2*before.HeapAlloc + 64<<20
	s := startLimited(t, limits.Limits{MemoryBytes: int64(memory)})
	id, open := s.compile(`true`).GrammarId, s.open()
	expectSuccess(t, open.step(begin(masksOnly, id)))

	ballast := make([]byte, memory)
	runtime.GC()
	opens := func() error {
		stream := s.open()
		defer stream.finish()
		_, err := stream.try(&pb.StepRequest{})
		return err
	}
	eventually(t, "streams are refused", func() bool { return opens() != nil })
	expectExhausted(t, opens(), "--max-memory-mib")
	expectExhausted(t, s.tryCompile(`{"const": 1}`), "--max-memory-mib")
	check(t, s.tryCompile(`true`))
	expectRowExhausted(t, open.step(begin(masksOnly, id, id)), 1, "--max-memory-mib")
	runtime.KeepAlive(ballast)

	eventually(t, "streams are served again", func() bool { return opens() == nil })
	check(t, s.tryCompile(`{"const": 1}`))
	expectSuccess(t, open.step(begin(masksOnly, id, id)))
}
