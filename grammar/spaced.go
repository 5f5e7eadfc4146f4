package grammar

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// This file finds where the tokens that begin with a space lead, if that is dropped. Those are over half of a
// vocabulary, so it does not feed them one by one. It walks their trie, and asks the machine once for each state and byte.

// beginnings are what a grammar remembers for the outputs that drop a leading space.
type beginnings struct {
	masks [answering + 1]atomic.Pointer[mask.Mask] // by phase

	account  *memo.Account
	branches memo.Table[branchKey, []spacedGroup]

	named    func() []int32 // the special first tokens that the grammar names, which keep their space
	excepted []int32        // sorted: those that a terminal for any one token leaves out
}

// A branchKey names the tokens that have one byte after their space.
type branchKey struct {
	start phase
	label byte
}

// A spacedGroup is tokens of one branch that lead to one state.
type spacedGroup struct {
	next *state
	runs []tokenRun
}

// A tokenRun is neighbours in the trie's order.
type tokenRun struct{ from, to int32 }

func newBeginnings(g *Grammar) *beginnings {
	b := new(beginnings)
	b.account = g.compiler.shared.Memos.Open(func() { b.branches.Clear() })
	b.named = sync.OnceValue(func() []int32 {
		isText := func(token int32) bool { return !g.machine.names(token) }
		return slices.Clone(slices.DeleteFunc(g.compiler.firstTokens.special.AppendTokens(nil), isText))
	})
	return b
}

// exceptedTokens returns the tokens that any node leaves out, sorted.
func exceptedTokens(roots []*cfg.Node) (tokens []int32) {
	seen := map[*cfg.Node]bool{}
	for left := slices.Clone(roots); len(left) > 0; left = left[1:] {
		if n := left[0]; !seen[n] {
			seen[n] = true
			tokens = append(tokens, n.Except...)
			left = append(left, n.Parts...)
		}
	}
	slices.Sort(tokens)
	return slices.Clone(slices.Compact(tokens))
}

// spacedGroups returns the spaced tokens that may come first, but for the space alone. If the work runs out, the
// finished branches are remembered.
func (m Matcher) spacedGroups(effort *work.Budget) (groups []spacedGroup, err error) {
	defer work.Recover(&err)
	b, spaced := m.grammar.beginnings, m.grammar.compiler.firstTokens.spaced
	w := spacedWalk{grammar: m.grammar, effort: effort, vertices: map[any]*spacedVertex{}}
	w.start = w.vertexOf(m.state, true)
	for i, label := range spaced.Labels() {
		key := branchKey{m.start, label}
		branch := b.branches.Find(key)
		if branch == nil {
			if err := w.walk(w.start, label, spaced.ChildAt(i)); err != nil {
				return nil, err
			}
			found, bytes := w.takeGroups()
			if len(found) == 0 {
				continue
			}
			branch = b.branches.Keep(b.account, key, &found, bytes)
		}
		effort.Spend(groupWork * len(*branch))
		groups = work.Append(groups, *branch...)
	}
	return groups, nil
}

// A spacedWalk is one call's walk of the trie. Its methods may panic with work.Exhausted.
type spacedWalk struct {
	grammar  *Grammar
	effort   *work.Budget
	vertices map[any]*spacedVertex // by the key of the state
	start    *spacedVertex
	refused  spacedVertex // where a byte leads that the machine does not take

	reached []*spacedVertex // those that have runs
}

// A spacedVertex is a state that some bytes lead to.
type spacedVertex struct {
	state *state             // nil if the bytes are refused
	edges [256]*spacedVertex // nil until a byte has been tried
	ended *spacedVertex      // for a grammar that sees tokens: after a token that ends here, once one has been tried
	runs  []tokenRun         // of the present branch, that lead here
}

// What the walk takes, beside what the machine charges.
const (
	nodeWork   = 2
	vertexWork = 128 // most of it for the memory
	groupWork  = 8   // to put it in a mask
)

func (w *spacedWalk) vertexOf(s state, ok bool) *spacedVertex {
	if !ok {
		return &w.refused
	}
	key := w.grammar.machine.key(s)
	v := w.vertices[key]
	if v == nil {
		w.effort.Spend(vertexWork)
		v = &spacedVertex{state: new(s)}
		w.vertices[key] = v
	}
	return v
}

// walk adds the tokens at and below a node, to which the label leads from a vertex.
func (w *spacedWalk) walk(from *spacedVertex, label byte, node trie.Node) error {
	if label == ' ' {
		return nil // they are unclear
	}
	w.effort.Spend(nodeWork)
	at, err := w.step(from, label)
	if err != nil {
		return err
	}
	if at.state == nil && w.grammar.feedToken == nil { // which may take a token whatever its bytes
		return nil
	}
	if err := w.add(at, node); err != nil {
		return err
	}
	for i, label := range node.Labels() {
		if err := w.walk(at, label, node.ChildAt(i)); err != nil {
			return err
		}
	}
	return nil
}

func (w *spacedWalk) step(from *spacedVertex, label byte) (*spacedVertex, error) {
	if from.state == nil {
		return from, nil
	}
	if from.edges[label] == nil {
		next, ok, err := w.grammar.machine.feed(*from.state, everyByte[label:][:1], w.effort)
		if err != nil {
			return nil, err
		}
		from.edges[label] = w.vertexOf(next, ok)
	}
	return from.edges[label], nil
}

// add puts the tokens that end at a node in the runs of where they lead, if they may come first. Their bytes lead to the vertex.
func (w *spacedWalk) add(at *spacedVertex, node trie.Node) error {
	for i, token := range node.Own() {
		if w.grammar.machine.names(token) {
			continue
		}
		to, err := w.after(at, token)
		if err != nil {
			return err
		}
		if to.state == nil {
			continue
		}
		if len(to.runs) == 0 {
			w.reached = append(w.reached, to)
		}
		offset := int32(node.Offset() + i)
		if last := len(to.runs) - 1; last >= 0 && to.runs[last].to == offset {
			to.runs[last].to++
		} else {
			to.runs = append(to.runs, tokenRun{offset, offset + 1})
		}
	}
	return nil
}

// takeGroups ends a branch, and returns its groups and their size.
func (w *spacedWalk) takeGroups() (groups []spacedGroup, bytes int) {
	for _, v := range w.reached {
		groups = append(groups, spacedGroup{v.state, v.runs})
		bytes += int(unsafe.Sizeof(spacedGroup{})+unsafe.Sizeof(state{})) + 8*cap(v.runs) + int(w.grammar.machine.bytes(*v.state))
		v.runs = nil
	}
	w.reached = nil
	return groups, bytes
}

// after returns where a token leads, whose bytes lead to the vertex. That is the same for all that are not excepted.
func (w *spacedWalk) after(at *spacedVertex, token int32) (*spacedVertex, error) {
	g := w.grammar
	if g.feedToken == nil {
		return at, nil
	}
	_, isExcepted := slices.BinarySearch(g.beginnings.excepted, token)
	if at.ended != nil && !isExcepted {
		return at.ended, nil
	}
	next, ok, err := g.feedFirst(*w.start.state, token, w.effort)
	if err != nil {
		return nil, err
	}
	to := w.vertexOf(next, ok)
	if !isExcepted {
		at.ended = to
	}
	return to, nil
}
