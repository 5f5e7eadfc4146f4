package command

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/vocabularies"
)

const (
	mebibyte = 1 << 20

	// plainMemory is what the budgets are sized for where there is no limit.
	plainMemory = 2048 * mebibyte
	// ampleMemory is where the budgets stop growing: a larger limit is an engine's, in a container that both share.
	ampleMemory = 8192 * mebibyte
)

// LimitFlags bound what a sidecar takes on. A flag that is not given has the default of package server.
type LimitFlags struct {
	MaxStreams         *int `placeholder:"N" help:"Open streams (default: 256)."`
	MaxSequences       *int `placeholder:"N" help:"Live sequences of all streams (default: 262144)."`
	MaxStreamSequences *int `placeholder:"N" help:"Live sequences of one stream (default: 65536)."`
	MaxBatch           *int `placeholder:"N" help:"Rows plus draft tokens in a step (default: 8192)."`
	MaxMessageMiB      *int `name:"max-message-mib" placeholder:"MIB" help:"The size of one request (default: 64)."`
	MaxCompiles        *int `placeholder:"N" help:"Compiles at a time (default: half the cores, at least 2)."`
	MaxCompileQueue    *int `placeholder:"N" help:"Compiles that may wait for their turn (default: 256)."`
	MaxVocabularies    *int `placeholder:"N" help:"Vocabularies at a time (default: 8)."`
	MaxMemoryMiB       *int `name:"max-memory-mib" placeholder:"MIB" help:"Memory of the process (default: the container's limit)."`
	MaskBudget         *int `name:"masks-mib" placeholder:"MIB" help:"Memory for the masks and automata that grammars share (default: 1/4 of the limit, or 512)."`
	CacheBudget        *int `name:"cache-mib" placeholder:"MIB" help:"Memory for compiled grammars (default: 1/8 of the limit, or 256)."`
	PinBudget          *int `name:"pins-mib" placeholder:"MIB" help:"Memory for pinned grammars (default: 1/16 of the limit, or 128)."`
}

// Validate finds a wrong call. Kong calls it.
func (f LimitFlags) Validate() error {
	const (
		anyCount = 1 << 24 // beyond all use, and far from overflowing the protocol's 32 bits
		protobuf = 2047    // no message can have 2 GiB
	)
	for _, flag := range []struct {
		name  string
		value *int
		most  int
	}{
		{"max-streams", f.MaxStreams, anyCount}, {"max-sequences", f.MaxSequences, anyCount},
		{"max-stream-sequences", f.MaxStreamSequences, anyCount}, {"max-batch", f.MaxBatch, anyCount},
		{"max-message-mib", f.MaxMessageMiB, protobuf}, {"max-compiles", f.MaxCompiles, anyCount},
		{"max-compile-queue", f.MaxCompileQueue, anyCount}, {"max-memory-mib", f.MaxMemoryMiB, anyCount},
		{"max-vocabularies", f.MaxVocabularies, anyCount},
		{"masks-mib", f.MaskBudget, anyCount}, {"cache-mib", f.CacheBudget, anyCount}, {"pins-mib", f.PinBudget, anyCount},
	} {
		if flag.value != nil && (*flag.value < 1 || *flag.value > flag.most) {
			return fmt.Errorf("--%s must be from 1 to %d, not %d", flag.name, flag.most, *flag.value)
		}
	}
	return nil
}

func orZero(flag *int) int {
	if flag == nil {
		return 0
	}
	return *flag
}

func bytesOf(mebibytes *int) int64 { return int64(orZero(mebibytes)) * mebibyte }

// containerLimit is a variable so that tests need no cgroup of their own.
var containerLimit = memlimit.FromCgroup

// limitMemory returns the limit of the process, or 0 if there is none. It sets the collector's to match,
// unless GOMEMLIMIT has.
func (f LimitFlags) limitMemory() int64 {
	limit := bytesOf(f.MaxMemoryMiB)
	if limit == 0 {
		found, err := containerLimit()
		if err != nil && !errors.Is(err, memlimit.ErrNoLimit) {
			slog.Warn("the container's memory limit is unknown: give --max-memory-mib", "error", err)
		}
		limit = int64(found)
	}
	if limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(limits.HeapShare * float64(limit)))
	}
	return limit
}

func (f LimitFlags) limits(memory int64) limits.Limits {
	return limits.Limits{
		Streams: orZero(f.MaxStreams), Sequences: orZero(f.MaxSequences), StreamSequences: orZero(f.MaxStreamSequences),
		Batch: orZero(f.MaxBatch), MessageBytes: int(bytesOf(f.MaxMessageMiB)),
		Compiles: orZero(f.MaxCompiles), CompileQueue: orZero(f.MaxCompileQueue),
		Vocabularies: orZero(f.MaxVocabularies), MemoryBytes: memory,
	}
}

// budgets gives the stores less than half of the memory. The rest is for the vocabularies, sequences and garbage.
func (f LimitFlags) budgets(memory int64) vocabularies.Budgets {
	base := min(cmp.Or(memory, plainMemory), ampleMemory)
	return vocabularies.Budgets{
		Masks:   cmp.Or(bytesOf(f.MaskBudget), base/4),
		Budgets: grammarcache.Budgets{Cache: cmp.Or(bytesOf(f.CacheBudget), base/8), Pins: cmp.Or(bytesOf(f.PinBudget), base/16)},
	}
}
