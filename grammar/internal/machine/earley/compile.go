package earley

import (
	"cmp"
	"fmt"
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/lexer"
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

	// These are what a compile pays to visit a node, to keep a symbol, and to start a leaf.
	nodeWork, symbolWork, leafWork = 4, 16, 32
)

// ErrUnsatisfiable reports a grammar that has no output.
var ErrUnsatisfiable = &refusal.Error{Cause: refusal.Unsatisfiable, Message: "no text satisfies the grammar"}

// A Grammar is what Compile takes.
type Grammar struct {
	Roots []*cfg.Node // an output may start from any of these, which share their rules
	Watch *cfg.Node   // a text that Machine.Watching reports on; optional

	// Value returns the machine for a JSON node, or nil if its schema has no value.
	Value func(*cfg.Node) (*jsonmachine.Machine, error)

	Meter *work.Compile  // counts the work of the whole spec; optional
	Exprs *regular.Store // the shared one, as it charges that meter; optional
}

// A compiler fills a machine with the symbols and productions of a grammar.
type compiler struct {
	*Machine
	exprs *regular.Store
	meter *work.Compile
	watch *cfg.Node
	value func(*cfg.Node) (*jsonmachine.Machine, error)

	regularParts map[*cfg.Node]regularPart
	nodeRounds   map[*cfg.Node]rounds
	ruleBodies   map[*cfg.Node]*cfg.Node
	nodeSymbols  map[*cfg.Node]int32
	textSymbols  map[*regular.Expr]int32 // equal texts are one symbol
	texts        []provedText            // whose symbols are still blank
	lexemeIDs    map[lexemeKey]int32     // their symbols
	lexemeNodes  []*cfg.Node             // one for each lexeme
	near         []lexer.Neighbours      // by lexeme; nil if they were too much work
	countedNodes []*cfg.Node             // the texts that would be lexemes, but for their limit on tokens
	depth        int                     // of the recursion through nodes

	lexing
}

// A lexing says how lexemes are compiled.
type lexing struct {
	lexes bool                        // if not, as ordinary texts
	runs  map[lexemeKey]*regular.Expr // what stands in for some; see characters.go
}

type provedText struct {
	symbol int32
	expr   *regular.Expr
}

// An abort is an error that the compiler panics with, from however deep it is. Compile returns it.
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
	g.Value = oncePerNode(g.Value)
	c, roots := compileSymbols(shared, g, lexing{lexes: true})
	c.checkCounted()
	if c.lexer != nil && !c.proof.Matters {
		// As ordinary texts, the lexemes of a regular rule become one.
		c, roots = compileSymbols(shared, g, lexing{})
	} else if runs := c.runsOfCharacters(g.Roots); len(runs) > 0 {
		c, roots = compileSymbols(shared, g, lexing{lexes: true, runs: runs})
	}
	m := c.Machine

	// Each root gets the production "root END".
	var startDots []int32
	for _, root := range roots {
		startDots = append(startDots, int32(len(m.bodies)))
		m.bodies = append(m.bodies, root, endSymbol)
	}

	m.ending = []item{{startDots[0] + 1, noRow}}
	m.describeDots()
	c.addAnywhere()

	slices.Sort(m.control)
	m.control = slices.Compact(m.control)
	if err := m.checkSpellable(); err != nil {
		return nil, nil, err
	}

	c.measureForSearches()
	t := stepper{m, work.PerCall}
	var rows []*row
	for _, dot := range startDots {
		kernel, _ := t.appendItem(nil, item{dot, noRow})
		rows = append(rows, t.internRow(kernel))
	}
	if err := c.checkStrands(rows); err != nil {
		return nil, nil, err
	}
	for _, r := range rows {
		var start arrival
		t.arrive(&start, r)
		starts = append(starts, State{config: t.internConfig(nil, start)})
	}
	return m, starts, nil
}

// compileSymbols returns a compiler whose machine has the symbols and productions of a grammar, and those of its roots.
func compileSymbols(shared *jsonmachine.Shared, g Grammar, how lexing) (_ *compiler, roots []int32) {
	m := &Machine{Shared: shared, symbols: []symbol{endSymbol: {}}, watched: -1}
	m.account = shared.Memos.Open(m.forget)
	c := &compiler{
		Machine:      m,
		exprs:        cmp.Or(g.Exprs, shared.Leaves.Exprs),
		meter:        g.Meter,
		watch:        g.Watch,
		value:        g.Value,
		regularParts: map[*cfg.Node]regularPart{},
		nodeRounds:   map[*cfg.Node]rounds{},
		ruleBodies:   map[*cfg.Node]*cfg.Node{},
		nodeSymbols:  map[*cfg.Node]int32{},
		textSymbols:  map[*regular.Expr]int32{},
		lexemeIDs:    map[lexemeKey]int32{},
		lexing:       how,
	}
	for _, root := range g.Roots {
		roots = append(roots, c.symbolOf(root))
	}
	c.startTexts()
	productive := c.prune()
	if slices.ContainsFunc(roots, func(root int32) bool { return !productive[root] }) {
		panic(abort{ErrUnsatisfiable})
	}
	c.startLexer(roots)
	return c, roots
}

// oncePerNode remembers the machines of a Grammar.Value.
func oncePerNode(value func(*cfg.Node) (*jsonmachine.Machine, error)) func(*cfg.Node) (*jsonmachine.Machine, error) {
	known := map[*cfg.Node]*jsonmachine.Machine{}
	return func(n *cfg.Node) (machine *jsonmachine.Machine, err error) {
		machine, found := known[n]
		if !found {
			machine, err = value(n)
			known[n] = machine
		}
		return machine, err
	}
}

// checkSpellable refuses a grammar that has text, and names the only token for some byte. A named token never matches
// as text, so a text that needs the byte would be a dead end.
func (m *Machine) checkSpellable() error {
	hasText := slices.ContainsFunc(m.symbols, func(s symbol) bool { return !s.starts.IsEmpty() })
	if !hasText {
		return nil
	}
	matchesAsText := func(token int32) bool { return !m.IsControl(token) }
	root := m.Leaves.Vocabulary.Root
	for i, b := range root.Labels() {
		tokens := root.ChildAt(i).Own()
		if len(tokens) > 0 && !slices.ContainsFunc(tokens, matchesAsText) {
			return &refusal.Error{Cause: refusal.Unsupported, Message: fmt.Sprintf(
				"token %d cannot be named, because text has no other token for %q; write it as text", tokens[0], []byte{b})}
		}
	}
	return nil
}

// Footprint returns about how many bytes the machine holds, apart from its memos and JSON machines.
func (m *Machine) Footprint() int64 {
	bytes := 400*len(m.symbols) + 30*len(m.bodies)
	if m.lexer != nil {
		bytes += 160*len(m.lexemeSymbols) + 16*(len(m.symbols)+len(m.bodies)) // with the two tables of costs
	}
	return int64(bytes)
}

func tooLarge(place refusal.Place, format string, args ...any) error {
	return &refusal.Error{Place: place, Cause: refusal.TooLarge, Message: fmt.Sprintf(format, args...)}
}

// descend counts one more level of recursion. The caller takes it off c.depth again.
func (c *compiler) descend() {
	c.meter.Spend(nodeWork)
	c.depth++
	if c.depth > maxDepth {
		panic(abort{tooLarge(refusal.Place{}, "rules and groups are nested more than %d deep", maxDepth)})
	}
}

func (c *compiler) addSymbol(s symbol) int32 {
	c.meter.Spend(symbolWork)
	c.symbols = append(c.symbols, s)
	return int32(len(c.symbols) - 1)
}

// addProduction adds id = body. The node that it comes from gives an error its place.
func (c *compiler) addProduction(id int32, from *cfg.Node, body ...int32) {
	if len(c.bodies)+len(body) > maxSize {
		panic(abort{tooLarge(from.Place, "the grammar has more than %d symbols, with its repeats written out", maxSize)})
	}
	c.meter.Spend(2 + len(body))
	c.symbols[id].productions = append(c.symbols[id].productions, int32(len(c.bodies)))
	c.bodies = append(c.bodies, body...)
	c.bodies = append(c.bodies, ^id)
}

// symbolOf returns the symbol that matches a node, and compiles it on first use.
func (c *compiler) symbolOf(n *cfg.Node) int32 {
	if id, ok := c.nodeSymbols[n]; ok {
		return id
	}
	expr := c.asRegular(n).expr
	if n.Op == cfg.OpText {
		expr = n.Text // one that is not plain cannot be part of a larger text, but is a text by itself
	}
	if n == c.watch {
		c.watched = c.addText(expr, n)
		c.nodeSymbols[n] = c.watched
		return c.watched
	}
	if n.MaxTokens > 0 {
		c.nodeSymbols[n] = c.addCounted(n)
		return c.nodeSymbols[n]
	}
	if c.isLexeme(n) {
		return c.lexemeSymbol(n)
	}
	if expr != nil {
		if _, ok := c.textSymbols[expr]; !ok {
			c.textSymbols[expr] = c.addText(expr, n)
		}
		return c.textSymbols[expr]
	}

	// The symbol gets its number first, because its parts may lead back to it.
	id := c.addSymbol(symbol{})
	c.nodeSymbols[n] = id
	c.descend()
	switch n.Op {
	case cfg.OpToken:
		c.symbols[id] = c.tokenSymbol(n)
	case cfg.OpJSON:
		c.nameTokens(n)
		c.symbols[id] = c.valueSymbol(n)
	case cfg.OpRepeat:
		c.defineRepeat(id, n)
	default:
		c.defineChoices(id, n)
	}
	c.depth--
	return id
}

// defineChoices adds a production for each choice of a node. A sequence or a rule has just one.
func (c *compiler) defineChoices(id int32, n *cfg.Node) {
	choices := n.Parts
	switch n.Op {
	case cfg.OpSequence:
		choices = []*cfg.Node{n}
	case cfg.OpRule:
		choices = []*cfg.Node{c.bodyOf(n)}
	}
	for _, choice := range choices {
		// A sequence is the body of the production, unless it is one text.
		parts := []*cfg.Node{choice}
		if choice.Op == cfg.OpSequence && c.asRegular(choice).expr == nil {
			parts = choice.Parts
		}
		var body []int32
		for _, part := range parts {
			body = append(body, c.symbolOf(part))
		}
		c.addProduction(id, n, body...)
	}
}

// defineRepeat writes a repeat out, as its required parts and then the optional ones:
//
//	x{2,}  = x x | x{2,} x
//	x{2,4} = x x upTo2     upTo2 = ε | x upTo1     upTo1 = ε | x
func (c *compiler) defineRepeat(id int32, n *cfg.Node) {
	if n.Max == cfg.Unbounded && c.hasRun(n.Parts[0]) {
		c.defineRuns(id, n)
		return
	}
	part := c.symbolOf(n.Parts[0])
	required := repeated(part, n.Min)
	if n.Max == cfg.Unbounded {
		// With left recursion every round has the same origin, and so the same row.
		c.addProduction(id, n, required...)
		c.addProduction(id, n, id, part)
		return
	}
	var optional []int32
	for range n.Max - n.Min {
		upTo := c.addSymbol(symbol{})
		c.addProduction(upTo, n)
		c.addProduction(upTo, n, append([]int32{part}, optional...)...)
		optional = []int32{upTo}
	}
	c.addProduction(id, n, append(required, optional...)...)
}

// repeated returns a symbol so many times. It stops at maxSize, since any more would be refused just the same.
func repeated(id int32, times int) []int32 { return slices.Repeat([]int32{id}, min(times, maxSize+1)) }

// addText proves a text, and adds a symbol for it. That stays blank if the text has no string.
func (c *compiler) addText(expr *regular.Expr, from *cfg.Node) int32 {
	if err := c.exprs.Prove(expr, 0, regular.Unbounded); err != nil {
		panic(abort{tooLarge(from.Place, "%v", err)})
	}
	id := c.addSymbol(symbol{})
	if expr.Fits(0, regular.Unbounded) {
		c.texts = append(c.texts, provedText{id, expr})
	}
	return id
}

// startTexts gives each text its leaf. That comes last, so that a grammar which is refused for its proofs puts
// nothing among the leaves that all grammars share.
func (c *compiler) startTexts() {
	for _, t := range c.texts {
		c.meter.Spend(leafWork)
		c.exprs.Edges(t.expr) // which the leaves would derive with no meter
		s := &c.symbols[t.symbol]
		s.text = c.Leaves.Text(t.expr)
		s.nullable = t.expr.Accepts()
		s.starts = trie.SetOf(string(c.Leaves.PlainBytes(s.text, work.Unlimited())))
	}
}

// nameTokens makes control tokens of those of a node that an output can have, and returns them.
func (c *compiler) nameTokens(n *cfg.Node) (tokens []int32) {
	c.meter.Spend(len(n.Tokens))
	v := c.Leaves.Vocabulary
	for _, token := range n.Tokens {
		exists := len(v.Bytes(token)) > 0
		// A stop token ends the output, so nothing could follow it.
		if exists && !slices.Contains(v.Stops(), token) {
			tokens = append(tokens, token)
		}
	}
	c.control = append(c.control, tokens...)
	return tokens
}

func (c *compiler) valueSymbol(n *cfg.Node) symbol {
	machine, err := c.value(n)
	if err != nil {
		panic(abort{err})
	}
	if machine == nil {
		return symbol{} // the schema has no value
	}
	start := machine.Start()
	return symbol{value: machine, nullable: machine.Accepting(&start), starts: machine.Starts()}
}
