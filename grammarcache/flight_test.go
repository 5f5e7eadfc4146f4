package grammarcache

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

// A stall holds up a cache's compiles until it is released, and counts them.
type stall struct {
	release          chan struct{}
	started, stopped atomic.Int32
}

func stallCompiles(c *Cache) *stall {
	s, compile := &stall{release: make(chan struct{})}, c.compile
	c.compile = func(ctx context.Context, source *grammar.Source) (*grammar.Grammar, error) {
		s.started.Add(1)
		select {
		case <-s.release:
		case <-ctx.Done():
			s.stopped.Add(1)
		}
		return compile(ctx, source)
	}
	return s
}

// call starts a caller, and returns its outcome and how to make it leave.
func call(t *testing.T, c *Cache, text string) (outcome chan error, leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	outcome = make(chan error, 1)
	go func() {
		_, err := c.CompileContext(ctx, schema("%s", text))
		outcome <- err
	}()
	synctest.Wait()
	return outcome, func() {
		cancel()
		if err := <-outcome; !errors.Is(err, context.Canceled) {
			t.Errorf("a caller that left got %v", err)
		}
		synctest.Wait()
	}
}

func TestACompileLivesAsLongAsAnyCaller(t *testing.T) {
	testvocab.Small()
	for _, second := range []string{`{"const": 1}`, `{"const": 1, "title": "another text"}`} {
		synctest.Test(t, func(t *testing.T) {
			c := newCache(t, Budgets{})
			s := stallCompiles(c)
			_, leaveFirst := call(t, c, `{"const": 1}`)
			_, leaveSecond := call(t, c, second)
			leaveFirst()
			if s.started.Load() != 1 || s.stopped.Load() != 0 {
				t.Errorf("with one caller left, %d compiles started and %d stopped", s.started.Load(), s.stopped.Load())
			}
			leaveSecond()
			if s.stopped.Load() != 1 {
				t.Error("the compile outlives its last caller")
			}

			// Nothing of that reaches later callers.
			_, leaveFirst = call(t, c, `{"const": 1}`)
			outcome, _ := call(t, c, second)
			leaveFirst()
			close(s.release)
			if err := <-outcome; err != nil || s.started.Load() != 2 {
				t.Errorf("got %v after %d compiles", err, s.started.Load())
			}
		})
	}
}

func TestARefusalIsRemembered(t *testing.T) {
	c := newCache(t, Budgets{Cache: 1 << 20})
	s := stallCompiles(c)
	close(s.release)
	for _, text := range []string{"false", "false" + strings.Repeat(" ", 4<<20)} {
		s.started.Store(0)
		for range 3 {
			_, err := c.Compile(schema("%s", text))
			refusal, ok := errors.AsType[*grammar.Error](err)
			if !ok || refusal.Cause != grammar.Unsatisfiable {
				t.Fatalf("got %v", err)
			}
			refusal.Cause = grammar.Malformed // each caller has its own
		}
		if n := s.started.Load(); n != 1 {
			t.Errorf("a text of %d bytes was compiled %d times", len(text), n)
		}
	}
	mustCompile(t, c, schema("%s", "true "+strings.Repeat(" ", 4<<20)))
}

func TestRefusalsStayWithinTheBudget(t *testing.T) {
	const budget = 64 << 10
	c := newCache(t, Budgets{Cache: budget})
	for i := range 1000 {
		if _, err := c.Compile(schema(`{"type": %d}`, i)); err == nil {
			t.Fatal("a malformed schema compiles")
		}
	}
	if used := c.Stats().Stores[0].Bytes; used == 0 || used > budget/8 {
		t.Errorf("refusals take %d bytes", used)
	}
}
