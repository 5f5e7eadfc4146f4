package witness_test

import (
	"fmt"

	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
	"logitgate/vocab"
)

// brackets is the language of balanced brackets as a witness.Machine. A state is the number that are open.
type brackets struct{}

func (brackets) Key(open int) int                   { return open }
func (brackets) Accepts(open int) bool              { return open == 0 }
func (brackets) Relax(open int) int                 { return open }
func (brackets) Verbatim(int) bool                  { return true }
func (brackets) Controls(int, *work.Budget) []int32 { return nil }
func (brackets) IsControl(int32) bool               { return false }

func (brackets) Dropped(texts []string, _ int) []string  { return texts }
func (brackets) Fillers(int, *work.Budget) (uint64, int) { return 0, 0 }
func (brackets) Ceiling(open int, _ *work.Budget) int    { return open + len("((") }

func (brackets) Detach(int, *work.Budget) (_ witness.Detached[int], ok bool) { return }

func (brackets) Step(open int, symbol witness.Symbol, _ *work.Budget) (next int, ok, unsure bool) {
	if symbol == '(' {
		return open + 1, true, false
	}
	return open - 1, symbol == ')' && open > 0, false
}

func (brackets) Suggest(text []witness.Symbol, _ int, _ *work.Budget) []witness.Symbol {
	return append(text, ')')
}

var tokens = [][]byte{[]byte("("), []byte("(("), []byte(")"), []byte("))"), []byte("<stop>")}

func newPlanner(avoided ...int32) *witness.Planner[int, int] {
	v, err := vocab.New(tokens, nil, []int32{4})
	if err != nil {
		panic(err)
	}
	return witness.NewPlanner[int, int](brackets{}, trie.NewVocabulary(v), memo.NewPool(1<<20), avoided)
}

func spell(w *witness.Witness) (spellings [][]byte) {
	for ; w.Tokens > 0; w = w.Rest {
		spellings = append(spellings, tokens[w.First])
	}
	return spellings
}

// The survey of the package's comment, in which two brackets are open.
func Example() {
	const open = 2
	planner := newPlanner()
	allowed := mask.Of(len(tokens), 0, 1, 2, 3)
	for _, token := range allowed.AppendTokens(nil) {
		w, _ := planner.After(open, token, work.NewCall())
		fmt.Printf("%-2s costs %d: %q\n", tokens[token], w.Tokens, spell(w))
	}
	for room := range int32(3) {
		fmt.Printf("room for %d:", room)
		narrowed, _ := planner.Narrow(open, allowed, room, work.NewCall())
		for _, token := range narrowed.AppendTokens(nil) {
			fmt.Printf(" %s", tokens[token])
		}
		fmt.Println()
	}
	// Output:
	// (  costs 2: ["))" ")"]
	// (( costs 2: ["))" "))"]
	// )  costs 1: [")"]
	// )) costs 0: []
	// room for 0: ))
	// room for 1: ) ))
	// room for 2: ( (( ) ))
}

// A witness does without the avoided tokens, even if it is longer for it.
func ExampleNewPlanner() {
	w, _ := newPlanner().From(4, work.NewCall())
	fmt.Printf("%q\n", spell(w))
	w, _ = newPlanner(3).From(4, work.NewCall())
	fmt.Printf("%q\n", spell(w))
	// Output:
	// ["))" "))"]
	// [")" ")" ")" ")"]
}
