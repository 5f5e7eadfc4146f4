package validate_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/rules/validate"
)

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context //nolint:containedctx // it is one
	left            int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

// Wherever a context ends, a compile fails and is not remembered, and an invalid text does not pass.
func TestAnEndedContextFailsClosed(t *testing.T) {
	const schema = `{"properties": {"a": {"not": {"pattern": "^x+$"}}, "b": {"not": {"format": "uuid"}}}}`
	cache := newCache(t, 16<<20)
	var s *validate.Schema
	for asked := 0; s == nil; asked++ {
		var err error
		s, err = cache.Compile(&countdown{t.Context(), asked}, schema, validate.Closed)
		if s == nil && !errors.Is(err, context.Canceled) || s != nil && asked == 0 {
			t.Fatalf("after %d: %v", asked, err)
		}
	}
	for _, text := range []string{`{"a": "xxx"}`, "```\n{\"a\": \"xxx\"}\n```", `{"b": "123e4567-e89b-12d3-a456-426614174000"}`} {
		for asked := range 300 {
			got := s.Receive(&countdown{t.Context(), asked}, text, validate.Hints{})
			if got.Problems == nil || asked == 0 && !got.Problems[0].Undecided {
				t.Fatalf("%s, after %d: %+v", text, asked, got)
			}
		}
	}
}

var ambiguous = grammar.Spec{Kind: grammar.GBNF, Text: "root ::= text (root root)? | text? \"[\" root \"]\"\ntext ::= [^\\[\\]]+"}

func TestALanguageStopsWhenItIsTold(t *testing.T) {
	language, err := newCache(t, 16<<20).Language(t.Context(), ambiguous)
	if err != nil {
		t.Fatal(err)
	}
	admitAll := func(int64) error { return nil }
	for text, isValid := range map[string]bool{"a[b]": true, "a[b": false, "]": false} {
		if problems, _ := language.Validate(t.Context(), text, admitAll); (problems == nil) != isValid || !isValid && problems[0].Undecided {
			t.Errorf("%s: %+v", text, problems)
		}
	}
	long := strings.Repeat("a", 3000)
	ctx := &countdown{t.Context(), 10}
	if problems, _ := language.Validate(ctx, long, admitAll); len(problems) != 1 || !problems[0].Undecided || ctx.left != -1 {
		t.Errorf("%+v, and %d bytes after the end", problems, -1-ctx.left)
	}
	full := errors.New("full")
	if _, err := language.Validate(t.Context(), long, func(int64) error { return full }); !errors.Is(err, full) {
		t.Errorf("with no memory: %v", err)
	}
}

// In an ambiguous grammar, each byte completes the same items in many ways.
func TestALanguageHoldsWhatItIsAdmitted(t *testing.T) {
	language, err := newCache(t, 1<<20).Language(t.Context(), ambiguous)
	if err != nil {
		t.Fatal(err)
	}
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const slack = 2 << 20
	before := liveHeap()
	var admitted int64
	_, err = language.Validate(t.Context(), strings.Repeat("a", 150), func(bytes int64) error {
		admitted += bytes
		if held := liveHeap() - before; held > admitted+slack {
			return fmt.Errorf("%d bytes are held, and %d admitted", held, admitted)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}
