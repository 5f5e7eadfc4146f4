// Package futures estimates, for the prefixes of one prompt's outputs, the probability that the model would go on
// from there to a valid output by itself. It is the tree of ASAp (Park et al., arXiv 2405.21047).
//
// An unexplored prefix counts as 1, so an estimate is an upper bound that falls to the truth. All figures are
// natural logarithms, and nothing is found by subtraction, which would leave only noise where little mass is left.
package futures

import (
	"iter"
	"math"
)

// A Prefix is a place in a Tree.
type Prefix int32

// Root is the empty prefix. It is nobody's child or sibling, so in those links it means none.
const Root Prefix = 0

// A Tree holds a bounded number of prefixes. Once full it takes no more, and keeps what it knows.
type Tree struct {
	nodes []node
	limit int
}

type node struct {
	parent, child, sibling Prefix // siblings are in ascending order of token
	token                  int32

	logprob float32 // of the token after its parent, with no mask, once weighed
	rest    float32 // the mass of the allowed next tokens that are not weighed, once visited
	valid   float64 // the estimate, unless stale

	weighed, visited, stale bool
}

// New returns a tree with room for limit prefixes besides the root.
func New(limit int) *Tree { return &Tree{nodes: make([]node, 1), limit: limit} }

// Len returns the number of prefixes, with the root.
func (t *Tree) Len() int { return len(t.nodes) }

// Parent returns p without its last token.
func (t *Tree) Parent(p Prefix) Prefix { return t.nodes[p].parent }

// Extend returns p followed by the token, or false if that is new and the tree is full.
func (t *Tree) Extend(p Prefix, token int32) (Prefix, bool) {
	link := &t.nodes[p].child
	for *link != Root && t.nodes[*link].token < token {
		link = &t.nodes[*link].sibling
	}
	next := *link
	if next != Root && t.nodes[next].token == token {
		return next, true
	}
	if len(t.nodes) > t.limit {
		return Root, false
	}
	added := Prefix(len(t.nodes))
	*link = added
	t.nodes = append(t.nodes, node{parent: p, sibling: next, token: token})
	return added, true
}

// Children yields each known prefix that is p and one more token, with that token, in ascending order.
func (t *Tree) Children(p Prefix) iter.Seq2[Prefix, int32] {
	return func(yield func(Prefix, int32) bool) {
		for c := t.nodes[p].child; c != Root && yield(c, t.nodes[c].token); {
			c = t.nodes[c].sibling
		}
	}
}

// Weighed reports whether Weigh has been called for p.
func (t *Tree) Weighed(p Prefix) bool { return t.nodes[p].weighed }

// Visited reports whether Visit has been called for p.
func (t *Tree) Visited(p Prefix) bool { return t.nodes[p].visited }

// Weigh records the model's probability of p's last token. A Visit of p's parent must follow.
func (t *Tree) Weigh(p Prefix, logprob float32) {
	t.nodes[p].logprob = logprob
	t.nodes[p].weighed = true
}

// Visit records the model's probability of all the tokens allowed after p that are not weighed.
func (t *Tree) Visit(p Prefix, rest float32) {
	t.nodes[p].rest = rest
	t.nodes[p].visited = true
	// A sample leaves its own path stale behind it, so a step does not cost its depth.
	for ; !t.nodes[p].stale; p = t.nodes[p].parent {
		t.nodes[p].stale = true
	}
}

// Valid returns the estimate for p.
func (t *Tree) Valid(p Prefix) float64 {
	n := &t.nodes[p]
	if n.stale && n.visited {
		n.valid = float64(n.rest)
		for c := n.child; c != Root; c = t.nodes[c].sibling {
			if t.nodes[c].weighed {
				n.valid = logAdd(n.valid, float64(t.nodes[c].logprob)+t.Valid(c))
			}
		}
	}
	n.stale = false
	return n.valid
}

func logAdd(a, b float64) float64 {
	high, low := max(a, b), min(a, b)
	if math.IsInf(low, -1) {
		return high
	}
	return high + math.Log1p(math.Exp(low-high))
}
