package gateway

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/jsonvalue"
)

// Bodies stay trees of values, which keep key order, numbers' text and unknown members. They are shared between
// passes, so an edit makes a copy. Here nil stands for both an absent member and null.
type value = jsonvalue.Value

var (
	null = &value{Kind: jsonvalue.Null}
	yes  = &value{Kind: jsonvalue.True}
	no   = &value{Kind: jsonvalue.False}
)

func quoted(text string) *value    { return &value{Kind: jsonvalue.String, Text: text} }
func number(n int64) *value        { return &value{Kind: jsonvalue.Number, Text: strconv.FormatInt(n, 10)} }
func array(items ...*value) *value { return &value{Kind: jsonvalue.Array, Items: items} }
func compact(v *value) string      { return string(jsonvalue.AppendCompact(nil, v)) }

// object takes names and values in turn. A value is a string or a *value.
func object(pairs ...any) *value {
	v := &value{Kind: jsonvalue.Object}
	for pair := range slices.Chunk(pairs, 2) {
		member, isValue := pair[1].(*value)
		if !isValue {
			member = quoted(pair[1].(string))
		}
		if member != nil {
			v.Members = append(v.Members, jsonvalue.Member{Name: pair[0].(string), Value: member})
		}
	}
	return v
}

// marshal converts one of this package's own records.
func marshal(record any) *value {
	text, err := json.Marshal(record, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err)
	}
	return constant(string(text))
}

func constant(text string) *value {
	v, err := jsonvalue.Parse(text)
	if err != nil {
		panic(err)
	}
	return v
}

func get(v *value, path ...string) *value {
	for _, name := range path {
		if v != nil {
			v = v.Get(name)
		}
	}
	if is(v, jsonvalue.Null) {
		return nil
	}
	return v
}

func is(v *value, kind jsonvalue.Kind) bool { return v != nil && v.Kind == kind }

// textOf returns a string's text, and nothing for any other value.
func textOf(v *value) string {
	if !is(v, jsonvalue.String) {
		return ""
	}
	return v.Text
}

func itemsOf(v *value) []*value {
	if v == nil {
		return nil
	}
	return v.Items
}

func membersOf(v *value) []jsonvalue.Member {
	if v == nil {
		return nil
	}
	return v.Members
}

func integerOf(v *value) (int64, bool) {
	if !is(v, jsonvalue.Number) {
		return 0, false
	}
	n, err := strconv.ParseInt(v.Text, 10, 64)
	return n, err == nil
}

// flagOf reads an option of vllm_xargs, which is 0 or 1 in any spelling that Python takes for equal.
func flagOf(v *value) (on, isFlag bool) {
	switch v.Kind {
	case jsonvalue.True, jsonvalue.False:
		return v.Kind == jsonvalue.True, true
	case jsonvalue.Number:
		n, _ := strconv.ParseFloat(v.Text, 64)
		return n == 1, n == 0 || n == 1
	}
	return false, false
}

// with returns an object in which a member is replaced where it stood, or added. Nil removes it.
func with(v *value, name string, member *value) *value {
	if member == nil {
		return without(v, name)
	}
	members := slices.Clone(membersOf(v))
	if at := slices.IndexFunc(members, func(m jsonvalue.Member) bool { return m.Name == name }); at >= 0 {
		members[at].Value = member
	} else {
		members = append(members, jsonvalue.Member{Name: name, Value: member})
	}
	return &value{Kind: jsonvalue.Object, Members: members}
}

// without returns v itself if it has none of the names.
func without(v *value, names ...string) *value {
	named := func(m jsonvalue.Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(membersOf(v), named) {
		return v
	}
	return &value{Kind: jsonvalue.Object, Members: slices.DeleteFunc(slices.Clone(v.Members), named)}
}

// overlay returns an object with the members of both, those of top winning.
func overlay(base, top *value) *value {
	for _, m := range membersOf(top) {
		base = with(base, m.Name, m.Value)
	}
	return base
}

// merge folds a later part of a stream into an earlier one, which it changes: lists grow, and the last scalar wins.
func merge(into, part *value) *value {
	switch {
	case is(into, jsonvalue.Array) && is(part, jsonvalue.Array):
		into.Items = append(into.Items, part.Items...)
	case is(into, jsonvalue.Object) && is(part, jsonvalue.Object):
		for _, m := range part.Members {
			if at := slices.IndexFunc(into.Members, func(old jsonvalue.Member) bool { return old.Name == m.Name }); at >= 0 {
				into.Members[at].Value = merge(into.Members[at].Value, m.Value)
			} else {
				into.Members = append(into.Members, m)
			}
		}
	case into == nil || part != nil && part.Kind != jsonvalue.Null:
		return part
	}
	return into
}

// sum adds two records of usage, number by number at every depth.
func sum(a, b *value) *value {
	if is(a, jsonvalue.Object) && is(b, jsonvalue.Object) {
		for _, m := range b.Members {
			a = with(a, m.Name, sum(a.Get(m.Name), m.Value))
		}
		return a
	}
	if !is(a, jsonvalue.Number) || !is(b, jsonvalue.Number) {
		if b == nil || a != nil && b.Kind == jsonvalue.Null {
			return a
		}
		return b
	}
	x, _ := strconv.ParseFloat(a.Text, 64) // counts are exact in a float, and some backends add a cost
	y, _ := strconv.ParseFloat(b.Text, 64)
	return &value{Kind: jsonvalue.Number, Text: strconv.FormatFloat(x+y, 'f', -1, 64)}
}
