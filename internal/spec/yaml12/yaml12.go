// Package yaml12 gives the YAML library's nodes the meaning that they have in YAML 1.2.
//
// The library follows 1.1 in places: it reads 02134 as the octal 1116, and 1_000 as a number.
package yaml12

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"logitgate/internal/spec/textfile"
)

var (
	// directive is the version line, after any comments. The library refuses all but 1.1.
	directive = regexp.MustCompile(`\A((?:[ \t]*(?:#.*)?\r?\n)*%YAML[ \t]+1\.)2`)

	// The core schema's forms of plain scalars. Any other is a string.
	null    = regexp.MustCompile(`^(|~|null|Null|NULL)$`)
	boolean = regexp.MustCompile(`^(true|True|TRUE|false|False|FALSE)$`)
	integer = regexp.MustCompile(`^([-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+)$`)
	float   = regexp.MustCompile(`^([-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
)

// NewDecoder returns a decoder of the text's documents.
func NewDecoder(text string) *yaml.Decoder {
	text = directive.ReplaceAllString(textfile.TrimMark(text), "${1}1")
	return yaml.NewDecoder(strings.NewReader(text))
}

// Tag returns a node's tag in its short form, such as "!!int".
func Tag(node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode || node.Style != 0 {
		return node.ShortTag()
	}
	switch text := node.Value; {
	case null.MatchString(text):
		return "!!null"
	case boolean.MatchString(text):
		return "!!bool"
	case integer.MatchString(text):
		return "!!int"
	case float.MatchString(text):
		return "!!float"
	case text == "<<":
		return "!!merge"
	}
	return "!!str"
}

// unseen are the causes of syntax errors that an editor does not show.
var unseen = []struct {
	form *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`(?m)^ *\t+ *[^\s#]`), "has a tab: indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)(^ *-?|:)\x{a0}`), "has a no-break space: use a plain one"},
}

// Hint returns what to add to the message of a syntax error in the text, or nothing.
func Hint(text string) string {
	for _, cause := range unseen {
		if at := cause.form.FindStringIndex(text); at != nil {
			return fmt.Sprintf("; line %d %s", 1+strings.Count(text[:at[0]], "\n"), cause.hint)
		}
	}
	return ""
}
