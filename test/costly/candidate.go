package main

import (
	"math/rand/v2"
	"slices"

	"logitgate/grammar"
	"logitgate/internal/testkit/hostile"
	"logitgate/internal/transport/wire"
)

// A kind is a language of specs, with its name in a case file and the sort of its trees.
type kind struct{ name, sort string }

var kinds = map[grammar.Kind]kind{
	grammar.JSONSchema: {"schema", "document"}, grammar.Regex: {"regex", "regex"}, grammar.Choice: {"choice", "choice"},
	grammar.GBNF: {"gbnf", "gbnf"}, grammar.Lark: {"lark", "lark"},
	grammar.StructuralTag: {"structural_tag", "node"}, grammar.Tools: {"tools", "tools"},
}

// A trial is what is measured: a spec, and how to walk an output through it.
type trial struct {
	Spec grammar.Spec
	Walk walk
}

// A candidate is a trial in the form that can be mutated.
type candidate struct {
	kind    grammar.Kind
	options grammar.Options
	walk    walk // but for its script

	// It has either two trees, or a shape.
	spec, script *tree
	shape        hostile.Shape
}

// knownCandidates returns the shapes that have been costly before.
func knownCandidates() (known []candidate) {
	for _, shape := range slices.Concat(hostile.Steps, hostile.Compiles, hostile.TooLarge) {
		c := shape.Make(1, 0)
		w := walk{Steps: 400, MaxTokens: c.MaxTokens}
		if c.Burst > 0 {
			w.Burst = shape.Size
		}
		known = append(known, candidate{shape: shape, walk: w})
	}
	return known
}

func randomCandidate(random *rand.Rand) candidate {
	c := candidate{kind: grammar.Kind(1 + random.IntN(len(kinds))), walk: walk{Steps: 40}}
	if random.IntN(4) == 0 {
		c.kind = grammar.JSONSchema // which has by far the most keywords
	}
	c.spec = grow(random, kinds[c.kind].sort, 5)
	c.script = grow(random, "script", 3)
	for range 3 {
		c.mutateSettings(random)
	}
	return c
}

// mutated returns c with a few changes. They may take subtrees from the donor.
func (c candidate) mutated(random *rand.Rand, donor candidate) candidate {
	if donor.spec == nil {
		donor = c
	}
	for range 1 + random.IntN(3) {
		switch draw := random.IntN(10); {
		case draw < 2:
			c.mutateSettings(random)
		case c.spec == nil:
			c.shape.Size = min(scaled(random, c.shape.Size/2), 2*c.shape.Size)
		case draw < 4:
			c.script = c.script.mutated(random, donor.script)
		default:
			c.spec = c.spec.mutated(random, donor.spec)
		}
	}
	return c
}

// mutateSettings changes one option of the spec or of the walk.
func (c *candidate) mutateSettings(random *rand.Rand) {
	switch random.IntN(11) {
	case 0:
		c.options.Order = pick(random, []grammar.Order{grammar.DeclaredOrder, grammar.LooseOrder, grammar.AnyOrder})
	case 1:
		c.options.OpenObjects = !c.options.OpenObjects
	case 2:
		c.options.Think.End = pick(random, []string{"", "", "</think>"})
	case 3, 4:
		c.walk.MaxTokens = pick(random, []int{0, 16, 100, 1000, 8000, 100_000})
	case 5:
		c.walk.Drafts = pick(random, []int{0, 0, 3, 64})
	case 6:
		c.walk.Burst = pick(random, []int{0, 0, 30, 100_000})
	case 7:
		c.walk.Forced = !c.walk.Forced
	case 8:
		c.walk.Seed = random.Uint32()
	default:
		c.walk.Steps = min(scaled(random, c.walk.Steps), 20_000)
	}
}

// trial writes the candidate out. It fails if a text would be longer than most.
func (c candidate) trial(serial, most int) (t trial, ok bool) {
	t.Walk = c.walk
	if c.spec == nil {
		made := c.shape.Case(serial)
		spec, err := wire.DecodeSpec(made.Spec)
		t.Spec = grammar.Spec{Kind: spec.Kind, Text: spec.Text, Options: c.options}
		t.Walk.Script = made.Output
		return t, err == nil && len(spec.Text) <= most && len(made.Output) <= most
	}
	text, ok := c.spec.text(serial, most)
	t.Spec = grammar.Spec{Kind: c.kind, Text: text, Options: c.options}
	t.Walk.Script, _ = c.script.text(serial, min(most, maxScript)) // its start will do
	return t, ok
}
