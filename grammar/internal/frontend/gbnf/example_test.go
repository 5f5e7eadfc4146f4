package gbnf

import (
	"fmt"

	"logitgate/grammar/internal/lowered/cfg/cfgtest"
)

func ExampleParse() {
	fmt.Print(cfgtest.FrontEnd(Parse).Print(`
		root ::= "(" item* ")"
		item ::= root | "yes" | "no"`))
	// Output:
	// start = "(" rule1* ")"
	// rule1 = start | "no" | "yes"
}
