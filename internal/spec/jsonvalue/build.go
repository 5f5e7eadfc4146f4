package jsonvalue

import (
	"slices"
	"strconv"
)

// Values that are built here have no Parent, so that documents can share them.

// NewNull returns null.
func NewNull() *Value { return &Value{Kind: Null} }

// NewBool returns true or false.
func NewBool(b bool) *Value {
	if b {
		return &Value{Kind: True}
	}
	return &Value{Kind: False}
}

// NewString returns a string.
func NewString(text string) *Value { return &Value{Kind: String, Text: text} }

// NewNumber returns the number that text spells in JSON.
func NewNumber(text string) *Value { return &Value{Kind: Number, Text: text} }

// NewInteger returns a number with no fraction.
func NewInteger[N int | int64](n N) *Value { return NewNumber(strconv.FormatInt(int64(n), 10)) }

// NewArray returns an array.
func NewArray(items ...*Value) *Value { return &Value{Kind: Array, Items: items} }

// NewStrings returns an array of strings.
func NewStrings(texts ...string) *Value {
	array := NewArray()
	for _, text := range texts {
		array.Items = append(array.Items, NewString(text))
	}
	return array
}

// NewObjectOf returns an object that keeps the given members.
func NewObjectOf(members []Member) *Value { return &Value{Kind: Object, Members: members} }

// NewObject takes names and values in turn, as log/slog does. A value is a string or a *Value, and nil is left out.
func NewObject(pairs ...any) *Value {
	object := &Value{Kind: Object}
	for pair := range slices.Chunk(pairs, 2) {
		value, isValue := pair[1].(*Value)
		if !isValue {
			value = NewString(pair[1].(string))
		}
		if value != nil {
			object.Members = append(object.Members, Member{Name: pair[0].(string), Value: value})
		}
	}
	return object
}

// MustParse parses a text that is a constant of the program, and panics if it is not JSON.
func MustParse(text string) *Value {
	v, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return v
}

// Set replaces a member of the object v where it stands, or appends it.
func (v *Value) Set(name string, value *Value) {
	if at := slices.IndexFunc(v.Members, func(m Member) bool { return m.Name == name }); at >= 0 {
		v.Members[at].Value = value
		return
	}
	v.Members = append(v.Members, Member{Name: name, Value: value})
}

// Add appends a member to the object v, which must not have one of that name. Unlike Set, it does not search.
func (v *Value) Add(name string, value *Value) {
	v.Members = append(v.Members, Member{Name: name, Value: value})
}

// With returns a copy of the object v in which a member is set, or removed if value is nil. A nil v is an empty object.
func (v *Value) With(name string, value *Value) *Value {
	if value == nil {
		return v.Without(name)
	}
	object := &Value{Kind: Object, Members: slices.Clone(v.AsMembers())}
	object.Set(name, value)
	return object
}

// WithAll is With for each member of the object top. It returns v itself if top has none.
func (v *Value) WithAll(top *Value) *Value {
	if len(top.AsMembers()) == 0 {
		return v
	}
	object := &Value{Kind: Object, Members: slices.Clone(v.AsMembers())}
	for _, member := range top.Members {
		object.Set(member.Name, member.Value)
	}
	return object
}

// Without returns a copy of the object v that lacks the named members, or v itself if it has none of them.
func (v *Value) Without(names ...string) *Value {
	named := func(m Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(v.AsMembers(), named) {
		return v
	}
	return &Value{Kind: Object, Members: slices.DeleteFunc(slices.Clone(v.Members), named)}
}

// Compact returns v as JSON without blanks, with its numbers and folded values as they were written.
func (v *Value) Compact() string { return string(AppendCompact(nil, v)) }
