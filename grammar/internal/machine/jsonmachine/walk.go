package jsonmachine

import (
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// minSummarised is the fewest tokens below a node for which looking up a summary beats walking them.
const minSummarised = 6

// A walker computes one mask. Each of its methods takes a state that stands at a trie node, and allows
// the tokens below that node which the state can read.
type walker struct {
	stepper
	recipe recipe.Recipe

	// doubtful holds the nodes whose tokens the walk could not judge with an anonymous text.
	doubtful []trie.Node
	// partial counts the enclosing walks that follow only a part of a state. Within them, a token that
	// fails may still be allowed by another part, so none can be taken back.
	partial int

	// These are for the Allowed of an embedded machine.
	ends                  []trie.Node
	sawScalar, patchedEnd bool
}

func (w *walker) reset(m *Machine) {
	*w = walker{stepper: stepper{Machine: m, work: work.PerStep}, recipe: w.recipe, doubtful: w.doubtful[:0], ends: w.ends[:0]}
	w.recipe.Reset()
}

func (w *walker) walk(s *State, node trie.Node) {
	below := len(node.Below())
	switch {
	case below == 0:
	case w.embedded && s.phase == afterValue && s.frame.parent == nil:
		w.ends = append(w.ends, node)
	case s.phase == inKey || s.phase == inValue:
		w.sawScalar = w.sawScalar || s.frame.parent == nil
		w.inScalar(s, node, below >= minSummarised)
	case s.blanks > 0 && below >= minSummarised:
		summary := w.Leaves.Summary(w.Leaves.Blanks(s.blanks), node)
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

// children steps into each child whose label is in the set.
func (w *walker) children(s *State, node trie.Node, labels *trie.ByteSet) {
	w.work.Spend(4)
	var next State // declared in the loop, it would go on the heap
	for i, label := range node.Labels() {
		if labels.Has(label) {
			next = *s
			w.arrive(&next, node.ChildAt(i), w.step(&next, label))
		}
	}
}

// arrive goes on at a node, after a step to it that did or did not succeed.
func (w *walker) arrive(s *State, node trie.Node, ok bool) {
	if w.unsure {
		w.unsure = false
		w.doubtful = append(w.doubtful, node)
	} else if ok {
		w.recipe.Add(node)
		w.walk(s, node)
	}
}

func (w *walker) inScalar(s *State, node trie.Node, summarise bool) {
	suspect := s.typed.suspect
	switch {
	case s.scalar.other == nil && s.scalar.cursor.State == nil:
		w.literals(s, node)
		return
	case !summarise, suspect && (w.partial > 0 || s.scalar.cursor.State != nil && s.scalar.cursor.IsNumber()):
		w.children(s, node, &trie.AllBytes)
		return
	case s.scalar.other == nil && !s.scalar.tracksText():
		w.leaf(s, node)
		return
	}
	// Each way is walked by itself, and a fresh text as if none were taken. That allows too much, but only
	// along the taken texts, where patch walks again.
	endless := true
	w.partial++
	for way := &s.scalar; way != nil; way = way.other {
		part := State{frame: s.frame, phase: s.phase, scalar: *way, typed: typed{anonymous: way.tracksText()}}
		part.scalar.other = nil
		if way.cursor.State == nil {
			w.literals(&part, node)
		} else {
			w.leaf(&part, node)
			endless = endless && (!way.tracksText() || way.cursor.Endless())
		}
	}
	w.partial--
	if suspect && endless && node == w.Leaves.Vocabulary.Root {
		w.patch(s, w.Leaves.Vocabulary.Quoted) // such a text can go wrong only by ending
	} else if suspect {
		w.patch(s, node)
	}
}

// leaf walks a state that has one way, a leaf.
func (w *walker) leaf(s *State, node trie.Node) {
	summary := w.Leaves.Summary(s.scalar.cursor, node)
	w.recipe.AddInside(summary)
	if len(summary.Exits) == 0 {
		return
	}
	after := *s
	ok := w.finishWays(&after, []scalar{s.scalar})
	if w.unsure {
		w.unsure = false
		w.doubtful = append(w.doubtful, summary.Exits...)
		return
	}
	for _, exit := range summary.Exits {
		if ok {
			w.walk(&after, exit)
		}
	}
}

// literals walks a state that has one way, a range of literals.
func (w *walker) literals(s *State, node trie.Node) {
	w.work.Spend(2)
	way := s.scalar
	texts := way.lexeme.literals
	var next State
	for lo := way.lo; lo < way.hi; {
		b := texts[lo][way.depth]
		hi := firstFrom(texts, lo+1, way.hi, way.depth, int(b)+1)
		if w.anyLiteral(s.frame, way.lexeme, lo, hi) || w.unsure {
			if child, ok := node.Child(b); ok {
				next = *s
				next.scalar.lo = lo
				next.scalar.hi = hi
				next.scalar.depth = way.depth + 1
				w.arrive(&next, child, !next.scalar.complete() || w.finishScalar(&next))
			}
			w.unsure = false
		}
		lo = hi
	}
}

// patch corrects the tokens that finish a taken text, or leave no other way to finish.
func (w *walker) patch(s *State, node trie.Node) {
	w.work.Spend(8)
	suspects := suspectBytes(s.frame, s.typed.tail)
	var next State
	for i, label := range node.Labels() {
		if !suspects.Has(label) {
			continue
		}
		next = *s
		child := node.ChildAt(i)
		ok := w.step(&next, label)
		if !ok || next.phase != s.phase || next.typed.tail == "" {
			w.recipe.Remove(child)
			w.patchedEnd = w.patchedEnd || len(w.ends) > 0
			w.arrive(&next, child, ok)
		} else if next.typed.suspect {
			w.patch(&next, child)
		}
	}
}

// settleDoubts judges the doubtful tokens one by one, from the real state.
func (w *walker) settleDoubts(s *State) {
	for _, node := range w.doubtful {
		tokens := node.All()
		for i, token := range tokens {
			w.work.Spend(8)
			if next := *s; w.feed(&next, w.Leaves.Vocabulary.Bytes(token)) {
				w.recipe.AddTokens(tokens[i : i+1])
			}
		}
	}
}
