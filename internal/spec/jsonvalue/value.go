// Package jsonvalue holds JSON documents as trees that keep key order and the text of numbers.
//
// A schema's key order decides an output's, and 1.10 must not become 1.1, so encoding/json's maps will not do. Parse
// reads JSON and ParseYAML reads YAML into the same Value. access.go reads a tree, build.go makes and changes one, and
// write.go and stream.go print it. For a large text, walk.go searches without a tree, and fold.go builds a part of one.
package jsonvalue

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/decimal"
)

// Kind is the type of a JSON value, with the two booleans apart.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	False
	True
	Number
	String
	Array
	Object
)

// String names the kind as a message would: "null", "a number".
func (k Kind) String() string {
	return [...]string{"null", "false", "true", "a number", "a string", "an array", "an object"}[k]
}

// A Value is one JSON value. It shares memory with the text that it was parsed from and with the rest of
// its document, and keeps both alive.
type Value struct {
	Kind    Kind
	Repeats bool     // the object's text gave a name twice: as in Python and JavaScript, the last value won
	Folded  bool     // ParseFolded has left it unread: Text is its JSON, and Items only what Followed has added
	Text    string   // a number as written, or a decoded string, in which a lone surrogate takes three bytes (WTF-8)
	Items   []*Value // of an array
	Members []Member // of an object, in order, with distinct names
	Parent  *Value   // the enclosing array or object, if any
}

// A Member is a name and its value in an object.
type Member struct {
	Name  string
	Value *Value
}

// FewMembers is the size up to which searching an object beats indexing it.
const FewMembers = 24

// Get returns the value of the named member, or nil. It takes time in proportion to the object's size.
func (v *Value) Get(name string) *Value {
	for _, member := range v.AsMembers() {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// GetText returns the named member if it is a string, and otherwise "".
func (v *Value) GetText(name string) string {
	return v.Get(name).AsString()
}

// Index returns the members by name.
func (v *Value) Index() map[string]*Value {
	index := make(map[string]*Value, len(v.Members))
	for _, member := range v.Members {
		index[member.Name] = member.Value
	}
	return index
}

// Pointer returns the JSON pointer of v in its document. It searches each ancestor, so it is meant for messages.
func (v *Value) Pointer() string {
	var tokens []string
	for ; v.Parent != nil; v = v.Parent {
		if v.Parent.Kind == Array {
			tokens = append(tokens, strconv.Itoa(slices.Index(v.Parent.Items, v)))
			continue
		}
		at := slices.IndexFunc(v.Parent.Members, func(m Member) bool { return m.Value == v })
		tokens = append(tokens, v.Parent.Members[at].Name)
	}
	slices.Reverse(tokens)
	return PointerTo("", tokens...)
}

// PointerTo returns the JSON pointer that leads on from base through names, which it escapes.
func PointerTo(base string, names ...string) string {
	var pointer strings.Builder
	pointer.WriteString(base)
	for _, name := range names {
		pointer.WriteString(string(jsontext.Pointer("").AppendToken(name)))
	}
	return pointer.String()
}

// Equal reports whether two values are equal as JSON Schema defines it: numbers are exact decimals, and
// the order of members does not count.
func Equal(a, b *Value) bool {
	if a.Kind != b.Kind {
		return false
	}
	switch a.Kind {
	case Number:
		return a.Text == b.Text || equalNumbers(a.Text, b.Text)
	case Array:
		return slices.EqualFunc(a.Items, b.Items, Equal)
	case Object:
		return len(a.Members) == len(b.Members) && hasMembers(b, a.Members)
	default:
		return a.Text == b.Text
	}
}

func equalNumbers(a, b string) bool {
	x, errX := decimal.Parse(a)
	y, errY := decimal.Parse(b)
	return errX == nil && errY == nil && x.Cmp(y) == 0
}

func hasMembers(object *Value, members []Member) bool {
	get := object.Get
	if len(members) > FewMembers {
		index := object.Index()
		get = func(name string) *Value { return index[name] }
	}
	for _, member := range members {
		if other := get(member.Name); other == nil || !Equal(member.Value, other) {
			return false
		}
	}
	return true
}

// setMembers makes members, which it keeps and may overwrite, the content of the object v. A repeated name keeps its
// first position and its last value.
func (v *Value) setMembers(members []Member) {
	var positions map[string]int // in kept; only for an object that is too large to search
	if len(members) > FewMembers {
		positions = make(map[string]int, len(members))
	}
	kept := members[:0]
	for _, member := range members {
		var at int
		var repeated bool
		if positions == nil {
			at = slices.IndexFunc(kept, func(m Member) bool { return m.Name == member.Name })
			repeated = at >= 0
		} else {
			at, repeated = positions[member.Name]
		}
		if repeated {
			kept[at] = member
			v.Repeats = true
			continue
		}
		if positions != nil {
			positions[member.Name] = len(kept)
		}
		kept = append(kept, member)
	}
	v.Members = kept
}
