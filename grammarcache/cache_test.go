package grammarcache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

func newCache(t *testing.T, budgets Budgets) *Cache {
	t.Helper()
	c, err := New(grammar.NewCompiler(testvocab.Small(), 0), budgets)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func schema(format string, args ...any) grammar.Spec {
	return grammar.Spec{Kind: grammar.JSONSchema, Text: fmt.Sprintf(format, args...)}
}

func mustCompile(t *testing.T, c *Cache, spec grammar.Spec) Entry {
	t.Helper()
	entry, err := c.Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return entry
}

func TestTextsShareAGrammarAndKeepTheirNotes(t *testing.T) {
	c := newCache(t, Budgets{})
	const draft7 = `{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/definitions/n", %s"definitions": {"n": {"type": "integer"}}}`
	for range 2 { // parsed, then remembered
		plain := mustCompile(t, c, schema(draft7, ""))
		noted := mustCompile(t, c, schema(draft7, `  "minimum": 3, "title": "N", `))
		if plain.ID != noted.ID || plain.Grammar != noted.Grammar {
			t.Errorf("equal content has the IDs %s and %s", plain.ID, noted.ID)
		}
		if len(plain.Notes) != 0 || len(noted.Notes) == 0 {
			t.Errorf("notes are %v and %v; only the second text has an ignored keyword", plain.Notes, noted.Notes)
		}
		c.texts.Wait()
	}
	compact := schema(draft7, "")
	compact.Options.Whitespace = grammar.CompactWhitespace
	if mustCompile(t, c, compact).ID == mustCompile(t, c, schema(draft7, "")).ID {
		t.Error("different options share an ID")
	}
}

func TestConcurrentCallersCompileOnce(t *testing.T) {
	testvocab.Small()
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, Budgets{})
		var compiles atomic.Int32
		compile, release := c.compile, make(chan struct{})
		c.compile = func(ctx context.Context, s *grammar.Source) (*grammar.Grammar, error) {
			if compiles.Add(1) == 1 {
				<-release
			}
			return compile(ctx, s)
		}
		var callers sync.WaitGroup
		call := func() {
			if _, err := c.Compile(schema(`{"type": "string"}`)); err != nil {
				t.Error(err)
			}
		}
		callers.Go(call)
		synctest.Wait()
		mustCompile(t, c, schema(`{"type": "null"}`)) // not held up by the flight
		for range 8 {
			callers.Go(call)
		}
		close(release)
		callers.Wait()
		if n := compiles.Load(); n != 2 {
			t.Errorf("%d compiles of two schemas", n)
		}
	})
}

func TestAPanicReachesEveryCallerAsItIs(t *testing.T) {
	testvocab.Small()
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, Budgets{})
		compile, release := c.compile, make(chan struct{})
		c.compile = func(context.Context, *grammar.Source) (*grammar.Grammar, error) {
			<-release
			panic("a bug")
		}
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				defer func() {
					if cause := recover(); cause != "a bug" {
						t.Errorf("a caller recovers %v", cause)
					}
				}()
				_, _ = c.Compile(schema(`true`))
			})
		}
		synctest.Wait()
		close(release)
		callers.Wait()
		c.compile = compile
		mustCompile(t, c, schema(`true`)) // the panic is not remembered
	})
}

func TestChurnSparesPinsAndTheNewest(t *testing.T) {
	const budget, oneOffs = 64 << 10, 3000
	c := newCache(t, Budgets{Cache: budget})
	pinned, err := c.Pin(schema(`{"const": "pinned"}`))
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for i := range oneOffs {
		entry := mustCompile(t, c, schema(`{"const": %d}`, i))
		if g, _ := c.Lookup(entry.ID); g != entry.Grammar {
			t.Fatalf("grammar %d was gone at once", i)
		}
		ids = append(ids, entry.ID)
	}
	if g, _ := c.Lookup(pinned.ID); g != pinned.Grammar {
		t.Error("a pinned grammar was evicted")
	}
	c.frequent.Wait()
	var resident int64
	for _, id := range ids {
		if g, ok := c.Lookup(id); ok {
			resident += g.Footprint()
		}
	}
	if resident > budget {
		t.Errorf("%d bytes are resident, past the budget of %d", resident, budget)
	}
}

func TestPinsStopAtTheirBudget(t *testing.T) {
	c := newCache(t, Budgets{Pins: 16 << 10})
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		_, err = c.Pin(schema(`{"const": %d}`, i))
	}
	if !errors.Is(err, ErrPinBudget) {
		t.Fatalf("pinning without end gives %v", err)
	}
	if _, err := c.Pin(schema(`{"const": 0}`)); err != nil {
		t.Errorf("pinning a grammar again: %v", err)
	}
}

func TestRefusalsAndUnknownIDs(t *testing.T) {
	c := newCache(t, Budgets{})
	for text, cause := range map[string]grammar.Cause{`{"type":`: grammar.Malformed, `false`: grammar.Unsatisfiable} {
		_, err := c.Compile(schema("%s", text))
		if refusal, ok := errors.AsType[*grammar.Error](err); !ok || refusal.Cause != cause {
			t.Errorf("%s gives %v, want %v", text, err, cause)
		}
	}
	id := mustCompile(t, c, schema(`true`)).ID
	c.frequent.Wait()
	sameKey := id[:16] + strings.Repeat("0", 48)
	for _, unknown := range []string{"", "abc", id + "00", strings.Repeat("z", 64), sameKey} {
		if _, ok := c.Lookup(unknown); ok {
			t.Errorf("Lookup(%q) found a grammar", unknown)
		}
	}
}
