package command

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/alecthomas/kong"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/limits"
)

func parseServe(args string) (*Serve, error) {
	var s Serve
	_, err := kong.Must(&s).Parse(strings.Fields("--tokenizer model " + args))
	return &s, err
}

func TestServeFlagsSetTheLimits(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	s, err := parseServe("--max-streams 1 --max-sequences 2 --max-stream-sequences 3 --max-batch 4 --max-message-mib 5 " +
		"--max-compiles 6 --max-compile-queue 7 --max-memory-mib 1000")
	if err != nil {
		t.Fatal(err)
	}
	want := limits.Limits{
		Streams: 1, Sequences: 2, StreamSequences: 3, Batch: 4, MessageBytes: 5 << 20, Compiles: 6, CompileQueue: 7, MemoryBytes: 1000 << 20,
	}
	if got := s.Limits.limits(s.Limits.limitMemory()); got != want || debug.SetMemoryLimit(-1) != 800<<20 {
		t.Errorf("got %+v, and a soft limit of %d", got, debug.SetMemoryLimit(-1))
	}
	for _, wrong := range []string{"--max-streams=0", "--max-batch=-1", "--max-message-mib=2048", "--pins-mib=0", "--pprof"} {
		flag, _, _ := strings.Cut(wrong, "=")
		if _, err := parseServe(wrong); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s gives %v", wrong, err)
		}
	}
}

func TestTheContainersLimitIsTheDefault(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	defer func() { containerLimit = memlimit.FromCgroup }()
	for _, c := range []struct {
		container        uint64
		err              error
		flag             *int
		variable         string
		limit, collector int64
	}{
		{container: 1000, limit: 1000, collector: 800},
		{container: 1000, flag: new(500), limit: 500, collector: 400},
		{container: 1000, variable: "9000MiB", limit: 1000, collector: 9000},
		{err: memlimit.ErrNoLimit, collector: 9000},
		{err: memlimit.ErrNoCgroup, collector: 9000},
	} {
		debug.SetMemoryLimit(9000 << 20)
		t.Setenv("GOMEMLIMIT", c.variable)
		containerLimit = func() (uint64, error) { return c.container << 20, c.err }
		if got := (LimitFlags{MaxMemoryMiB: c.flag}).limitMemory(); got != c.limit<<20 || debug.SetMemoryLimit(-1) != c.collector<<20 {
			t.Errorf("%+v: got %d, and %d for the collector", c, got, debug.SetMemoryLimit(-1))
		}
	}
}

func TestBudgetsFollowTheMemoryLimit(t *testing.T) {
	for _, c := range []struct {
		flags                      LimitFlags
		memory, masks, cache, pins int64
	}{
		{LimitFlags{}, 0, 512, 256, 128},
		{LimitFlags{}, 512, 128, 64, 32},
		{LimitFlags{}, 200_000, 2048, 1024, 512},
		{LimitFlags{PinBudget: new(3), MaskBudget: new(100)}, 512, 100, 64, 3},
	} {
		got := c.flags.budgets(c.memory << 20)
		if got.Masks != c.masks<<20 || got.Budgets != (grammarcache.Budgets{Cache: c.cache << 20, Pins: c.pins << 20}) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestServeRefusesToStart(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	inFolder(t, map[string]string{"policy.yaml": "no such: key", "token": "\n"})
	for args, want := range map[string]string{
		"--policy policy.yaml": "--policy", "--token-file token": "holds no token", "--warm missing": "missing",
		"--max-memory-mib 1000 --masks-mib 600": "and the budgets 787",
	} {
		s, err := parseServe("--device cpu --shared-folder shared --listen unix://" + filepath.Join(t.TempDir(), "s") + " " + args)
		if err == nil {
			err = s.Run()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", args, err)
		}
	}
}

func TestTheDefaultSharedFolderIsNoLink(t *testing.T) {
	own, link := filepath.Join(t.TempDir(), "own"), filepath.Join(t.TempDir(), "link")
	folder, err := openOwnFolder(own)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(folder.Close(), os.Symlink(own, link)); err != nil {
		t.Fatal(err)
	}
	if _, err := openOwnFolder(link); err == nil || !strings.Contains(err.Error(), "is a link") {
		t.Errorf("got %v", err)
	}
}
