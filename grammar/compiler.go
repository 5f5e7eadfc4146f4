package grammar

import (
	"cmp"
	"context"
	"sync"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
	"logitgate/vocab"
)

// DefaultBudget holds the automata and masks of several thousand schemas.
const DefaultBudget = 512 << 20

// A Compiler compiles grammars for one vocabulary, and holds the automata and masks that they share.
// It is safe for concurrent use.
type Compiler struct {
	vocabulary *trie.Vocabulary
	shared     *jsonmachine.Shared
	stops      *mask.Mask                  // the mask of a finished output
	anyJSON    func() *jsonmachine.Machine // made for the first JSONPosition that needs it

	firstTokens *firstTokens // nil unless the vocabulary drops a leading space

	// Schemas inside other grammars are shared, so that changing one tool does not pay for the rest again.
	embedded memo.Table[embeddedKey, compiledSchema]
	account  *memo.Account // of embedded
}

// NewCompiler returns a compiler whose shared stores hold about budget bytes, or 512 MiB if it is 0.
// A smaller budget costs time, and never changes a mask.
func NewCompiler(v *vocab.Vocabulary, budget int64) *Compiler {
	if budget <= 0 {
		budget = DefaultBudget
	}
	c := &Compiler{vocabulary: trie.NewVocabulary(v), stops: mask.Of(v.Size(), v.Stops()...)}
	exprs, leaves, masks, memos := divideBudget(budget)
	c.shared = &jsonmachine.Shared{
		Leaves: leaf.NewStore(c.vocabulary, regular.NewStore(exprs), leaves),
		Masks:  recipe.NewStore(v.Size(), masks),
		Memos:  memo.NewPool(memos),
	}
	c.account = c.shared.Memos.Open(func() { c.embedded.Clear() })
	c.firstTokens = newFirstTokens(c.vocabulary)
	c.anyJSON = sync.OnceValue(c.newAnyJSON)
	return c
}

func divideBudget(budget int64) (exprs, leaves, masks, memos int64) {
	return budget / 8, budget * 3 / 8, budget / 4, budget / 4
}

// SetBudget changes the budget of the shared stores, while they are in use. Those that then hold too much forget it.
func (c *Compiler) SetBudget(budget int64) {
	exprs, leaves, masks, memos := divideBudget(cmp.Or(max(budget, 0), DefaultBudget))
	c.shared.Leaves.Exprs.SetBudget(exprs)
	c.shared.Leaves.SetBudget(leaves)
	c.shared.Masks.SetBudget(masks)
	c.shared.Memos.SetBudget(memos)
}

// Footprint returns the bytes of the compiler's indexes of its vocabulary, which no budget covers.
func (c *Compiler) Footprint() int64 {
	v := c.vocabulary
	return int64(v.Root.Footprint() + v.Folded.Footprint() + v.Quoted.Footprint())
}

// Vocabulary returns the vocabulary that the compiler serves.
func (c *Compiler) Vocabulary() *vocab.Vocabulary { return c.vocabulary.Vocabulary }

// Usage is about how many bytes a store holds, and how many it may.
type Usage struct {
	Store         string
	Bytes, Budget int64
}

// Stores lists the shared stores, empty, with their parts of a budget: expressions, leaves, masks and memos.
func Stores(budget int64) []Usage {
	exprs, leaves, masks, memos := divideBudget(budget)
	return []Usage{{"expressions", 0, exprs}, {"leaves", 0, leaves}, {"masks", 0, masks}, {"memos", 0, memos}}
}

// Usage reports on the shared stores, in the order of Stores.
func (c *Compiler) Usage() []Usage {
	usage, s := Stores(0), c.shared
	for i, store := range []interface{ Usage() (bytes, budget int64) }{s.Leaves.Exprs, s.Leaves, s.Masks, s.Memos} {
		usage[i].Bytes, usage[i].Budget = store.Usage()
	}
	return usage
}

// Compile decides whether the source can be enforced and has an output. It leaves automata and masks
// to be built on first use. Its errors are of type *Error.
func (c *Compiler) Compile(s *Source) (*Grammar, error) {
	return c.CompileContext(context.Background(), s)
}

// CompileContext is Compile that stops when ctx ends, and then returns ctx's error. See also [CompileTrace].
func (c *Compiler) CompileContext(ctx context.Context, s *Source) (*Grammar, error) {
	g := &Grammar{compiler: c, kind: s.kind}
	if c.firstTokens != nil {
		g.beginnings = newBeginnings(g)
	}
	var exprs regular.Tally
	err := counted(ctx, s.work, func(meter *work.Compile) error {
		b := c.builder(s, meter)
		b.Exprs = b.Exprs.Tallied(&exprs)
		// This is the one place that chooses a machine.
		if s.schema != nil && s.options.Think.End == "" {
			return c.compileJSON(g, s, b)
		}
		return c.compileEarley(g, s, b, &exprs)
	})
	if err != nil {
		return nil, s.explained(err)
	}
	// A grammar keeps parts of its text alive, and its automata even when their store has forgotten them.
	g.footprint += s.size + exprs.Bytes()
	if g.beginnings != nil { // it keeps the first mask of each start
		g.footprint += int64(len(g.starts)*c.vocabulary.Size()/8 + 4*len(g.beginnings.excepted))
	}
	return g, nil
}

// builder returns what a front end needs to lower a source for this compiler.
func (c *Compiler) builder(s *Source, meter *work.Compile) *cfg.Builder {
	exprs := c.shared.Leaves.Exprs.Metered(meter.SpendOnExprs)
	return &cfg.Builder{Exprs: exprs, Vocabulary: c.Vocabulary(), Options: s.options.json(), Meter: meter, Lexes: c.lexes}
}
