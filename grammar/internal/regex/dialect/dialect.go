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
