package constraint

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
)

// maxSampleBytes is more than the default or the examples of any ordinary schema.
const maxSampleBytes = 4 << 10

// LeanText returns the text of a schema for a compiler, which would unfold it. So it leaves out the long folded
// members: a codec folds only those that assert nothing.
func LeanText(s *jsonvalue.Value) string { return lean(s).Compact() }

// lean copies only the values that lead to what it leaves out.
func lean(v *jsonvalue.Value) *jsonvalue.Value {
	result := v
	edit := func() *jsonvalue.Value {
		if result == v {
			result = &jsonvalue.Value{Kind: v.Kind, Items: slices.Clone(v.Items), Members: slices.Clone(v.Members)}
		}
		return result
	}
	for i, item := range v.Items {
		if changed := lean(item); changed != item {
			edit().Items[i] = changed
		}
	}
	for i, member := range v.Members {
		if changed := lean(member.Value); changed != member.Value {
			edit().Members[i].Value = changed
		}
	}
	if slices.ContainsFunc(v.Members, isLongSample) {
		edit()
		result.Members = slices.DeleteFunc(result.Members, isLongSample)
	}
	return result
}

func isLongSample(m jsonvalue.Member) bool {
	return m.Value.Folded && len(m.Value.Text) > maxSampleBytes
}
