package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"logitgate/client"
	"logitgate/internal/testkit/testvocab"
)

// asCommand makes the test binary run as logitgate.
const asCommand = "RUN_AS_LOGITGATE"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

// logitgate prepares a call in a folder that holds the small model, on a machine that shows no GPU.
func logitgate(t *testing.T, arguments string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	if err := testvocab.WriteSmall(dir); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), os.Args[0], strings.Fields(strings.ReplaceAll(arguments, "DIR", dir))...)
	command.Dir = dir
	command.Env = []string{asCommand + "=1", "CUDA_VISIBLE_DEVICES=", "LOGITGATE_TOKENIZER=" + dir, "LOGITGATE_SHARED_FOLDER=shared"}
	return command
}

func TestExitStatus(t *testing.T) {
	for _, c := range []struct {
		arguments string
		status    int
		output    string
	}{
		{"--help", 0, "serve"},
		{"check pass.json", 0, ""},
		{"sample pass.json", 0, `"text"`},
		{"translate --to gemini pass.json", 0, "responseJsonSchema"},
		{"translate --to other pass.json", 2, "--to"},
		{"lint pass.json", 1, "unbounded-number"},
		{"check fail.json", 1, "fail.json"},
		{"serve --listen unix://DIR/s --device cuda", 1, "--device cuda: "},
		{"serve --listen unix://DIR/s --tokenizer DIR/pass.json", 1, "pass.json"},
		{"", 0, "Usage:"},
		{"sample --help", 0, "logitgate sample --tokenizer"},
		{"completion -c bash", 0, "complete "},
		{"check -", 0, "1 of 1 cases pass"},
		{"sample -", 0, `"text"`},
		{"lint -", 1, "-: #/schema: unbounded-number"},
		{"translate --to gemini -", 0, "responseJsonSchema"},
		{"serve --listen nowhere", 2, "--listen"},
		{"serve --listen :0", 2, "--allow-unauthenticated"},
		{"serve --listen unix://DIR/s --device tpu", 2, "--device"},
	} {
		command := logitgate(t, c.arguments)
		for name, valid := range map[string]string{"pass.json": "true", "fail.json": "false"} {
			content := `{"schema": {"type": "integer"}, "tests": [{"data": 1, "valid": ` + valid + `}]}`
			if err := os.WriteFile(filepath.Join(command.Dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		command.Stdin = strings.NewReader(`{"schema": {"type": "integer"}, "tests": [{"data": 1, "valid": true}]}`)
		output, _ := command.CombinedOutput()
		if status := command.ProcessState.ExitCode(); status != c.status || !strings.Contains(string(output), c.output) {
			t.Errorf("logitgate %s: status %d, want %d and %q in:\n%s", c.arguments, status, c.status, c.output, output)
		}
	}
}

// An operator runs commands where the engine's variables are set, and the plugin's timeout is a bare number.
func TestThePluginsTimeoutIsNoFlag(t *testing.T) {
	for arguments, want := range map[string]string{"pins list --address unix://DIR/absent": "out of reach", "explain -": "the input is empty"} {
		command := logitgate(t, arguments)
		command.Env = append(command.Env, "LOGITGATE_TIMEOUT=30")
		if output, _ := command.CombinedOutput(); !strings.Contains(string(output), want) {
			t.Errorf("%s: got %s", arguments, output)
		}
	}
}

func TestServeUntilSIGTERM(t *testing.T) {
	command := logitgate(t, "serve --listen unix://DIR/s")
	var log strings.Builder
	command.Stderr = &log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	socket := filepath.Join(command.Dir, "s")
	c, err := client.Dial(ctx, "unix://"+socket, testvocab.Small().Fingerprint())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if want := filepath.Join(command.Dir, "shared"); c.Info().SharedFolder != want {
		t.Errorf("the shared folder is %s, want %s", c.Info().SharedFolder, want)
	}

	if err := command.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := command.Wait(); err != nil || !strings.Contains(log.String(), "auto chose the cpu") {
		t.Errorf("serve ended with %v:\n%s", err, log.String())
	}
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket is left behind")
	}
}

func TestAShellGetsCompletions(t *testing.T) {
	for line, want := range map[string]string{"logitgate tran": "translate\n", "logitgate translate --to gem": "gemini\n"} {
		command := logitgate(t, "")
		command.Env = append(command.Env, "COMP_LINE="+line)
		if output, err := command.Output(); err != nil || string(output) != want {
			t.Errorf("%s: got %q and %v, want %q", line, output, err, want)
		}
	}
}
