package server_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "logitgate/proto/logitgate/v1"
)

func TestSharedFilesStayInTheirFolder(t *testing.T) {
	s := startPlain(t)
	inside := func(name string) string { return filepath.Join(s.SharedFolder, name) }
	outside, zeros := inside("../outside"), make([]byte, 1<<20)
	check(t, errors.Join(
		os.WriteFile(outside, zeros, 0o600), os.WriteFile(inside("empty"), nil, 0o600), os.Mkdir(inside("folder"), 0o700),
		os.Symlink(outside, inside("absolute")), os.Symlink("../outside", inside("relative")), os.Symlink("..", inside("up")),
		os.Link(outside, inside("hard")), os.Symlink("hard", inside("to-hard")), syscall.Mkfifo(inside("pipe"), 0o600)))
	causes := map[string]string{
		"missing": "no such file", "../outside": "escapes", outside: "escapes", "folder/../../outside": "escapes",
		"absolute": "escapes", "relative": "escapes", "up/outside": "escapes", "hard": "second name", "to-hard": "second name",
		"pipe": "regular", "folder": "regular", "empty": "empty",
	}
	// Device 0 has no driver. Not every system lets a test make one.
	if syscall.Mknod(inside("device"), syscall.S_IFCHR|0o600, 0) == nil {
		causes["device"] = "regular"
	}

	open, request := s.open(), s.sampling("logits")
	request.Action = pb.Action_ACTION_MASK
	for name, cause := range causes {
		request.RegisterBuffers[0].Memory = &pb.Buffer_SharedFile{SharedFile: name}
		if got := open.step(request).Error; got.GetCode() != badBuffer || !strings.Contains(got.Message, cause) {
			t.Errorf("%s: got %v, want %q", name, got, cause)
		}
	}
	if content, err := os.ReadFile(outside); err != nil || !bytes.Equal(content, zeros) {
		t.Errorf("the file outside has changed: %v", err)
	}
}

func TestAPeerOnTCPRegistersNoBuffer(t *testing.T) {
	s := startPlain(t)
	s.LogitgateServiceClient = pb.NewLogitgateServiceClient(dial(t, s.TCPAddress))
	if info, err := s.Info(t.Context(), &pb.InfoRequest{}); err != nil || !info.Remote {
		t.Errorf("info: %v, %v", info, err)
	}
	open, file, handle := s.openGRPC(), s.sampling("logits"), s.sampling("logits")
	handle.RegisterBuffers[0].Memory = &pb.Buffer_CudaIpcHandle{CudaIpcHandle: make([]byte, 64)}
	for _, request := range []*pb.StepRequest{file, handle} {
		if got := open.step(request).Error; got.GetCode() != badBuffer || !strings.Contains(got.Message, "Unix socket") {
			t.Errorf("got %v", got)
		}
	}
	if got := open.step(begin(pb.Action_ACTION_MASKS_ONLY, s.compile(`true`).GrammarId)); len(got.Slots) != 1 {
		t.Errorf("masks only: %v", got)
	}
}

func TestAFileThatShrinksFailsItsStreamOnly(t *testing.T) {
	during := make(chan func() error, 1)
	s := startHooked(t, func() error {
		if len(during) > 0 {
			return (<-during)()
		}
		return nil
	})
	path, other := filepath.Join(s.SharedFolder, "shrinks"), s.open()
	other.step(s.sampling("stays"))
	for when, shrink := range map[string]func(){
		"between steps": func() { check(t, os.Truncate(path, 4)) },
		"within a step": func() { during <- func() error { return os.Truncate(path, 0) } },
	} {
		shrunk, request := s.open(), s.sampling("shrinks")
		shrunk.step(request)
		shrink()
		request.RegisterBuffers = nil
		if _, err := shrunk.try(request); status.Code(err) != codes.FailedPrecondition {
			t.Errorf("%s: the file's stream got %v", when, err)
		}
		if got := other.step(request); len(got.Tokens) != 1 || got.Tokens[0] < 0 || !s.serving() {
			t.Errorf("%s: the other stream got %v", when, got)
		}
	}
}
