package lexer

import (
	"encoding/binary"
	"slices"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

const (
	// minSummarised is the fewest tokens below a node for which looking up a summary beats walking them.
	minSummarised = 16
	// minShared is the fewest tokens below a node for which looking up a part beats walking them.
	minShared = 32
	// maxMerged is the most tokens below an exit that is merged with others.
	maxMerged = 256
	// What it takes to walk a node of the trie, and to merge one token of an exit, in the units of work.Budget.
	nodeWork, mergeWork = 4, 24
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
	budget.Spend(4 * lookupWork) // a long key, in the largest table
	key := splitKey{s, node.ID(), barred.Common(&s.Guard)}
	if known := l.splits.Find(key); known != nil {
		return known
	}
	budget.Spend(2*keepWork + len(node.Labels()))
	effect := l.effectOf(s, node, &key.barred, budget)
	split := l.effects.Find(effect)
	if split == nil {
		x := splitter{Lexer: l, budget: budget, top: node}
		x.walk(s, node, nil, &key.barred)
		made, bytes := x.finish()
		split = l.effects.Keep(l.account, effect, made, bytes+len(effect))
	}
	return l.splits.Keep(l.account, key, split, 64)
}

// effectOf returns all on which a split depends. Many states differ only in lexemes that no token below a node begins.
func (l *Lexer) effectOf(s *State, node trie.Node, barred *trie.ByteSet, budget *work.Budget) string {
	effect := binary.AppendUvarint(make([]byte, 0, 128), node.ID())
	e := l.edgesOf(s, budget)
	for _, label := range node.Labels() {
		var id uint64
		if next := e.branches[e.index[label]].Next; next != nil && !barred.Has(label) {
			id = next.ID
		}
		effect = binary.AppendUvarint(effect, id)
	}
	return string(effect)
}

// A splitter gathers one split.
type splitter struct {
	*Lexer
	budget    *work.Budget
	top       trie.Node // no exit, since no token has begun there; the zero node if there is none
	summaries []*leaf.Summary
	sure      []int32 // the allowed tokens that those lack
	groups    []*group
	byState   map[*State]*group
	inPart    bool   // it is making a part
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
	x.budget.Spend(keepWork / 2)
	x.last = &group{state: s, edges: x.edgesOf(s, x.budget)}
	for _, winner := range s.Winners {
		open := x.Lexemes[winner].Following.Without(&s.Guard)
		open = x.written(open)
		x.last.leaving.AddAll(&open)
		x.last.leaving.AddAll(&x.Lexemes[winner].Unguarded)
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
	x.budget.Spend(nodeWork + len(s.covers)*(1+len(covered)/8) + len(labels))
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
		switch below := len(child.Below()); {
		case below >= minShared && !x.inPart && len(next.Scans) == 1 && isCovered(next, covered):
			x.addPart(x.partOf(next, child))
		case below > 0:
			x.walk(next, child, covered, &noBytes)
		}
	}
	if leaves && node != x.top {
		g.exits = work.Append(g.exits, node)
	}
}

// isCovered reports whether a state has one of the covered lexemes.
func isCovered(s *State, covered []int32) bool {
	for _, scan := range s.covers {
		if slices.Contains(covered, scan.Lexeme) {
			return true
		}
	}
	return false
}

// A part is what a walk finds below a node at which one covered lexeme is left. A name has the same parts beside
// whichever keywords it began.
type part struct {
	sure  []int32
	exits []Exit
}

func (x *splitter) partOf(s *State, node trie.Node) *part {
	x.budget.Spend(2 * lookupWork)
	key := splitKey{state: s, node: node.ID()}
	if known := x.parts.Find(key); known != nil {
		return known
	}
	x.budget.Spend(keepWork)
	inner := splitter{Lexer: x.Lexer, budget: x.budget, inPart: true}
	inner.walk(s, node, []int32{s.Scans[0].Lexeme}, &noBytes)
	p := &part{sure: inner.sure}
	bytes := 128 + 4*cap(p.sure)
	for _, g := range inner.groups {
		if len(g.exits) > 0 {
			p.exits = append(p.exits, Exit{g.state, g.exits})
			bytes += 32 + 16*cap(g.exits)
		}
	}
	return x.parts.Keep(x.account, key, p, bytes)
}

func (x *splitter) addPart(p *part) {
	x.budget.Spend(len(p.sure) / 4)
	x.sure = work.Append(x.sure, p.sure...)
	for _, exit := range p.exits {
		x.budget.Spend(4 * len(exit.Nodes))
		g := x.groupOf(exit.State)
		g.exits = work.Append(g.exits, exit.Nodes...)
	}
}

// addTokens notes the tokens that end in a state, unless a summary has them.
func (x *splitter) addTokens(s *State, tokens, covered []int32) {
	if len(tokens) == 0 || isCovered(s, covered) {
		return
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
			split.Exits = append(split.Exits, Exit{g.state, x.mergeExits(g)})
			bytes += 64
		}
	}
	return split, bytes
}

// mergeExits returns a group's exits with the small ones in one trie, where equal remainders are walked once. Equal
// exits give the same trie, whose splits are then known.
func (x *splitter) mergeExits(g *group) []trie.Node {
	if len(g.exits) == 1 {
		return g.exits
	}
	x.budget.Spend(lookupWork + 6*len(g.exits))
	var ids []byte
	for _, node := range g.exits {
		ids = binary.AppendUvarint(ids, node.ID())
	}
	key := mergeKey{string(ids), g.leaving}
	if known := x.merges.Find(key); known != nil {
		return *known
	}
	var nodes, small []trie.Node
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
			small = work.Append(small, node)
			x.budget.Spend(mergeWork * leaving)
		}
	}
	bytes := 96 + len(ids) + 16*len(nodes)
	if len(small) > 0 {
		merged := trie.Merge(small, &g.leaving)
		nodes = append(nodes, merged)
		bytes += merged.Footprint()
	}
	kept := x.merges.Keep(x.account, key, &nodes, bytes)
	x.budget.Spend(bytes / 2) // long tokens that share little make a large trie
	return *kept
}

type mergeKey struct {
	nodes   string // their IDs
	leaving trie.ByteSet
}
