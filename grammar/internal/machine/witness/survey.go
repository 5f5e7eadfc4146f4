package witness

import (
	"math"
	"slices"

	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// A survey is the cost of each token in a relaxed state. What it says of a token that the grammar does not allow
// there means nothing. It is immutable.
type survey struct {
	spans  []span  // in the trie's order, where neighbours mostly cost the same
	costs  []int32 // the distinct costs of the spans, ascending
	unsure []unsureToken
}

// An unsureToken is one to judge on the real state: a control token, or one that depends on a dropped text.
type unsureToken struct {
	token int32
	// witness is set if the token depends only on the text that the surveyed state has dropped. It holds unless that
	// text comes again.
	witness *Witness
}

// A trail says what the path to a trie node has done with the text that the surveyed state has dropped.
type trail uint8

const (
	inText    trail = iota // it has only added to it
	afterText              // it has ended it
	otherText              // it may have dropped or spelled another, or there was none
)

// A span is tokens of one cost: those from an offset in the trie's order up to the next span.
type span struct{ offset, cost int32 }

// A surveyor makes one survey at a time. It walks the vocabulary's trie with a deterministic automaton whose
// vertices are relaxed states. It builds that on the way, so the machine is asked once for each vertex and byte,
// however many tokens go that way.
type surveyor[S any, K comparable] struct {
	sitting[S, K]
	survey
	verbatim bool   // Machine.Verbatim of the surveyed state
	path     []byte // to the trie node that is being walked

	vertices []vertex[S] // by vertexID
	ids      map[K]vertexID
}

// A vertexID is an index into surveyor.vertices, or one of the marks below firstVertex.
type vertexID uint16

const (
	unexplored vertexID = iota // the edge has not been tried
	refused                    // the machine does not take the byte
	unsureStep                 // whether it does depends on a dropped text
	firstVertex
)

const (
	vertexWork = 256 // most of it for the memory
	// minVisits is when a vertex is worth asking for its loops, which takes a step for every byte.
	minVisits = 24
)

// A vertex is a relaxed state, and what the surveyor has found out about it.
type vertex[S any] struct {
	state   S
	edges   [256]vertexID
	plan    plan // made when the first token ends here
	dropped int  // how many texts in progress the state has dropped

	// These serve loopsOver.
	visits    int
	loops     trie.Kinds // the kinds of characters that are known to lead back here, or to be refused
	leaves    trie.Kinds // the kinds that are known not to
	returnsTo vertexID   // for a vertex within a character: where all ways to finish it are known to lead
}

// surveyOf returns the survey of a state. If the work runs out, another try gets further on the plans of this one.
func (p *Planner[S, K]) surveyOf(s S, effort *work.Budget) *survey {
	relaxed := p.machine.Relax(s)
	key := p.machine.Key(relaxed)
	if known := p.surveys.Find(key); known != nil {
		return known
	}
	w, _ := p.surveyors.Get().(*surveyor[S, K])
	if w == nil {
		w = &surveyor[S, K]{ids: map[K]vertexID{}}
	}
	defer p.surveyors.Put(w)
	w.sitting = sitting[S, K]{Planner: p, effort: effort, allowance: surveyAllowance}
	w.run(relaxed)
	slices.Sort(w.costs)
	result := &survey{slices.Clone(w.spans), slices.Clone(w.costs), slices.Clone(w.unsure)}
	return p.surveys.Keep(p.account, key, result, 256+8*len(result.spans)+4*len(result.costs)+16*len(result.unsure))
}

// run surveys a relaxed state, in the memory of the survey before.
func (w *surveyor[S, K]) run(s S) {
	w.spans = w.spans[:0]
	w.costs = w.costs[:0]
	w.unsure = w.unsure[:0]
	w.addUnsure(w.machine.Controls(s, w.effort), nil)
	taken, _ := w.machine.Fillers(s, w.effort)
	w.pay(taken) // so that the tokens which add no text are never left out
	w.verbatim = w.machine.Verbatim(s)
	w.path = w.path[:0]
	w.vertices = slices.Grow(w.vertices[:0], 64)[:firstVertex]
	clear(w.ids)
	start := w.vertexOf(s)
	first := otherText
	if w.vertices[start].dropped == 1 {
		first = inText
	}
	w.walk(start, w.vocabulary.Root, first, false)
}

func (w *surveyor[S, K]) addUnsure(tokens []int32, witness *Witness) {
	w.effort.Spend(len(tokens))
	for _, token := range tokens {
		w.unsure = work.Append(w.unsure, unsureToken{token, witness})
	}
}

// vertexOf returns the vertex of a relaxed state, which it adds if it is new.
func (w *surveyor[S, K]) vertexOf(s S) vertexID {
	key := w.machine.Key(s)
	id, known := w.ids[key]
	if !known {
		w.effort.Spend(vertexWork)
		if len(w.vertices) > math.MaxUint16 {
			panic(work.Exhausted{})
		}
		id = vertexID(len(w.vertices))
		w.vertices = work.Append(w.vertices, vertex[S]{state: s, dropped: len(w.machine.Dropped(nil, s))})
		w.ids[key] = id
	}
	return id
}

// step returns where a byte leads from a vertex: to another, to refused, or to unsureStep.
func (w *surveyor[S, K]) step(from vertexID, b byte) vertexID {
	if to := w.vertices[from].edges[b]; to != unexplored {
		return to
	}
	return w.explore(from, b)
}

// explore is step for an edge that has not been tried.
func (w *surveyor[S, K]) explore(from vertexID, b byte) vertexID {
	w.effort.Spend(24)
	next, ok, unsure := w.machine.Step(w.vertices[from].state, Symbol(b), w.effort)
	to := refused
	if unsure {
		to = unsureStep
	} else if ok {
		to = w.vertexOf(w.machine.Relax(next))
	}
	w.vertices[from].edges[b] = to
	return to
}

// walk surveys the tokens below a trie node, whose bytes lead to the vertex at. If isSure is known to hold there,
// sure says so.
func (w *surveyor[S, K]) walk(at vertexID, node trie.Node, behind trail, sure bool) {
	// Inside a string most subtrees never leave the vertex, and all their tokens cost the same.
	w.vertices[at].visits++
	if w.vertices[at].visits > minVisits {
		kinds, _ := node.Reach()
		if w.loopsOver(at, kinds) && (sure || w.isSure(at)) {
			w.setCostFrom(node.Offset()+len(node.Own()), w.vertices[at].plan.Tokens)
			return
		}
	}
	labels := node.Labels()
	w.effort.Spend(3 * len(labels))
	for i, label := range labels {
		next := w.step(at, label)
		if next == refused {
			continue
		}
		child := node.ChildAt(i)
		if next == unsureStep {
			w.addUnsure(child.All(), nil)
			continue
		}
		w.path = append(w.path, label)
		ahead := behind.after(label, w.vertices[next].dropped)
		stillSure := sure && next == at && label != '"' && label != '\\'
		if own := child.Own(); len(own) > 0 {
			stillSure = stillSure || w.isSure(next)
			found := w.vertices[next].plan.Witness
			w.setCostFrom(child.Offset(), found.Tokens)
			if !stillSure && ahead == otherText {
				w.addUnsure(own, nil)
			} else if !stillSure {
				w.addUnsure(own, found)
			}
		}
		if len(child.Labels()) > 0 {
			w.walk(next, child, ahead, stillSure)
		}
		w.path = w.path[:len(w.path)-1]
	}
}

// after returns the trail after a byte, which leads to a state that has dropped so many texts.
func (t trail) after(b byte, dropped int) trail {
	switch {
	case t == inText && dropped == 1 && b != '"':
		return inText
	case t == inText && dropped == 0, t == afterText && dropped == 0 && b != '\\':
		return afterText
	}
	return otherText
}

// isSure makes the plan of the vertex that the path leads to. It reports whether that holds for the real state after
// the path, and after any more text that stays at the vertex.
func (w *surveyor[S, K]) isSure(at vertexID) bool {
	v := &w.vertices[at]
	if v.plan.Witness == nil {
		v.plan = w.planOf(v.state)
	}
	if !v.plan.unsure {
		return true
	}
	text := w.textOf(v.plan.Witness)
	w.effort.Spend(4 + len(text)/64)
	return w.verbatim && makesDistinct(w.path, text)
}

// setCostFrom gives a cost to the tokens from an offset on.
func (w *surveyor[S, K]) setCostFrom(offset int, cost int32) {
	if last := len(w.spans) - 1; last >= 0 && w.spans[last].cost == cost {
		return
	}
	w.spans = work.Append(w.spans, span{int32(offset), cost})
	if !slices.Contains(w.costs, cost) {
		w.costs = append(w.costs, cost)
	}
}

// loopsOver reports whether every text of these kinds leads from a vertex back to it, or is refused. It tries the
// later bytes of characters as first bytes too, since the vertex may be within one.
func (w *surveyor[S, K]) loopsOver(at vertexID, kinds trie.Kinds) bool {
	if kinds&w.vertices[at].leaves != 0 {
		return false
	}
	leadsAway := func(first byte) bool { return !w.returns(w.step(at, first), at, continuationBytes(first)) }
	for untried := kinds &^ w.vertices[at].loops; untried != 0; untried &= untried - 1 {
		kind := untried & -untried // the lowest bit
		firsts := kind.Bytes()     // none for the kind of broken characters, which cannot be tried
		if len(firsts) == 0 || slices.ContainsFunc(firsts, leadsAway) {
			w.vertices[at].leaves |= kind
			return false
		}
		w.vertices[at].loops |= kind
	}
	return true
}

// returns reports whether every way to finish a character, which has so many bytes left, leads from a vertex
// to home or is refused.
func (w *surveyor[S, K]) returns(from, home vertexID, bytesLeft int) bool {
	switch {
	case from == refused:
		return true
	case from == unsureStep:
		return false
	case bytesLeft == 0:
		return from == home
	}
	for b := byte(0x80); b < 0xC0 && w.vertices[from].returnsTo != home; b++ {
		if !w.returns(w.step(from, b), home, bytesLeft-1) {
			return false
		}
	}
	w.vertices[from].returnsTo = home
	return true
}

// continuationBytes returns how many bytes follow the first of a character in UTF-8.
func continuationBytes(first byte) int {
	switch {
	case first < 0xC0:
		return 0
	case first < 0xE0:
		return 1
	case first < 0xF0:
		return 2
	}
	return 3
}
