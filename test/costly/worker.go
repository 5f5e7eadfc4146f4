package main

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"logitgate/grammar"
	"logitgate/vocab"
)

// workerVariable makes this program a worker, for the tokenizer that it names.
const workerVariable = "LOGITGATE_COSTLY_WORKER"

// An order asks a worker to measure a trial.
type order struct {
	Trial  trial
	Fresh  bool // with empty stores
	Bounds bounds
}

// bounds say when a trial has run away.
type bounds struct {
	MaxTime time.Duration // of the processor, for all threads
	MaxHeap int64
}

// errLost marks a trial that ended its worker.
var errLost = errors.New("it crashed or ran away")

// A worker is a second process that measures trials. It is started again after a trial has ended it.
type worker struct {
	tokenizer string
	runaway   bounds

	process *exec.Cmd
	orders  *gob.Encoder
	replies *gob.Decoder
	log     bytes.Buffer
}

func (w *worker) measure(t trial, fresh bool) (*measurement, error) {
	if w.process == nil {
		if err := w.start(); err != nil {
			return nil, err
		}
	}
	var m measurement
	err := w.orders.Encode(order{t, fresh, w.runaway})
	if err == nil {
		err = w.replies.Decode(&m)
	}
	if err != nil {
		w.stop()
		return nil, fmt.Errorf("%w: %.6000s", errLost, w.log.String())
	}
	return &m, nil
}

func (w *worker) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	process := exec.Command(self)
	process.Env = append(os.Environ(), workerVariable+"="+w.tokenizer)
	w.log.Reset()
	process.Stderr = &w.log
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	w.process = process
	w.orders = gob.NewEncoder(in)
	w.replies = gob.NewDecoder(out)
	var ready bool
	if err := w.replies.Decode(&ready); err != nil {
		w.stop()
		return fmt.Errorf("the worker did not start: %s", w.log.String())
	}
	return nil
}

func (w *worker) stop() {
	if w.process != nil {
		_ = w.process.Process.Kill()
		_ = w.process.Wait()
		w.process = nil
	}
}

// workIfAsked does not return in a worker's process.
func workIfAsked() {
	tokenizer := os.Getenv(workerVariable)
	if tokenizer == "" {
		return
	}
	if err := work(tokenizer); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// work answers orders until its input ends.
func work(tokenizer string) error {
	runtime.LockOSThread()
	debug.SetGCPercent(gcPercent)
	v, err := vocab.Load(tokenizer)
	if err != nil {
		return err
	}
	orders, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	if err := replies.Encode(true); err != nil {
		return err
	}
	g := &gauge{}
	var current atomic.Pointer[bounds]
	go g.watch(&current)
	for {
		var o order
		if err := orders.Decode(&o); err != nil {
			return err
		}
		if o.Fresh || g.compiler == nil {
			g.compiler = grammar.NewCompiler(v, storeBytes)
			g.collectAfter(0)
		}
		current.Store(&bounds{processTime() + o.Bounds.MaxTime, o.Bounds.MaxHeap})
		m := g.measure(o.Trial)
		current.Store(nil)
		if err := replies.Encode(m); err != nil {
			return err
		}
	}
}

// watch notes the peak of the live heap. It ends the process if a trial passes its bounds, and says where that was.
func (g *gauge) watch(current *atomic.Pointer[bounds]) {
	for range time.Tick(5 * time.Millisecond) {
		b := current.Load()
		if b == nil {
			continue
		}
		g.peak.Store(max(g.peak.Load(), readMetric(liveMetric)))
		if heap := readMetric(objectsMetric); heap > b.MaxHeap || processTime() > b.MaxTime {
			stacks := make([]byte, 64<<10)
			fmt.Fprintf(os.Stderr, "ran away, with a heap of %d MiB\n%s", heap/mebibyte, stacks[:runtime.Stack(stacks, true)])
			os.Exit(1)
		}
	}
}
