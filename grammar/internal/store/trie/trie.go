// Package trie arranges tokens by their bytes.
package trie

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
)

// A Trie is immutable, and holds no pointers below its three slices. The children of a node lie side by
// side, and so do the tokens of a subtree.
type Trie struct {
	id     uint32
	nodes  []node
	labels []byte // the byte that leads to each node
	tokens []int32
}

type node struct {
	children, childrenEnd uint32
	first, below, end     uint32 // tokens[first:below] end here, and tokens[below:end] go on
	height                uint32 // the most bytes by which they go on
	kinds                 Kinds  // of those bytes
}

// A Node is a place in a trie.
type Node struct {
	trie  *Trie
	index uint32
}

// An Entry is a token and the bytes to file it under.
type Entry struct {
	Key   string
	Token int32
}

var lastID atomic.Uint32

func newTrie(nodes, tokens int) *Trie {
	return &Trie{id: lastID.Add(1), nodes: make([]node, 1, nodes+1), labels: make([]byte, 1, nodes+1), tokens: make([]int32, 0, tokens)}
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

func (t *Trie) fill(index uint32, entries []Entry, depth int) {
	n := node{first: uint32(len(t.tokens)), children: uint32(len(t.nodes))}
	for ; len(entries) > 0 && len(entries[0].Key) == depth; entries = entries[1:] {
		t.tokens = append(t.tokens, entries[0].Token)
	}
	for i, entry := range entries {
		if i == 0 || entry.Key[depth] != entries[i-1].Key[depth] {
			t.addNode(entry.Key[depth])
		}
	}
	n.below = uint32(len(t.tokens))
	n.childrenEnd = uint32(len(t.nodes))
	for child := n.children; child < n.childrenEnd; child++ {
		size := 1
		for size < len(entries) && entries[size].Key[depth] == t.labels[child] {
			size++
		}
		t.fill(child, entries[:size], depth+1)
		n.height = max(n.height, t.nodes[child].height+1)
		n.kinds |= t.nodes[child].kinds | kindOf[t.labels[child]]
		if len(entries[0].Key) == depth+1 && isOdd(entries[0].Key) {
			n.kinds |= odd
		}
		entries = entries[size:]
	}
	n.end = uint32(len(t.tokens))
	t.nodes[index] = n
}

func (t *Trie) addNode(label byte) {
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

// merge completes the node whose own tokens begin at first.
func (t *Trie) merge(index, first uint32, children []Node) {
	slices.SortFunc(children, func(a, b Node) int { return int(a.label()) - int(b.label()) })
	n := node{first: first, below: uint32(len(t.tokens)), children: uint32(len(t.nodes)), kinds: odd}
	for i, child := range children {
		if i == 0 || child.label() != children[i-1].label() {
			t.addNode(child.label())
		}
	}
	n.childrenEnd = uint32(len(t.nodes))
	for child := n.children; child < n.childrenEnd; child++ {
		first := uint32(len(t.tokens))
		var next []Node
		for ; len(children) > 0 && children[0].label() == t.labels[child]; children = children[1:] {
			t.tokens = append(t.tokens, children[0].Own()...)
			for i := range children[0].Labels() {
				next = append(next, children[0].ChildAt(i))
			}
		}
		t.merge(child, first, next)
	}
	n.end = uint32(len(t.tokens))
	t.nodes[index] = n
}

func (n Node) label() byte { return n.trie.labels[n.index] }

// ID returns a number that no other node of a live trie has.
func (n Node) ID() uint64 { return uint64(n.trie.id)<<32 | uint64(n.index) }

// Labels returns the bytes that lead to the children, in order.
func (n Node) Labels() []byte {
	at := &n.trie.nodes[n.index]
	return n.trie.labels[at.children:at.childrenEnd]
}

// ChildAt returns the child for the i'th of Labels.
func (n Node) ChildAt(i int) Node { return Node{n.trie, n.trie.nodes[n.index].children + uint32(i)} }

// Child returns the child for a byte, if there is one.
func (n Node) Child(label byte) (Node, bool) {
	i := bytes.IndexByte(n.Labels(), label)
	return n.ChildAt(i), i >= 0
}

// Own returns the tokens that end at n.
func (n Node) Own() []int32 {
	at := &n.trie.nodes[n.index]
	return n.trie.tokens[at.first:at.below]
}

// Below returns the tokens that go on past n.
func (n Node) Below() []int32 {
	at := &n.trie.nodes[n.index]
	return n.trie.tokens[at.below:at.end]
}

// All returns the tokens of Own and Below.
func (n Node) All() []int32 {
	at := &n.trie.nodes[n.index]
	return n.trie.tokens[at.first:at.end]
}

// Reach returns the kinds of bytes below n, and the most of them in one token.
func (n Node) Reach() (Kinds, int) {
	at := &n.trie.nodes[n.index]
	return at.kinds, int(at.height)
}

// Offset returns where Own begins among All of the root.
func (n Node) Offset() int { return int(n.trie.nodes[n.index].first) }

// Root returns the root of n's trie.
func (n Node) Root() Node { return Node{n.trie, 0} }

// Footprint returns the size of n's trie in bytes.
func (n Node) Footprint() int { return 96 + 33*cap(n.trie.nodes) + 4*cap(n.trie.tokens) }
