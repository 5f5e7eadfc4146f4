package main

import (
	"math/rand/v2"
	"testing"
)

func TestValidatorsRejectWrongOutputs(t *testing.T) {
	wrong := []string{
		"", "{}", `{"id_7": {"x": 1}}`, "refund 8", "f7(1 +)", "a_7({})", "<answer>{}</answer>", "</think>{}",
		`<tool_call>{"name": "find", "arguments": {}}</tool_call>`,
	}
	for _, kind := range kinds {
		_, validate, err := kind.make(generator{rand.New(rand.NewPCG(1, 1)), 7})
		if err != nil {
			t.Fatal(err)
		}
		for _, output := range wrong {
			if validate(output) == nil {
				t.Errorf("%s: %q passes", kind.name, output)
			}
		}
	}
}
