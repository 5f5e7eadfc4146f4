package validate

import (
	"context"
	"errors"
	"time"

	"github.com/dlclark/regexp2"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

const (
	// bytesPerPattern is about what one takes besides its grammar.
	bytesPerPattern = 2048
	// maxBacktrackingSource is the engine's bound on a pattern.
	maxBacktrackingSource = 64 << 10
	// backtrackingTime stops one match that has gone exponential. It also bounds that match's memory.
	backtrackingTime = 250 * time.Millisecond
)

var errPatternTime = errors.New("the schema's patterns take too long")

// A pattern searches a string, unless that takes too long.
type pattern func(ctx context.Context, text string, deadline time.Time) (bool, error)

// compilePatterns adds the patterns of one subschema to those of s.
func (s *Schema) compilePatterns(ctx context.Context, sub *schema.Schema, deadline time.Time) error {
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
		p, err := s.compilePattern(ctx, source)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			err.Pointer = sub.Pointer()
			return err
		}
		s.patterns[source] = p
		s.patternBytes += bytesPerPattern
	}
	return nil
}

// compilePattern uses the engine where it can, and otherwise a backtracking matcher with a limit on its time.
// Its results mean nothing if ctx has ended.
func (s *Schema) compilePattern(ctx context.Context, source string) (pattern, *refusal.Error) {
	g, err := compileMasks(ctx, s.engine, jsonvalue.NewObject("type", "string", "pattern", source).Compact(), Open)
	why, refused := errors.AsType[*grammar.Error](err)
	switch {
	case ctx.Err() != nil:
		return nil, nil
	case !refused:
		s.patternBytes += g.Footprint()
		return func(ctx context.Context, text string, deadline time.Time) (bool, error) {
			return accepts(ctx, g, jsonvalue.AppendQuoted(nil, text), deadline)
		}, nil
	case why.Cause == grammar.Unsatisfiable:
		return func(context.Context, string, time.Time) (bool, error) { return false, nil }, nil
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
	return func(_ context.Context, text string, deadline time.Time) (bool, error) {
		matched, err := re.MatchString(text)
		if err != nil || time.Now().After(deadline) {
			return false, errPatternTime
		}
		return matched, nil
	}, nil
}
