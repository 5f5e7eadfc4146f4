package normal

import (
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/regular"
)

// A Value is a set of JSON values. Each of its alternatives has an instance. It is immutable.
type Value struct {
	ID       uint32   // unique among the values, arrays and objects of one schema
	Literals []string // null, booleans and listed strings, as they are spelled, sorted
	Texts    []Text
	Numbers  []number.Set
	Arrays   []*Array
	Objects  []*Object

	live bool // known to have an instance
}

// A Text is the strings of a proved expression whose length in code points is within bounds.
type Text struct {
	Expr     *regular.Expr
	Min, Max int
	Terse    bool // it is under a pattern or a format, so printable ASCII has no \u escape
}

// An Option is one way to fill a key or an item. Meets has a bit for each need of the object that the
// value then meets, or for each count of the array that it adds to.
type Option struct {
	Value *Value
	Meets uint64
}
