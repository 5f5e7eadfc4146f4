package leaf

import (
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// maxCopied is the most tokens that leave a text at one node and are still copied to a trie of remainders.
const maxCopied = 512

// Text returns the start of a terminal: the strings of a proved expression, as plain UTF-8.
// Unlike a JSON scalar, it may end at any place where it is accepting.
func (s *Store) Text(expr *regular.Expr) Cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Cursor{s.stringState(stringKey{expr: expr, mode: body, bare: true}), 0, unbounded}
}

// ID returns a number that no other state of a text has.
func (c Cursor) ID() uint64 { return c.State.id }

// Spelling returns the rest of a text that is a literal, and otherwise "".
func (c Cursor) Spelling() string {
	if c.State.mode != body {
		return ""
	}
	return c.State.expr.Spelling()
}

// Narrow reports whether so few tokens can stay inside a text that walking them beats a summary.
func (s *Store) Narrow(c Cursor) bool {
	return c.State.mode != body || c.State.expr.Longest() <= 1 || len(s.PlainBytes(c)) <= 2 && !c.Endless()
}

// TextSummary is Summary for a text. One mask may need any number of them, so a new one is charged to the budget.
func (s *Store) TextSummary(c Cursor, node trie.Node, budget *work.Budget) *Summary {
	return s.lookup(c, node, budget)
}

type exitsKey struct {
	state     *State
	node      uint64
	followers trie.ByteSet
}

// TextExits returns nodes that hold the remainders of the tokens below node that do not stay inside a text:
// one remainder for each place after node where the text could end, and one of the followers comes next.
func (s *Store) TextExits(c Cursor, node trie.Node, followers *trie.ByteSet, budget *work.Budget) []trie.Node {
	key := exitsKey{c.State, node.ID(), *followers}
	s.summariesMu.RLock()
	exits, known := s.exits[key]
	s.summariesMu.RUnlock()
	if known {
		return exits
	}
	s.trim()
	budget.Spend(len(node.Below()) / 8)
	f := exitFinder{store: s, followers: followers, budget: budget}
	f.walk(c, node, nil, nil)
	size := 160 + 16*len(f.exits)
	if len(f.remainders) > 0 {
		root := trie.New(f.remainders)
		f.exits, size = append(f.exits, root), size+root.Footprint()
	}
	s.size.Add(int64(size))
	s.summariesMu.Lock()
	s.exits[key] = f.exits
	s.summariesMu.Unlock()
	return f.exits
}

type exitFinder struct {
	store      *Store
	followers  *trie.ByteSet
	budget     *work.Budget
	exits      []trie.Node
	remainders []trie.Entry
}

// walk follows the text below node, which path leads to. It could have ended at each of ends along the path.
func (f *exitFinder) walk(c Cursor, node trie.Node, path []byte, ends []int) {
	e := f.store.edgesOf(c.State)
	if r, _ := e.runBelow(node); r != nil {
		return
	}
	canEnd := c.Accepting() && len(path) > 0
	if canEnd && f.leaving(e, node) > maxCopied {
		f.exits = append(f.exits, node)
		canEnd = false
	}
	for i, label := range node.Labels() {
		childEnds := ends
		if canEnd && f.followers.Has(label) {
			childEnds = append(ends, len(path))
		}
		if next, ok := e.step(c, label); ok {
			f.walk(next, node.ChildAt(i), append(path, label), childEnds)
		} else if len(childEnds) > 0 {
			f.copyRemainders(node.ChildAt(i), append(path, label), childEnds)
		}
	}
}

// leaving returns the number of tokens that go from node straight to a follower.
func (f *exitFinder) leaving(e *edges, node trie.Node) (count int) {
	for i, label := range node.Labels() {
		if e.index[label] == 0 && f.followers.Has(label) {
			count += len(node.ChildAt(i).All())
		}
	}
	return count
}

func (f *exitFinder) copyRemainders(node trie.Node, path []byte, ends []int) {
	for _, token := range node.Own() {
		f.budget.Spend(4 * len(ends))
		text := string(path)
		for _, end := range ends {
			f.remainders = append(f.remainders, trie.Entry{Key: text[end:], Token: token})
		}
	}
	for i, label := range node.Labels() {
		f.copyRemainders(node.ChildAt(i), append(path, label), ends)
	}
}
