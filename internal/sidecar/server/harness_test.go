package server_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"logitgate/grammarcache"
	"logitgate/internal/observe"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/transport/stepchannel"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/vocab"
)

// A sidecar is a real server, reached through the bare generated stubs.
type sidecar struct {
	*servertest.Sidecar
	pb.LogitgateServiceClient
	t        testing.TB
	conn     *grpc.ClientConn
	observer *observe.Observer
}

// overChannel makes every stream of a test a step channel.
var overChannel bool

// TestMain runs each test over gRPC, and again over the step channel.
func TestMain(m *testing.M) {
	if m.Run() != 0 {
		os.Exit(1)
	}
	if flag.Lookup("test.fuzz").Value.String() == "" {
		fmt.Println("over the step channel:")
		overChannel = true
		m.Run()
	}
}

// onceIfShort spares a short run the second pass of a slow test.
func onceIfShort(t *testing.T) {
	if testing.Short() && overChannel {
		t.Skip("it has run over gRPC")
	}
}

func start(t testing.TB, config server.Config, budgets grammarcache.Budgets) *sidecar {
	config.Observer = &observe.Observer{Registry: prometheus.NewPedanticRegistry()}
	running := servertest.Start(config, budgets)
	t.Cleanup(running.Stop)
	conn := dial(t, running.Address)
	return &sidecar{running, pb.NewLogitgateServiceClient(conn), t, conn, config.Observer}
}

// startWith starts a sidecar with this vocabulary as its own, or with none for nil.
func startWith(t testing.TB, own *vocab.Vocabulary, config server.Config, budgets grammarcache.Budgets) *sidecar {
	var err error
	config.Vocabularies, err = vocabularies.New(own, vocabularies.Budgets{Budgets: budgets})
	check(t, err)
	return start(t, config, budgets)
}

func dial(t testing.TB, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(1<<22), grpc.WithStaticConnWindowSize(1<<22))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func startPlain(t testing.TB) *sidecar { return start(t, server.Config{}, grammarcache.Budgets{}) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for what another goroutine will bring about.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until ", what)
		}
	}
}

func spec(schema string) *pb.Spec { return &pb.Spec{Kind: &pb.Spec_JsonSchema{JsonSchema: schema}} }

func (s *sidecar) compile(schema string) *pb.CompileResponse {
	s.t.Helper()
	response, err := s.Compile(s.t.Context(), &pb.CompileRequest{Spec: spec(schema)})
	check(s.t, err)
	return response
}

type stream struct {
	stepCall
	t testing.TB
}

type stepCall interface {
	Send(*pb.StepRequest) error
	Recv() (*pb.StepResponse, error)
	CloseSend() error
}

// A channelCall is a step channel in the shape of gRPC's stub.
type channelCall struct {
	*stepchannel.Conn
	stopWatching func() bool
}

func (c channelCall) Send(request *pb.StepRequest) error { return c.Conn.Send(request) }

// Recv closes a channel that has ended, as gRPC does. A test that opens streams in a loop would run out of files.
func (c channelCall) Recv() (*pb.StepResponse, error) {
	response := new(pb.StepResponse)
	err := c.Receive(response)
	if err != nil {
		c.stopWatching()
		c.Close()
	}
	return response, err
}

func (s *sidecar) socket() string { return strings.TrimPrefix(s.Address, "unix://") }

func (s *sidecar) open() stream {
	s.t.Helper()
	if overChannel {
		conn, err := stepchannel.Dial(s.t.Context(), s.socket())
		check(s.t, err)
		return stream{channelCall{conn, context.AfterFunc(s.t.Context(), conn.Close)}, s.t}
	}
	return s.openGRPC()
}

func (s *sidecar) openGRPC() stream {
	s.t.Helper()
	call, err := s.Step(s.t.Context())
	check(s.t, err)
	return stream{call, s.t}
}

func (s stream) try(request *pb.StepRequest) (*pb.StepResponse, error) {
	_ = s.Send(request) // Recv tells why a stream has ended
	return s.Recv()
}

func (s stream) step(request *pb.StepRequest) *pb.StepResponse {
	s.t.Helper()
	response, err := s.try(request)
	check(s.t, err)
	return response
}

// begin returns a step that starts a sequence under each grammar.
func begin(action pb.Action, grammars ...string) *pb.StepRequest {
	request := &pb.StepRequest{Action: action, SlotCount: 64, Keeps: make([]uint32, len(grammars))}
	for row, id := range grammars {
		request.Sequences = append(request.Sequences, uint64(row))
		request.Starts = append(request.Starts, &pb.Start{Row: uint32(row), Origin: &pb.Start_GrammarId{GrammarId: id}})
	}
	return request
}

// share writes a file of zeros in the shared folder, and describes it as buffer 0.
func (s *sidecar) share(name string, rows int) *pb.Buffer {
	s.t.Helper()
	width := testvocab.Small().Size()
	check(s.t, os.WriteFile(filepath.Join(s.SharedFolder, name), make([]byte, 4*rows*width), 0o600))
	return &pb.Buffer{
		Memory: &pb.Buffer_SharedFile{SharedFile: name},
		Rows:   uint32(rows), Width: uint32(width), Type: pb.LogitType_LOGIT_TYPE_F32,
	}
}

// sampling returns a step that registers a buffer of its own, and samples a first token.
func (s *sidecar) sampling(name string) *pb.StepRequest {
	request := begin(pb.Action_ACTION_SAMPLE, s.compile(`true`).GrammarId)
	request.RegisterBuffers = []*pb.Buffer{s.share(name, 1)}
	return request
}

// finish ends a stream, and waits until the server has let go of it.
func (s stream) finish() {
	_ = s.CloseSend()
	_, _ = s.Recv()
}
