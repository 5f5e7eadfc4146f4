package jsonvalue_test

import (
	"fmt"

	"logitgate/internal/spec/jsonvalue"
)

func ExampleValue_At() {
	reply := jsonvalue.MustParse(`{"usage": {"total_tokens": 12, "details": null}}`)
	fmt.Println(reply.At("usage", "total_tokens").AsInteger())
	fmt.Println(reply.At("usage", "details", "cached_tokens").AsInteger())
	// Output:
	// 12 true
	// 0 false
}

func ExampleValue_With() {
	request := jsonvalue.NewObject("model", "small", "n", jsonvalue.NewInteger(2))
	fmt.Println(request.With("model", jsonvalue.NewString("large")).Without("n").Compact())
	fmt.Println(request.Compact())
	// Output:
	// {"model":"large"}
	// {"model":"small","n":2}
}

func ExamplePointerTo() {
	fmt.Println(jsonvalue.PointerTo("/properties", "a/b~", "type"))
	// Output: /properties/a~1b~0/type
}
