// Package structural reads xgrammar's structural tags: trees of literals, free text, JSON values and grammars,
// with which servers describe tool calls.
package structural

import (
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// The types of node, by their names in a tag.
const (
	ConstString        = "const_string"
	JSONSchema         = "json_schema"
	AnyText            = "any_text"
	Regex              = "regex"
	Sequence           = "sequence"
	Or                 = "or"
	Optional           = "optional"
	Repeat             = "repeat"
	Tag                = "tag"
	TagsWithSeparator  = "tags_with_separator"
	star               = "star"
	plus               = "plus"
	grammar            = "grammar"
	triggeredTags      = "triggered_tags"
	dispatch           = "dispatch"
	token              = "token"
	anyTokens          = "any_tokens"
	tokenTriggeredTags = "token_triggered_tags"
	tokenDispatch      = "token_dispatch"
)

// A Node is one "format" of a tag. Its type says which fields count. Nodes may be shared, but form no cycle.
type Node struct {
	Type string
	At   *jsonvalue.Value // where it was written, for errors

	Text     string // a constant, separator, pattern or grammar
	Content  *Node
	Elements []*Node // or tags
	Min, Max int     // Max is -1 if there is none
	Begin    Marker  // or the token of a token node
	End      []Marker
	Excludes []Marker

	AtLeastOne, StopAfterFirst bool

	Schema        *Schema
	Style         string
	AnyOrder      bool
	Order         string // one of OrderNames; empty leaves it to AnyOrder and the options
	ClosedObjects *bool  // nil leaves it to the options

	triggers                       []Marker
	rules                          []rule
	loop                           bool
	syntax                         string
	source                         cfg.Source // of a regex or grammar
	maxBlanks, maxChars, maxTokens *int
}

// OrderNames are the orders of keys that a node can ask for.
var OrderNames = []string{"any", "loose", "declared"}

var orders = map[string]normal.Order{"any": normal.AnyOrder, "loose": normal.LooseOrder, "declared": normal.DeclaredOrder}

// A Marker is a piece of text, or a token given by its spelling or its id.
type Marker struct {
	Text    string
	isToken bool
	id      *int
}

// A rule says what must follow a trigger in free text.
type rule struct {
	trigger Marker
	content *Node
}

// A Schema is a JSON Schema inside a spec.
type Schema struct {
	*schema.Document
	text    string
	pointer string
}

// A field ties a member's name to the part of a node that holds it.
type field struct {
	name     string
	into     any
	required bool
}

// These give fields of one Go type their different spellings.
type (
	tags      []*Node
	texts     []Marker
	tokens    []Marker
	oneToken  Marker
	textRules []rule
	idRules   []rule
)

// fields lists the members of the node's type, for reading and printing. It is nil for an unknown type.
func (n *Node) fields() []field {
	content, list := field{"content", &n.Content, true}, field{"tags", (*tags)(&n.Elements), true}
	excludes, excludeTokens := field{"excludes", (*texts)(&n.Excludes), false}, field{"exclude_tokens", (*tokens)(&n.Excludes), false}
	atLeastOne, stopAfterFirst := field{"at_least_one", &n.AtLeastOne, false}, field{"stop_after_first", &n.StopAfterFirst, false}
	maxTokens, loop := field{"max_tokens", &n.maxTokens, false}, field{"loop", &n.loop, false}
	switch n.Type {
	case ConstString:
		return []field{{"value", &n.Text, true}}
	case JSONSchema:
		return []field{
			{"json_schema", &n.Schema, true}, {"style", &n.Style, false}, {"any_order", &n.AnyOrder, false},
			{"order", &n.Order, false}, {"closed_objects", &n.ClosedObjects, false}, {"max_whitespace_cnt", &n.maxBlanks, false}, excludes,
		}
	case AnyText:
		return []field{excludes, {"max_chars", &n.maxChars, false}, maxTokens}
	case Regex:
		return []field{{"pattern", &n.Text, true}}
	case grammar:
		return []field{{"grammar", &n.Text, true}, {"syntax", &n.syntax, false}}
	case Sequence, Or:
		return []field{{"elements", &n.Elements, true}}
	case Optional, star, plus:
		return []field{content}
	case Repeat:
		return []field{{"min", &n.Min, true}, {"max", &n.Max, true}, content}
	case Tag:
		return []field{{"begin", &n.Begin, true}, content, {"end", &n.End, true}}
	case TagsWithSeparator:
		return []field{list, {"separator", &n.Text, true}, atLeastOne, stopAfterFirst}
	case triggeredTags:
		return []field{{"triggers", (*texts)(&n.triggers), true}, list, atLeastOne, stopAfterFirst, excludes}
	case dispatch:
		return []field{{"rules", (*textRules)(&n.rules), true}, loop, excludes}
	case token:
		return []field{{"token", (*oneToken)(&n.Begin), true}}
	case anyTokens:
		return []field{excludeTokens, maxTokens}
	case tokenTriggeredTags:
		return []field{{"trigger_tokens", (*tokens)(&n.triggers), true}, list, atLeastOne, stopAfterFirst, excludeTokens}
	case tokenDispatch:
		return []field{{"rules", (*idRules)(&n.rules), true}, loop, excludeTokens}
	}
	return nil
}
