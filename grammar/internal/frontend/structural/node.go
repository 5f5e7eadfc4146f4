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
	CustomInput        = "custom_input"
	star               = "star"
	plus               = "plus"
	grammar            = "grammar"
	triggeredTags      = "triggered_tags"
	dispatch           = "dispatch"
	token              = "token"
	anyTokens          = "any_tokens"
	excludeToken       = "exclude_token"
	tokenTriggeredTags = "token_triggered_tags"
	tokenDispatch      = "token_dispatch"
)

// A Node is one "format" of a tag. Its type says which fields count. Nodes may be shared, but form no cycle.
type Node struct {
	Type string
	At   *jsonvalue.Value // where it was written, for errors

	Text     string   // a constant, separator, pattern or grammar
	Content  *Node    // of a tag or a repeat
	Elements []*Node  // of a sequence or a choice, or a list of tags
	Min, Max int      // Max is -1 if there is none
	Begin    Marker   // of a tag, or the token of a token node
	End      []Marker // any one of them ends the tag
	Excludes []Marker // what the node's text must not hold

	AtLeastOne, StopAfterFirst bool // of a list of tags

	// These are for a json_schema node.
	Schema        *Schema
	Style         string
	AnyOrder      bool
	Order         string // one of OrderNames; empty leaves it to AnyOrder and the options
	ClosedObjects *bool  // nil leaves it to the options

	// Only a written tag has these.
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
	text    string // as compact JSON
	pointer string // to it, in the spec
}

// A field ties a member's name to the part of a node that holds it.
type field struct {
	name     string
	into     any // a pointer, whose type says how the member is spelled
	required bool
}

func required(name string, into any) field { return field{name: name, into: into, required: true} }
func optional(name string, into any) field { return field{name: name, into: into} }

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
	// Several types have these.
	content := required("content", &n.Content)
	list := required("tags", (*tags)(&n.Elements))
	excludes := optional("excludes", (*texts)(&n.Excludes))
	excludeTokens := optional("exclude_tokens", (*tokens)(&n.Excludes))
	atLeastOne := optional("at_least_one", &n.AtLeastOne)
	stopAfterFirst := optional("stop_after_first", &n.StopAfterFirst)
	maxTokens := optional("max_tokens", &n.maxTokens)
	loop := optional("loop", &n.loop)

	switch n.Type {
	case ConstString:
		return []field{required("value", &n.Text)}
	case JSONSchema:
		return []field{
			required("json_schema", &n.Schema), optional("style", &n.Style), optional("any_order", &n.AnyOrder),
			optional("order", &n.Order), optional("closed_objects", &n.ClosedObjects),
			optional("max_whitespace_cnt", &n.maxBlanks), excludes,
		}
	case AnyText:
		return []field{excludes, optional("max_chars", &n.maxChars), maxTokens}
	case Regex:
		return []field{required("pattern", &n.Text)}
	case grammar:
		return []field{required("grammar", &n.Text), optional("syntax", &n.syntax)}
	case CustomInput:
		return []field{content, optional("style", &n.Style)}
	case Sequence, Or:
		return []field{required("elements", &n.Elements)}
	case Optional, star, plus:
		return []field{content}
	case Repeat:
		return []field{required("min", &n.Min), required("max", &n.Max), content}
	case Tag:
		return []field{required("begin", &n.Begin), content, required("end", &n.End)}
	case TagsWithSeparator:
		return []field{list, required("separator", &n.Text), atLeastOne, stopAfterFirst}
	case triggeredTags:
		return []field{required("triggers", (*texts)(&n.triggers)), list, atLeastOne, stopAfterFirst, excludes}
	case dispatch:
		return []field{required("rules", (*textRules)(&n.rules)), loop, excludes}
	case token:
		return []field{required("token", (*oneToken)(&n.Begin))}
	case excludeToken:
		return []field{excludeTokens}
	case anyTokens:
		return []field{excludeTokens, maxTokens}
	case tokenTriggeredTags:
		return []field{required("trigger_tokens", (*tokens)(&n.triggers)), list, atLeastOne, stopAfterFirst, excludeTokens}
	case tokenDispatch:
		return []field{required("rules", (*idRules)(&n.rules)), loop, excludeTokens}
	}
	return nil
}
