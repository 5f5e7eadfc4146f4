// Package grammar compiles a spec, such as a JSON Schema, and says which tokens may come next.
//
// Parse reads a spec, a Compiler turns it into a Grammar for one vocabulary, and a Matcher follows one
// output. A finished output is valid, and every token that a mask allows leads to a finished output.
package grammar

import (
	"errors"
	"slices"
	"sync"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/earley"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
	"logitgate/mask"
	"logitgate/vocab"
)

// defaultBudget holds the automata and masks of several thousand schemas.
const defaultBudget = 512 << 20

// A Compiler compiles grammars for one vocabulary, and holds the automata and masks that they share.
// It is safe for concurrent use.
type Compiler struct {
	vocabulary *trie.Vocabulary
	shared     *jsonmachine.Shared
	stops      *mask.Mask
	anyJSON    func() *jsonmachine.Machine // made for the first JSONPosition that needs it

	// Schemas inside other grammars are shared, so that changing one tool does not pay for the rest again.
	embedded memo.Table[embeddedKey, value]
	account  *memo.Account
}

type embeddedKey struct {
	digest  [32]byte
	options cfg.JSONOptions
}

// A value is a compiled schema.
type value struct {
	machine   *jsonmachine.Machine
	footprint int64
}

// NewCompiler returns a compiler whose shared stores hold about budget bytes, or 512 MiB if it is 0.
// A smaller budget costs time, and never changes a mask.
func NewCompiler(v *vocab.Vocabulary, budget int64) *Compiler {
	if budget <= 0 {
		budget = defaultBudget
	}
	c := &Compiler{vocabulary: trie.NewVocabulary(v), stops: mask.Of(v.Size(), v.Stops()...)}
	c.shared = &jsonmachine.Shared{
		Leaves: leaf.NewStore(c.vocabulary, regular.NewStore(budget/8), budget*3/8),
		Masks:  recipe.NewStore(v.Size(), budget/4),
		Memos:  memo.NewPool(budget / 4),
	}
	c.account = c.shared.Memos.Open(func() { c.embedded.Clear() })
	c.anyJSON = sync.OnceValue(c.newAnyJSON)
	return c
}

// Vocabulary returns the vocabulary that the compiler serves.
func (c *Compiler) Vocabulary() *vocab.Vocabulary { return c.vocabulary.Vocabulary }

// Usage is about how many bytes a store holds, and how many it may.
type Usage struct {
	Store         string
	Bytes, Budget int64
}

// Usage reports on the shared stores: expressions, leaves, masks and memos.
func (c *Compiler) Usage() []Usage {
	of := func(name string, store interface{ Usage() (bytes, budget int64) }) Usage {
		bytes, budget := store.Usage()
		return Usage{name, bytes, budget}
	}
	s := c.shared
	return []Usage{of("expressions", s.Leaves.Exprs), of("leaves", s.Leaves), of("masks", s.Masks), of("memos", s.Memos)}
}

// A Grammar is a compiled spec. It is safe for concurrent use, and gets faster as it is used.
type Grammar struct {
	compiler  *Compiler
	kind      Kind
	footprint int64

	json *jsonmachine.Machine // for a JSON Schema by itself

	general *earley.Machine // for anything else
	starts  []earley.State  // by phase, or just one if there is no reasoning
	think   Think

	planner func() (planner, error) // made for the first budget
}

// Compile decides whether the source can be enforced and has an output. It leaves automata and masks
// to be built on first use. Its errors are of type *Error.
func (c *Compiler) Compile(s *Source) (*Grammar, error) {
	compile := c.compileGeneral
	if s.schema != nil && s.options.Think.End == "" {
		compile = c.compileJSON
	}
	g := &Grammar{compiler: c, kind: s.kind}
	if err := compile(g, s); err != nil {
		return nil, withLikelyCause(publicError(err), s.notes)
	}
	g.planner = sync.OnceValues(func() (planner, error) { return g.newPlanner(nil) })
	return g, nil
}

func (c *Compiler) compileJSON(g *Grammar, s *Source) error {
	v, err := c.value(s.schema, s.options.json(), false)
	g.json = v.machine
	g.footprint = v.footprint
	return err
}

func (c *Compiler) value(document *schema.Document, o cfg.JSONOptions, embedded bool) (value, error) {
	values, err := normal.Normalize(document.Root, c.shared.Leaves.Exprs, normal.Options{Order: o.Order, Open: o.Open})
	if err != nil {
		return value{}, err
	}
	spacing := jsonmachine.Flexible
	if o.Compact {
		spacing = jsonmachine.Compact
	} else if o.Spaced {
		spacing = jsonmachine.Spaced
	}
	return value{jsonmachine.New(c.shared, values.Root, spacing, embedded), 1024 + 2*values.Footprint}, nil
}

func (c *Compiler) compileGeneral(g *Grammar, s *Source) (err error) {
	b := &cfg.Builder{Exprs: c.shared.Leaves.Exprs, Vocabulary: c.vocabulary.Vocabulary, Options: s.options.json()}
	body, err := s.lower(b)
	if err != nil {
		return err
	}
	lowered := earley.Grammar{Roots: []*cfg.Node{body}, Value: func(n *cfg.Node) (*jsonmachine.Machine, error) {
		v, err := c.embeddedValue(n)
		g.footprint += v.footprint
		return v.machine, err
	}}
	g.think = s.think(b.Vocabulary)
	if g.think.End != "" {
		if end, ok := b.Vocabulary.Added(g.think.End); ok && slices.Contains(b.Vocabulary.Stops(), end) {
			return &refusal.Error{Cause: refusal.Unsupported, Message: "reasoning cannot end with " + g.think.End + ", which is a stop token"}
		}
		lowered.Roots, lowered.Watch = g.think.before(b, body)
	}
	g.general, g.starts, err = earley.Compile(c.shared, lowered)
	if err != nil {
		return err
	}
	g.footprint += g.general.Footprint()
	return nil
}

func (s *Source) lower(b *cfg.Builder) (*cfg.Node, error) {
	if s.general != nil {
		return s.general.Lower(b)
	}
	body := cfg.JSON(s.schema, b.Options, refusal.Place{})
	if s.options.Whitespace == FlexibleWhitespace {
		body = cfg.Sequence(blanks(b, jsonmachine.MaxOuterBlanks), body, blanks(b, jsonmachine.MaxOuterBlanks))
	}
	return body, nil
}

// embeddedValue returns a value with no machine for a schema that nothing satisfies.
func (c *Compiler) embeddedValue(n *cfg.Node) (value, error) {
	key := embeddedKey{n.Schema.Digest, n.Options}
	if known := c.embedded.Find(key); known != nil {
		return *known, nil
	}
	v, err := c.value(n.Schema, n.Options, true)
	if e, ok := errors.AsType[*refusal.Error](err); ok && e.Cause != refusal.Unsatisfiable {
		place := n.Place
		place.Pointer += e.Pointer
		return v, &refusal.Error{Place: place, Cause: e.Cause, Message: e.Message}
	}
	return *c.embedded.Keep(c.account, key, &v, int(v.footprint)), nil
}

// Footprint returns about how many bytes the grammar holds, apart from the compiler's stores.
func (g *Grammar) Footprint() int64 { return g.footprint }

// Start returns a matcher that has taken no token, for a prompt that says nothing of reasoning.
func (g *Grammar) Start() Matcher { return g.StartAfter(nil) }

// StartAfter returns a matcher for the output that follows a prompt. Only the prompt's last 64 tokens
// matter, and only to a grammar with reasoning: they tell whether that has begun or ended.
func (g *Grammar) StartAfter(prompt []int32) Matcher {
	switch {
	case g.json != nil:
		return Matcher{grammar: g, json: g.json.Start()}
	case g.think.End == "":
		return Matcher{grammar: g, general: g.starts[0]}
	}
	return Matcher{grammar: g, general: g.starts[g.think.phaseAfter(g.compiler.vocabulary.Vocabulary, prompt)]}
}
