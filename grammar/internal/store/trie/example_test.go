package trie_test

import (
	"fmt"

	"logitgate/grammar/internal/store/trie"
	"logitgate/vocab"
)

// The two tries of the package's comment.
func Example() {
	tokens := [][]byte{[]byte("a"), []byte("ab"), []byte("a1"), []byte("b"), []byte("ba"), []byte("<stop>")}
	plain, err := vocab.New(tokens, nil, []int32{5})
	if err != nil {
		panic(err)
	}
	v := trie.NewVocabulary(plain)
	var show func(node trie.Node, path string)
	show = func(node trie.Node, path string) {
		for _, token := range node.Own() {
			fmt.Printf(" %s:%s", path, v.Bytes(token))
		}
		for i, label := range node.Labels() {
			show(node.ChildAt(i), path+string(label))
		}
	}
	fmt.Print("root")
	show(v.Root, "")
	fmt.Print("\nfolded")
	show(v.Folded, "")

	b, _ := v.Root.Child('b')
	kinds, height := b.Reach()
	fmt.Printf("\nb has the offset %d, the height %d and the kinds %q\n", b.Offset(), height, kinds.Bytes())
	// Output:
	// root a:a a1:a1 ab:ab b:b ba:ba
	// folded a:a a:b a0:a1 aa:ab aa:ba
	// b has the offset 3, the height 1 and the kinds "a"
}
