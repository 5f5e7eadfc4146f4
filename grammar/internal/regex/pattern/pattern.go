// Package pattern reads ECMA-262 regular expressions, the dialect of JSON Schema.
//
// A pattern is read as with the u flag. One that is invalid with it is read by the laxer rules of Annex B, though still
// over code points, unless it has a spelling of Python's or Rust's. Backreferences are refused.
//
// parse.go, class.go and property.go read a pattern into a tree, and lower.go turns that into an expression. In JSON
// Schema a pattern may match anywhere in a string, so [Search] reads "ab" as .*ab.*, and "^ab" as ab.*.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/dialect/rewrite"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

const (
	// maxSourceBytes is far above patterns that people write, and bounds the work of reading one.
	maxSourceBytes = 64 << 10
	// maxNesting bounds the recursion here and in derivatives.
	maxNesting = 100
	// maxForks bounds the alternatives and repeats: one state can cost their square.
	maxForks = 4096
	// maxCounters bounds how deep counted repeats nest, since each can double the size of a state.
	maxCounters = 8
	// maxRanges bounds what short names such as \p{L}, with 700 ranges, can expand to.
	maxRanges = 1 << 18
	// maxCount is the largest bound of a repeat: no output is longer, and twice it still fits 32 bits.
	maxCount = 1<<30 - 1
	// maxQuoteBytes keeps an error readable.
	maxQuoteBytes = 40

	// byteWork and propertyWork are the steps of reading a byte, and a name such as \p{L}, for the store's meter.
	byteWork, propertyWork = 20, 2000
)

// Search returns the expression for the whole strings in which source matches somewhere. Its errors are *refusal.Error.
func Search(s *regular.Store, source string) (*regular.Expr, error) {
	build := func() (*regular.Expr, error) { return compile(s, source, open) }
	return s.Named(regular.Name{Kind: "search", Text: source}, build)
}

// Full returns the expression for the strings that source matches from end to end. Its errors are *refusal.Error.
func Full(s *regular.Store, source string) (*regular.Expr, error) {
	build := func() (*regular.Expr, error) { return compile(s, source, edge) }
	return s.Named(regular.Name{Kind: "full", Text: source}, build)
}

func compile(s *regular.Store, source string, ends side) (*regular.Expr, error) {
	if len(source) > maxSourceBytes {
		message := fmt.Sprintf("the pattern has %d bytes; the limit is %d", len(source), maxSourceBytes)
		return nil, &refusal.Error{Cause: refusal.TooLarge, Message: message}
	}
	if !utf8.ValidString(source) {
		return nil, &refusal.Error{Cause: refusal.Malformed, Message: "the pattern is not valid UTF-8"}
	}
	s.Charge(byteWork*len(source) + propertyWork*(strings.Count(source, `\p`)+strings.Count(source, `\P`)))
	tree, err := parseAnyDialect(source)
	if err != nil {
		return nil, err
	}
	return lower(s, tree, ends, ends), nil
}

// foreign finds \A, \Z, \z, \x{…}, (?P<…>, inline flags, {,n} and [:alpha:], outside other escapes.
// Annex B would misread most of them as plain text: \Aab\Z as "AabZ".
var foreign = regexp.MustCompile(`(?s)^(?:[^\\]|\\.)*?(?:\\[AZz]|\\x\{|\(\?P<|\(\?[a-z-]+[:)]|\{,\d+\}|\[:[a-z]+:\])`)

// parseAnyDialect tries the strict reading first. What that refuses is read as Python's or Rust's if it looks so,
// and otherwise by Annex B.
func parseAnyDialect(source string) (*node, error) {
	tree, err := parse(source, true)
	why, refused := errors.AsType[*refusal.Error](err)
	switch {
	case !refused || why.Cause == refusal.TooLarge:
		return tree, err
	case foreign.MatchString(source):
		return parseForeign(source)
	case why.Cause == refusal.Unsupported:
		return nil, err // it is valid, so the laxer rules do not apply
	}
	return parse(source, false)
}

func parseForeign(source string) (*node, error) {
	strict, err := rewrite.Whole(source)
	if err != nil {
		return nil, err
	}
	return parse(strict, true)
}
