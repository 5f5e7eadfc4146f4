package normal

import (
	"slices"

	"logitgate/grammar/internal/regex/regular"
)

// manyTexts is from how many alike alternatives on they are united. A mask walks the vocabulary once for each.
const manyTexts = 16

// uniteTexts makes one alternative of many that differ only in their expression, as conditions on a string give when
// they are multiplied out. They stay apart if their union is too large, or if the spec cannot afford to try it.
func (n *normalizer) uniteTexts(texts []Text) []Text {
	if len(texts) < manyTexts {
		return texts
	}
	// Plain expressions have no automaton yet, and their union's may be vast.
	kindOf := func(t Text) (kind Text, ok bool) {
		return Text{Min: t.Min, Max: t.Max, Terse: t.Terse}, !t.Roomy && !t.Expr.IsPlain()
	}
	var kinds []Text
	alike := map[Text][]*regular.Expr{}
	for _, t := range texts {
		if kind, ok := kindOf(t); ok {
			if alike[kind] == nil {
				kinds = append(kinds, kind)
			}
			alike[kind] = append(alike[kind], t.Expr)
		}
	}
	for _, kind := range kinds {
		if len(alike[kind]) < manyTexts {
			continue
		}
		united := kind
		united.Expr = n.store.Or(alike[kind]...)
		// The schema can do without the union, so the proof does not count against its own limit.
		if !n.work.spec.Try(func() error { return n.store.Prove(united.Expr, united.Min, united.Max) }) {
			continue
		}
		texts = slices.DeleteFunc(texts, func(t Text) bool {
			other, ok := kindOf(t)
			return ok && other == kind
		})
		texts = append(texts, united)
	}
	return texts
}
