// Package dialect reads the regular expressions of Python, Rust and JavaScript, for regex specs and grammars.
package dialect

import (
	"errors"
	"regexp"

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
	return compiled(pattern.Full(exprs, string(r)))
}

// lazyMark finds every lazy repeat, and a few other spellings.
var lazyMark = regexp.MustCompile(`[*+?}]\?`)

// MayBeLazy reports whether r may have a lazy repeat.
func (r Regex) MayBeLazy() bool { return lazyMark.MatchString(string(r)) }

// CompileBefore returns the strings of a terminal's r and then rest, where lazy repeats stop as soon as they can.
func (r Regex) CompileBefore(exprs *regular.Store, rest *regular.Expr) (*regular.Expr, *refusal.Error) {
	if _, err := r.Compile(exprs); err != nil {
		return nil, err
	}
	return compiled(pattern.Before(exprs, string(r), rest))
}

func compiled(expr *regular.Expr, err error) (*regular.Expr, *refusal.Error) {
	if why, refused := errors.AsType[*refusal.Error](err); refused {
		return nil, &refusal.Error{Cause: why.Cause, Message: why.Message} // a copy, since callers add their place
	}
	return expr, nil
}
