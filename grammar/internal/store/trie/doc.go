// Package trie arranges tokens by their bytes, so that those with a common prefix are judged together.
//
// A trie is a prefix tree (E. Fredkin, "Trie memory", 1960). A mask is found by walking one alongside an automaton:
// a byte that the automaton refuses rules out the whole subtree behind it.
//
// # Terms
//
// A [Node] stands for the bytes on the path to it, and a label is the byte that leads to a child. A node's own tokens
// are those that end at it. There may be several, since tokens can have the same bytes. The tokens below it go on.
//
// The trie's order is that of a depth-first walk. In it the tokens of any subtree lie side by side, so that a subtree
// is an offset and a length.
//
// A kind is a class of bytes, such as the digits. Each node knows the [Kinds] that occur below it, and its height. An
// automaton that loops on all those kinds can take the subtree whole, with no walk.
//
// A folded trie files a token under stand-ins: a for any lower-case letter, A for any capital, 0 for any digit, and é
// for most characters beyond ASCII. It is much smaller, and serves any automaton that treats each such group alike.
//
// # An example
//
// The tokens a, ab, a1, b and ba make these two tries:
//
//	Root                           Folded
//	├─ a    own: a                 └─ a    own: a b
//	│  ├─ 1   own: a1                 ├─ 0   own: a1
//	│  └─ b   own: ab                 └─ a   own: ab ba
//	└─ b    own: b
//	   └─ a   own: ba
//
// The order of the first is a, a1, ab, b, ba. Its node b has the offset 3, the height 1, and the one kind "a" below it.
package trie
