package grammar

import (
	"slices"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/work"
)

// AfterText returns the matcher after some bytes, if they can continue the output. Bytes are not tokens, so the
// result has no token budget: it serves to look ahead, and Advance to follow an output.
func (m Matcher) AfterText(text []byte) (_ Matcher, ok bool) {
	if m.finished {
		return m, false
	}
	next := m
	next.budget = nil
	for _, b := range text { // byte by byte, so that the caller's text can stay on its stack
		if !next.feedByte(b) {
			return m, false
		}
	}
	return next, true
}

// NextValue reports whether a value of a JSON Schema may begin here. If the schema allows only a list of
// scalars, members has their JSON texts, sorted.
func (m Matcher) NextValue() (members []string, ok bool) {
	values := m.awaited()
	return membersOf(values), len(values) > 0
}

// membersOf returns the JSON texts of the values, sorted, if they are only lists of scalars.
func membersOf(values []*normal.Value) (members []string) {
	for _, v := range values {
		if !isListed(v) {
			return nil
		}
		members = append(members, v.Literals...)
		for _, set := range v.Numbers {
			for _, number := range set.Values {
				members = append(members, number.String())
			}
		}
	}
	slices.Sort(members)
	return slices.Compact(members)
}

// isListed reports whether v has only scalars that its schema lists one by one.
func isListed(v *normal.Value) bool {
	for _, set := range v.Numbers {
		if set.Values == nil {
			return false
		}
	}
	return len(v.Texts)+len(v.Arrays)+len(v.Objects) == 0
}

// awaited returns the sets of values of which one may begin here, or none if that is too much work to tell.
func (m Matcher) awaited() []*normal.Value {
	defer work.Recover(new(error))
	return m.grammar.machine.awaited(m.state, m.effort)
}
