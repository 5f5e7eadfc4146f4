package validate

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
)

// renameAliases goes from the outside in, so that a place is given by declared names alone. An alias may be
// shared by many schemas, so it holds only where this one has a place for its key, and does not declare its name.
func (m *mender) renameAliases(root *jsonvalue.Value) {
	byDepth := func(a, b Alias) int { return len(a.Place) - len(b.Place) }
	j := m.schema.newJudge()
	for _, alias := range slices.SortedStableFunc(slices.Values(m.hints.Aliases), byDepth) {
		for _, object := range j.valuesAt(root, alias.Place) {
			if object.value.Get(alias.Name) != nil && j.admits(object.shapes, alias.Key) && !j.declares(object.shapes, alias.Name) && j.stuck == nil {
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

// A placed value comes with the ways to read it.
type placed struct {
	value  *jsonvalue.Value
	shapes []shape
}

func (j *judge) place(v *jsonvalue.Value, choices []choice) placed {
	return placed{v, slices.Collect(j.shapes(v, choices, possible))}
}

func (j *judge) valuesAt(root *jsonvalue.Value, place []string) []placed {
	level := []placed{j.place(root, j.rootChoices())}
	for _, key := range place {
		var next []placed
		enter := func(outer placed, v *jsonvalue.Value, choicesIn func(shape) []choice) {
			inner := placed{value: v}
			for i := 0; i < len(outer.shapes) && j.spend(1); i++ {
				inner.shapes = append(inner.shapes, j.place(v, choicesIn(outer.shapes[i])).shapes...)
			}
			next = append(next, inner)
		}
		for _, outer := range level {
			for i := 0; key == "*" && i < len(outer.value.Items); i++ {
				enter(outer, outer.value.Items[i], func(in shape) []choice { return j.itemChoices(in, i) })
			}
			for _, member := range outer.value.Members {
				if key == "*" || key == member.Name {
					enter(outer, member.Value, func(in shape) []choice {
						choices, _ := j.memberChoices(in, member.Name, false)
						return choices
					})
				}
			}
		}
		level = next
	}
	return level
}

// admits reports whether any of the shapes has a place for a key.
func (j *judge) admits(shapes []shape, key string) bool {
	return slices.ContainsFunc(shapes, func(in shape) bool {
		_, invented := j.memberChoices(in, key, j.closesObject(in))
		return !invented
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
	member := &object.Members[slices.IndexFunc(object.Members, func(member jsonvalue.Member) bool { return member.Name == alias.Name })]
	differs := func(name string) bool {
		other := object.Get(name)
		return other != nil && !jsonvalue.Equal(other, member.Value)
	}
	switch {
	case differs(alias.Key) || slices.ContainsFunc(m.hints.Aliases, func(rival Alias) bool {
		return rival.Key == alias.Key && slices.Equal(rival.Place, alias.Place) && differs(rival.Name)
	}):
		m.meant[member.Value] = true
	case object.Get(alias.Key) == nil:
		member.Name = alias.Key
		m.edited = true
		m.report(AliasedKey, member.Value)
	}
}
