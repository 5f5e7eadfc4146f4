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
	// start = " "{0,128} rule1
	// rule1 = [0-9]+ " "{0,128} ("," " "{0,128} rule1)?
}
