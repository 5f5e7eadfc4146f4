package earley_test

import (
	"fmt"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/machine/earley"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/vocab"
)

// tokens is the vocabulary of the examples. The first is its stop token, and the second a special token.
var tokens = []string{"<stop>", "<call>", "[", "]", "]]", "[a", "a", "b", "ab", "b]", "b]]"}

// newShared returns the stores that all grammars of that vocabulary share.
func newShared() *jsonmachine.Shared {
	var spellings [][]byte
	for _, token := range tokens {
		spellings = append(spellings, []byte(token))
	}
	v, err := vocab.New(spellings, []int32{1}, []int32{0})
	if err != nil {
		panic(err)
	}
	const budget = 1 << 20
	return &jsonmachine.Shared{
		Leaves: leaf.NewStore(trie.NewVocabulary(v), regular.NewStore(budget), budget),
		Masks:  recipe.NewStore(v.Size(), budget),
		Memos:  memo.NewPool(budget),
	}
}

func compile(shared *jsonmachine.Shared, root *cfg.Node) (*earley.Machine, earley.State) {
	m, starts, err := earley.Compile(shared, earley.Grammar{Roots: []*cfg.Node{root}})
	if err != nil {
		panic(err)
	}
	return m, starts[0]
}

// lists returns the grammar list = "[" list "]" | [a-z]+.
func lists(x *regular.Store) *cfg.Node {
	word := cfg.Text(x.Repeat(x.Class(regular.Range{Lo: 'a', Hi: 'z'}), 1, regular.Unbounded))
	list := cfg.Rule()
	list.Define(cfg.Choice(cfg.Sequence(cfg.Text(x.Literal("[")), list, cfg.Text(x.Literal("]"))), word))
	return list
}

func allowed(m *earley.Machine, s earley.State) (spellings []string) {
	mask, err := m.Mask(s, work.NewCall())
	if err != nil {
		panic(err)
	}
	for _, token := range mask.AppendTokens(nil) {
		spellings = append(spellings, tokens[token])
	}
	return spellings
}

// The grammar and the output of the package's comment. A token may span terminals, as "b]" does.
func Example() {
	shared := newShared()
	m, start := compile(shared, lists(shared.Leaves.Exprs))
	for _, prefix := range []string{"[", "[a", "[[a", "[ab]", "[]"} {
		s, ok, _ := m.Feed(start, []byte(prefix), work.NewCall())
		if !ok {
			fmt.Printf("%-4s is refused\n", prefix)
			continue
		}
		fmt.Printf("%-4s allows %q\n", prefix, allowed(m, s))
	}
	// Output:
	// [    allows ["[" "[a" "a" "b" "ab" "b]"]
	// [a   allows ["]" "a" "b" "ab" "b]"]
	// [[a  allows ["]" "]]" "a" "b" "ab" "b]" "b]]"]
	// [ab] allows ["<stop>"]
	// []   is refused
}

// Prefixes that lead to one configuration share its mask.
func ExampleState_Knows() {
	shared := newShared()
	m, start := compile(shared, lists(shared.Leaves.Exprs))
	short, _, _ := m.Feed(start, []byte("[a"), work.NewCall())
	long, _, _ := m.Feed(start, []byte("[abba"), work.NewCall())
	fmt.Println(long.Knows())
	allowed(m, short)
	fmt.Println(long.Knows())
	// Output:
	// false
	// true
}

// A token that the grammar names matches as itself, and its spelling does not.
func ExampleMachine_FeedControl() {
	const call = 1
	shared := newShared()
	m, start := compile(shared, cfg.Sequence(cfg.Token(call), cfg.Text(shared.Leaves.Exprs.Literal("[ab]"))))
	fmt.Printf("%q\n", allowed(m, start))
	_, asText, _ := m.Feed(start, []byte(tokens[call]), work.NewCall())
	s, asToken, _ := m.FeedControl(start, call, work.NewCall())
	fmt.Println(asText, asToken)
	fmt.Printf("%s\n", m.Forced(s, 100, work.NewCall()))
	// Output:
	// ["<call>"]
	// false true
	// [ab]
}

// A planner turns a finisher's suggestions into the tokens of a short ending.
func ExampleFinisher() {
	shared := newShared()
	m, start := compile(shared, lists(shared.Leaves.Exprs))
	budget := work.Budget(work.PerStep)
	planner := witness.NewPlanner(earley.NewFinisher(m, &budget), shared.Leaves.Vocabulary, shared.Memos, nil)
	s, _, _ := m.Feed(start, []byte("[["), work.NewCall())
	for w, _ := planner.From(s, &budget); w.Tokens > 0; w = w.Rest {
		fmt.Println(tokens[w.First])
	}
	// Output:
	// a
	// ]]
}
