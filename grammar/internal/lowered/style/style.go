// Package style describes the ways in which models write a tool's arguments other than as JSON.
//
// A style is only a spelling: it says how keys, strings, scalars and containers are written, and nothing of what
// they may hold. These are one object in three styles:
//
//	qwen_xml   <parameter=city>Oslo</parameter><parameter=days>[1, 2]</parameter>
//	gemma      {city:<|"|>Oslo<|"|>,days:[1,2]}
//	pythonic   city='Oslo', days=[1, 2]
//
// Two packages read a style. Package normal leaves out of a schema the values that the style cannot spell, and package
// jsonmachine reads the style's text as the JSON that it stands for. The styles are in table.go.
package style

import (
	"slices"
	"strings"

	"logitgate/internal/spec/schema"
)

// These may stand in the texts of a syntax.
const (
	Key    = "{key}"  // a member's key
	Type   = "{type}" // the syntax's name for the type of the value
	Blanks = "{ }"    // any blanks
	Space  = "{_}"    // one space, or none
)

// A Style is a way to write an object. Styles are compared by address.
type Style struct {
	Name string
	// ForEngines, if set, names the narrower style that takes this one's place in a tag that is printed for an engine.
	ForEngines string

	Outer *Syntax // of the object itself

	// The arrays and objects in it are written in Inner, if that is not nil, and as JSON if InnerJSON is set.
	Inner     *Syntax
	InnerJSON bool

	// Banned is a pattern that matches in no string or key, at any depth, since a parser would take it for markup.
	Banned string
	// Retyped says where a parser reads a string such as 5 as another type, if the schema has that type too.
	Retyped Reach
	// Stripped says that a parser takes the blanks off both ends of the object's own strings.
	Stripped bool
	// AlwaysNull says that it reads the string null there as null, whatever the schema has.
	AlwaysNull bool
	// OnlySpaces keeps tabs and newlines out of the blanks in the style's own gaps.
	OnlySpaces bool
}

// A Reach is the values of an object that something holds for.
type Reach uint8

// The reaches.
const (
	Nowhere    Reach = iota
	InOuter          // the object's own values
	Everywhere       // those inside them too
)

// A Syntax is a way to write arrays and objects, and the scalars directly in them. Blanks may stand around the entries
// of either. Numbers are written as in JSON.
type Syntax struct {
	Object, Array Span   // the brackets, which may be empty
	Member, Item  Span   // what surrounds an entry of each
	Separator     string // between entries
	Flush         bool   // blanks stand only after a separator, and where Member has them

	Types  map[schema.Types]string // what stands for Type
	Padded bool                    // blanks may surround a boolean, a number or a container in brackets

	Keys       string // a pattern for the whole of a key, or "" for any
	QuotedKeys bool   // a key is written as a string is

	Strings  []Span // the quotes, if there is a choice of any
	Escapes  bool   // strings have Python's escapes; otherwise they have none
	Newlines bool   // one newline at each end of a string is no part of it

	True, False, Null []string
}

// A Span is the texts before and after something.
type Span struct{ Open, Close string }

// Find returns the style with a name, or nil.
func Find(name string) *Style {
	if i := slices.IndexFunc(table, func(s *Style) bool { return s.Name == name }); i >= 0 {
		return table[i]
	}
	return nil
}

// Names lists the styles.
func Names() (names []string) {
	for _, s := range table {
		names = append(names, s.Name)
	}
	return names
}

// Markup returns the texts that surround the style's entries and strings. A vocabulary may have tokens for parts of them.
func (s *Style) Markup() (texts []string) {
	for _, syntax := range []*Syntax{s.Outer, s.Inner} {
		if syntax == nil {
			continue
		}
		for _, span := range append([]Span{syntax.Member, syntax.Item}, syntax.Strings...) {
			texts = append(texts, span.Open, span.Close)
		}
	}
	return texts
}

// HidesContainers reports whether nothing but its entries shows that a value is an array or an object. An empty one
// then looks like the empty string, and an item like a member.
func (s *Syntax) HidesContainers() bool { return s.Item.Open != "" && s.Types == nil }

// ItemKey returns the key with which a member would look like an item, where the syntax hides containers.
func (s *Syntax) ItemKey() string {
	before, after, _ := strings.Cut(s.Member.Open, Key)
	return strings.TrimSuffix(strings.TrimPrefix(s.Item.Open, before), after)
}
