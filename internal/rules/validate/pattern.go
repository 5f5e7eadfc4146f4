package validate

import (
	"errors"
	"time"

	"github.com/dlclark/regexp2"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

const (
	// maxBacktrackingSource is the engine's bound on a pattern.
	maxBacktrackingSource = 64 << 10
	// backtrackingTime stops one match that has gone exponential. It also bounds that match's memory.
	backtrackingTime = 250 * time.Millisecond
)

var errPatternTime = errors.New("the schema's patterns take too long")

// A pattern searches a string, unless that takes too long.
type pattern func(text string, deadline time.Time) (bool, error)

// compilePatterns adds the patterns of one subschema to those of s.
func (s *Schema) compilePatterns(sub *schema.Schema, deadline time.Time) error {
	var sources []string
	if sub.Strings != nil && sub.Strings.Pattern != "" {
		sources = append(sources, sub.Strings.Pattern)
	}
	if sub.Objects != nil {
		for _, property := range sub.Objects.PatternProperties {
			sources = append(sources, property.Name)
		}
	}
	for _, source := range sources {
		if s.patterns[source] != nil {
			continue
		}
		if time.Now().After(deadline) {
			return refusal.New(refusal.TooLarge, refusal.At(sub.Pointer()), "%v", errPatternTime)
		}
		p, err := compilePattern(source)
		if err != nil {
			err.Pointer = sub.Pointer()
			return err
		}
		s.patterns[source] = p
	}
	return nil
}

// compilePattern uses the engine where it can, and otherwise a backtracking matcher with a limit on its time.
func compilePattern(source string) (pattern, *refusal.Error) {
	g, err := compileMasks(jsonvalue.NewObject("type", "string", "pattern", source).Compact(), Open)
	why, refused := errors.AsType[*grammar.Error](err)
	switch {
	case !refused:
		return func(text string, deadline time.Time) (bool, error) {
			return accepts(g, jsonvalue.AppendQuoted(nil, text), deadline)
		}, nil
	case why.Cause == grammar.Unsatisfiable:
		return func(string, time.Time) (bool, error) { return false, nil }, nil
	case why.Cause == grammar.Malformed:
		return nil, &refusal.Error{Cause: refusal.Malformed, Message: why.Message}
	case len(source) > maxBacktrackingSource:
		return nil, &refusal.Error{Cause: refusal.TooLarge, Message: why.Message}
	}
	// What no mask can enforce, such as a backreference, is a reason to choose the soft mode.
	re, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, &refusal.Error{Cause: refusal.Unsupported, Message: why.Message}
	}
	re.MatchTimeout = backtrackingTime
	return func(text string, deadline time.Time) (bool, error) {
		matched, err := re.MatchString(text)
		if err != nil || time.Now().After(deadline) {
			return false, errPatternTime
		}
		return matched, nil
	}, nil
}
