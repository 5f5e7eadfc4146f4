package lexer

import (
	"slices"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

const (
	// minSummarised is the fewest tokens below a node for which looking up a summary beats walking them.
	minSummarised = 16
	// maxMerged is the most tokens below an exit that is merged with others.
	maxMerged = 256
	// What it takes to walk a node of the trie, and to merge one token of an exit, in the units of work.Budget.
	nodeWork, mergeWork = 2, 12
)

// A Split says what becomes of the tokens below a trie node, from one state. It depends on no row of the parser.
type Split struct {
	Allowed []*leaf.Summary // tokens that stay in the lexer, and lead to a sure state
	Unsure  []Stay          // the other tokens that stay
	Exits   []Exit
}

// A Stay is the tokens that lead to one state.
type Stay struct {
	State  *State
	Tokens *leaf.Summary
}

// An Exit is the nodes at which tokens reach a state that has winners, and go on with what may follow those.
type Exit struct {
	State *State
	Nodes []trie.Node
}

type splitKey struct {
	state  *State
	node   uint64
	barred trie.ByteSet
}

// Split returns the split of the tokens below node, less those that go on from it with a barred byte.
func (l *Lexer) Split(s *State, node trie.Node, barred trie.ByteSet, budget *work.Budget) *Split {
	budget.Spend(2 * lookupWork)
	key := splitKey{s, node.ID(), barred.Common(&s.Guard)}
	if known := l.splits.Find(key); known != nil {
		return known
	}
	budget.Spend(keepWork)
	x := splitter{Lexer: l, budget: budget}
	x.walk(s, node, nil, &key.barred)
	split, bytes := x.finish()
	return l.splits.Keep(l.account, key, split, bytes)
}

// A splitter gathers one split.
type splitter struct {
	*Lexer
	budget    *work.Budget
	summaries []*leaf.Summary
	sure      []int32 // the allowed tokens that those lack
	groups    []*group
	byState   map[*State]*group
	last      *group // most nodes have the state of the one before
}

// A group is what a splitter knows of one state.
type group struct {
	state   *State
	edges   *edges
	leaving trie.ByteSet // the bytes with which a token can go on after the winners
	tokens  []int32      // that end in the state, if it is not sure
	exits   []trie.Node
}

func (x *splitter) groupOf(s *State) *group {
	if x.last != nil && x.last.state == s {
		return x.last
	}
	x.budget.Spend(nodeWork)
	x.last = x.byState[s]
	if x.last != nil {
		return x.last
	}
	x.budget.Spend(keepWork / 4)
	x.last = &group{state: s, edges: x.edgesOf(s, x.budget)}
	if len(s.Winners) > 0 {
		x.last.leaving = x.starts.Without(&s.Guard)
		x.last.leaving.AddAll(&x.Unguarded)
	}
	if x.byState == nil {
		x.byState = map[*State]*group{}
	}
	x.byState[s] = x.last
	x.groups = append(x.groups, x.last)
	return x.last
}

// noBytes is barred below the first node.
var noBytes trie.ByteSet

// walk follows the lexer below node. The split has summaries of the covered lexemes, from this node or one above.
func (x *splitter) walk(s *State, node trie.Node, covered []int32, barred *trie.ByteSet) {
	for _, scan := range s.covers {
		if !slices.Contains(covered, scan.Lexeme) {
			if !barred.IsEmpty() || len(node.Below()) < minSummarised || !x.leaves.WorthSummarising(scan.Cursor, x.budget) {
				continue
			}
			x.summaries = append(x.summaries, x.leaves.TextSummary(scan.Cursor, node, x.budget))
			covered = append(covered, scan.Lexeme)
		}
		if x.leaves.TakesAllBelow(scan.Cursor, node, x.budget) {
			return
		}
	}
	labels := node.Labels()
	x.budget.Spend(nodeWork + len(s.covers)*(1+len(covered)/8) + len(labels)/2)
	g := x.groupOf(s)
	leaves := false
	for i, label := range labels {
		leaves = leaves || g.leaving.Has(label)
		next := g.edges.branches[g.edges.index[label]].Next
		if next == nil || barred.Has(label) {
			continue
		}
		child := node.ChildAt(i)
		x.addTokens(next, child.Own(), covered)
		if len(child.Labels()) > 0 {
			x.walk(next, child, covered, &noBytes)
		}
	}
	if leaves {
		g.exits = append(g.exits, node)
	}
}

// addTokens notes the tokens that end in a state, unless a summary has them.
func (x *splitter) addTokens(s *State, tokens, covered []int32) {
	if len(tokens) == 0 {
		return
	}
	for _, scan := range s.covers {
		if slices.Contains(covered, scan.Lexeme) {
			return
		}
	}
	if s.Sure {
		x.sure = append(x.sure, tokens...)
		return
	}
	g := x.groupOf(s)
	g.tokens = append(g.tokens, tokens...)
}

// finish returns the split, and about how many bytes it takes.
func (x *splitter) finish() (_ *Split, bytes int) {
	split := &Split{Allowed: x.summaries}
	bytes = 160 + 8*cap(x.summaries)
	if len(x.sure) > 0 {
		summary := x.leaves.SummaryOfTokens(x.sure, x.budget)
		split.Allowed = append(split.Allowed, summary)
		bytes += summary.Footprint()
	}
	for _, g := range x.groups {
		if len(g.tokens) > 0 {
			summary := x.leaves.SummaryOfTokens(g.tokens, x.budget)
			split.Unsure = append(split.Unsure, Stay{g.state, summary})
			bytes += summary.Footprint()
		}
		if len(g.exits) > 0 {
			nodes, size := x.mergeExits(g)
			split.Exits = append(split.Exits, Exit{g.state, nodes})
			bytes += size
		}
	}
	return split, bytes
}

// mergeExits returns a group's exits with the small ones in one trie, where equal remainders are walked once.
func (x *splitter) mergeExits(g *group) (nodes []trie.Node, bytes int) {
	var small []trie.Node
	tokens := 0
	for _, node := range g.exits {
		leaving := 0
		for i, label := range node.Labels() {
			if g.leaving.Has(label) {
				leaving += len(node.ChildAt(i).All())
			}
		}
		if leaving > maxMerged {
			nodes = append(nodes, node)
		} else {
			small = append(small, node)
			tokens += leaving
		}
	}
	bytes = 64 + 16*len(nodes)
	if len(small) <= 1 {
		return append(nodes, small...), bytes
	}
	x.budget.Spend(mergeWork * tokens)
	merged := trie.Merge(small, &g.leaving)
	return append(nodes, merged), bytes + merged.Footprint()
}
