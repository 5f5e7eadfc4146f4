package envelope_test

import (
	"fmt"

	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

func ExampleRead() {
	found, _ := envelope.Read(jsonvalue.MustParse(`{
	  "model": "m",
	  "tools": [{"name": "f", "input_schema": {"type": "object"}}, {"type": "web_search"}],
	  "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "integer"}}}}`), schema.Asserts)
	fmt.Println(found.Shape == envelope.Request, found.Others[0].Name)
	fmt.Println(found.Tools[0].Name, found.Tools[0].Input.Pointer(), found.BuiltIns[0].Pointer())
	fmt.Println(found.Answers[0].Name, found.Answers[0].Schema.Pointer())

	_, err := envelope.Read(jsonvalue.MustParse(`{"tools": [7]}`), schema.Asserts)
	fmt.Println(err)
	// Output:
	// true model
	// f /tools/0/input_schema /tools/1
	// a /response_format/json_schema/schema
	// /tools/0: expected a tool, found a number
}
