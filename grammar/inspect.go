package grammar

import (
	"slices"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/work"
)

// Kind returns the language in which the grammar was written.
func (g *Grammar) Kind() Kind { return g.kind }

// AfterText returns the matcher after some bytes, if they can continue the output. Bytes are not tokens, so the
// result has no token budget: it serves to look ahead, and Advance to follow an output.
func (m Matcher) AfterText(text []byte) (_ Matcher, ok bool) {
	next := m
	next.budget = nil
	if ok, err := next.feed(text); m.finished || !ok || err != nil {
		return m, false
	}
	return next, true
}

// NextValue reports whether a value of a JSON Schema may begin here. If the schema allows only a list of
// scalars, members has their JSON texts, sorted.
func (m Matcher) NextValue() (members []string, ok bool) {
	values := m.awaited()
	for _, v := range values {
		if len(v.Texts)+len(v.Arrays)+len(v.Objects) > 0 {
			return nil, true
		}
		members = append(members, v.Literals...)
		for _, set := range v.Numbers {
			if set.Values == nil {
				return nil, true
			}
			for _, number := range set.Values {
				members = append(members, number.String())
			}
		}
	}
	slices.Sort(members)
	return slices.Compact(members), len(values) > 0
}

// awaited returns the sets of values of which one may begin here, or none if that is too much work to tell.
func (m Matcher) awaited() []*normal.Value {
	defer work.Recover(new(error))
	if g := m.grammar; g.general != nil {
		return g.general.Awaited(m.general)
	}
	return m.grammar.json.AppendAwaited(nil, &m.json)
}
