package leaf_test

import (
	"fmt"
	"slices"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/vocab"
)

// newStore returns a store for a vocabulary of the given tokens, and a stop token.
func newStore(tokens ...string) *leaf.Store { return newStoreOf(1<<20, tokens...) }

func newStoreOf(bytes int64, tokens ...string) *leaf.Store {
	var spellings [][]byte
	for _, token := range append(tokens, "<stop>") {
		spellings = append(spellings, []byte(token))
	}
	v, err := vocab.New(spellings, nil, []int32{int32(len(tokens))})
	if err != nil {
		panic(err)
	}
	return leaf.NewStore(trie.NewVocabulary(v), regular.NewStore(bytes), bytes)
}

func printSummary(s *leaf.Store, summary *leaf.Summary, exits []trie.Node) {
	for _, token := range slices.Sorted(slices.Values(summary.Sparse)) {
		fmt.Printf("%s stays inside\n", s.Vocabulary.Bytes(token))
	}
	for _, exit := range exits {
		printRemainders(s, exit, "")
	}
}

func printRemainders(s *leaf.Store, node trie.Node, remainder string) {
	for i, label := range node.Labels() {
		child, longer := node.ChildAt(i), remainder+string(label)
		for _, token := range child.Own() {
			fmt.Printf("%s leaves with %s\n", s.Vocabulary.Bytes(token), longer)
		}
		printRemainders(s, child, longer)
	}
}

// The string of the package's comment, which has at most three lower-case letters.
func Example() {
	s := newStore(`a`, `abc`, `a"`, `abcd`, `1`, `a",`, `"}`)
	letters := s.Exprs.Repeat(s.Exprs.Class(regular.Range{Lo: 'a', Hi: 'z'}), 0, regular.Unbounded)
	inside, _ := s.Step(s.String(letters, 0, 3, false), '"', work.NewCall())
	summary := s.Summary(inside, s.Vocabulary.Root, work.NewCall())
	printSummary(s, summary, summary.Exits)
	// Output:
	// a stays inside
	// abc stays inside
	// a" stays inside
	// "} leaves with }
	// a", leaves with ,
}

// A byte is refused as soon as no character of the expression can come of it, even within an escape.
func ExampleStore_Step() {
	s := newStore()
	start := s.String(s.Exprs.Class(regular.Range{Lo: 'à', Hi: 'ï'}), 0, regular.Unbounded, false)
	for _, text := range []string{`"é"`, `"\u00e9"`, `"\u00f1"`, `"\n"`} {
		c, taken := start, 0
		for ; taken < len(text); taken++ {
			next, ok := s.Step(c, text[taken], work.NewCall())
			if !ok {
				break
			}
			c = next
		}
		fmt.Println(text[:taken], c.Accepting())
	}
	// Output:
	// "é" true
	// "\u00e9" true
	// "\u00 false
	// "\ false
}

// Bounds that no token can reach make no difference, so such cursors share a summary.
func ExampleStore_Clamp() {
	s := newStore("a", "abc")
	summaryUpTo := func(most int) *leaf.Summary {
		inside, _ := s.Step(s.String(s.Exprs.Anything(), 0, most, false), '"', work.NewCall())
		return s.Summary(inside, s.Vocabulary.Root, work.NewCall())
	}
	fmt.Println(summaryUpTo(500) == summaryUpTo(3), summaryUpTo(3) == summaryUpTo(2))
	// Output: true false
}

// A text has no closing quote, so a token may leave it at several points.
func ExampleStore_TextExits() {
	s := newStore("aa", "aab", "ac")
	start := s.Text(s.Exprs.Repeat(s.Exprs.Literal("a"), 1, regular.Unbounded))
	followers, budget := trie.SetOf("ab"), work.Budget(work.PerStep)
	root := s.Vocabulary.Root
	printSummary(s, s.TextSummary(start, root, &budget), s.TextExits(start, root, &followers, &budget))
	// Output:
	// aa stays inside
	// aab leaves with ab
	// aab leaves with b
}
