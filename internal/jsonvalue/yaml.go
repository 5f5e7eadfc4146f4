package jsonvalue

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxYAMLSize is lower than a JSON text's bound because YAML takes about twenty times the work to read.
	MaxYAMLSize = 4 << 20
	// maxYAMLExpansion bounds the bytes of all scalars, counted at each alias that repeats them.
	maxYAMLExpansion = 4 * MaxYAMLSize
)

// ParseJSONOrYAML reads text as JSON if it opens with a brace or a bracket, so that a slip in JSON is
// reported as one, and otherwise as YAML. What often comes before pasted JSON is named, since YAML would misread it.
func ParseJSONOrYAML(text string) (*Value, error) {
	p := parser{text: strings.TrimPrefix(text, byteOrderMark)}
	if first := p.peek(); first == '{' || first == '[' {
		return Parse(text)
	}
	switch rest := p.text[p.at:]; {
	case strings.HasPrefix(rest, "```"), strings.HasPrefix(rest, "~~~"):
		return nil, p.fail("this is a Markdown fence: remove it, and the one at the end")
	case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "/*"):
		return nil, p.fail("JSON has no comments: remove this one")
	}
	return ParseYAML(text)
}

// ParseYAML reads one YAML document, expanding its aliases and merge keys. Its errors are of type *Error.
func ParseYAML(text string) (*Value, error) {
	if len(text) > MaxYAMLSize {
		return nil, &Error{Message: fmt.Sprintf("YAML text is limited to %d bytes; use JSON", MaxYAMLSize), TooLarge: true}
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, next yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, &Error{Message: "the text is empty"}
	} else if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return nil, &Error{Message: "the text goes on after its first YAML document"}
	}
	root, err := new(expander).value(document.Content[0], nil, 0)
	if err != nil {
		return nil, err
	}
	return root, nil
}

// An expander turns YAML nodes into values, and counts what it has made.
type expander struct{ values, bytes int }

func errorAt(node *yaml.Node, message string, tooLarge bool) *Error {
	return &Error{Line: node.Line, Column: node.Column, Message: message, TooLarge: tooLarge}
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (e *expander) value(node *yaml.Node, parent *Value, depth int) (*Value, *Error) {
	node = unalias(node)
	e.values++
	if message := pastLimit(e.values, depth); message != "" {
		return nil, errorAt(node, message, true)
	}
	if e.bytes += len(node.Value); e.bytes > maxYAMLExpansion {
		return nil, errorAt(node, fmt.Sprintf("aliases expand to more than %d bytes", maxYAMLExpansion), true)
	}
	v := &Value{Parent: parent}
	switch node.Kind {
	case yaml.SequenceNode:
		v.Kind = Array
		for _, child := range node.Content {
			item, err := e.value(child, v, depth+1)
			if err != nil {
				return nil, err
			}
			v.Items = append(v.Items, item)
		}
		return v, nil
	case yaml.MappingNode:
		v.Kind = Object
		return v, e.mapping(node, v, depth)
	default:
		return v, scalar(node, v)
	}
}

func (e *expander) mapping(node *yaml.Node, v *Value, depth int) *Error {
	var members []Member
	merged := map[*Value]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key := unalias(node.Content[i])
		if key.Kind != yaml.ScalarNode {
			return errorAt(key, "a key must be a scalar", false)
		}
		e.bytes += len(key.Value)
		child, err := e.value(node.Content[i+1], v, depth+1)
		if err != nil {
			return err
		}
		if key.ShortTag() != "!!merge" {
			members = append(members, Member{key.Value, child})
			continue
		}
		sources := child.Items
		if child.Kind != Array {
			sources = []*Value{child}
		}
		for _, source := range sources {
			if source.Kind != Object {
				return errorAt(key, "<< takes a mapping or a list of mappings", false)
			}
			e.values += len(source.Members)
			for _, member := range source.Members {
				member.Value.Parent, merged[member.Value] = v, true
				members = append(members, member)
			}
		}
	}
	if len(merged) > 0 {
		members = dropOverridden(members, merged)
	}
	v.setMembers(members)
	return nil
}

// dropOverridden removes each merged member that the mapping itself, or an earlier merge, also names.
func dropOverridden(members []Member, merged map[*Value]bool) []Member {
	named := map[string]bool{}
	for _, member := range members {
		named[member.Name] = named[member.Name] || !merged[member.Value]
	}
	kept := members[:0]
	for _, member := range members {
		if !merged[member.Value] || !named[member.Name] {
			named[member.Name] = true
			kept = append(kept, member)
		}
	}
	return kept
}

func scalar(node *yaml.Node, v *Value) *Error {
	if length, ok := scanNumber(node.Value); ok && length == len(node.Value) && node.Style == 0 {
		v.Kind, v.Text = Number, node.Value // as written, since decoding would round it
		return nil
	}
	switch node.ShortTag() {
	case "!!null":
	case "!!str", "!!timestamp", "!!merge":
		v.Kind, v.Text = String, node.Value
	case "!!bool":
		if v.Kind = False; strings.EqualFold(node.Value, "true") {
			v.Kind = True
		}
	case "!!int", "!!float":
		var number any
		err := node.Decode(&number)
		v.Kind, v.Text = Number, fmt.Sprint(number)
		if _, ok := scanNumber(v.Text); err != nil || !ok {
			return errorAt(node, node.Value+" is not a JSON number", false)
		}
	default:
		return errorAt(node, "the tag "+node.Tag+" has no JSON form", false)
	}
	return nil
}
