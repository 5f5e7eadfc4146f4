package validate

import (
	"encoding/binary"
	"slices"

	"logitgate/internal/spec/jsonvalue"
)

// A stray is a member whose key the shape of its object does not allow, or an item past the end of its tuple.
type stray struct {
	key   string
	value *jsonvalue.Value
	shape shape
}

// A straysKey holds the arguments of straysOf.
type straysKey struct {
	value   *jsonvalue.Value
	choices string
}

// straysOf returns the strays at any depth of v. Of the passing shapes it takes the one with the fewest, since a
// value needs only one. Of the possible shapes it takes the strays that all agree on, which needs no guess.
func (j *judge) straysOf(v *jsonvalue.Value, choices []choice, branches branchSet) []stray {
	if len(v.Items)+len(v.Members) == 0 || choices == nil {
		return nil
	}
	key := straysKey{v, j.choicesKey(choices)}
	strays, known := j.strays[key]
	if known || !j.spend(stepsPerMemo) {
		return strays
	}
	shapes := j.shapes(v, choices, branches)
	if branches == possible {
		shapes = slices.Values(j.byTags(v, slices.Collect(shapes)))
	}
	first := true
	for in := range shapes {
		switch others := j.straysIn(v, in, branches); {
		case first || branches == passing && len(others) < len(strays):
			strays = others
		case branches == possible:
			strays = common(strays, others)
		}
		first = false
		if len(strays) == 0 {
			break
		}
	}
	j.strays[key] = strays
	return strays
}

// choicesKey returns a text that equal lists of choices share.
func (j *judge) choicesKey(choices []choice) string {
	var text []byte
	for _, c := range choices {
		for _, s := range c {
			text = binary.AppendUvarint(text, s.id())
		}
		text = append(text, 0)
	}
	j.spend(len(text))
	return string(text)
}

// straysIn returns the strays at any depth of v, if v has one given shape.
func (j *judge) straysIn(v *jsonvalue.Value, in shape, branches branchSet) (strays []stray) {
	if slices.ContainsFunc(in, func(s part) bool { return s.Enum != nil }) {
		return nil // the whole value is spelled out
	}
	// Only a verdict looks for stray items. Mending never drops one.
	if most := j.mostItems(in); branches == passing && len(v.Items) > most {
		strays = append(strays, stray{value: v.Items[most], shape: in})
	}
	// A shape may leave out the branch that evaluates a key, whose value then fails unevaluatedProperties.
	hasUnevaluated := branches == passing && slices.ContainsFunc(in, part.hasUnevaluated)
	lacksBranch := func(value *jsonvalue.Value, choices []choice) bool {
		return hasUnevaluated && slices.ContainsFunc(choices, func(c choice) bool { return !j.passes(value, c[0].Schema) })
	}
	closed := len(v.Members) > 0 && j.closesObject(in)
	for i := 0; i < len(v.Items) && j.spend(1); i++ {
		strays = append(strays, j.straysOf(v.Items[i], j.itemChoices(in, i), branches)...)
	}
	for i := 0; i < len(v.Members) && j.spend(1); i++ {
		member := v.Members[i]
		choices, isStray := j.memberChoices(in, member.Name, closed)
		if isStray || lacksBranch(member.Value, choices) {
			strays = append(strays, stray{member.Name, member.Value, in})
		} else {
			strays = append(strays, j.straysOf(member.Value, choices, branches)...)
		}
	}
	j.spend(4 * len(strays))
	return strays
}

// common returns the strays of a that b has too, each with the schemas of both.
func common(a, b []stray) (both []stray) {
	shapes := make(map[*jsonvalue.Value]shape, len(b))
	for _, s := range b {
		shapes[s.value] = s.shape
	}
	for _, s := range a {
		if other, ok := shapes[s.value]; ok {
			both = append(both, stray{s.key, s.value, slices.Concat(s.shape, other)})
		}
	}
	return both
}

// byTags leaves out the shapes that an object's own tags rule out. A tag is a key to which every shape gives an enum.
func (j *judge) byTags(v *jsonvalue.Value, shapes []shape) []shape {
	for _, member := range v.Members {
		if len(shapes) < 2 || j.stuck != nil {
			break
		}
		shapes = j.byTag(member, shapes)
	}
	return shapes
}

// byTag returns the shapes that a member fits, or all of them if it is not a tag.
func (j *judge) byTag(member jsonvalue.Member, shapes []shape) (fitting []shape) {
	for _, in := range shapes {
		listed, fits := j.tag(in, member)
		if !listed {
			return shapes
		}
		if fits {
			fitting = append(fitting, in)
		}
	}
	return fitting
}

// tag reports whether the shape lists the values of a member, and whether those include its own.
func (j *judge) tag(in shape, member jsonvalue.Member) (listed, fits bool) {
	fits = j.spend(len(in))
	for _, s := range in {
		for p := j.nodes[s.Serial()].properties[member.Name]; p != nil && j.spend(1); p = p.Ref {
			listed = listed || p.Enum != nil
			fits = fits && j.inEnum(member.Value, p)
		}
	}
	return listed, fits
}
