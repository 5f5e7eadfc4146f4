package lint_test

import (
	"fmt"

	"logitgate/internal/cli/lint"
	"logitgate/internal/spec/jsonvalue"
)

func ExampleCheck() {
	for _, f := range lint.Check(jsonvalue.MustParse(`{"type": "object", "properties": {"n": {"type": "integer", "maximun": 9}}}`)) {
		fmt.Printf("#%s: %s\n", f.Pointer, f.Rule)
	}
	// Output:
	// #/properties/n/maximun: misspelt-keyword
	// #: missing-required
	// #: open-object
	// #/properties/n: unbounded-number
}
