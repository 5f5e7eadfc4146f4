// Package guard searches the body of a request for what would get round the gateway's checks.
//
// It takes a body of any API, also one that the gateway only forwards. So it knows no request's shape: it looks at
// every depth for the keys by which engines declare tools, constraints and budgets. Its refusals are *neutral.Error.
package guard

import (
	"slices"
	"strings"
	"unicode"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

// constraintKeys declare tools or a schema in the API of some engine. They are spelled as Fold leaves them.
var constraintKeys = []string{
	"tools", "functions", "mcpservers", "responseformat", "outputformat", "format", "structuredoutputs", "structuraltag",
	"inputschema", "jsonschema", "responseschema", "responsejsonschema", "grammar", "regex", "ebnf",
	"guidedjson", "guidedregex", "guidedchoice", "guidedgrammar", "guideddecoding",
}

// usersKeys hold what no engine takes for a part of the request: a user's own notes, and the arguments of past calls.
var usersKeys = []string{"metadata", "arguments"}

// FindConstraint returns the pointer of the first member that declares tools or a constraint, or "".
// It leaves out the members at the top that the caller has read itself. Its error is that of a text which is not JSON.
func FindConstraint(text string, read ...string) (at string, err error) {
	return findMember(text, usersKeys, func(c *jsonvalue.Cursor) bool {
		key := Fold(c.Name(0))
		return slices.Contains(constraintKeys, key) && !slices.Contains(read, c.Path[0].Name) && Constrains(key, c.Small())
	})
}

// HasOptions reports whether a request says something to the gateway itself.
func HasOptions(text string) bool {
	at, _ := findMember(text, nil, func(c *jsonvalue.Cursor) bool { return len(c.Path) == 1 && c.Name(0) == neutral.OwnKey })
	return at != ""
}

// findMember returns the pointer of the first member that matches, or "". It searches every depth, except under the
// skipped keys, since batches, messages and a template's arguments can hold whole requests. It sees each value of
// a key that is repeated, and builds no tree.
func findMember(text string, skipped []string, matches func(*jsonvalue.Cursor) bool) (at string, err error) {
	err = jsonvalue.Walk(text, func(c *jsonvalue.Cursor) bool {
		if c.Name(0) == "" {
			return true
		}
		if at == "" && matches(c) {
			at = neutral.CutPointer(c.Pointer())
		}
		return !slices.Contains(skipped, c.Name(0))
	})
	return at, err
}

// Constrains takes a member whose key can declare a constraint, and reports whether its value does. An empty value
// does not, nor does the format of plain text, a sound or a picture. Nil stands for a value that is too large to be either.
func Constrains(key string, v *jsonvalue.Value) bool {
	if v == nil {
		return true
	}
	isFormat := strings.HasSuffix(key, "format")
	switch v.Kind {
	case jsonvalue.Object:
		isPlainText := isFormat && len(v.Members) == 1 && v.GetText("type") == "text" && !v.Repeats
		return !isPlainText
	case jsonvalue.Array:
		return len(v.Items) > 0
	case jsonvalue.String:
		if isFormat {
			return key == "format" && v.Text == "json" // Ollama's JSON mode
		}
		return v.Text != ""
	}
	return false
}

// Fold spells a key so that it equals any other that a lenient decoder would take for it.
func Fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, key)
}

// Unambiguous refuses an object that a backend could read otherwise than the gateway does: one that repeats a key, or
// has another spelling of one of the keys that the gateway reads. The object may be nil.
func Unambiguous(object *jsonvalue.Value, keys ...string) error {
	if object != nil && object.Repeats {
		return repeatedKey(object)
	}
	for _, member := range object.AsMembers() {
		for _, key := range keys {
			if member.Name != key && strings.EqualFold(member.Name, key) {
				at := neutral.Pointer(member.Value)
				return neutral.Refuse(at, "%s must be spelled %q", at, key)
			}
		}
	}
	return nil
}

func repeatedKey(object *jsonvalue.Value) error {
	if object.Parent == nil {
		return neutral.Refuse("", "the request has a key twice")
	}
	at := neutral.Pointer(object)
	return neutral.Refuse(at, "%s has a key twice", at)
}
