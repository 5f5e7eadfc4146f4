package normal

import (
	"iter"
	"slices"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/regular"
)

// A Value is a set of JSON values: the union of the alternatives in its five lists. Each alternative has an instance.
// Values are immutable, and may be shared and recursive.
type Value struct {
	ID       uint32   // unique among the values, arrays and objects of one schema, and never 0
	Literals []string // null, booleans and listed strings, as they are spelled, sorted
	Texts    []Text
	Numbers  []number.Set
	Arrays   []*Array
	Objects  []*Object

	live  bool // it is known to have an instance
	isAny bool // it stands for a schema with no keywords
}

// A Text is a set of strings: those of a proved expression whose length in code points is within bounds.
type Text struct {
	Expr     *regular.Expr
	Min, Max int
	Terse    bool // it is under a pattern or a format, so printable ASCII has no \u escape
	Roomy    bool // any start of a string has endings of every length from its shortest on, though Expr does not show it
}

// Holds reports whether the string is in t.
func (t Text) Holds(store *regular.Store, word string) bool {
	holds, _ := t.HoldsWithin(store, word, regular.Unlimited)
	return holds
}

// HoldsWithin is Holds with an allowance, as in regular.Store.MatchesWithin.
func (t Text) HoldsWithin(store *regular.Store, word string, allowance int) (holds bool, steps int) {
	switch length := utf8.RuneCountInString(word); {
	case length < t.Min || length > t.Max:
		return false, 0
	case t.Expr == store.Anything():
		return true, 0
	}
	return store.MatchesWithin(t.Expr, word, allowance)
}

// AsExpr returns one expression for t, its bounds included.
func (t Text) AsExpr(store *regular.Store) *regular.Expr {
	character := store.Class(regular.Complement(nil)...)
	return store.And(t.Expr, store.Repeat(character, t.Min, t.Max))
}

// An Option is one way to fill a key or an item.
type Option struct {
	Value *Value
	// Meets has a bit for each need of the object that such a value meets, or for each count of the array that it adds to.
	Meets uint64
}

// IsEmpty reports whether v has no alternative.
func (v *Value) IsEmpty() bool { return !v.hasScalars() && !v.hasContainers() }

func (v *Value) hasScalars() bool    { return len(v.Literals)+len(v.Texts)+len(v.Numbers) > 0 }
func (v *Value) hasContainers() bool { return len(v.Arrays)+len(v.Objects) > 0 }

// ListedStrings returns the literals that are strings, with their quotes.
func (v *Value) ListedStrings() []string {
	end, _ := slices.BinarySearch(v.Literals, "#") // the character after the quote
	return v.Literals[:end]
}

// children yields the values that can stand directly inside one of v's arrays or objects. It may repeat one.
func (v *Value) children() iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		more := true
		each := func(options []Option) {
			for _, option := range options {
				more = more && yield(option.Value)
			}
		}
		for _, a := range v.Arrays {
			for _, options := range a.items {
				each(options)
			}
		}
		for _, o := range v.Objects {
			for i := range o.Keys {
				each(o.Keys[i].Options)
			}
			for _, r := range o.Regions {
				each(r.Options)
			}
		}
	}
}

// reachable lists v and the values that can occur inside it, breadth first, and gives the index of each.
func (v *Value) reachable() (values []*Value, index map[*Value]int) {
	values = []*Value{v}
	index = map[*Value]int{v: 0}
	for i := 0; i < len(values); i++ {
		for child := range values[i].children() {
			if _, seen := index[child]; !seen {
				index[child] = len(values)
				values = append(values, child)
			}
		}
	}
	return values, index
}
