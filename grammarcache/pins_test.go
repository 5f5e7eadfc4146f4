package grammarcache

import (
	"context"
	"errors"
	"slices"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

func ticket(key string) grammar.Spec {
	return schema(`{"type": "object", "additionalProperties": false, "required": [%q], "properties": {%[1]q: {"type": "integer"},
		"day": {"type": "string", "pattern": "^[0-9]{2}-[a-z]+$"}, "color": {"enum": ["red", "green"]}}}`, key)
}

func mustWarm(t *testing.T, c *Cache, name string, specs ...grammar.Spec) Pin {
	t.Helper()
	pin, err := c.Warm(t.Context(), PinKey{name, Warmed}, specs...)
	if err != nil {
		t.Fatal(err)
	}
	return pin
}

func TestPinsAndTheirMasksSurviveOneOffSchemas(t *testing.T) {
	oneOffs := 100_000
	if testing.Short() {
		oneOffs = 10_000
	}
	c, err := New(grammar.NewCompiler(testvocab.Small(), 8<<20), Budgets{Cache: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	specs := []grammar.Spec{ticket("id"), {Kind: grammar.GBNF, Text: `root ::= "yes" | "no, " [a-z]+`}}
	pin := mustWarm(t, c, "kept", specs...)
	var grammars []*grammar.Grammar
	for _, spec := range specs {
		grammars = append(grammars, mustCompile(t, c, spec).Grammar)
	}
	released := mustWarm(t, c, "released", ticket("other"))
	c.Release(released.PinKey)

	for i := range oneOffs {
		m := mustCompile(t, c, schema(`{"type": "array", "items": {"type": "string", "pattern": "^%d$"}}`, i)).Grammar.Start()
		for _, token := range []int32{'[', '"'} {
			if m, err = m.Advance(token); err == nil {
				_, err = m.Mask()
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}

	if resident := released.Warmth[0].Resident(); resident != 0 {
		t.Fatalf("%d states stayed without a pin, so the churn shows nothing", resident)
	}
	for i, warmth := range pin.Warmth {
		if g, _ := c.Lookup(pin.IDs[i]); g != grammars[i] || mustCompile(t, c, specs[i]).Grammar != g {
			t.Errorf("grammar %d was evicted", i)
		}
		if warmth.States() == 0 || warmth.Resident() != warmth.States() {
			t.Errorf("grammar %d has the masks of %d of its %d states", i, warmth.Resident(), warmth.States())
		}
	}
}

func TestAGrammarStaysUntilItsLastPinIsGone(t *testing.T) {
	c := newCache(t, Budgets{})
	first := mustWarm(t, c, "first", ticket("id"), ticket("id"))
	alone := c.PinUsage().Bytes
	second := mustWarm(t, c, "second", ticket("id"))
	if len(first.IDs) != 2 || len(first.Warmth) != 1 || c.PinUsage().Bytes != alone {
		t.Errorf("one grammar has the IDs %v and %d warmths, and grew from %d to %d bytes", first.IDs, len(first.Warmth), alone, c.PinUsage().Bytes)
	}
	if !c.Release(first.PinKey) || c.Release(first.PinKey) || c.PinUsage().Bytes != alone {
		t.Errorf("a pin is released once, and leaves %d bytes to the other, not %d", alone, c.PinUsage().Bytes)
	}
	if c.Release(second.PinKey); c.PinUsage().Bytes != 0 || len(c.Pins()) != 0 {
		t.Errorf("%d bytes and the pins %v are left", c.PinUsage().Bytes, c.Pins())
	}
}

func TestAFailedWarmLeavesTheEarlierPin(t *testing.T) {
	c := newCache(t, Budgets{Pins: 2 << 20})
	pin := mustWarm(t, c, "a", ticket("id"))
	before := c.PinUsage()

	_, err := c.Warm(t.Context(), pin.PinKey, ticket("new"), schema(`false`))
	if failed, ok := errors.AsType[*SpecError](err); !ok || failed.Index != 1 {
		t.Errorf("a refused spec gives %v", err)
	}
	var many []grammar.Spec
	for i := range 1000 {
		many = append(many, schema(`{"properties": {"k%d": {}}}`, i))
	}
	if _, err := c.Warm(t.Context(), pin.PinKey, many...); !errors.Is(err, ErrPinBudget) {
		t.Errorf("too many specs give %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.Warm(ctx, pin.PinKey, ticket("new")); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gives %v", err)
	}
	if pins := c.Pins(); len(pins) != 1 || !slices.Equal(pins[0].IDs, pin.IDs) || c.PinUsage() != before {
		t.Errorf("the pins are %v, in %v, and were in %v", pins, c.PinUsage(), before)
	}
}
