package eval

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"logitgate/internal/spec/jsonvalue"
)

// An expected value is a pattern: plain JSON, in which an object of one of these members is an operator.
const (
	anyOf    = "$any"      // one of a list of patterns
	optional = "$optional" // a member that may be absent
	like     = "$like"     // a string, whatever its case, blanks and separators
)

func checkPattern(pattern *jsonvalue.Value) error {
	for v := range pattern.All() {
		for _, m := range v.Members {
			switch {
			case m.Name != anyOf && m.Name != optional && m.Name != like:
			case len(v.Members) > 1:
				return fmt.Errorf("%s: %s must be its object's only member", v.Pointer(), m.Name)
			case m.Name == anyOf && m.Value.Kind != jsonvalue.Array:
				return fmt.Errorf("%s: %s takes an array", v.Pointer(), anyOf)
			case m.Name == like && m.Value.Kind != jsonvalue.String:
				return fmt.Errorf("%s: %s takes a string", v.Pointer(), like)
			}
		}
	}
	return nil
}

// A matcher says how closely a value must follow a pattern.
type matcher struct {
	extraKeys bool // an object may have members that the pattern lacks
}

// matches reports whether a value follows a pattern. It takes nil for an absent value.
func (m matcher) matches(pattern, v *jsonvalue.Value) bool {
	if inner := pattern.Get(optional); inner != nil {
		return v == nil || m.matches(inner, v)
	}
	if options := pattern.Get(anyOf); options != nil {
		return slices.ContainsFunc(options.Items, func(option *jsonvalue.Value) bool { return m.matches(option, v) })
	}
	if v == nil {
		return false
	}
	if text := pattern.Get(like); text != nil {
		return v.Kind == jsonvalue.String && loose(v.Text) == loose(text.Text)
	}
	switch {
	case pattern.Kind != v.Kind:
		return spells(pattern, v) || spells(v, pattern) // types are the schema's business
	case v.Kind == jsonvalue.Array:
		return slices.EqualFunc(pattern.Items, v.Items, m.matches)
	case v.Kind == jsonvalue.Object:
		differs := func(member jsonvalue.Member) bool { return !m.matches(member.Value, v.Get(member.Name)) }
		extra := func(member jsonvalue.Member) bool { return pattern.Get(member.Name) == nil }
		return !slices.ContainsFunc(pattern.Members, differs) && (m.extraKeys || !slices.ContainsFunc(v.Members, extra))
	}
	return jsonvalue.Equal(pattern, v)
}

// spells reports whether a string holds a number or a boolean, as "18" does 18.
func spells(text, v *jsonvalue.Value) bool {
	isNumberOrBoolean := v.Is(jsonvalue.Number) || v.Is(jsonvalue.True) || v.Is(jsonvalue.False)
	if !text.Is(jsonvalue.String) || !isNumberOrBoolean {
		return false
	}
	inner, err := jsonvalue.Parse(text.Text)
	return err == nil && jsonvalue.Equal(inner, v)
}

// pairs reports whether each pattern has a value of its own, in any order. A value may fit several patterns, so an
// earlier pair gives way where it can.
func (m matcher) pairs(patterns, values []*jsonvalue.Value) bool {
	if len(patterns) != len(values) {
		return false
	}
	// This is bipartite matching by augmenting paths.
	holders := make([]*jsonvalue.Value, len(values)) // the pattern that has each value so far
	var assign func(pattern *jsonvalue.Value, tried []bool) bool
	assign = func(pattern *jsonvalue.Value, tried []bool) bool {
		for i, v := range values {
			if tried[i] || !m.matches(pattern, v) {
				continue
			}
			tried[i] = true
			if holders[i] == nil || assign(holders[i], tried) {
				holders[i] = pattern
				return true
			}
		}
		return false
	}
	for _, pattern := range patterns {
		if !assign(pattern, make([]bool, len(values))) {
			return false
		}
	}
	return true
}

// loose compares strings as the Berkeley Function Calling Leaderboard does.
func loose(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" ,./-_*^", r) {
			return -1
		}
		if r == '\'' {
			return '"'
		}
		return unicode.ToLower(r)
	}, text)
}
