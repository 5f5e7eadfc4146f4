package jsonvalue

import (
	"iter"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// The methods of this file take a nil value, which stands for an absent one. So a reader can ask for
// reply.At("usage", "total_tokens").AsInteger() without a check at each level.

// At follows member names down from v. It returns nil for both an absent member and null.
func (v *Value) At(path ...string) *Value {
	for _, name := range path {
		v = v.Get(name)
	}
	if v.Is(Null) {
		return nil
	}
	return v
}

// Find returns the value at a JSON pointer from v, or nil.
func (v *Value) Find(pointer string) *Value {
	for token := range jsontext.Pointer(pointer).Tokens() {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(v.AsItems()) {
			v = v.Items[i]
		} else {
			v = v.Get(token)
		}
	}
	return v
}

// Is reports whether v is present and of a kind.
func (v *Value) Is(kind Kind) bool { return v != nil && v.Kind == kind }

// AsString returns a string's text, and "" for a folded string or any other value.
func (v *Value) AsString() string {
	if !v.Is(String) || v.Folded {
		return ""
	}
	return v.Text
}

// AsInteger returns a number that is written as an integer and fits in 64 bits.
func (v *Value) AsInteger() (int64, bool) {
	if !v.Is(Number) {
		return 0, false
	}
	n, err := strconv.ParseInt(v.Text, 10, 64)
	return n, err == nil
}

// AsItems returns an array's items, and none for any other value.
func (v *Value) AsItems() []*Value {
	if v == nil {
		return nil
	}
	return v.Items
}

// AsMembers returns an object's members, and none for any other value.
func (v *Value) AsMembers() []Member {
	if v == nil {
		return nil
	}
	return v.Members
}

// All yields v and every value inside it, level by level.
func (v *Value) All() iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		if v == nil {
			return
		}
		for pending := []*Value{v}; len(pending) > 0; pending = pending[1:] {
			next := pending[0]
			if !yield(next) {
				return
			}
			pending = append(pending, next.Items...)
			for _, member := range next.Members {
				pending = append(pending, member.Value)
			}
		}
	}
}
