// Package dialect reads the regular expressions of Python, Rust and JavaScript, for regex specs and grammars.
package dialect

import (
	"errors"

	"logitgate/grammar/internal/regex/dialect/rewrite"
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// A Regex is an expression in the strict spelling that package pattern reads. Making one needs no store, so
// a front end can do it as it parses.
type Regex string

// Whole rewrites an expression that is to match a whole output.
func Whole(source string) (Regex, *refusal.Error) { return rewritten(rewrite.Whole(source)) }

// Terminal rewrites an expression that is to match a part of an output, under flags such as "is".
func Terminal(source, flags string) (Regex, *refusal.Error) {
	return rewritten(rewrite.Terminal(source, flags))
}

// Work returns what it cost a compile to rewrite source as r. Folding the case of a class can make r far longer.
func Work(source string, r Regex) int { return 2*len(source) + len(r)/4 }

func rewritten(text string, err *refusal.Error) (Regex, *refusal.Error) {
	if err != nil {
		return Regex(text), &refusal.Error{Cause: err.Cause, Message: err.Message}
	}
	return Regex(text), nil
}

// Compile returns the strings that r matches from end to end.
func (r Regex) Compile(exprs *regular.Store) (*regular.Expr, *refusal.Error) {
	expr, err := pattern.Full(exprs, string(r))
	if why, refused := errors.AsType[*refusal.Error](err); refused {
		return nil, &refusal.Error{Cause: why.Cause, Message: why.Message} // a copy, since callers add their place
	}
	return expr, nil
}
