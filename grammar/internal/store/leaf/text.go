package leaf

import (
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// maxCopied is the most tokens that leave a text at one node and are still copied to a trie of remainders.
// With more, the node itself becomes an exit.
const maxCopied = 512

// Text returns the start of a terminal: the strings of a proved expression, as plain UTF-8.
// Unlike a JSON scalar, it may end wherever it is accepting, even if it could take the next byte too.
func (s *Store) Text(expr *regular.Expr) Cursor {
	return Cursor{s.intern(stringKey{expr: expr, mode: betweenChars, isText: true}, nil), 0, unbounded}
}

// ID returns a number that no other state of a text has.
func (c Cursor) ID() uint64 { return c.State.id }

// Spelling returns the rest of a text that is a literal, and otherwise "".
func (c Cursor) Spelling() string {
	if c.State.mode != betweenChars {
		return ""
	}
	return c.State.expr.Spelling()
}

// Excludes reports whether a text is a literal that does not go on with b. Unlike Step, it builds no edges.
func (c Cursor) Excludes(b byte) bool {
	rest := c.Spelling()
	return rest != "" && rest[0] != b
}

// literalEdges returns the one edge of a text that is a literal and goes on in ASCII, and otherwise nil. Each byte of a
// tool's name is such a state, and few are visited twice.
func (s *Store) literalEdges(state *State) *edges {
	rest := Cursor{State: state}.Spelling()
	if rest == "" || rest[0] >= utf8.RuneSelf || !state.isText || state.form != (Form{}) {
		return nil
	}
	next := s.intern(state.at(s.Exprs.AfterFirst(state.expr), betweenChars), nil)
	e := &edges{next: []*State{nil, next}, plain: []byte{rest[0]}}
	e.index[rest[0]] = 1
	return e
}

// WorthSummarising reports whether so many tokens may stay inside a text that a summary beats walking them.
func (s *Store) WorthSummarising(c Cursor, budget *work.Budget) bool {
	if c.State.mode != betweenChars || c.State.expr.Longest() <= 1 {
		return false
	}
	return len(s.PlainBytes(c, budget)) > 2 || c.Endless()
}

// TextSummary is Summary for a text. It has no exits, since those depend on what follows: see TextExits.
func (s *Store) TextSummary(c Cursor, node trie.Node, budget *work.Budget) *Summary {
	return s.summaryOf(c, node, budget)
}

type exitsKey struct {
	cursor    Cursor
	node      uint64
	followers trie.ByteSet
	whole     bool // the entry is for Leavers, which keeps tokens whole
}

// TextExits returns nodes that hold the remainders of the tokens below node that do not stay inside a text. A token
// has a remainder for each point past node where the text could end, and one of the followers comes next.
//
// With the text a+ and the followers a and b, the token aab has the remainders ab and b.
func (s *Store) TextExits(c Cursor, node trie.Node, followers *trie.ByteSet, budget *work.Budget) []trie.Node {
	budget.Spend(lookupWork)
	key := exitsKey{cursor: c, node: node.ID(), followers: *followers}
	s.summariesMu.RLock()
	exits, known := s.exits[key]
	s.summariesMu.RUnlock()
	if known {
		return exits
	}
	s.trim()
	budget.Spend(keepWork)
	f := exitFinder{store: s, followers: followers, work: *budget}
	defer func() { *budget = f.work }()
	f.walk(c, node, nil, nil)
	exits = f.exits
	size := 160 + 16*len(exits)
	if len(f.remainders) > 0 {
		// In one trie, equal remainders of many tokens are walked once.
		root := trie.New(f.remainders)
		exits = append(exits, root)
		size += root.Footprint()
	}
	s.size.Add(int64(size))
	s.summariesMu.Lock()
	s.exits[key] = exits
	s.summariesMu.Unlock()
	return exits
}

// An exitFinder gathers the result of one call to TextExits.
type exitFinder struct {
	store      *Store
	followers  *trie.ByteSet
	work       work.Budget
	exits      []trie.Node  // nodes of the walked trie, where many tokens leave
	remainders []trie.Entry // those of all other tokens
}

// walk follows the text below node. The bytes of path lead to node, and ends are the offsets in path at which
// the text could have ended.
func (f *exitFinder) walk(c Cursor, node trie.Node, path []byte, ends []int) {
	e := f.store.edgesOf(c.State, &f.work)
	f.work.Spend(nodeWork)
	if r, _ := e.runBelow(node); r != nil {
		return // every token stays inside
	}
	f.work.Spend(len(node.Labels()))
	copyFromHere := c.Accepting() && len(path) > 0
	if copyFromHere && f.countLeaving(e, node) > maxCopied {
		f.exits = append(f.exits, node)
		copyFromHere = false
	}
	for i, label := range node.Labels() {
		childEnds := ends
		if copyFromHere && f.followers.Has(label) {
			childEnds = append(childEnds, len(path))
		}
		if next, ok := e.step(c, label); ok {
			f.walk(next, node.ChildAt(i), append(path, label), childEnds)
		} else if len(childEnds) > 0 {
			f.copyRemainders(node.ChildAt(i), append(path, label), childEnds)
		}
	}
}

// countLeaving returns how many tokens go on from node with a follower that the text does not take.
func (f *exitFinder) countLeaving(e *edges, node trie.Node) (count int) {
	for i, label := range node.Labels() {
		if e.index[label] == 0 && f.followers.Has(label) {
			count += len(node.ChildAt(i).All())
		}
	}
	return count
}

// copyRemainders notes a remainder from each of ends, for every token at and below node.
func (f *exitFinder) copyRemainders(node trie.Node, path []byte, ends []int) {
	f.work.Spend(nodeWork)
	for _, token := range node.Own() {
		f.work.Spend(remainderWork * len(ends))
		text := string(path)
		for _, end := range ends {
			f.remainders = append(f.remainders, trie.Entry{Key: text[end:], Token: token})
		}
	}
	for i, label := range node.Labels() {
		f.copyRemainders(node.ChildAt(i), append(path, label), ends)
	}
}

// TakesAllBelow reports whether it is plain to see that every token below node stays inside a text.
func (s *Store) TakesAllBelow(c Cursor, node trie.Node, budget *work.Budget) bool {
	r, _ := s.edgesOf(c.State, budget).runBelow(node)
	return r != nil
}
