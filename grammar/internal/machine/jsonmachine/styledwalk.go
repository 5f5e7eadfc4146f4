package jsonmachine

import (
	"slices"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// This file is the part of a mask's walk that follows a style's route. As in JSON, it takes a string's summary whole.
// The few tokens that may leave the string, since they hold the first byte of its closing markup, are walked byte by byte.

// escapedBytes are those that JSON spells with a backslash.
var escapedBytes = func() (set trie.ByteSet) {
	for b, spelling := range escaped {
		if len(spelling) > 1 {
			set.Add(byte(b))
		}
	}
	return set
}()

// styled walks a state at its point p.
func (w *walker) styled(s *State, p *point, node trie.Node) {
	w.work.Spend(4)
	w.splits++ // a token that fails on one way may be allowed by another
	worthSummary := w.worthSummary(node)
	exits := []trie.Node{node}
	switch {
	case p == w.route.end:
		if node != w.Leaves.Vocabulary.Root { // there the grammar around the value knows by itself
			w.ends = append(w.ends, node)
		}
	case p.reads == readsMark:
		if child, found := node.Child(p.mark); found {
			next := *s
			w.moveTo(&next, p.next)
			w.arrive(&next, child, true)
		}
	case p.reads == readsBlanks && s.blanks > 0 && worthSummary && p.takes.Has('\n'):
		summary := w.Leaves.Summary(w.Leaves.BlanksWithoutReturn(s.blanks), node, &w.work)
		w.recipe.AddInside(summary)
		exits = summary.Exits
	case p.reads == readsString && worthSummary && !w.runsOut(s, p, node):
		w.styledScalar(s, p, node)
	case p.reads == readsNumber && worthSummary && s.InNumber() && (!s.text.mayCollide || s.inClearNumber()):
		w.styledScalar(s, p, node)
	case p.reads == readsString && !s.inAnyLeaf():
		w.styledLiterals(s, p, node)
	case p.reads != readsNothing:
		w.readChildren(s, p, node, &p.takes)
	}
	for i := range p.edges {
		w.alongEdge(s, &p.edges[i], exits)
	}
	w.splits--
}

func (s *State) inAnyLeaf() bool {
	for r := &s.reading; r != nil; r = r.next {
		if r.inLeaf() {
			return true
		}
	}
	return false
}

// alongEdge walks on along an edge from each of the nodes.
func (w *walker) alongEdge(s *State, e *edge, nodes []trie.Node) {
	goesOn := func(node trie.Node) bool { return e.to.mayEnd || slices.ContainsFunc(node.Labels(), e.to.starts.Has) }
	w.work.Spend(len(nodes))
	first := slices.IndexFunc(nodes, goesOn)
	if first < 0 {
		return
	}
	next := *s
	ok := w.crossAgain(&next, e)
	if w.unsure {
		w.unsure = false
		w.undecided = append(w.undecided, nodes[first:]...)
		return
	}
	for i := first; ok && i < len(nodes); i++ {
		if i == first || goesOn(nodes[i]) {
			w.walk(&next, nodes[i])
		}
	}
}

// A crossing is a state that has been moved along an edge, and what came of it.
type crossing struct {
	edge     *edge
	from, to State
	ok       bool
}

// crossAgain is cross that remembers the latest end of a string, which is the same for most tokens that have one.
func (w *walker) crossAgain(s *State, e *edge) bool {
	if !s.InString() {
		return w.cross(s, e)
	}
	if w.latest.edge == e && w.latest.from == *s {
		*s = w.latest.to
		return w.latest.ok
	}
	from := *s
	ok := w.cross(s, e)
	if !w.unsure {
		w.latest = crossing{e, from, *s, ok}
	}
	return ok
}

// readChildren is children for the bytes that a point reads itself.
func (w *walker) readChildren(s *State, p *point, node trie.Node, labels *trie.ByteSet) {
	var next State // declared in the loop, it would go on the heap
	for i, label := range node.Labels() {
		if labels.Has(label) {
			w.work.Spend(4)
			next = *s
			ok := w.read(&next, p, label)
			if !w.keepsTexts {
				next = next.Anonymous() // so that the tokens which end a unique text all lead to one frame
			}
			w.arrive(&next, node.ChildAt(i), ok)
		}
	}
}

// styledScalar walks each reading of a string, a key or a number by itself.
func (w *walker) styledScalar(s *State, p *point, node trie.Node) {
	var part State // declared in the loop, it would go on the heap
	for r := &s.reading; r != nil; r = r.next {
		if !r.inLeaf() {
			part = State{frame: s.frame, keys: s.keys, phase: s.phase, point: s.point, reading: *r}
			part.reading.next = nil
			w.styledLiterals(&part, p, node)
			continue
		}
		cursor := w.spelledCursor(r.cursor, p)
		w.recipe.AddInside(w.Leaves.Summary(cursor, node, &w.work))
		followers := &p.next.leaves
		if p.mayEnd {
			followers = &trie.AllBytes
		}
		w.bytewise++
		for _, leavers := range w.Leaves.Leavers(cursor, node, followers, &w.work) {
			w.readChildren(s, p, leavers, &p.takes)
		}
		w.bytewise--
	}
}

// spelledCursor returns a cursor of JSON as one that reads what a point does.
func (m *Machine) spelledCursor(c leaf.Cursor, p *point) leaf.Cursor {
	if p.reads == readsNumber {
		return c
	}
	return m.Leaves.Unquoted(c, p.spelling)
}

// styledLiterals walks a string or a key whose readings are all lists of literals.
func (w *walker) styledLiterals(s *State, p *point, node trie.Node) {
	var labels trie.ByteSet
	for r := &s.reading; r != nil; r = r.next {
		texts := r.lexeme.literals
		for lo := r.lo; lo < r.hi; {
			w.work.Spend(1)
			b := texts[lo][r.offset]
			labels.Add(b)
			lo = firstFrom(texts, lo+1, r.hi, r.offset, int(b)+1)
		}
	}
	if labels.Has('\\') {
		labels.AddAll(&escapedBytes)
	}
	w.readChildren(s, p, node, &labels)
}

// runsOut reports whether some token below node leads a reading of a unique string to where all its endings are taken.
// Unless one does, the string's summaries are exact.
func (w *walker) runsOut(s *State, p *point, node trie.Node) bool {
	mayRunOut := false
	for r := &s.reading; r != nil && s.text.mayCollide; r = r.next {
		mayRunOut = mayRunOut || r.keepsText() && !r.cursor.Endless()
	}
	if !mayRunOut {
		return false
	}
	w.work.Spend(8)
	colliding := collidingBytes(s.frame, s.text.tail)
	colliding.AddAll(&escapedBytes)
	var next State // declared in the loop, it would go on the heap
	for i, label := range node.Labels() {
		if !colliding.Has(label) || !p.takes.Has(label) {
			continue
		}
		next = *s
		ok := w.read(&next, p, label)
		if w.unsure {
			w.unsure = false
			return true
		}
		lost := w.countLeaves(s, escaped[label])
		if ok {
			lost -= w.countLeaves(&next, "")
		}
		if lost > 0 || ok && w.runsOut(&next, w.pointOf(&next), node.ChildAt(i)) {
			return true
		}
	}
	return false
}

// countLeaves returns how many readings of s are in leaves that take some JSON, whatever texts are taken.
func (w *walker) countLeaves(s *State, json string) (count int) {
	for r := &s.reading; r != nil; r = r.next {
		cursor, ok := r.cursor, r.inLeaf()
		for i := 0; ok && i < len(json); i++ {
			cursor, ok = w.Leaves.Step(cursor, json[i], &w.work)
		}
		if ok {
			count++
		}
	}
	return count
}

// walkUndecided is settleUndecided for a styled machine. It also finds where the value ends within those tokens.
func (w *walker) walkUndecided(s *State) {
	var tokens []int32
	for _, node := range w.undecided {
		tokens = append(tokens, node.All()...)
	}
	w.work.Spend(32 * len(tokens))
	slices.Sort(tokens)
	var entries []trie.Entry
	for _, token := range slices.Compact(tokens) {
		entries = append(entries, trie.Entry{Key: string(w.Leaves.Vocabulary.Bytes(token)), Token: token})
	}
	w.keepsTexts = true
	w.bytewise++
	w.walk(s, trie.New(entries))
	w.bytewise--
}

// MarkersAt returns the markers that can come next. It may panic with work.Exhausted.
func (m *Machine) MarkersAt(s *State, budget *work.Budget) []int32 {
	t := stepper{Machine: m, work: *budget}
	defer t.settle(budget)
	return t.markersAt(s)
}

func (t *stepper) markersAt(s *State) (tokens []int32) {
	for _, token := range t.styling.Markers {
		found := false
		t.branchMarked(s, t.Leaves.Vocabulary.Bytes(token), func(State) { found = true })
		if found {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// clampStyled is leaf.Store.Clamp for the first reading of a state at a point.
func (m *Machine) clampStyled(c leaf.Cursor, p *point, budget *work.Budget) leaf.Cursor {
	if p.reads != readsString || !c.Bounded() {
		return c
	}
	root := m.Leaves.Vocabulary.Root
	if p.spelling.Never != "" {
		// A token with an escape leaves the leaf and comes back, so a summary does not tell how far it gets.
		if _, longest := root.Reach(); c.HasEveryLength() && int(c.Max) > longest+1 { // one more character ends any
			return c.WithoutMax()
		}
		return c
	}
	clamped := m.Leaves.Clamp(m.spelledCursor(c, p), root, budget)
	c.Min = clamped.Min
	c.Max = clamped.Max
	return c
}
