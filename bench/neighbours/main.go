// Neighbours measures what hostile requests cost the ordinary ones that share their sidecar and their batch.
//
// An engine loop (engine.go) steps 255 ordinary rows (ordinary.go) through the Go client. It does so twice, each time
// with a new sidecar: alone, and then with hostile rows in its batch and hostile compiles beside it (hostile.go).
// All the while another client times the compiles of small schemas.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"logitgate/client"
	"logitgate/internal/testkit/corpus"
	"logitgate/vocab"
)

// A bench holds the flags, and what both runs read.
type bench struct {
	binary, corpora, tokenizer   string
	duration, pause, limit       time.Duration
	hostileRows, hostileCompiles int
	mayWait                      bool

	vocabulary *vocab.Vocabulary
	files      []string // of MaskBench
}

// A result is what one run measured.
type result struct {
	steps, smallCompiles []time.Duration
	ordinary, failed     int   // sequences
	firstFailure         error // of an ordinary sequence
	hostile              map[string]*hostileResult
}

func main() {
	var b bench
	flag.StringVar(&b.binary, "binary", "bin/logitgate", "the logitgate to run")
	flag.StringVar(&b.corpora, "corpora", os.Getenv(corpus.Variable), "the folder that holds maskbench/ and tokenizers/")
	flag.StringVar(&b.tokenizer, "tokenizer", "llama3.1", "which of the corpora's tokenizers to use")
	flag.DurationVar(&b.duration, "duration", 30*time.Second, "how long to time steps, alone and again beside the hostile")
	flag.DurationVar(&b.pause, "pause", 10*time.Millisecond, "the model's time between steps")
	flag.DurationVar(&b.limit, "limit", 50*time.Millisecond, "the longest step that passes")
	flag.IntVar(&b.hostileRows, "hostile-rows", 1, "how many hostile rows the batch has at a time")
	flag.IntVar(&b.hostileCompiles, "hostile-compiles", 2, "how many clients send costly compiles")
	flag.BoolVar(&b.mayWait, "may-wait", false, "let a costly row wait for a later step, as client.Stream.MayWait does")
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		log.Fatal("neighbours: ", err)
	}
}

func (b *bench) run(ctx context.Context) (err error) {
	if b.corpora == "" {
		return errors.New("set LOGITGATE_CORPORA to the folder that holds maskbench/ and tokenizers/")
	}
	b.vocabulary, err = vocab.Load(corpus.TokenizerFolder(b.corpora, b.tokenizer))
	if err != nil {
		return err
	}
	b.files, err = corpus.List(b.corpora, corpus.MaskBench)
	if err != nil {
		return err
	}
	alone, err := b.measure(ctx, 0, 0)
	if err != nil {
		return err
	}
	beside, err := b.measure(ctx, b.hostileRows, b.hostileCompiles)
	if err != nil {
		return err
	}

	fmt.Printf("| %d ordinary rows | Steps | Median ms | p99 | Maximum |", ordinaryRows)
	fmt.Println(" Sequences | Failed | Small compile, median ms | Maximum |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	alone.print("Alone")
	beside.print("Beside hostile ones")
	fmt.Println("\n| Hostile row | Sequences | Failed | Longest step of its batch, ms |\n|---|--:|--:|--:|")
	for _, name := range slices.Sorted(maps.Keys(beside.hostile)) {
		h := beside.hostile[name]
		fmt.Printf("| %s | %d | %d | %.1f |\n", name, h.sequences, h.failed, milliseconds(h.longestStep))
	}
	if longest := slices.Max(beside.steps); longest > b.limit {
		err = fmt.Errorf("a step took %v", longest)
	}
	return errors.Join(err, alone.firstFailure, beside.firstFailure)
}

// measure starts a sidecar, and runs the engine and the other clients against it.
func (b *bench) measure(ctx context.Context, hostileRows, hostileCompiles int) (*result, error) {
	var costly *costlyCompiles
	if hostileCompiles > 0 {
		costly = newCostlyCompiles(b.duration)
	}
	dir, err := os.MkdirTemp("", "neighbours")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	address := "unix://" + filepath.Join(dir, "socket")
	sidecar := exec.Command(b.binary, "serve", "--tokenizer", corpus.TokenizerFolder(b.corpora, b.tokenizer),
		"--listen", address, "--shared-folder", filepath.Join(dir, "shared"), "--log-level", "error")
	sidecar.Stderr = os.Stderr
	if err := sidecar.Start(); err != nil {
		return nil, err
	}
	defer func() {
		_ = sidecar.Process.Kill()
		_ = sidecar.Wait()
	}()

	// Every client runs until its context ends, so the engine's end is given as an error.
	over := errors.New("the time is up")
	group, ctx := errgroup.WithContext(ctx)
	start := func(run func(context.Context, *client.Client) error) {
		group.Go(func() error {
			dialing, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			c, err := client.Dial(dialing, address, b.vocabulary.Fingerprint())
			if err != nil {
				return err
			}
			defer c.Close()
			if err := run(ctx, c); err != nil {
				return err
			}
			return over
		})
	}
	e := newEngine(b, hostileRows)
	start(e.run)
	start(e.timeSmallCompiles)
	start(e.admitOrdinary)
	if hostileRows > 0 {
		start(e.onceFilled(e.admitHostile))
	}
	for range hostileCompiles {
		start(e.onceFilled(costly.send))
	}
	if err := group.Wait(); !errors.Is(err, over) {
		return nil, err
	}
	return &e.result, nil
}

func (r *result) print(name string) {
	fmt.Printf("| %s | %d | %.1f | %.1f | %.1f | %d | %d | %.1f | %.1f |\n",
		name, len(r.steps), percentile(r.steps, 50), percentile(r.steps, 99), percentile(r.steps, 100),
		r.ordinary, r.failed, percentile(r.smallCompiles, 50), percentile(r.smallCompiles, 100))
}

// percentile returns milliseconds.
func percentile(times []time.Duration, percent int) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return milliseconds(sorted[(len(sorted)-1)*percent/100])
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
