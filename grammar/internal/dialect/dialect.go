// Package dialect reads the regular expressions of Python, Rust and JavaScript, for regex specs and grammars.
package dialect

import (
	"errors"

	"logitgate/grammar/internal/cfg"
	"logitgate/grammar/internal/dialect/rewrite"
	"logitgate/grammar/internal/pattern"
	"logitgate/grammar/internal/regular"
	"logitgate/internal/schema"
)

// A Regex is a rewritten expression.
type Regex string

// Whole rewrites an expression that is to match a whole output.
func Whole(source string) (Regex, *cfg.Error) { return rewritten(rewrite.Whole(source)) }

// Terminal rewrites an expression that is to match a part of an output, under flags such as "is".
func Terminal(source, flags string) (Regex, *cfg.Error) {
	return rewritten(rewrite.Terminal(source, flags))
}

func rewritten(text string, err *schema.Error) (Regex, *cfg.Error) {
	if err != nil {
		return Regex(text), &cfg.Error{Cause: err.Cause, Message: err.Message}
	}
	return Regex(text), nil
}

// Compile returns the strings that r matches from end to end.
func (r Regex) Compile(exprs *regular.Store) (*regular.Expr, *cfg.Error) {
	expr, err := pattern.Full(exprs, string(r))
	refusal, refused := errors.AsType[*pattern.Error](err)
	if !refused {
		return expr, nil
	}
	cause := schema.Malformed
	if refusal.Unsupported {
		cause = schema.Unsupported
	} else if refusal.TooLarge {
		cause = schema.TooLarge
	}
	return nil, &cfg.Error{Cause: cause, Message: refusal.Message}
}
