package server_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

func TestInfoAndReflection(t *testing.T) {
	s := startPlain(t)
	info, err := s.Info(t.Context(), &pb.InfoRequest{})
	check(t, err)
	if info.VocabularyFingerprint != testvocab.Small().Fingerprint() || info.Device != "cpu" || info.SharedFolder != s.SharedFolder {
		t.Errorf("info: %v", info)
	}
	reflection, err := grpc_reflection_v1.NewServerReflectionClient(s.conn).ServerReflectionInfo(t.Context())
	check(t, err)
	check(t, reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{},
	}))
	services, err := reflection.Recv()
	if err != nil || !strings.Contains(services.String(), pb.LogitgateService_ServiceDesc.ServiceName) {
		t.Errorf("reflection lists %v, %v", services, err)
	}
}

func TestCompileRefuses(t *testing.T) {
	s := start(t, server.Config{}, grammarcache.Budgets{Pins: 1})
	for _, c := range []struct {
		schema, pointer string
		cause           pb.RefusalCause
	}{
		{`{"type": `, "", pb.RefusalCause_REFUSAL_CAUSE_MALFORMED},
		{`{"properties": {"a": {"minLength": "x"}}}`, "/properties/a/minLength", pb.RefusalCause_REFUSAL_CAUSE_MALFORMED},
		{`{"items": {"$ref": "other.json"}}`, "/items", pb.RefusalCause_REFUSAL_CAUSE_UNSUPPORTED},
		{`{"type": "integer", "minimum": 2, "maximum": 1}`, "", pb.RefusalCause_REFUSAL_CAUSE_UNSATISFIABLE},
	} {
		got := s.compile(c.schema)
		if r := got.Refusal; got.GrammarId != "" || r.GetCause() != c.cause || !strings.HasPrefix(r.Pointer, c.pointer) || r.Message == "" {
			t.Errorf("%s: %v", c.schema, got)
		}
	}
	unknownOrder := spec(`true`)
	unknownOrder.JsonOptions = &pb.JsonOptions{Order: 99}
	for request, want := range map[*pb.CompileRequest]codes.Code{
		{}:                              codes.InvalidArgument,
		{Spec: unknownOrder}:            codes.InvalidArgument,
		{Spec: spec(`true`), Pin: true}: codes.ResourceExhausted,
	} {
		if _, err := s.Compile(t.Context(), request); status.Code(err) != want {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// A hookedDevice calls its hook before each Sample.
type hookedDevice struct {
	sampler.Device
	hook func() error
}

type hookedBuffer struct {
	sampler.Buffer
	hook func() error
}

func (d hookedDevice) Open(spec sampler.BufferSpec, vocabulary int) (sampler.Buffer, error) {
	buffer, err := d.Device.Open(spec, vocabulary)
	return hookedBuffer{buffer, d.hook}, err
}

func (b hookedBuffer) Sample(rows []sampler.Row, results []sampler.Result) error {
	if err := b.hook(); err != nil {
		return err
	}
	return b.Buffer.Sample(rows, results)
}

func startHooked(t *testing.T, hook func() error) *sidecar {
	return start(t, server.Config{Device: hookedDevice{sampler.NewCPU(), hook}}, grammarcache.Budgets{})
}

func (s *sidecar) serving() bool {
	s.t.Helper()
	response, err := grpc_health_v1.NewHealthClient(s.conn).Check(s.t.Context(), &grpc_health_v1.HealthCheckRequest{})
	check(s.t, err)
	return response.Status == grpc_health_v1.HealthCheckResponse_SERVING
}

func TestADeviceFaultEndsTheStreamAndHealth(t *testing.T) {
	s := startHooked(t, func() error { return sampler.ErrDeviceFault })
	if !s.serving() {
		t.Error("not serving at the start")
	}
	if _, err := s.open().try(s.sampling("logits")); status.Code(err) != codes.Unavailable || s.serving() || s.observer.Ready() {
		t.Errorf("after a fault: %v, serving: %v", err, s.serving())
	}
}

func TestAPanicEndsOneStream(t *testing.T) {
	s := startHooked(t, func() error { panic("planted") })
	if _, err := s.open().try(s.sampling("logits")); status.Code(err) != codes.Internal || !s.serving() {
		t.Errorf("after a panic: %v, serving: %v", err, s.serving())
	}
}

func TestAStalledStreamHoldsUpNoOther(t *testing.T) {
	stalled, resume := make(chan struct{}), make(chan struct{})
	s := startHooked(t, func() error { close(stalled); <-resume; return nil })
	defer close(resume)
	check(t, s.open().Send(s.sampling("logits")))
	<-stalled
	if got := s.open().step(begin(pb.Action_ACTION_MASKS_ONLY, s.compile(`true`).GrammarId)); len(got.Slots) != 1 {
		t.Errorf("the other stream got %v", got)
	}
}
