package earley

import (
	"math/bits"
	"slices"
	"sync"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

const (
	// minSummarised is the fewest tokens below a node for which looking up a summary beats walking them.
	minSummarised = 8
	// maxReusedVisits keeps a walker with a large map out of the pool, since that would be slow to clear ever after.
	maxReusedVisits = 1024
)

// A walker computes one mask, as the union of what each terminal allows by itself. Each of its walk methods is given a
// trie node, whose bytes the grammar has taken, and adds to the recipe the tokens below that node which are allowed.
type walker struct {
	stepper
	recipe  recipe.Recipe
	markers []int32            // the control tokens that values can take
	visited map[visit]struct{} // an ambiguous grammar reaches one row at one node in many ways
	path    path
}

// A visit is the IDs of a row and of a trie node at which it has been walked.
type visit struct{ row, node uint64 }

var walkers = sync.Pool{New: func() any { return &walker{visited: map[visit]struct{}{}} }}

// Mask returns the tokens that can come next, with the vocabulary's stop tokens if the state is accepting.
func (m *Machine) Mask(s State, budget *work.Budget) (_ *mask.Mask, err error) {
	if known := s.config.mask.Load(); known != nil && len(s.values) == 0 {
		return known, nil
	}
	defer work.Recover(&err)
	w := walkers.Get().(*walker)
	w.stepper = stepper{m, *budget}
	defer w.release(budget)
	w.recipe.Reset()
	w.markers = w.markers[:0]
	w.path = path{}

	// A token either goes on with a terminal in progress, or begins one that the row waits for.
	vocabulary := m.Leaves.Vocabulary
	for _, scan := range s.config.scans {
		w.walkText(scan.cursor, scan.next, vocabulary.Root)
	}
	for i := range s.values {
		w.walkValueFromRoot(&s.values[i])
	}
	for _, p := range s.config.places {
		w.walkPlace(p)
	}
	w.walkTerminals(s.config.row, vocabulary.Root)
	for _, id := range s.config.row.tokens {
		if ordinary := m.symbols[id].ordinary; ordinary != nil {
			w.recipe.AddMask(ordinary)
		}
	}

	// The walk may have allowed a named token for its spelling. It counts only where a value or the row waits for it.
	w.work.Spend(100 + 2*len(m.control))
	w.recipe.RemoveTokens(m.control)
	w.recipe.AddTokens(w.markers)
	for _, id := range s.config.row.tokens {
		w.work.Spend(2 * len(m.symbols[id].tokens))
		w.recipe.AddTokens(m.symbols[id].tokens)
	}
	if s.Accepting() {
		w.recipe.AddTokens(vocabulary.Stops())
	}

	result := m.Masks.Mask(&w.recipe, &w.work)
	if len(s.values) == 0 {
		s.config.mask.Store(result)
		m.account.Charge(int64(result.Footprint()))
	}
	return result, nil
}

// release gives back what is left of the budget, and the walker.
func (w *walker) release(budget *work.Budget) {
	w.settle(budget)
	w.Machine = nil // the pool must not keep a grammar alive
	if len(w.visited) < maxReusedVisits {
		clear(w.visited)
		walkers.Put(w)
	}
}

// walkRow walks the terminals that a row waits for, each beginning at node.
func (w *walker) walkRow(r *row, node trie.Node) {
	w.walkLexemes(boundary{row: r}, node)
	w.walkTerminals(w.mended(r), node)
}

// walkTerminals is walkRow without the lexemes.
func (w *walker) walkTerminals(r *row, node trie.Node) {
	if len(r.texts)+len(r.values) == 0 {
		return
	}
	var labels trie.ByteSet
	for _, label := range node.Labels() {
		labels.Add(label)
	}
	w.work.Spend(2 + len(node.Labels())/4)
	if !r.starts.Intersects(&labels) {
		return
	}
	w.work.Spend(lookupWork)
	here := visit{r.id, node.ID()}
	if _, again := w.visited[here]; again {
		return
	}
	w.work.Spend(36)
	w.visited[here] = struct{}{}
	if w.walkAtOnce(r, node) {
		return
	}
	defer func(outer path) { w.path = outer }(w.path)
	w.path = path{w.path.rows + 1, len(node.Below())}
	w.work.Spend(16 + len(r.texts)/2)
	for _, id := range r.texts {
		if s := &w.symbols[id]; s.starts.Intersects(&labels) {
			w.walkText(s.text, w.nextRow(r, id), node)
		}
	}
	for _, id := range r.values {
		v := w.beginValue(r, id)
		if node == w.Leaves.Vocabulary.Root {
			w.walkValueFromRoot(&v)
		} else if w.symbols[id].starts.Intersects(&labels) {
			w.walkValue(v, node)
		}
	}
}

// walkText walks a text in progress, and the row next wherever the text can end below node.
func (w *walker) walkText(c leaf.Cursor, next *row, node trie.Node) {
	w.work.Spend(2)
	if rest := c.Spelling(); rest != "" {
		w.walkLiteral(rest, next, node)
		return
	}
	if c.BetweenCharacters() {
		if q, ok := c.Expr().Quoting(); ok {
			w.walkQuote(q, next, node)
			return
		}
	}
	if len(node.Below()) >= minSummarised && w.Leaves.WorthSummarising(c, &w.work) {
		// The summary has the tokens that stay inside the text. What is left of the others is for the next row.
		w.work.Spend(14)
		w.recipe.AddInside(w.Leaves.TextSummary(c, node, &w.work))
		if !next.starts.IsEmpty() {
			for _, exit := range w.Leaves.TextExits(c, node, &next.starts, &w.work) {
				w.walkRow(next, exit)
			}
		}
		return
	}
	// A byte must be one of the node's and one of the text's, so go through the shorter list.
	candidates := node.Labels()
	if plain := w.Leaves.PlainBytes(c, &w.work); len(plain) < len(candidates) {
		candidates = plain
	}
	for _, b := range candidates {
		w.work.Spend(2)
		after, ok := w.Leaves.Step(c, b, &w.work)
		child, found := node.Child(b)
		if !ok || !found {
			continue
		}
		w.recipe.Add(child)
		if after.Accepting() {
			w.walkRow(next, child)
		}
		w.walkText(after, next, child)
	}
}

// walkLiteral is walkText for a text that has one spelling. It builds no states of a leaf, because a grammar may have
// the names of many tools, most of which are never written.
func (w *walker) walkLiteral(text string, next *row, node trie.Node) {
	for i := range len(text) {
		w.work.Spend(2)
		child, found := node.Child(text[i])
		if !found {
			return
		}
		node = child
		w.recipe.Add(node)
	}
	w.walkRow(next, node)
}

// walkQuote is walkText for the substrings of a given text. It too builds no states.
func (w *walker) walkQuote(q regular.Quoting, next *row, node trie.Node) {
	for b, after := range q.Branches() {
		w.work.Spend(2 + bits.Len(uint(q.Places()))/2)
		child, found := node.Child(b)
		if !found {
			continue
		}
		w.work.Spend(4 + len(child.Labels())/4)
		w.recipe.Add(child)
		if slices.ContainsFunc(child.Labels(), next.starts.Has) {
			accepts, looked := after.Accepts()
			w.work.Spend(looked / 4)
			if accepts {
				w.walkRow(next, child)
			}
		}
		if len(child.Below()) > 0 {
			w.walkQuote(after, next, child)
		}
	}
}

// walkValueFromRoot is walkValue at the vocabulary's root, where the value's machine remembers its own mask.
// That leaves only the tokens that run past the end of the value.
func (w *walker) walkValueFromRoot(v *valueScan) {
	allowed, err := v.machine.Allowed(&v.state, &w.work)
	if err != nil {
		panic(work.Exhausted{})
	}
	w.work.Spend(16)
	w.recipe.AddMask(allowed.Mask)
	w.markers = append(w.markers, allowed.Markers...)
	switch {
	case v.next.starts.IsEmpty():
		// No text follows the value.
	case !allowed.EndsInexact:
		for _, end := range allowed.Ends {
			w.walkRow(v.next, end)
		}
	case v.state.InString():
		// The machine cannot list where the value ends. Only a token with a quote can get out of a string.
		w.walkValue(*v, w.Leaves.Vocabulary.Quoted)
	default:
		w.walkValue(*v, w.Leaves.Vocabulary.Root)
	}
}

// walkValue walks a JSON value byte by byte, and the row that follows it wherever it can end below node.
func (w *walker) walkValue(v valueScan, node trie.Node) {
	for i, label := range node.Labels() {
		w.feedValue(v, label, func(after valueScan) {
			child := node.ChildAt(i)
			w.recipe.Add(child)
			if v.machine.Accepting(&after.state) {
				w.walkRow(v.next, child)
			}
			w.walkValue(after, child)
		})
	}
}
