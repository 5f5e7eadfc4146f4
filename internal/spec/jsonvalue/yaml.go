package jsonvalue

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/textfile"
	"logitgate/internal/spec/yaml12"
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
	p := parser{text: textfile.TrimMark(text)}
	if first := p.peek(); first == '{' || first == '[' {
		v, err := Parse(text)
		return v, explainSlip(p.text, err)
	}
	switch rest := p.text[p.at:]; {
	case strings.HasPrefix(rest, "```"), strings.HasPrefix(rest, "~~~"):
		return nil, p.fail("this is a Markdown fence: remove it, and the one at the end")
	case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "/*"):
		return nil, p.fail("JSON has no comments: remove this one")
	}
	return ParseYAML(text)
}

// ParseYAML reads one YAML 1.2 document, expanding its aliases and merge keys. Its errors are of type *refusal.Error.
func ParseYAML(text string) (*Value, error) {
	if len(text) > MaxYAMLSize {
		return nil, refusal.New(refusal.TooLarge, refusal.Place{}, "YAML text is limited to %d bytes; use JSON", MaxYAMLSize)
	}
	decoder := yaml12.NewDecoder(text)
	var document, next yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, &refusal.Error{Cause: refusal.Malformed, Message: "the text is empty"}
	}
	if err != nil {
		return nil, &refusal.Error{Cause: refusal.Malformed, Message: err.Error() + yaml12.Hint(text)}
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return nil, &refusal.Error{Cause: refusal.Malformed, Message: "the text goes on after its first YAML document"}
	}
	root, refused := new(expander).value(document.Content[0], nil, 0)
	if refused != nil {
		return nil, refused
	}
	return root, nil
}

// An expander turns YAML nodes into values, and counts what it has made.
type expander struct{ values, bytes int }

func errorAt(node *yaml.Node, message string, cause refusal.Cause) *refusal.Error {
	return &refusal.Error{Place: refusal.Place{Line: node.Line, Column: node.Column}, Cause: cause, Message: message}
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (e *expander) value(node *yaml.Node, parent *Value, depth int) (*Value, *refusal.Error) {
	node = unalias(node)
	e.values++
	if message := pastLimit(e.values, depth); message != "" {
		return nil, errorAt(node, message, refusal.TooLarge)
	}
	e.bytes += len(node.Value)
	if e.bytes > maxYAMLExpansion {
		return nil, errorAt(node, fmt.Sprintf("aliases expand to more than %d bytes", maxYAMLExpansion), refusal.TooLarge)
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

func (e *expander) mapping(node *yaml.Node, v *Value, depth int) *refusal.Error {
	var members []Member
	merged := map[*Value]bool{}
	lines := map[string]int{} // of the keys so far
	for i := 0; i < len(node.Content); i += 2 {
		key := unalias(node.Content[i])
		if key.Kind != yaml.ScalarNode {
			return errorAt(key, "a key must be a scalar", refusal.Malformed)
		}
		e.bytes += len(key.Value)
		child, err := e.value(node.Content[i+1], v, depth+1)
		if err != nil {
			return err
		}
		if key.ShortTag() != "!!merge" {
			if line, repeated := lines[key.Value]; repeated {
				const message = "the key %.80q is also on line %d: remove one, or check the indentation"
				return errorAt(node.Content[i], fmt.Sprintf(message, key.Value, line), refusal.Malformed)
			}
			lines[key.Value] = node.Content[i].Line
			members = append(members, Member{key.Value, child})
			continue
		}
		// The key << brings in the members of another mapping, or of several.
		sources := child.Items
		if child.Kind != Array {
			sources = []*Value{child}
		}
		for _, source := range sources {
			if source.Kind != Object {
				return errorAt(key, "<< takes a mapping or a list of mappings", refusal.Malformed)
			}
			e.values += len(source.Members)
			for _, member := range source.Members {
				member.Value.Parent = v
				merged[member.Value] = true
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

func scalar(node *yaml.Node, v *Value) *refusal.Error {
	switch yaml12.Tag(node) {
	case "!!null":
	case "!!str", "!!timestamp", "!!merge":
		v.Kind = String
		v.Text = node.Value
	case "!!bool":
		v.Kind = False
		if strings.EqualFold(node.Value, "true") {
			v.Kind = True
		}
	case "!!int", "!!float":
		v.Kind = Number
		v.Text = asJSONNumber(node.Value)
		if leadingZero.MatchString(v.Text) {
			// YAML 1.1 reads it as octal, and 1.2 as decimal. Its author most likely meant a code.
			const message = "%.40s has a leading zero: put it in quotes, or drop the zero if it is a number"
			return errorAt(node, fmt.Sprintf(message, node.Value), refusal.Malformed)
		}
		if length, ok := scanNumber(v.Text); !ok || length != len(v.Text) {
			return errorAt(node, fmt.Sprintf("%.40s is not a JSON number", node.Value), refusal.Malformed)
		}
	default:
		return errorAt(node, "the tag "+node.Tag+" has no JSON form", refusal.Malformed)
	}
	return nil
}

var (
	leadingZero = regexp.MustCompile(`^-?0[0-9]`)
	pointFirst  = regexp.MustCompile(`^(-?)\.`)
	pointLast   = regexp.MustCompile(`\.([eE]|$)`)
)

// asJSONNumber respells +1, .5, 5., 0x1f and 0o17. It keeps decimal digits as they are, since decoding would round them.
func asJSONNumber(text string) string {
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0o") {
		if n, err := strconv.ParseUint(text, 0, 64); err == nil {
			return strconv.FormatUint(n, 10)
		}
	}
	text = strings.TrimPrefix(text, "+")
	text = pointFirst.ReplaceAllString(text, "${1}0.")
	return pointLast.ReplaceAllString(text, ".0$1")
}
