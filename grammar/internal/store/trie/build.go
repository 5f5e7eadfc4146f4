package trie

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
)

// An Entry is a token and the bytes to file it under.
type Entry struct {
	Key   string
	Token int32
}

var lastID atomic.Uint32

// newTrie returns a trie that has only a root, and room for so many more nodes and tokens.
func newTrie(nodes, tokens int) *Trie {
	return &Trie{
		id:     lastID.Add(1),
		nodes:  make([]node, 1, nodes+1),
		labels: make([]byte, 1, nodes+1),
		tokens: make([]int32, 0, tokens),
	}
}

// New returns the root of a trie of the entries, which it reorders.
func New(entries []Entry) Node {
	slices.SortFunc(entries, func(a, b Entry) int {
		if order := strings.Compare(a.Key, b.Key); order != 0 {
			return order
		}
		return cmp.Compare(a.Token, b.Token)
	})
	t := newTrie(len(entries), len(entries))
	t.fill(0, entries, 0)
	return Node{t, 0}
}

// fill builds the subtree of a node from sorted entries, whose first depth bytes are the path to it.
func (t *Trie) fill(index uint32, entries []Entry, depth int) {
	n := node{first: uint32(len(t.tokens)), children: uint32(len(t.nodes))}
	// The keys that end here sort first.
	for ; len(entries) > 0 && len(entries[0].Key) == depth; entries = entries[1:] {
		t.tokens = append(t.tokens, entries[0].Token)
	}
	// All children are added before any is filled, so that they lie side by side.
	for i, entry := range entries {
		if i == 0 || entry.Key[depth] != entries[i-1].Key[depth] {
			t.addNode(entry.Key[depth])
		}
	}
	n.below = uint32(len(t.tokens))
	n.childrenEnd = uint32(len(t.nodes))
	for child := n.children; child < n.childrenEnd; child++ {
		size := 1 // how many entries go to this child
		for size < len(entries) && entries[size].Key[depth] == t.labels[child] {
			size++
		}
		t.fill(child, entries[:size], depth+1)
		n.height = max(n.height, t.nodes[child].height+1)
		n.kinds |= t.nodes[child].kinds | kindOf[t.labels[child]]
		endsAtChild := len(entries[0].Key) == depth+1
		if endsAtChild && isIrregular(entries[0].Key) {
			n.kinds |= irregular
		}
		entries = entries[size:]
	}
	n.end = uint32(len(t.tokens))
	t.nodes[index] = n
}

func (t *Trie) addNode(label byte) {
	if len(t.nodes) == cap(t.nodes) {
		t.nodes = slices.Grow(t.nodes, len(t.nodes)/2) // append would copy a large trie twice as often
	}
	t.nodes = append(t.nodes, node{})
	t.labels = append(t.labels, label)
}

// Merge returns the root of a new trie of what lies below the given nodes, filed by the bytes that
// remain. It leaves out the remainders whose first byte is not in starts.
func Merge(nodes []Node, starts *ByteSet) Node {
	var children []Node
	for _, n := range nodes {
		for i, label := range n.Labels() {
			if starts.Has(label) {
				children = append(children, n.ChildAt(i))
			}
		}
	}
	t := newTrie(len(children), 2*len(children))
	t.merge(0, 0, children)
	return Node{t, 0}
}

// merge builds the subtree of a node whose own tokens are in place, from the offset first on. The children are nodes
// of other tries, and those with one label become one child.
//
// It does not work out kinds and heights. Every node is marked irregular, so that none is taken whole.
func (t *Trie) merge(index, first uint32, children []Node) {
	slices.SortFunc(children, func(a, b Node) int { return int(a.label()) - int(b.label()) })
	n := node{first: first, below: uint32(len(t.tokens)), children: uint32(len(t.nodes)), kinds: irregular}
	for i, child := range children {
		if i == 0 || child.label() != children[i-1].label() {
			t.addNode(child.label())
		}
	}
	n.childrenEnd = uint32(len(t.nodes))
	spare := children[len(children):] // the room behind the children serves all the levels below
	for child := n.children; child < n.childrenEnd; child++ {
		childFirst := uint32(len(t.tokens))
		grandchildren := spare
		for ; len(children) > 0 && children[0].label() == t.labels[child]; children = children[1:] {
			t.tokens = append(t.tokens, children[0].Own()...)
			for i := range children[0].Labels() {
				grandchildren = append(grandchildren, children[0].ChildAt(i))
			}
		}
		t.merge(child, childFirst, grandchildren)
		spare = grandchildren[:0]
	}
	n.end = uint32(len(t.tokens))
	t.nodes[index] = n
}
