package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"logitgate/internal/testkit/corpus"
)

// maxSpec is a little more than any spec may have.
const maxSpec = 17 * mebibyte

// runaway is far past every limit, and short of what would trouble the machine.
var runaway = bounds{MaxTime: 20 * time.Second, MaxHeap: 2048 * mebibyte}

type flags struct {
	Corpora   string        `required:"" env:"LOGITGATE_CORPORA" help:"The folder of the unpacked corpora."`
	Tokenizer string        `default:"llama3.1" help:"Which of the corpora's tokenizers to use."`
	Duration  time.Duration `default:"30m" help:"How long to search."`
	Seed      uint64        `default:"1" help:"Chooses the mutations. Which of them survive also depends on measured times."`
	Known     bool          `default:"true" negatable:"" help:"Begin with the shapes that are known to be costly."`
	Out       string        `default:"build/costly" help:"The folder for the case files of the worst finds."`
	Cases     []string      `arg:"" optional:"" help:"Case files of an earlier search, to measure instead of searching."`
}

func main() {
	workIfAsked()
	var f flags
	kong.Parse(&f, kong.Name("test/costly/run"))
	if err := f.run(); err != nil {
		fmt.Fprintf(os.Stderr, "\nthe search failed:\n%v\n", err)
		os.Exit(1)
	}
}

func (f flags) run() error {
	w := &worker{tokenizer: corpus.TokenizerFolder(f.Corpora, f.Tokenizer), runaway: runaway}
	defer w.stop()
	if len(f.Cases) > 0 {
		return measureCases(w, f.Cases)
	}
	s := newSearch(f.Seed, w, costs, maxSpec, os.Stderr)
	if f.Known {
		s.queue = knownCandidates()
	}
	// A search that is told to end reports what it has found so far.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, f.Duration)
	defer cancel()
	if err := s.run(ctx, math.MaxInt); err != nil {
		return err
	}
	return s.report(os.Stdout, f.Out)
}

// measureCases measures each case file once, on fresh stores.
func measureCases(w *worker, paths []string) (failures error) {
	for _, path := range paths {
		t, err := loadCase(path)
		if err != nil {
			return err
		}
		m, err := w.measure(t, true)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", path, err))
			continue
		}
		fmt.Printf("%s: %v\n", path, m)
		for _, c := range costs {
			if c.passedBy(c.of(m)) {
				failures = errors.Join(failures, fmt.Errorf("%s: %s", path, c.describe(c.of(m))))
			}
		}
	}
	return failures
}
