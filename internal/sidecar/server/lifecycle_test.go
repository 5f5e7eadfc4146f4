package server_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	pb "logitgate/proto/logitgate/v1"
)

func TestReadinessWaitsForTheWarmUp(t *testing.T) {
	warmed := make(chan struct{})
	warm := func(context.Context, string, *grammarcache.Cache) (<-chan struct{}, func()) { return warmed, func() {} }
	s := start(t, server.Config{Warm: warm}, grammarcache.Budgets{})
	if s.compile(`true`).GrammarId == "" || s.serving() || s.observer.Ready() {
		t.Error("ready, or not answering, while it warms")
	}
	close(warmed)
	eventually(t, "it is ready", func() bool { return s.serving() && s.observer.Ready() })
}

func TestDrainWaitsOnlyForStreamsAtWork(t *testing.T) {
	s := start(t, server.Config{DrainTimeout: time.Hour}, grammarcache.Budgets{})
	request, working, empty := begin(pb.Action_ACTION_MASKS_ONLY, s.compile(`true`).GrammarId), s.open(), s.open()
	working.step(request)
	empty.step(&pb.StepRequest{})
	go s.Stop()
	if _, err := empty.Recv(); status.Code(err) != codes.Unavailable || s.observer.Ready() {
		t.Errorf("a stream without sequences got %v; ready: %v", err, s.observer.Ready())
	}
	eventually(t, "new calls are refused", func() bool {
		_, err := s.Info(t.Context(), &pb.InfoRequest{})
		return err != nil
	})
	if got := working.step(request); len(got.Slots) != 1 {
		t.Errorf("a step while draining: %v", got)
	}
	working.step(&pb.StepRequest{Releases: request.Sequences})
	s.Stop() // returns though the client never closes its stream
}

func TestDrainEndsASilentStream(t *testing.T) {
	s := startPlain(t)
	open := s.open()
	open.step(begin(pb.Action_ACTION_MASKS_ONLY, s.compile(`true`).GrammarId))
	s.Stop()
	if _, err := open.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("a silent stream got %v", err)
	}
}

func TestListen(t *testing.T) {
	socket := &net.UnixAddr{Net: "unix", Name: filepath.Join(t.TempDir(), "new", "s")}
	first, err := server.Listen(t.Context(), socket)
	check(t, err)
	if info, err := os.Stat(socket.Name); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	beside := &net.UnixAddr{Net: "unix", Name: socket.Name + "2"}
	if _, err := server.Listen(t.Context(), beside, socket); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("listening over a live server: %v", err)
	}
	if _, err := os.Stat(beside.Name); err == nil {
		t.Error("a failure leaves an earlier socket open")
	}

	first[0].(*net.UnixListener).SetUnlinkOnClose(false) // as a killed server leaves it
	check(t, first[0].Close())
	second, err := server.Listen(t.Context(), socket)
	check(t, err)
	check(t, second[0].Close())

	check(t, os.WriteFile(socket.Name, nil, 0o600))
	if _, err := server.Listen(t.Context(), socket); err == nil || !strings.Contains(err.Error(), "not a socket") {
		t.Errorf("listening over a file: %v", err)
	}
}
