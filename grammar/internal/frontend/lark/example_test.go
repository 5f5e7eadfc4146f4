package lark

import (
	"fmt"

	"logitgate/grammar/internal/lowered/cfg/cfgtest"
)

// The grammar of package ebnf's comment.
func ExampleParse() {
	fmt.Print(cfgtest.FrontEnd(Parse).Print(`
		start: NUMBER ("," start)?
		NUMBER: /[0-9]+/
		%ignore " "`))
	// Output:
	// start = rule1 rule2
	// rule1 = " "{0,128}
	// rule2 = [0-9]+ rule1 ("," rule1 rule2)?
}
