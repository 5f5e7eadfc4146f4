package leaf

import (
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// This file serves the styles that write a JSON string with other quotes or none. A machine follows such a string as
// JSON, and needs only its summaries in the other spelling.

// A Form says which bytes do not stand for themselves in a string that is not written as JSON. All are ASCII.
type Form struct {
	Never    string // anywhere
	NotFirst string // as the next byte
}

// Unquoted returns a cursor in a JSON string, outside any escape, as one in a text of the same characters.
func (s *Store) Unquoted(c Cursor, form Form) Cursor {
	if known := c.State.unquoted.Load(); known != nil && known.form == form {
		c.State = known
		return c
	}
	key := c.State.stringKey
	key.isText = true
	key.terse = false
	key.form = form
	text := s.intern(key, c.State.afterChar)
	c.State.unquoted.Store(text)
	c.State = text
	return c
}

// Roomy returns the start of a string, with the caller's word that each start of it has endings of every length from its
// shortest on. A style's markup is kept out of any string by an expression that does not show this.
func (s *Store) Roomy(start Cursor) Cursor {
	key := start.State.stringKey
	key.roomy = true
	start.State = s.intern(key, nil)
	return start
}

// BlanksWithoutReturn is Blanks without the carriage return.
func (s *Store) BlanksWithoutReturn(most int32) Cursor { return Cursor{s.blanksWithoutReturn, 0, most} }

// Leavers returns a trie of the tokens below node that do not stay inside a leaf, and that have one of the followers
// where they still are inside, after their first byte. It is by their bytes below node. With no such token there is none.
func (s *Store) Leavers(c Cursor, node trie.Node, followers *trie.ByteSet, budget *work.Budget) []trie.Node {
	c = s.Clamp(c, node, budget)
	key := exitsKey{cursor: c, node: node.ID(), followers: *followers, whole: true}
	s.summariesMu.RLock()
	leavers, known := s.exits[key]
	s.summariesMu.RUnlock()
	if known {
		return leavers
	}
	s.trim()
	f := leaverFinder{store: s, followers: followers, budget: budget}
	for b := range 256 {
		if followers.Has(byte(b)) {
			f.kinds |= trie.KindsOf(string([]byte{byte(b)}))
		}
	}
	f.walk(c, node, nil, false)
	size := 160
	if len(f.found) > 0 {
		leavers = []trie.Node{trie.New(f.found)}
		size += leavers[0].Footprint()
	}
	s.size.Add(int64(size))
	s.summariesMu.Lock()
	s.exits[key] = leavers
	s.summariesMu.Unlock()
	return leavers
}

// A leaverFinder gathers the result of one call to Leavers.
type leaverFinder struct {
	store     *Store
	followers *trie.ByteSet
	kinds     trie.Kinds // of the followers
	budget    *work.Budget
	found     []trie.Entry
}

// walk follows the leaf below node. The bytes of path lead there, and followed says whether they have a follower.
func (f *leaverFinder) walk(c Cursor, node trie.Node, path []byte, followed bool) {
	if kinds, _ := node.Reach(); !followed && kinds&f.kinds == 0 {
		return
	}
	f.budget.Spend(len(node.Labels()))
	// A string is also left for an escape, but a number only at its end. That spares the many words which begin with e.
	mayLeave := len(path) > 0 && (!c.IsNumber() || c.Accepting())
	for i, label := range node.Labels() {
		follows := followed || mayLeave && f.followers.Has(label)
		if next, ok := f.store.Step(c, label, f.budget); ok {
			f.walk(next, node.ChildAt(i), append(path, label), follows)
		} else if follows {
			f.addAll(node.ChildAt(i), append(path, label))
		}
	}
}

func (f *leaverFinder) addAll(node trie.Node, path []byte) {
	f.budget.Spend(16)
	for _, token := range node.Own() {
		f.found = append(f.found, trie.Entry{Key: string(path), Token: token})
	}
	for i, label := range node.Labels() {
		f.addAll(node.ChildAt(i), append(path, label))
	}
}
