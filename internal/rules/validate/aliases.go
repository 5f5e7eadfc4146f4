package validate

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
)

// renameAliases goes from the outside in, so that a path is given by declared names alone. An alias may be
// shared by many schemas, so it holds only where this one allows its key, and does not declare its name.
func (m *mender) renameAliases(root *jsonvalue.Value) {
	byDepth := func(a, b Alias) int { return len(a.Path) - len(b.Path) }
	j := m.schema.newJudge(m.ctx)
	for _, alias := range slices.SortedStableFunc(slices.Values(m.hints.Aliases), byDepth) {
		for _, object := range j.valuesAt(root, alias.Path) {
			if object.value.Get(alias.Name) == nil {
				continue
			}
			holds := j.allows(object.shapes, alias.Key) && !j.declares(object.shapes, alias.Name)
			if holds && j.stuck == nil {
				m.rename(object.value, alias)
			}
		}
	}
	if j.stuck != nil {
		for v := range values(root) {
			m.meant[v] = true // any key may be an alias that was not reached
		}
	}
}

// A shapedValue is a value with all the shapes that it could have.
type shapedValue struct {
	value  *jsonvalue.Value
	shapes []shape
}

func (j *judge) possibleShapes(v *jsonvalue.Value, choices []choice) []shape {
	return slices.Collect(j.shapes(v, choices, possible))
}

// valuesAt returns the values that an alias's path leads to.
func (j *judge) valuesAt(root *jsonvalue.Value, path []string) []shapedValue {
	level := []shapedValue{{root, j.possibleShapes(root, j.rootChoices())}}
	for _, key := range path {
		var next []shapedValue
		for _, outer := range level {
			next = append(next, j.valuesUnder(outer, key)...)
		}
		level = next
	}
	return level
}

// valuesUnder takes one step of a path: to the member with a key, or for "*" to every item and member.
func (j *judge) valuesUnder(outer shapedValue, key string) (found []shapedValue) {
	add := func(v *jsonvalue.Value, choicesIn func(shape) []choice) {
		inner := shapedValue{value: v}
		for i := 0; i < len(outer.shapes) && j.spend(1); i++ {
			inner.shapes = append(inner.shapes, j.possibleShapes(v, choicesIn(outer.shapes[i]))...)
		}
		found = append(found, inner)
	}
	if key == "*" {
		for i, item := range outer.value.Items {
			add(item, func(in shape) []choice { return j.itemChoices(in, i) })
		}
	}
	for _, member := range outer.value.Members {
		if key == "*" || key == member.Name {
			add(member.Value, func(in shape) []choice {
				choices, _ := j.memberChoices(in, member.Name, false)
				return choices
			})
		}
	}
	return found
}

// allows reports whether any of the shapes allows a key.
func (j *judge) allows(shapes []shape, key string) bool {
	return slices.ContainsFunc(shapes, func(in shape) bool {
		_, isStray := j.memberChoices(in, key, j.closesObject(in))
		return !isStray
	})
}

// declares reports whether any of the shapes has a key among its properties.
func (j *judge) declares(shapes []shape, key string) bool {
	for _, in := range shapes {
		for _, s := range in {
			if j.spend(1) && j.nodes[s.Serial()].properties[key] != nil {
				return true
			}
		}
	}
	return false
}

// rename maps an alias that an object has, unless the key itself or another alias gives a different value.
func (m *mender) rename(object *jsonvalue.Value, alias Alias) {
	at := slices.IndexFunc(object.Members, func(member jsonvalue.Member) bool { return member.Name == alias.Name })
	member := &object.Members[at]
	differs := func(name string) bool {
		other := object.Get(name)
		return other != nil && !jsonvalue.Equal(other, member.Value)
	}
	contradicts := func(other Alias) bool {
		return other.Key == alias.Key && slices.Equal(other.Path, alias.Path) && differs(other.Name)
	}
	switch {
	case differs(alias.Key) || slices.ContainsFunc(m.hints.Aliases, contradicts):
		m.meant[member.Value] = true
	case object.Get(alias.Key) == nil:
		member.Name = alias.Key
		m.edited = true
		m.report(AliasedKey, member.Value)
	}
}
