package earley

import (
	"fmt"
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
)

const (
	// maxSize bounds the productions, with counted repeats of rules written out, to some tens of megabytes.
	maxSize = 500_000
	// maxDepth bounds a chain of rules, each of which is first used by the one before.
	maxDepth = 100_000
)

// ErrUnsatisfiable reports a grammar that has no output.
var ErrUnsatisfiable = &refusal.Error{Cause: refusal.Unsatisfiable, Message: "no text satisfies the grammar"}

// A Grammar is what Compile takes.
type Grammar struct {
	Roots []*cfg.Node // the ways to start
	Watch *cfg.Node   // a text that Machine.Watching reports on; optional

	// Value returns the machine for a JSON node, or nil if its schema has no value.
	Value func(*cfg.Node) (*jsonmachine.Machine, error)
}

type compiler struct {
	*Machine
	exprs *regular.Store
	watch *cfg.Node
	value func(*cfg.Node) (*jsonmachine.Machine, error)

	pieces map[*cfg.Node]piece
	ids    map[*cfg.Node]int32
	texts  map[*regular.Expr]int32
	depth  int
}

// An abort is what the compiler panics with.
type abort struct{ error }

// Compile returns a machine, and a start for each root. Its errors are ErrUnsatisfiable, a *refusal.Error,
// or one from g.Value.
func Compile(shared *jsonmachine.Shared, g Grammar) (_ *Machine, starts []State, err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case abort:
			err = failure.error
		case work.Exhausted:
			err = tooLarge(refusal.Place{}, "the grammar has too many ways to begin")
		default:
			panic(failure)
		}
	}()
	m := &Machine{Shared: shared, symbols: make([]symbol, 1), watched: -1}
	m.account = shared.Memos.Open(m.forget)
	c := &compiler{
		Machine: m, exprs: shared.Leaves.Exprs, watch: g.Watch, value: g.Value,
		pieces: map[*cfg.Node]piece{}, ids: map[*cfg.Node]int32{}, texts: map[*regular.Expr]int32{},
	}
	var roots, dots []int32
	for _, root := range g.Roots {
		roots = append(roots, c.symbolOf(root))
	}
	live := c.prune()
	for _, root := range roots {
		if !live[root] {
			return nil, nil, ErrUnsatisfiable
		}
		dots = append(dots, int32(len(m.bodies)))
		m.bodies = append(m.bodies, root, endSymbol)
	}
	slices.Sort(m.control)
	m.control = slices.Compact(m.control)
	if err := m.checkSpellable(); err != nil {
		return nil, nil, err
	}
	t := stepper{m, work.PerStep}
	for _, dot := range dots {
		kernel, _ := t.appendFrom(nil, item{dot, noRow})
		starts = append(starts, State{at: t.position(nil, t.row(kernel))})
	}
	return m, starts, nil
}

// checkSpellable refuses a grammar with text that names the only token for a byte. A named token never matches as
// text, so a text that needs the byte would be a dead end.
func (m *Machine) checkSpellable() error {
	if !slices.ContainsFunc(m.symbols, func(s symbol) bool { return s.starts != trie.ByteSet{} }) {
		return nil
	}
	root := m.Leaves.Vocabulary.Root
	for i, b := range root.Labels() {
		tokens := root.ChildAt(i).Own()
		if len(tokens) > 0 && !slices.ContainsFunc(tokens, func(token int32) bool { return !m.IsControl(token) }) {
			return &refusal.Error{Cause: refusal.Unsupported, Message: fmt.Sprintf(
				"token %d cannot be named, because text has no other token for %q; write it as text", tokens[0], []byte{b})}
		}
	}
	return nil
}

// Footprint returns about how many bytes the machine holds, apart from its memos and JSON machines.
func (m *Machine) Footprint() int64 { return int64(400*len(m.symbols) + 8*len(m.bodies)) }

func tooLarge(place refusal.Place, format string, args ...any) error {
	return &refusal.Error{Place: place, Cause: refusal.TooLarge, Message: fmt.Sprintf(format, args...)}
}

func (c *compiler) enter() {
	c.depth++
	if c.depth > maxDepth {
		panic(abort{tooLarge(refusal.Place{}, "rules and groups are nested more than %d deep", maxDepth)})
	}
}

func (c *compiler) add(s symbol) int32 {
	c.symbols = append(c.symbols, s)
	return int32(len(c.symbols) - 1)
}

func (c *compiler) produce(id int32, at *cfg.Node, body ...int32) {
	if len(c.bodies)+len(body) > maxSize {
		panic(abort{tooLarge(at.Place, "the grammar has more than %d symbols, with its repeats written out", maxSize)})
	}
	c.symbols[id].productions = append(c.symbols[id].productions, int32(len(c.bodies)))
	c.bodies = append(append(c.bodies, body...), ^id)
}

func (c *compiler) symbolOf(n *cfg.Node) int32 {
	if id, ok := c.ids[n]; ok {
		return id
	}
	expr := c.pieceOf(n).expr
	if n.Op == cfg.OpText {
		expr = n.Text
	}
	if n == c.watch {
		c.watched = c.add(c.text(expr, n))
		c.ids[n] = c.watched
		return c.watched
	}
	if expr != nil {
		if _, ok := c.texts[expr]; !ok {
			c.texts[expr] = c.add(c.text(expr, n))
		}
		return c.texts[expr]
	}
	id := c.add(symbol{})
	c.ids[n] = id
	c.enter()
	switch n.Op {
	case cfg.OpToken:
		c.symbols[id].tokens = c.tokens(n)
	case cfg.OpJSON:
		c.symbols[id] = c.json(n)
	case cfg.OpRepeat:
		c.repeat(id, n)
	default:
		c.define(id, n)
	}
	c.depth--
	return id
}

func (c *compiler) define(id int32, n *cfg.Node) {
	choices := n.Parts
	if n.Op == cfg.OpSequence {
		choices = []*cfg.Node{n}
	}
	for _, choice := range choices {
		parts := []*cfg.Node{choice}
		if choice.Op == cfg.OpSequence && c.pieceOf(choice).expr == nil {
			parts = choice.Parts
		}
		var body []int32
		for _, part := range parts {
			body = append(body, c.symbolOf(part))
		}
		c.produce(id, n, body...)
	}
}

func (c *compiler) repeat(id int32, n *cfg.Node) {
	part, more := c.symbolOf(n.Parts[0]), c.add(symbol{})
	c.produce(more, n)
	if n.Max == cfg.Unbounded {
		c.produce(more, n, more, part)
	}
	for i := n.Min; i < n.Max && n.Max != cfg.Unbounded; i++ {
		fewer := more
		more = c.add(symbol{})
		c.produce(more, n)
		c.produce(more, n, part, fewer)
	}
	c.produce(id, n, append(slices.Repeat([]int32{part}, min(n.Min, maxSize)), more)...)
}

func (c *compiler) text(expr *regular.Expr, at *cfg.Node) symbol {
	if err := c.exprs.Prove(expr, 0, regular.Unbounded); err != nil {
		panic(abort{tooLarge(at.Place, "%v", err)})
	}
	if !expr.Fits(0, regular.Unbounded) {
		return symbol{}
	}
	s := symbol{text: c.Leaves.Text(expr), nullable: expr.Accepts()}
	s.starts = trie.SetOf(string(c.Leaves.PlainBytes(s.text)))
	return s
}

func (c *compiler) tokens(n *cfg.Node) (tokens []int32) {
	v := c.Leaves.Vocabulary
	for _, token := range n.Tokens {
		// A stop token ends the output, so nothing could follow it.
		if token >= 0 && int(token) < v.Size() && len(v.Bytes(token)) > 0 && !slices.Contains(v.Stops(), token) {
			tokens = append(tokens, token)
		}
	}
	c.control = append(c.control, tokens...)
	return tokens
}

func (c *compiler) json(n *cfg.Node) symbol {
	machine, err := c.value(n)
	if err != nil {
		panic(abort{err})
	}
	if machine == nil {
		return symbol{}
	}
	return symbol{value: machine, starts: machine.Starts()}
}
