package number_test

import (
	"fmt"

	"logitgate/grammar/internal/regex/number"
	"logitgate/internal/spec/decimal"
)

// The set of the package's comment: the multiples of 25 from 250 to 400.
func Example() {
	integer := func(digits string) decimal.Decimal { return decimal.New(false, digits, len(digits)) }
	set := number.Set{
		Min:        &number.Bound{Value: integer("250")},
		Max:        &number.Bound{Value: integer("400")},
		MultipleOf: new(integer("25")),
		Bare:       true,
	}
	for _, text := range []string{"1", "3", "33", "32", "325"} {
		prefix, taken := set.Start(), true
		for i := 0; taken && i < len(text); i++ {
			prefix, taken = prefix.Step(text[i], func(int) {})
		}
		fmt.Printf("%s: taken %t, accepting %t\n", text, taken, taken && prefix.Accepting())
	}
	// Output:
	// 1: taken false, accepting false
	// 3: taken true, accepting false
	// 33: taken false, accepting false
	// 32: taken true, accepting false
	// 325: taken true, accepting true
}
