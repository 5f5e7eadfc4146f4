package cfgtest

import (
	"slices"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
)

// holds reports whether a normal form has a value, with its keys in the order in which they are written.
func (r *recogniser) holds(set *normal.Value, v *jsonvalue.Value) bool {
	switch v.Kind {
	case jsonvalue.Array:
		return slices.ContainsFunc(set.Arrays, func(a *normal.Array) bool {
			if a.Unique && hasRepeats(v.Items) {
				return false
			}
			return r.takesItems(a, a.Start(), v.Items)
		})
	case jsonvalue.Object:
		return slices.ContainsFunc(set.Objects, func(o *normal.Object) bool { return r.takesMembers(o, o.Start(), v.Members) })
	case jsonvalue.Number:
		x := must(decimal.Parse(v.Text))
		return slices.ContainsFunc(set.Numbers, func(numbers number.Set) bool { return numbers.Contains(x) })
	}
	inText := func(t normal.Text) bool { return v.Kind == jsonvalue.String && t.Holds(r.builder.Exprs, v.Text) }
	return slices.Contains(set.Literals, v.Compact()) || slices.ContainsFunc(set.Texts, inText)
}

func hasRepeats(items []*jsonvalue.Value) bool {
	for i, item := range items {
		if slices.ContainsFunc(items[:i], func(earlier *jsonvalue.Value) bool { return jsonvalue.Equal(item, earlier) }) {
			return true
		}
	}
	return false
}

func (r *recogniser) takesItems(a *normal.Array, p normal.Progress, items []*jsonvalue.Value) bool {
	if len(items) == 0 {
		return a.CanClose(p)
	}
	return slices.ContainsFunc(a.Options(p), func(option normal.Option) bool {
		next, ok := a.Take(p, option, new(work.Budget(work.PerStep)))
		return ok && r.holds(option.Value, items[0]) && r.takesItems(a, next, items[1:])
	})
}

func (r *recogniser) takesMembers(o *normal.Object, p normal.Progress, members []jsonvalue.Member) bool {
	if len(members) == 0 {
		return o.CanClose(p)
	}
	name, value := members[0].Name, members[0].Value
	spelled := jsonvalue.NewString(name).Compact()

	var options []normal.Option
	take := o.TakeKey
	index := slices.IndexFunc(o.Keys, func(k normal.Key) bool { return k.Spelled == spelled })
	if index >= 0 {
		options = o.Keys[index].Options
	} else {
		index = slices.IndexFunc(o.Regions, func(region normal.Region) bool { return region.Keys.Holds(r.builder.Exprs, name) })
		if index < 0 {
			return false
		}
		options = o.Regions[index].Options
		take = o.TakeFree
	}
	return slices.ContainsFunc(options, func(option normal.Option) bool {
		next, ok := take(p, index, option, new(work.Budget(work.PerStep)))
		return ok && r.holds(option.Value, value) && r.takesMembers(o, next, members[1:])
	})
}
