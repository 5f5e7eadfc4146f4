package earley

import (
	"slices"

	"logitgate/grammar/internal/store/trie"
)

// A mask follows each terminal by itself. In an ambiguous grammar, a token of many terminals, such as eighty asterisks,
// has far too many readings for that. This file walks the rest of such tokens byte by byte, which merges the readings.
//
// Most of those tokens are allowed, or refused, whatever has begun before them. To see that, it walks two stand-ins for
// the state. In one, nothing may follow the rules that have begun, and in the other anything may. The state lies
// between the two, so where they agree it does too, and so does every state that differs from it only in its origins.

const (
	// A walk goes on byte by byte after manyRows rows, or after fewRows if a few tokens are left and some are long.
	fewRows, manyRows     = 3, 6
	fewTokens, longTokens = 1024, 8
	// maxDotsAnywhere bounds the grammars that get stand-ins, since one of those has an item for every dot.
	maxDotsAnywhere = 4096
)

// A path is how many rows a walk is inside of, and how many tokens lay below the node of the last.
type path struct{ rows, tokens int }

// A question is the first stand-in for a state, and the ID of a trie node.
type question struct {
	least *configuration
	node  uint64
}

// A verdict is the tokens below a node that both stand-ins allow. It holds if they agree on all the others too.
type verdict struct {
	allowed []int32
	holds   bool
}

// addAnywhere makes the origin after which anything may follow that does so anywhere in the grammar.
func (c *compiler) addAnywhere() {
	if len(c.bodies) > maxDotsAnywhere || c.lexer != nil {
		return
	}
	c.meter.Spend(len(c.bodies))
	r := &row{id: lastRowID.Add(1)}
	for dot, id := range c.bodies {
		if id > endSymbol {
			r.items = append(r.items, item{int32(dot), r})
		}
	}
	slices.SortFunc(r.items, c.compareAwaited)
	c.anywhere = r
}

// isDeep reports whether the walk should go on from a node byte by byte.
func (w *walker) isDeep(node trie.Node) bool {
	// Where a text can end at many points of one token, its exits hold more remainders than it had tokens.
	multiplies := w.path.rows > 0 && len(node.Below()) > w.path.tokens
	return multiplies || w.path.rows >= manyRows || w.path.rows >= fewRows && hasFewLongTokens(node)
}

func hasFewLongTokens(node trie.Node) bool {
	_, height := node.Reach()
	return height >= longTokens && len(node.Below()) <= fewTokens
}

// walkAtOnce walks a row in one of this file's ways, if that is better, and reports whether it has.
func (w *walker) walkAtOnce(r *row, node trie.Node) bool {
	// Where futures grow, no state comes again, so it pays to ask the stand-ins early.
	isDeep := w.isDeep(node)
	if !isDeep && (!w.grows.Load() || !w.hasStandIns(node)) {
		return false
	}
	w.work.Spend(2 * len(r.kernel))
	config := w.internConfig(nil, arrival{kernel: slices.Clone(r.kernel)})
	if !isDeep {
		return w.addVerdict(config, node)
	}
	w.walkBytes(State{config: config}, node)
	return true
}

func (m *Machine) hasStandIns(node trie.Node) bool {
	return m.anywhere != nil && hasFewLongTokens(node)
}

// addVerdict adds the tokens below a node that a configuration allows, if its stand-ins agree on them.
func (w *walker) addVerdict(c *configuration, node trie.Node) bool {
	v := w.verdictOn(c, node)
	w.work.Spend(6 * len(v.allowed))
	w.recipe.AddTokens(v.allowed)
	return v.holds
}

// walkBytes walks a whole state.
func (w *walker) walkBytes(s State, node trie.Node) {
	if len(s.values) == 0 && w.hasStandIns(node) && w.addVerdict(s.config, node) {
		return
	}
	w.work.Spend(6 * len(node.Labels()))
	for i, label := range node.Labels() {
		if next, alive := w.step(s, label); alive {
			w.recipe.Add(node.ChildAt(i))
			w.walkBytes(next, node.ChildAt(i))
		}
	}
}

// verdictOn returns the verdict on a configuration's stand-ins.
func (t *stepper) verdictOn(c *configuration, node trie.Node) *verdict {
	least := t.standIn(c, noRow)
	t.work.Spend(4 * lookupWork) // a verdict for each node fills a large table
	key := question{least, node.ID()}
	if known := t.verdicts.Find(key); known != nil {
		return known
	}
	v := &verdict{}
	v.holds = t.agree(State{config: least}, State{config: t.standIn(c, t.anywhere)}, node, v)
	if !v.holds {
		v.allowed = nil
	}
	t.work.Spend(keepWork)
	return t.verdicts.Keep(t.account, key, v, 32+4*cap(v.allowed))
}

// standIn returns a configuration with one origin in place of all.
func (t *stepper) standIn(c *configuration, origin *row) *configuration {
	moved := func(r *row) []item {
		t.work.Spend(8 + 2*len(r.kernel))
		kernel := slices.Clone(r.kernel)
		for i, it := range kernel {
			if t.defines[it.dot] != endSymbol {
				kernel[i].origin = origin
			}
		}
		return kernel
	}
	scans := slices.Clone(c.scans)
	for i := range scans {
		scans[i].next = t.internRow(moved(scans[i].next))
	}
	return t.internConfig(scans, arrival{kernel: moved(c.row)})
}

// agree reports whether least allows all the tokens below a node that most does, and adds them to v.
func (t *stepper) agree(least, most State, node trie.Node, v *verdict) bool {
	t.work.Spend(24 * len(node.Labels()))
	for i, label := range node.Labels() {
		nextMost, alive := t.step(most, label)
		if !alive {
			continue
		}
		nextLeast, alive := t.step(least, label)
		child := node.ChildAt(i)
		if !alive || !t.agree(nextLeast, nextMost, child, v) {
			return false
		}
		t.work.Spend(len(child.Own()))
		v.allowed = append(v.allowed, child.Own()...)
	}
	return true
}
