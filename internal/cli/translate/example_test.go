package translate_test

import (
	"fmt"

	"logitgate/internal/cli/translate"
	"logitgate/internal/spec/jsonvalue"
)

func ExampleTranslate() {
	source := jsonvalue.MustParse(`{"type": "object", "allOf": [{"properties": {"id": {"type": "string", "maxLength": 8}}}]}`)
	result, changes, err := translate.Translate(source, "openai")
	if err != nil {
		panic(err)
	}
	fmt.Println(result.At("properties", "id").Compact())
	for _, c := range changes {
		fmt.Println(c.Pointer, c.Effect, c.Cause)
	}
	// Output:
	// {"type":["string","null"],"description":"Also: {\"maxLength\":8}"}
	// /allOf/0 narrows closed
	// /allOf/0/properties/id reshapes optional
	// /allOf/0/properties/id/maxLength widens dropped
}
