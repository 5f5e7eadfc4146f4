// Package grammar compiles a spec, such as a JSON Schema, and says which tokens may come next.
//
// Parse reads a spec, a Compiler turns it into a Grammar for one vocabulary, and a Matcher follows one
// output. A finished output is valid, and every token that a mask allows leads to a finished output.
package grammar

import (
	"logitgate/grammar/internal/jsonmachine"
	"logitgate/grammar/internal/leaf"
	"logitgate/grammar/internal/normal"
	"logitgate/grammar/internal/recipe"
	"logitgate/grammar/internal/regular"
	"logitgate/grammar/internal/trie"
	"logitgate/mask"
	"logitgate/vocab"
)

// defaultBudget holds the automata and masks of several thousand schemas.
const defaultBudget = 512 << 20

// A Compiler compiles grammars for one vocabulary, and holds the automata and masks that they share.
// It is safe for concurrent use.
type Compiler struct {
	vocabulary *vocab.Vocabulary
	shared     *jsonmachine.Shared
	stops      *mask.Mask
}

// NewCompiler returns a compiler whose shared stores hold about budget bytes, or 512 MiB if it is 0.
// A smaller budget costs time, and never changes a mask.
func NewCompiler(v *vocab.Vocabulary, budget int64) *Compiler {
	if budget <= 0 {
		budget = defaultBudget
	}
	return &Compiler{
		vocabulary: v,
		stops:      mask.Of(v.Size(), v.Stops()...),
		shared: &jsonmachine.Shared{
			Leaves: leaf.NewStore(trie.NewVocabulary(v), regular.NewStore(budget/8), budget*3/8),
			Masks:  recipe.NewStore(v.Size(), budget/4),
			Memos:  jsonmachine.NewPool(budget / 4),
		},
	}
}

// A Grammar is a compiled spec. It is safe for concurrent use, and gets faster as it is used.
type Grammar struct {
	compiler  *Compiler
	machine   *jsonmachine.Machine
	footprint int64
}

// Compile decides whether the source can be enforced and has an output. It leaves automata and masks
// to be built on first use. Its errors are of type *Error.
func (c *Compiler) Compile(s *Source) (*Grammar, error) {
	options := normal.Options{AnyOrder: s.options.Order == AnyOrder, ClosedObjects: s.options.ClosedObjects}
	values, err := normal.Normalize(s.schema, c.shared.Leaves.Exprs, options)
	if err != nil {
		return nil, refusal(err)
	}
	machine := jsonmachine.New(c.shared, values.Root, jsonmachine.Spacing(s.options.Whitespace))
	return &Grammar{compiler: c, machine: machine, footprint: 1024 + 2*values.Footprint}, nil
}

// Footprint returns about how many bytes the grammar holds, apart from the compiler's stores.
func (g *Grammar) Footprint() int64 { return g.footprint }

// Start returns a matcher that has taken no token.
func (g *Grammar) Start() Matcher { return Matcher{grammar: g, state: g.machine.Start()} }
