package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

// A plan is the size of a soak. The budgets are small, so that the stores fill early and then evict.
type plan struct {
	tokens        int64
	restarts      int // each ends one of the first periods
	readings      int // each ends one of the other periods, which one process serves
	restEvery     int // one in so many readings is followed by one at rest
	hostileRounds int // how often each hostile client comes
	flood         int // how many clients send a long spec at once
	crowdSteps    int // how far each client of a crowd follows its output

	limitMiB, masksMiB, cacheMiB int
}

func (p plan) periods() int { return p.restarts + p.readings }

// timeout is many times what a soak takes, so only a hang meets it.
const timeout = 2 * time.Hour

var (
	full = plan{
		tokens: 1_000_000, restarts: 4, readings: 36, restEvery: 4, hostileRounds: 3, flood: 96, crowdSteps: 3000,
		limitMiB: 512, masksMiB: 4, cacheMiB: 4,
	}
	// The short form can find only a leak of some kilobytes for each request.
	short = plan{
		tokens: 100_000, restarts: 1, readings: 6, restEvery: 1, hostileRounds: 1, flood: 16, crowdSteps: 30,
		limitMiB: 512, masksMiB: 4, cacheMiB: 4,
	}
)

type flags struct {
	Sidecar string `help:"The logitgate binary. Its last heap profile is saved beside it."`
	Corpora string `help:"The folder of the unpacked corpora. Without it, the vocabulary is small and all schemas are generated."`
	Short   bool   `help:"Run the short form, which uses no corpus."`
	Crowds  bool   `help:"Run only the crowds that come to a sidecar."`
	Seed    uint64 `default:"1" help:"Chooses the specs and the draws. Their interleaving differs from run to run."`
	Victim  string `hidden:"" help:"Step against this address until killed."`
}

func main() {
	var f flags
	kong.Parse(&f, kong.Name("test/soak/run"), kong.DefaultEnvars("LOGITGATE"))
	if err := f.run(); err != nil {
		fmt.Fprintln(os.Stderr, "soak failed:", err)
		os.Exit(1)
	}
}

func (f flags) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if f.Victim != "" {
		return stepUntilKilled(ctx, f.Victim)
	}
	p := full
	if f.Short {
		p = short
		f.Corpora = ""
	} else if f.Corpora != "" {
		// A real vocabulary's masks are 200 times as large, and so are the clients' logits, which count as resident.
		p.limitMiB = 1024
		p.masksMiB = 64
		p.cacheMiB = 16
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it has not ended after %v", timeout))
	defer cancel()
	return runSoak(ctx, f, p)
}
