package translate

import (
	"cmp"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// This file has what both writers need for the JSON of a schema.

// describe puts a paragraph before an object's description.
func describe(object *jsonvalue.Value, paragraph string) {
	switch rest := object.GetText("description"); {
	case paragraph == "" || paragraph == rest:
	case rest == "":
		object.Set("description", jsonvalue.NewString(paragraph))
	default:
		object.Set("description", jsonvalue.NewString(paragraph+"\n\n"+rest))
	}
}

// sortLike puts the keywords of a schema in the order that its source has, and new ones last.
func sortLike(object, source *jsonvalue.Value) {
	ranks := make(map[string]int, len(source.Members))
	for i, m := range source.Members {
		ranks[m.Name] = i - len(source.Members) // below the 0 of those that it lacks
	}
	slices.SortStableFunc(object.Members, func(a, b jsonvalue.Member) int { return cmp.Compare(ranks[a.Name], ranks[b.Name]) })
}

var typeNames = []struct {
	name  string
	types schema.Types
}{
	{"object", schema.Object}, {"array", schema.Array}, {"string", schema.String}, {"number", schema.Number},
	{"integer", schema.Integer}, {"boolean", schema.Boolean}, {"null", schema.Null},
}

// typeValue returns the value of the keyword type.
func typeValue(types schema.Types) *jsonvalue.Value {
	names := jsonvalue.NewArray()
	for _, t := range typeNames {
		if types&t.types != 0 {
			names.Items = append(names.Items, jsonvalue.NewString(t.name))
		}
	}
	if len(names.Items) == 1 {
		return names.Items[0]
	}
	return names
}

// weight is about how many lines a value takes when written.
func weight(v *jsonvalue.Value) int {
	const bytesPerLine = 64
	lines := 1 + len(v.Text)/bytesPerLine
	for _, item := range v.Items {
		lines += weight(item)
	}
	for _, m := range v.Members {
		lines += len(m.Name)/bytesPerLine + weight(m.Value)
	}
	return lines
}
