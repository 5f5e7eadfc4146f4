package jsonmachine

import (
	"math/bits"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// minSummarised is the fewest tokens below a node for which looking up a summary beats walking them.
const minSummarised = 6

// A walker computes one mask. Its methods take a trie node, and the state after the bytes that lead to that
// node. They add to the recipe the tokens below the node whose remaining bytes the state can read.
type walker struct {
	stepper
	recipe recipe.Recipe

	// undecided holds the nodes whose tokens the walk could not judge with an anonymous text.
	undecided []trie.Node
	// splits counts the enclosing walks that follow only one of a state's readings. Within them, a token that
	// fails may still be allowed by another reading, so none can be taken back.
	splits int
	// bytewise counts the enclosing walks of a trie that was made for one state, and whose summaries would serve no other.
	bytewise int

	// These are for a styled machine.
	keepsTexts bool // no unique text is made anonymous
	latest     crossing

	// These are for an embedded machine; see Allowed.
	ends        []trie.Node
	endsInexact bool
}

// reset readies the walker for a new mask, and keeps its buffers.
func (w *walker) reset(m *Machine, budget work.Budget) {
	*w = walker{
		stepper:   stepper{Machine: m, work: budget},
		recipe:    w.recipe,
		undecided: w.undecided[:0],
		ends:      w.ends[:0],
	}
	w.recipe.Reset()
}

// walk chooses how to go on below a node.
func (w *walker) walk(s *State, node trie.Node) {
	w.work.Spend(2)
	p := w.pointOf(s)
	switch {
	case len(node.Below()) == 0: // no token goes on
	case p != nil:
		w.styled(s, p, node)
	case w.embedded && s.Ended():
		w.ends = append(w.ends, node)
	case !s.inGap():
		if s.frame.isRoot() {
			// A summary has exits only where JSON's punctuation follows, but anything may follow this scalar.
			w.endsInexact = true
		}
		w.scalar(s, node, w.worthSummary(node))
	case s.blanks > 0 && w.worthSummary(node):
		// A run of blanks is a leaf too. Its exits are where something else comes, which may be at once.
		summary := w.Leaves.Summary(w.Leaves.Blanks(s.blanks), node, &w.work)
		w.recipe.AddInside(summary)
		next := w.nextBytes(s)
		for _, exit := range summary.Exits {
			w.children(s, exit, &next)
		}
	default:
		next := w.nextBytes(s)
		if s.blanks > 0 {
			next.AddAll(&blankBytes)
		}
		w.children(s, node, &next)
	}
}

func (w *walker) worthSummary(node trie.Node) bool {
	return w.bytewise == 0 && len(node.Below()) >= minSummarised
}

// children steps into each child whose label is in the set. This is the plain walk, with no shortcut.
func (w *walker) children(s *State, node trie.Node, labels *trie.ByteSet) {
	w.work.Spend(2 + len(node.Labels())/8)
	var next State // declared in the loop, it would go on the heap
	for i, label := range node.Labels() {
		if labels.Has(label) {
			next = *s
			ok := w.step(&next, label)
			w.arrive(&next, node.ChildAt(i), ok)
		}
	}
}

// arrive takes the result of the step to a node. If that succeeded, it allows the tokens that end there, and goes on.
func (w *walker) arrive(s *State, node trie.Node, ok bool) {
	switch {
	case w.unsure:
		w.unsure = false
		w.undecided = append(w.undecided, node)
	case ok:
		w.recipe.Add(node)
		w.walk(s, node)
	}
}

// scalar walks a state that is in a key or a scalar.
func (w *walker) scalar(s *State, node trie.Node, worthSummary bool) {
	oneReading := s.reading.next == nil
	switch {
	case oneReading && !s.reading.inLeaf():
		w.literals(s, node)
	case !worthSummary:
		w.children(s, node, &trie.AllBytes)
	case s.inClearNumber():
		cleared := *s
		cleared.text = uniqueText{anonymous: true}
		w.split(&cleared, node)
	case s.text.mayCollide && (w.splits > 0 || s.InNumber()):
		// Collisions cannot be taken back within a split, and removeCollisions knows only strings.
		w.children(s, node, &trie.AllBytes)
	case oneReading && !s.reading.keepsText():
		w.leaf(s, node)
	default:
		w.split(s, node)
	}
}

// split walks a state that has several readings, or a unique text. A token is allowed if any reading allows it,
// so it walks each by itself. It makes the text anonymous, so that summaries apply. That also allows the tokens
// that repeat a taken text, and it takes those back afterwards.
func (w *walker) split(s *State, node trie.Node) {
	endless := true // every reading of the text has infinitely many endings
	covered := w.coveredStrings(s, node)
	w.splits++
	for r := &s.reading; r != nil; r = r.next {
		part := State{frame: s.frame, phase: s.phase, reading: *r, text: uniqueText{anonymous: r.keepsText()}}
		part.reading.next = nil
		switch {
		case !r.inLeaf():
			w.literals(&part, node)
		case covered[r.cursor]:
			w.leaf(&part, w.Leaves.Vocabulary.Quoted)
		default:
			w.leaf(&part, node)
		}
		if r.keepsText() && !r.cursor.Endless() {
			endless = false
		}
	}
	w.splits--
	if !s.text.mayCollide {
		return
	}
	if v := w.Leaves.Vocabulary; endless && node == v.Root {
		node = v.Quoted // such a text can go wrong only by ending, which takes a token with a quote
	}
	w.removeCollisions(s, node)
}

// coveredStrings returns those of many readings that add only tokens with a quote to what the others allow.
func (w *walker) coveredStrings(s *State, node trie.Node) map[leaf.Cursor]bool {
	const manyStrings = 8
	if node != w.Leaves.Vocabulary.Root {
		return nil
	}
	cursors := make([]leaf.Cursor, 0, manyStrings)
	for r := &s.reading; r != nil; r = r.next {
		if r.inLeaf() && r.cursor.InString() {
			cursors = append(cursors, r.cursor)
		}
	}
	if len(cursors) < manyStrings {
		return nil
	}
	covered := map[leaf.Cursor]bool{}
	for _, c := range cursors {
		covered[c] = true
	}
	for _, c := range w.Leaves.Covering(cursors, &w.work) {
		delete(covered, c)
	}
	return covered
}

// leaf walks a state whose one reading is in a leaf.
func (w *walker) leaf(s *State, node trie.Node) {
	summary := w.Leaves.Summary(s.reading.cursor, node, &w.work)
	w.recipe.AddInside(summary)
	if len(summary.Exits) == 0 {
		return
	}
	// The state after the scalar is the same at every exit, whichever bytes led there.
	after := *s
	ok := w.finishReadings(&after, []reading{s.reading})
	switch {
	case w.unsure:
		w.unsure = false
		w.undecided = append(w.undecided, summary.Exits...)
	case ok:
		for _, exit := range summary.Exits {
			w.walk(&after, exit)
		}
	}
}

// literals walks a state whose one reading is a range of literals. It goes by the literals' next bytes, of
// which there are fewer than the node has children.
func (w *walker) literals(s *State, node trie.Node) {
	w.work.Spend(2)
	r := s.reading
	texts := r.lexeme.literals
	var next State // declared in the loop, it would go on the heap
	var hi int32
	for lo := r.lo; lo < r.hi; lo = hi {
		w.work.Spend(1 + bits.Len32(uint32(r.hi-lo)))
		// The literals from lo up to hi are those that go on with b.
		b := texts[lo][r.offset]
		hi = firstFrom(texts, lo+1, r.hi, r.offset, int(b)+1)
		if !w.anyLiteral(s.frame, r.lexeme, lo, hi) && !w.unsure {
			continue
		}
		if child, found := node.Child(b); found {
			next = *s
			next.reading.lo = lo
			next.reading.hi = hi
			next.reading.offset++
			ok := !next.reading.complete() || w.finishScalar(&next)
			w.arrive(&next, child, ok)
		}
		w.unsure = false
	}
}

// removeCollisions corrects a walk that took the unique string of s as anonymous. It follows the taken texts with
// the real state, and takes back the tokens that finish one of them or leave no other way to finish.
func (w *walker) removeCollisions(s *State, node trie.Node) {
	w.work.Spend(16 + len(s.text.tail)/8)
	colliding := collidingBytes(s.frame, s.text.tail)
	var next State // declared in the loop, it would go on the heap
	for i, label := range node.Labels() {
		if !colliding.Has(label) {
			continue
		}
		next = *s
		child := node.ChildAt(i)
		ok := w.step(&next, label)
		inSameText := ok && next.phase == s.phase && next.text.tail != ""
		switch {
		case !inSameText:
			// What the anonymous walk found here may be wrong, so start afresh from the real state.
			w.recipe.Remove(child)
			if len(w.ends) > 0 {
				w.endsInexact = true
			}
			w.arrive(&next, child, ok)
		case next.text.mayCollide:
			w.removeCollisions(&next, child)
		}
	}
}

// settleUndecided judges the undecided tokens one by one, from the real state at the start of the walk.
func (w *walker) settleUndecided(s *State) {
	if w.IsStyled() && len(w.undecided) > 0 {
		w.walkUndecided(s)
		return
	}
	for _, node := range w.undecided {
		tokens := node.All()
		for i, token := range tokens {
			w.work.Spend(8)
			next := *s
			if w.feed(&next, w.Leaves.Vocabulary.Bytes(token)) {
				w.recipe.AddTokens(tokens[i : i+1])
			}
		}
	}
}
