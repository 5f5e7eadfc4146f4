package earley

import (
	"sync"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// minSummarised is the fewest tokens below a node for which looking up a summary beats walking them.
const minSummarised = 8

// A walker computes one mask, as the union of what each terminal allows by itself. Each of its methods
// stands at a trie node, and allows tokens below that node.
type walker struct {
	stepper
	recipe  recipe.Recipe
	visited map[visit]struct{} // keeps an ambiguous grammar from repeating itself
}

type visit struct{ row, node uint64 }

var walkers = sync.Pool{New: func() any { return &walker{visited: map[visit]struct{}{}} }}

// Mask returns the tokens that can come next, with the vocabulary's stop tokens if the state is accepting.
func (m *Machine) Mask(s State) (_ *mask.Mask, err error) {
	if known := s.at.mask.Load(); known != nil && len(s.values) == 0 {
		return known, nil
	}
	defer work.Recover(&err)
	w := walkers.Get().(*walker)
	w.stepper = stepper{m, work.PerStep}
	w.recipe.Reset()
	v := m.Leaves.Vocabulary
	for _, scan := range s.at.scans {
		w.text(scan.cursor, scan.next, v.Root)
	}
	for i := range s.values {
		w.wholeValue(&s.values[i])
	}
	w.row(s.at.row, v.Root)
	w.recipe.RemoveTokens(m.control)
	for _, id := range s.at.row.tokens {
		w.recipe.AddTokens(m.symbols[id].tokens)
	}
	if s.Accepting() {
		w.recipe.AddTokens(v.Stops())
	}
	result := m.Masks.Mask(&w.recipe)
	if len(s.values) == 0 {
		s.at.mask.Store(result)
		m.account.Charge(int64(result.Footprint()))
	}
	w.Machine = nil
	if len(w.visited) < 1024 { // a large map is slow to clear ever after
		clear(w.visited)
		walkers.Put(w)
	}
	return result, nil
}

// row walks the terminals that may begin at node.
func (w *walker) row(r *row, node trie.Node) {
	var labels trie.ByteSet
	for _, label := range node.Labels() {
		labels.Add(label)
	}
	w.work.Spend(1)
	if !r.starts.Intersects(&labels) {
		return
	}
	if _, again := w.visited[visit{r.id, node.ID()}]; again {
		return
	}
	w.visited[visit{r.id, node.ID()}] = struct{}{}
	w.work.Spend(2 + len(r.texts)/8)
	for _, id := range r.texts {
		if s := &w.symbols[id]; s.starts.Intersects(&labels) {
			w.text(s.text, w.nextRow(r, id), node)
		}
	}
	for _, id := range r.values {
		if v := w.beginValue(r, id); node == w.Leaves.Vocabulary.Root {
			w.wholeValue(&v)
		} else if w.symbols[id].starts.Intersects(&labels) {
			w.value(&v, node)
		}
	}
}

// text walks a text in progress, and the row that follows wherever it can end after node.
func (w *walker) text(c leaf.Cursor, next *row, node trie.Node) {
	if rest := c.Spelling(); rest != "" {
		w.literal(rest, next, node)
		return
	}
	if len(node.Below()) >= minSummarised && !w.Leaves.Narrow(c) {
		w.work.Spend(8)
		w.recipe.AddInside(w.Leaves.TextSummary(c, node, &w.work))
		if next.starts != (trie.ByteSet{}) {
			for _, exit := range w.Leaves.TextExits(c, node, &next.starts, &w.work) {
				w.row(next, exit)
			}
		}
		return
	}
	candidates := node.Labels()
	if plain := w.Leaves.PlainBytes(c); len(plain) < len(candidates) {
		candidates = plain
	}
	for _, b := range candidates {
		w.work.Spend(1)
		after, ok := w.Leaves.Step(c, b)
		child, found := node.Child(b)
		if !ok || !found {
			continue
		}
		w.recipe.Add(child)
		if after.Accepting() {
			w.row(next, child)
		}
		w.text(after, next, child)
	}
}

// literal walks a text that has one spelling. It builds no states, since of many tools' names most are never written.
func (w *walker) literal(text string, next *row, node trie.Node) {
	for i := range len(text) {
		w.work.Spend(1)
		child, found := node.Child(text[i])
		if !found {
			return
		}
		node = child
		w.recipe.Add(node)
	}
	w.row(next, node)
}

// wholeValue walks a JSON value from the vocabulary's root, with the help of its machine's memo.
func (w *walker) wholeValue(v *valueScan) {
	outlook, err := v.machine.Allowed(&v.state)
	if err != nil {
		panic(work.Exhausted{})
	}
	w.work.Spend(16)
	w.recipe.AddMask(outlook.Mask)
	switch {
	case v.next.starts == trie.ByteSet{}:
	case !outlook.EndsInexact:
		for _, end := range outlook.Ends {
			w.row(v.next, end)
		}
	case v.state.InString():
		w.value(v, w.Leaves.Vocabulary.Quoted)
	default:
		w.value(v, w.Leaves.Vocabulary.Root)
	}
}

// value walks a JSON value byte by byte.
func (w *walker) value(v *valueScan, node trie.Node) {
	var after valueScan // declared in the loop, it would go on the heap
	for i, label := range node.Labels() {
		after = *v
		if !w.feedValue(&after, label) {
			continue
		}
		child := node.ChildAt(i)
		w.recipe.Add(child)
		if v.machine.Accepting(&after.state) {
			w.row(v.next, child)
		}
		w.value(&after, child)
	}
}
