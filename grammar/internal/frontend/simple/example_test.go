package simple

import (
	"fmt"

	"logitgate/grammar/internal/lowered/cfg/cfgtest"
)

func ExampleParseChoice() {
	fmt.Print(cfgtest.FrontEnd(ParseChoice).Print(`["yes", "no", "yes"]`))
	// Output:
	// start = "no" | "yes"
}
