package eval

import (
	"iter"
	"slices"

	"logitgate/internal/spec/jsonvalue"
)

func quoted(text string) *value { return &value{Kind: jsonvalue.String, Text: text} }
func number(text string) *value { return &value{Kind: jsonvalue.Number, Text: text} }
func compact(v *value) string   { return string(jsonvalue.AppendCompact(nil, v)) }

func array(items ...*value) *value { return &value{Kind: jsonvalue.Array, Items: items} }

// object takes names and values in turn, and leaves out the values that are nil.
func object(pairs ...any) *value {
	v := &value{Kind: jsonvalue.Object}
	for pair := range slices.Chunk(pairs, 2) {
		if member := pair[1].(*value); member != nil {
			v.Members = append(v.Members, jsonvalue.Member{Name: pair[0].(string), Value: member})
		}
	}
	return v
}

// get returns nil for both an absent member and null.
func get(v *value, path ...string) *value {
	for _, name := range path {
		if v != nil {
			v = v.Get(name)
		}
	}
	if v != nil && v.Kind == jsonvalue.Null {
		return nil
	}
	return v
}

// textOf returns the text of a string or a number, and nothing for any other value.
func textOf(v *value) string {
	if v == nil {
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

// within yields a value and all that it holds.
func within(v *value) iter.Seq[*value] {
	return func(yield func(*value) bool) {
		for pending := []*value{v}; len(pending) > 0 && yield(pending[0]); pending = pending[1:] {
			pending = append(pending, pending[0].Items...)
			for _, m := range pending[0].Members {
				pending = append(pending, m.Value)
			}
		}
	}
}
