package grammar_test

import (
	"fmt"
	"log"

	"logitgate/grammar"
	"logitgate/vocab"
)

func Example() {
	v, err := vocab.New([][]byte{[]byte("<end>"), []byte(`"`), []byte(`"re`), []byte(`d"`), []byte("blue")}, nil, []int32{0})
	if err != nil {
		log.Fatal(err)
	}
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: `{"enum": ["red", "blue"]}`})
	if err != nil {
		log.Fatal(err)
	}
	g, err := grammar.NewCompiler(v, 0).Compile(source)
	if err != nil {
		log.Fatal(err)
	}
	m := g.Start()
	for _, token := range []int32{2, 3, 0} {
		allowed, err := m.Mask()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(allowed.AppendTokens(nil))
		if m, err = m.Advance(token); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// [1 2]
	// [3]
	// [0]
}
