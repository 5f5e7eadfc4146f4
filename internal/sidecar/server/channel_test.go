package server_test

import (
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/transport/stepchannel"
	pb "logitgate/proto/logitgate/v1"
)

func TestTheStepChannelIsOfferedOnlyOnTheSocket(t *testing.T) {
	offered := func(address string) bool {
		info, err := pb.NewLogitgateServiceClient(dial(t, address)).Info(t.Context(), &pb.InfoRequest{})
		check(t, err)
		return info.StepChannel
	}
	s := startPlain(t)
	if !offered(s.Address) || offered(s.TCPAddress) {
		t.Errorf("on the socket: %v, on TCP: %v", offered(s.Address), offered(s.TCPAddress))
	}
	tcp := connect(t, "tcp", s.TCPAddress, stepchannel.Greeting+stepchannel.Greeting)
	if answer, _ := io.ReadAll(tcp); string(answer) == stepchannel.Greeting {
		t.Error("a greeting on TCP was answered")
	}

	off := start(t, server.Config{NoStepChannel: true}, grammarcache.Budgets{})
	if _, err := stepchannel.Dial(t.Context(), off.socket()); err == nil || offered(off.Address) {
		t.Error("a sidecar without the channel has one")
	}
}

// connect opens a bare connection, and sends its first bytes.
func connect(t *testing.T, network, address, first string) net.Conn {
	conn, err := net.Dial(network, address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, first)
	check(t, err)
	return conn
}

func TestBadFramesEndOnlyTheirChannel(t *testing.T) {
	s := startPlain(t)
	other := s.open()
	for sent, want := range map[string]codes.Code{
		"\x01\x00\x00\x00\x00\x00\x00\x00\xff": codes.Internal,
		"\xff\xff\xff\xff\x00\x00\x00\x00":     codes.ResourceExhausted,
		"\x09\x00\x00\x00\x00\x00\x00\x00\x08": codes.Unavailable,
		"\x09\x00":                             codes.Unavailable,
	} {
		conn := connect(t, "unix", s.socket(), stepchannel.Greeting+sent)
		check(t, conn.(*net.UnixConn).CloseWrite())
		answer, err := io.ReadAll(conn)
		check(t, err)
		if frame := answer[len(stepchannel.Greeting):]; len(frame) < 8 || codes.Code(frame[4]) != want {
			t.Errorf("%q is answered by %q, want %v", sent, frame, want)
		}
	}
	expectSuccess(t, other.step(begin(masksOnly, s.compile(`true`).GrammarId)))
	s.expectMetrics(map[string]float64{"logitgate_streams": 1})
}

func TestSilentPeersHoldUpNeitherOthersNorADrain(t *testing.T) {
	s := start(t, server.Config{DrainTimeout: time.Hour}, grammarcache.Budgets{})
	connect(t, "unix", s.socket(), "")
	connect(t, "unix", s.socket(), stepchannel.Greeting[:3])
	s.open().step(&pb.StepRequest{})
	s.Stop()
}

func TestADrainEndsAStreamThatKeepsStepping(t *testing.T) {
	s := start(t, server.Config{DrainTimeout: 100 * time.Millisecond}, grammarcache.Budgets{})
	open, request := s.open(), begin(masksOnly, s.compile(`true`).GrammarId)
	open.step(request)
	go s.Stop()
	var err error
	for err == nil {
		_, err = open.try(request)
	}
	if status.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

// A client frees its GPU memory once the channel has ended.
func TestAStopEndsAChannelOnlyAfterItsStep(t *testing.T) {
	entered, leave := make(chan struct{}), make(chan struct{})
	s := startHooked(t, func() error {
		close(entered)
		<-leave
		return nil
	})
	conn, err := stepchannel.Dial(t.Context(), s.socket())
	check(t, err)
	defer conn.Close()
	check(t, conn.Send(s.sampling("logits")))
	<-entered
	go s.Stop()
	ended := make(chan error, 1)
	go func() { ended <- conn.Receive(new(pb.StepResponse)) }()
	select {
	case err := <-ended:
		t.Errorf("the channel ended during its step, with %v", err)
	case <-time.After(200 * time.Millisecond):
	}
	close(leave)
}

func TestADrainEndsChannelsThatReadNothing(t *testing.T) {
	s := start(t, server.Config{DrainTimeout: 50 * time.Millisecond}, grammarcache.Budgets{})
	first, err := proto.Marshal(begin(masksOnly, s.compile(`true`).GrammarId))
	check(t, err)
	// A stream with a sequence, and then more empty requests than there is room for answers.
	requests := binary.LittleEndian.AppendUint64(nil, uint64(len(first)))
	requests = slices.Concat(requests, first, make([]byte, 32<<10))
	// One for each core, so that some have a thread of their own and some do not.
	for range runtime.GOMAXPROCS(0) {
		conn := connect(t, "unix", s.socket(), stepchannel.Greeting)
		_, err := io.ReadFull(conn, make([]byte, len(stepchannel.Greeting)))
		check(t, err)
		_, err = conn.Write(requests)
		check(t, err)
	}
	eventually(t, "each holds a sequence", func() bool { return s.metrics()["logitgate_sequences"] == float64(runtime.GOMAXPROCS(0)) })
	s.Stop()
}
