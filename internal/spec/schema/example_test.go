package schema_test

import (
	"fmt"

	"logitgate/internal/spec/schema"
)

func ExampleParse() {
	document, err := schema.Parse(`{"name": "answer", "schema": {
	  "type": "object",
	  "properties": {"a": {"$ref": "#/$defs/n"}, "b": {"type": "integer", "maximun": 9}},
	  "$defs": {"n": {"type": "integer"}}}}`)
	if err != nil {
		panic(err)
	}
	properties := document.Root.Objects.Properties
	fmt.Println(document.Count, "schemas; a refers to b:", properties[0].Schema.Ref == properties[1].Schema)
	note := document.Notes[0]
	fmt.Println(note.Pointer, note.Code == schema.MisspeltKeyword, note.Meant)
	// Output:
	// 3 schemas; a refers to b: true
	// /schema/properties/b/maximun true maximum
}

func ExampleSchema_All() {
	document, _ := schema.Parse(`{"anyOf": [{"type": "null"}, {"items": {"$ref": "#"}}]}`)
	for s := range document.Root.All() {
		fmt.Printf("#%s: %d in place, %d inside\n", s.Pointer(), len(s.InPlace()), len(s.Children()))
	}
	// Output:
	// #: 2 in place, 0 inside
	// #/anyOf/0: 0 in place, 0 inside
	// #/anyOf/1: 0 in place, 1 inside
	// #/anyOf/1/items: 1 in place, 0 inside
}

func ExampleSchema_CheckCycles() {
	for _, text := range []string{`{"items": {"$ref": "#"}}`, `{"items": {"not": {"$ref": "#/items"}}}`} {
		document, _ := schema.Parse(text)
		fmt.Println(document.Root.CheckCycles())
	}
	// Output:
	// <nil>
	// /items: this cycle of references enters no property or item
}
