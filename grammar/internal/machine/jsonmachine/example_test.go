package jsonmachine

import (
	"fmt"
	"log"
	"slices"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/schema"
	"logitgate/vocab"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// compile returns the machine of a schema in compact JSON, for a vocabulary of the tokens and the stop token <end>.
func compile(schemaText string, tokens ...string) *Machine {
	spellings := [][]byte{[]byte("<end>")}
	for _, token := range tokens {
		spellings = append(spellings, []byte(token))
	}
	v := must(vocab.New(spellings, nil, []int32{0}))
	const bytes = 1 << 24
	shared := &Shared{
		Leaves: leaf.NewStore(trie.NewVocabulary(v), regular.NewStore(bytes), bytes),
		Masks:  recipe.NewStore(v.Size(), bytes),
		Memos:  memo.NewPool(bytes),
	}
	document := must(schema.Parse(schemaText))
	values := must(normal.Normalize(document.Root, shared.Leaves.Exprs, normal.Options{}, nil))
	return New(shared, values.Root, Compact, false)
}

// after returns the state after a text.
func after(m *Machine, text string) *State {
	s := m.Start()
	if !must(m.Feed(&s, []byte(text), work.NewCall())) {
		log.Fatalf("%s is refused", text)
	}
	return &s
}

func spell(m *Machine, tokens []int32) (spellings []string) {
	for _, token := range slices.Sorted(slices.Values(tokens)) {
		spellings = append(spellings, string(m.Leaves.Vocabulary.Bytes(token)))
	}
	return spellings
}

func allowedAfter(m *Machine, text string) []string {
	return spell(m, must(m.Allowed(after(m, text), work.NewCall())).Mask.AppendTokens(nil))
}

// This is the mask that the package comment follows step by step.
func ExampleMachine_Allowed() {
	m := compile(`{"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}`,
		`{"`, `id`, `":"`, `a`, `ab`, `b"`, `"}`, `",`)
	s := after(m, `{"id":"`)

	summary := m.Leaves.Summary(s.reading.cursor, m.Leaves.Vocabulary.Root, work.NewCall())
	fmt.Println("inside the string:", spell(m, summary.Sparse))
	for _, exit := range summary.Exits {
		fmt.Println("below an exit:", spell(m, exit.Below()))
	}
	fmt.Println("mask:", allowedAfter(m, `{"id":"`))
	fmt.Println("known after ab:", m.KnowsMask(after(m, `{"id":"ab`)))
	fmt.Println("at the end:", allowedAfter(m, `{"id":"ab"}`))
	// Output:
	// inside the string: [{" id a ab b"]
	// below an exit: [":" "} ",]
	// mask: [{" id a ab b" "}]
	// known after ab: true
	// at the end: [<end>]
}

// A key must not come twice, and only a text that is the start of a taken one needs a mask of its own.
func ExampleMachine_Allowed_freeKeys() {
	m := compile(`{"type": "object", "additionalProperties": {"const": 1}}`, `a`, `b`, `"`, `":`, `b"`, `bb"`)
	fmt.Println(allowedAfter(m, `{"ab":1,"a`))
	fmt.Println(allowedAfter(m, `{"ab":1,"ab`))
	fmt.Println(allowedAfter(m, `{"ab":1,"b`))
	fmt.Println(m.KnowsMask(after(m, `{"ab":1,"bab`)))
	// Output:
	// [a b " ": bb"]
	// [a b b" bb"]
	// [a b " ": b" bb"]
	// true
}

// The alternatives of an anyOf are threads of one frame, until a key or a value tells them apart.
func ExampleMachine_Feed() {
	m := compile(`{"anyOf": [
		{"type": "object", "properties": {"kind": {"const": "cat"}, "lives": {"type": "integer"}}, "required": ["kind", "lives"]},
		{"type": "object", "properties": {"kind": {"const": "cow"}}, "required": ["kind"]}]}`, `a`)
	for _, text := range []string{`{`, `{"kind":"c`, `{"kind":"cat"`} {
		fmt.Println(text, len(after(m, text).frame.threads))
	}
	fmt.Println(must(m.Feed(after(m, `{"kind":"cat"`), []byte("}"), work.NewCall())))
	// Output:
	// { 2
	// {"kind":"c 2
	// {"kind":"cat" 1
	// false
}

func ExampleFinisher_Ending() {
	m := compile(`{"type": "object", "required": ["b"],
		"properties": {"a": {"type": "integer", "minimum": 100}, "b": {"type": "string"}}}`, `a`)
	effort := work.Budget(work.PerStep)
	ending, ok := NewFinisher(m, &effort).Ending(*after(m, `{"a":1`), &effort)
	fmt.Println(string(ending), ok)
	// Output: 00,"b":""} true
}
