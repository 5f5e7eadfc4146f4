package validate_test

import (
	"context"
	"fmt"

	"logitgate/internal/rules/validate"
)

func Example() {
	s, err := validate.Compile(context.Background(), `{"anyOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}`, validate.Closed)
	if err != nil {
		panic(err)
	}
	const text = `{"a": 1, "x": 2}`
	fmt.Println(s.Validate(context.Background(), text))

	mended := s.Receive(context.Background(), text, validate.Hints{})
	fmt.Println(mended.Text, mended.Repairs)
	// Output:
	// /x: this key is not allowed; the declared keys are "a"
	// {"a":1} [{invented_key /x}]
}
