package validate

import (
	"regexp"
	"strings"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/toolformat"
)

const (
	blanks = " \t\r\n"
	fence  = "```"

	// maxLeaks bounds the strings with markup, since each costs a validation.
	maxLeaks = 16
	// maxWrappers is several times the fences and markers of any format. Each costs a search of the text.
	maxWrappers = 32
)

var (
	openingFence = regexp.MustCompile("^(?i)```+[ \t]*(json[c5]?\\b)?")
	// Prose around a single fence may hold nothing that could be another value.
	fenceInProse = regexp.MustCompile("^[^`{}\\[\\]]*```(?i:json)?\\s*([{\\[](?s:.*)[}\\]])\\s*```[^`{}\\[\\]]*$")
)

// cutAny cuts the first of the marks that it can.
func cutAny(text string, marks []string, cut func(text, mark string) (string, bool)) (string, bool) {
	for _, mark := range marks {
		if rest, ok := cut(text, mark); ok {
			return rest, true
		}
	}
	return text, false
}

// unwrap takes fences and markup off both ends of a text. No JSON text starts or ends with either, so nothing of
// a value is lost; and if there were two values, what is left is not JSON.
func (m *mender) unwrap(text string) string {
	if len(text) > maxText {
		return text
	}
	openers := toolformat.Known().Openers(m.hints.Tool)
	for range maxWrappers {
		text = strings.Trim(text, blanks)
		inner, kind := cutWrapper(text, openers)
		if kind == "" {
			break
		}
		text = inner
		m.report(kind, nil)
	}
	return text
}

// cutWrapper takes one marker or fence off a text, and says which it was. The kind is empty if there is none.
func cutWrapper(text string, openers []string) (string, RepairKind) {
	if rest, cut := cutAny(text, openers, strings.CutPrefix); cut {
		return rest, CallMarkup
	}
	if rest, cut := cutAny(text, toolformat.Known().Closers, strings.CutSuffix); cut {
		return rest, CallMarkup
	}
	if fenced := fencedInProse(text); fenced != "" {
		return fenced, CodeFence
	}
	if strings.HasPrefix(text, fence) {
		return text[len(openingFence.FindString(text)):], CodeFence
	}
	if strings.HasSuffix(text, fence) {
		return strings.TrimRight(text, "`"), CodeFence
	}
	return text, ""
}

// fencedInProse returns what a text's one fence holds, if anything. It leaves out a text that may be a string
// with a fence in it, or has markup of another call.
func fencedInProse(text string) string {
	before, _, found := strings.Cut(text, fence)
	if !found || strings.HasPrefix(before, `"`) || strings.Contains(before, "<") {
		return ""
	}
	if match := fenceInProse.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// unwrapCall returns the arguments of {"name": tool, "arguments": {…}}, as Hermes and Llama write a call.
// It returns any other value as it is.
func (m *mender) unwrapCall(v *jsonvalue.Value) *jsonvalue.Value {
	name := v.Get("name")
	if m.hints.Tool == "" || len(v.Members) != 2 || !name.Is(jsonvalue.String) {
		return v
	}
	for _, key := range []string{"arguments", "parameters"} {
		arguments := v.Get(key)
		switch {
		case arguments == nil || !m.isUndeclared(v, key):
		case name.Text != m.hints.Tool || arguments.Kind != jsonvalue.Object:
			// It is a call, but of another tool, or a broken one. Dropping its keys would hide that.
			m.meant[name] = true
			m.meant[arguments] = true
		default:
			m.report(CallMarkup, nil)
			arguments.Parent = nil
			m.edited = true
			return arguments
		}
	}
	return v
}

// isUndeclared reports whether v is invalid, and the key is not a parameter in any shape that it could have.
func (m *mender) isUndeclared(v *jsonvalue.Value, key string) bool {
	j := m.schema.newJudge(m.ctx)
	if j.problems(v) == nil {
		return false
	}
	return !j.declares(j.possibleShapes(v, j.rootChoices()), key) && j.stuck == nil
}

// trimLeaks takes closing markup off the end of strings. A string may well mean to end so, as in a file about
// chat templates. It is certain not to only where the value is invalid with the markup and valid without it.
func (m *mender) trimLeaks(root *jsonvalue.Value) {
	type leak struct {
		value          *jsonvalue.Value
		whole, trimmed string
	}
	var leaks []leak
	for v := range values(root) {
		if trimmed := withoutClosers(v.Text); trimmed != v.Text && trimmed != "" {
			leaks = append(leaks, leak{v, v.Text, trimmed})
		}
	}
	if len(leaks) == 0 || len(leaks) > maxLeaks {
		return
	}
	// Trim them all. If that mends the value, put each back, and trim again only those that spoil it.
	for _, l := range leaks {
		l.value.Text = l.trimmed
	}
	j := m.schema.newJudge(m.ctx)
	mended := j.problems(root) == nil
	for _, l := range leaks {
		l.value.Text = l.whole
		if mended && j.problems(root) != nil && j.stuck == nil {
			l.value.Text = l.trimmed
			m.edited = true
			m.report(CallMarkup, l.value)
		}
	}
}

// withoutClosers also takes the line breaks that the formats put before their markup.
func withoutClosers(text string) string {
	for {
		rest, ok := cutAny(strings.TrimRight(text, blanks), toolformat.Known().Closers, strings.CutSuffix)
		if !ok {
			return text
		}
		text = strings.TrimSuffix(rest, "\n")
	}
}
