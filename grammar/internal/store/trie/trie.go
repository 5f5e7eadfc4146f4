package trie

import "bytes"

// A Trie is a prefix tree of tokens, in three flat slices that hold no pointers for the collector to follow. The
// children of a node lie side by side, and so do the tokens of a subtree. It is immutable.
type Trie struct {
	id     uint32
	nodes  []node // the first is the root
	labels []byte // by node: the byte that leads to it
	tokens []int32
}

type node struct {
	children, childrenEnd uint32 // its children are nodes[children:childrenEnd]
	first, below, end     uint32 // tokens[first:below] end here, and tokens[below:end] go on
	height                uint32 // the most bytes by which they go on
	kinds                 Kinds  // of those bytes
}

// A Node is a handle to one node of a trie. Handles can be compared.
type Node struct {
	trie  *Trie
	index uint32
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

// Reach returns the kinds of bytes below n, and its height: the most bytes by which a token goes on.
func (n Node) Reach() (kinds Kinds, height int) {
	at := &n.trie.nodes[n.index]
	return at.kinds, int(at.height)
}

// Offset returns where Own begins in the trie's order, which is that of the root's All.
func (n Node) Offset() int { return int(n.trie.nodes[n.index].first) }

// Root returns the root of n's trie.
func (n Node) Root() Node { return Node{n.trie, 0} }

// Footprint returns the size of n's trie in bytes.
func (n Node) Footprint() int { return 96 + 33*cap(n.trie.nodes) + 4*cap(n.trie.tokens) }
