package server_test

import (
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"logitgate/grammarcache"
	"logitgate/internal/observe/observetest"
	"logitgate/internal/sidecar/server"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// metrics returns each series by its name and labels. A histogram stands for its count.
func (s *sidecar) metrics() map[string]float64 {
	families, err := s.observer.Registry.Gather()
	check(s.t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			name := family.GetName()
			for _, label := range m.Label {
				name += " " + label.GetName() + "=" + label.GetValue()
			}
			series[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}

func (s *sidecar) expectMetrics(want map[string]float64) {
	s.t.Helper()
	for name, value := range want {
		eventually(s.t, name+" has its value", func() bool {
			got, ok := s.metrics()[name]
			if !ok || got > value {
				s.t.Fatalf("%s is %v (present: %v), want %v", name, got, ok, value)
			}
			return got == value
		})
	}
}

type deviceWithSlots struct{ sampler.Device }

func (deviceWithSlots) SlotStats() sampler.SlotStats {
	return sampler.SlotStats{Hits: 7, Misses: 8, Held: 9}
}

func TestNotesAreCountedAtEachCompile(t *testing.T) {
	s := start(t, server.Config{}, grammarcache.Budgets{})
	s.compile(`{"type": "integer", "maximum": 9}`)
	s.expectMetrics(map[string]float64{"logitgate_spec_notes_total": 0})
	s.compile(`{"type": "integer", "maximun": 9}`)
	s.compile(`{"type": "integer", "maximun": 9}`)
	s.expectMetrics(map[string]float64{"logitgate_spec_notes_total": 2})
}

func TestProposalsAreCounted(t *testing.T) {
	s := start(t, server.Config{}, grammarcache.Budgets{})
	open := s.open()
	request := begin(masksOnly, s.compile(`{"const": "QZXJKW"}`).GrammarId)
	request.ProposeCounts = []uint32{4}
	proposals := open.step(request).ProposalTokens
	open.step(&pb.StepRequest{
		Action: masksOnly, SlotCount: request.SlotCount,
		Sequences: request.Sequences, Keeps: []uint32{0}, TokenCounts: []uint32{3}, Tokens: proposals[:3],
	})
	s.expectMetrics(map[string]float64{"logitgate_proposed_tokens_total": 4, "logitgate_accepted_tokens_total": 3})
	if claimed := s.metrics()["logitgate_claimed_bytes use=proposals"]; claimed < 512<<10 {
		t.Errorf("%v bytes are claimed for proposals", claimed)
	}
}

func TestMetricsCountAndNoSeriesIsAddedLater(t *testing.T) {
	s := start(t, server.Config{Device: deviceWithSlots{sampler.NewCPU()}}, grammarcache.Budgets{})
	_, err := s.Info(t.Context(), &pb.InfoRequest{})
	check(t, err)
	atStart := slices.Sorted(maps.Keys(s.metrics()))

	open := s.open()
	open.step(s.sampling("logits"))
	id := s.compile(`true`).GrammarId
	s.expectMetrics(map[string]float64{
		"logitgate_grammar_cache_lookups_total result=miss": 1, "logitgate_grammar_cache_lookups_total result=hit": 2, // by id, then by spec
	})
	s.compile(`{`)
	open.step(begin(masksOnly, id, id, "evicted"))
	open.step(&pb.StepRequest{Action: 99})
	s.expectMetrics(map[string]float64{
		"logitgate_step_seconds action=sample": 1, "logitgate_step_seconds action=masks_only": 1, "logitgate_step_seconds action=mask": 0,
		"logitgate_compile_seconds kind=json_schema": 3, "logitgate_refusals_total cause=malformed": 1,
		"logitgate_rows_total": 4, "logitgate_row_errors_total code=unknown_grammar": 1,
		"logitgate_slot_lookups_total result=hit table=client": 1, "logitgate_slot_lookups_total result=miss table=client": 2,
		"logitgate_slot_lookups_total result=hit table=device": 7, "logitgate_slot_lookups_total result=miss table=device": 8,
		"logitgate_slots_held table=client": 2, "logitgate_slots_held table=device": 9,
		"logitgate_streams": 1, "logitgate_sequences": 2, "logitgate_buffers": 1, "logitgate_pins": 0,
	})
	open.finish()
	s.expectMetrics(map[string]float64{
		"logitgate_streams": 0, "logitgate_sequences": 0, "logitgate_buffers": 0, "logitgate_slots_held table=client": 0,
	})
	if now := slices.Sorted(maps.Keys(s.metrics())); !slices.Equal(now, atStart) {
		t.Errorf("the series were %q, and are %q", atStart, now)
	}
}

func TestLogsHoldNoUsersText(t *testing.T) {
	const secret = "hunter2"
	var log strings.Builder // the handler locks it, and it is read once the server has stopped
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))

	faults := make(chan func() error, 1)
	s := startHooked(t, func() error { return (<-faults)() })
	s.compile(`{"` + secret)
	s.compile(`{"properties": {"age": {"minimum": "` + secret + `"}}}`)
	s.open().step(begin(masksOnly, secret, s.compile(`{"const": "`+secret+`"}`).GrammarId))
	for _, c := range []struct {
		fault func() error
		code  codes.Code
	}{
		{func() error { panic(secret) }, codes.Internal},
		{func() error { panic(errors.New(secret)) }, codes.Internal},
		{func() error { return make([]error, len(faults))[len(secret)] }, codes.Internal},
		{func() error { return os.Truncate(filepath.Join(s.SharedFolder, secret), 0) }, codes.FailedPrecondition},
	} {
		faults <- c.fault
		if _, err := s.open().try(s.sampling(secret)); status.Code(err) != c.code {
			t.Errorf("got %v, want %v", err, c.code)
		}
	}
	s.Stop()

	if strings.Contains(log.String(), secret) {
		t.Errorf("the log has the user's text:\n%s", &log)
	}
	for _, want := range []string{"type string", "index out of range", "hookedBuffer.Sample", "shrank", "/properties/age/minimum"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
}

func TestLinesAndSpansNameTheRequest(t *testing.T) {
	seen := observetest.Watch(t)
	s := start(t, server.Config{}, grammarcache.Budgets{})
	const trace = "0af7651916cd43dd8448eb211c80319c"
	ctx := metadata.AppendToOutgoingContext(t.Context(), "x-request-id", "r1", "traceparent", "00-"+trace+"-b7ad6b7169203331-01")
	_, err := s.Compile(ctx, &pb.CompileRequest{Spec: &pb.Spec{Kind: &pb.Spec_JsonSchema{JsonSchema: `{"minimum": "a"}`}}})
	check(t, err)

	id := s.compile(`{"const": 1}`).GrammarId
	request, open := begin(masksOnly, id, id), s.open()
	request.Starts[0].RequestId = "r2"
	request.Starts[1].RequestId = "r3\nforged"
	open.step(request)
	open.step(&pb.StepRequest{
		Action: masksOnly, SlotCount: request.SlotCount, Sequences: []uint64{0, 1, 2}, Keeps: []uint32{0, 0, 0},
		Starts:      []*pb.Start{{Row: 2, Origin: &pb.Start_Fork{Fork: 0}}},
		TokenCounts: []uint32{1, 1, 1}, Tokens: []int32{'x', 'x', 'x'},
	})
	s.Stop()

	const failed = `INFO msg="a row failed" request_id=r2 cause=token_not_allowed`
	for line, want := range map[string]int{
		`msg="a spec was refused" request_id=r1 kind=json_schema cause=malformed pointer=/minimum trace_id=` + trace: 1,
		failed: 2, "forged": 0,
	} {
		if got := strings.Count(seen.Log(), line); got != want {
			t.Errorf("%q comes %d times in:\n%s", line, got, seen.Log())
		}
	}
	refused := seen.Spans()[0]
	if want := "compile request_id=r1 kind=json_schema cause=malformed pointer=/minimum"; !strings.HasPrefix(refused.Text, want) || refused.Trace != trace {
		t.Errorf("the span is %+v", refused)
	}
}

func TestAForceClosedSequenceIsCountedOnce(t *testing.T) {
	s := start(t, server.Config{}, grammarcache.Budgets{})
	id := s.compile(`{"type": "string"}`).GrammarId
	request, open := begin(masksOnly, id, id, id), s.open()
	request.Starts[0].MaxTokens, request.Starts[1].MaxTokens, request.Starts[2].MaxTokens = 2, 100, 1
	open.step(request)
	open.step(&pb.StepRequest{Action: masksOnly, SlotCount: request.SlotCount, Sequences: []uint64{0, 1}, Keeps: []uint32{0, 0}})
	s.expectMetrics(map[string]float64{"logitgate_force_closed_total": 1, "logitgate_row_errors_total code=token_budget": 1})
}
