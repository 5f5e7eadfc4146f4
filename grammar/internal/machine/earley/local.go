package earley

import (
	"slices"

	"logitgate/grammar/internal/machine/lexer"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
)

// In a programming language nearly every step meets a new row, and its tokens lead to a hundred more: one after each
// operator, say. But few tokens finish a rule that began before the row. This file judges the others once for all the
// rows that differ only in their origins.
//
// The local row of a row has the same dots, with the origin outside. A symbol that began outside is followed by the
// end of the output, so a row that comes of a local one is accepting whenever the real origins could add to it.

// outside is the origin of the items of a local row.
var outside = &row{id: lastRowID.Add(1)}

// maxLoose is the most short lists of tokens that a reach keeps apart.
const maxLoose = 4

// local returns the local row of r. That takes clean lexemes to finish whatever began outside, and where they cannot,
// it returns r.
func (t *stepper) local(r *row) *row {
	t.work.Spend(lookupWork)
	if known := t.localRows.Find(r); known != nil {
		return known
	}
	t.work.Spend(keepWork + 2*len(r.kernel))
	kernel := slices.Clone(r.kernel)
	for i, it := range kernel {
		if it.origin == noRow || it.origin == outside {
			continue
		}
		if t.cleanCosts != nil && !t.endsCleanly(t.local(it.origin), t.defines[it.dot]) {
			return t.localRows.Keep(t.account, r, r, 0)
		}
		kernel[i].origin = outside
	}
	return t.localRows.Keep(t.account, r, t.internRow(kernel), 0)
}

// A reach is what is known of a split from a local row.
type reach struct {
	allowed []*leaf.Summary
	open    []lexer.Exit // those below which the real origins may matter
}

type reachKey struct {
	origin *row
	split  *lexer.Split
}

// reachOf returns the reach of lexemes that began in a row, given their split at some node.
func (t *stepper) reachOf(origin *row, split *lexer.Split) *reach {
	t.work.Spend(lookupWork)
	key := reachKey{origin, split}
	if known := t.reaches.Find(key); known != nil {
		return known
	}
	t.work.Spend(keepWork)
	r := &reach{allowed: slices.Clone(split.Allowed)}
	for _, exit := range split.Exits {
		allowed, closed := t.appendAllowed(r.allowed, t.boundaryOf(place{origin, exit.State}), exit.Nodes)
		if closed {
			r.allowed = allowed
		} else {
			r.open = append(r.open, exit)
		}
	}
	bytes := t.joinLists(r)
	return t.reaches.Keep(t.account, key, r, 64+bytes+8*cap(r.allowed)+32*cap(r.open))
}

// appendAllowed appends the tokens that may go on from some nodes, where lexemes have ended. It reports whether it has
// found them all.
func (t *stepper) appendAllowed(allowed []*leaf.Summary, at boundary, nodes []trie.Node) (_ []*leaf.Summary, closed bool) {
	if at.row.accepting || len(at.row.texts)+len(at.row.values) > 0 {
		return nil, false
	}
	for _, node := range nodes {
		split := t.splitAt(at, node)
		if split == nil {
			continue
		}
		if len(split.Unsure) > 0 {
			return nil, false
		}
		below := t.reachOf(t.local(at.row), split)
		t.work.Spend(len(below.allowed))
		allowed = append(allowed, below.allowed...)
		for _, exit := range below.open {
			allowed, closed = t.appendAllowed(allowed, t.boundaryOf(place{at.row, exit.State}), exit.Nodes)
			if !closed {
				return nil, false
			}
		}
	}
	return allowed, true
}

// joinLists makes one of the short lists of a reach, so that recipes stay short. It returns the bytes that this takes.
func (t *stepper) joinLists(r *reach) int {
	const short = 256
	isShort := func(s *leaf.Summary) bool { return s.Dense == nil && len(s.Sparse) <= short }
	var tokens []int32
	lists := 0
	for _, s := range r.allowed {
		if isShort(s) {
			tokens = append(tokens, s.Sparse...)
			lists++
		}
	}
	t.work.Spend(len(r.allowed) + len(tokens)/8)
	if lists <= maxLoose {
		return 0
	}
	joined := t.Leaves.SummaryOfTokens(tokens, &t.work)
	r.allowed = append(slices.DeleteFunc(r.allowed, isShort), joined)
	return joined.Footprint()
}
