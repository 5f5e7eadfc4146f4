package validate

import (
	"regexp"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

const (
	blanks = " \t\r\n"
	fence  = "```"

	// maxLeaks bounds the strings with markup, since each costs a validation.
	maxLeaks = 16
	// maxWrappers is several times the fences and markers of any format. Each costs a search of the text.
	maxWrappers = 32
)

// The markup of Hermes and Qwen, Llama, DeepSeek and Harmony. {name} must be the tool's own.
var (
	callOpeners = []string{
		"<tool_call>", "<function={name}>", "<|python_tag|>",
		"<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}", "<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>",
		"to=functions.{name}", "<|channel|>commentary",
	}
	answerOpeners  = []string{"<|channel|>final"}
	messageOpeners = []string{"<|start|>assistant", "<|constrain|>json", "json<|message|>", "<|message|>"}
	closers        = []string{
		"</tool_call>", "</function>", "</parameter>", "<|im_end|>", "<|eom_id|>", "<|eot_id|>",
		"<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>", "<｜end▁of▁sentence｜>", "<|call|>", "<|return|>", "<|end|>",
	}

	openingFence = regexp.MustCompile("^(?i)```+[ \t]*(json[c5]?\\b)?")
	// Prose around a single fence may hold nothing that could be another value.
	fenceInProse = regexp.MustCompile("^[^`{}\\[\\]]*```(?i:json)?\\s*([{\\[](?s:.*)[}\\]])\\s*```[^`{}\\[\\]]*$")
)

func (m *mender) openers() []string {
	if m.hints.Tool == "" {
		return slices.Concat(answerOpeners, messageOpeners)
	}
	openers := slices.Concat(callOpeners, messageOpeners)
	for i, opener := range openers {
		openers[i] = strings.ReplaceAll(opener, "{name}", m.hints.Tool)
	}
	return openers
}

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
	openers := m.openers()
	for range maxWrappers {
		text = strings.Trim(text, blanks)
		if rest, ok := cutAny(text, openers, strings.CutPrefix); ok {
			text = rest
			m.report(CallMarkup, nil)
		} else if rest, ok := cutAny(text, closers, strings.CutSuffix); ok {
			text = rest
			m.report(CallMarkup, nil)
		} else if fenced := fencedInProse(text); fenced != "" {
			text = fenced
			m.report(CodeFence, nil)
		} else if strings.HasPrefix(text, fence) {
			text = text[len(openingFence.FindString(text)):]
			m.report(CodeFence, nil)
		} else if strings.HasSuffix(text, fence) {
			text = strings.TrimRight(text, "`")
			m.report(CodeFence, nil)
		} else {
			break
		}
	}
	return text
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

// openEnvelope returns the arguments of {"name": tool, "arguments": {…}}, as Hermes and Llama write a call.
func (m *mender) openEnvelope(v *jsonvalue.Value) *jsonvalue.Value {
	name := v.Get("name")
	if m.hints.Tool == "" || len(v.Members) != 2 || name == nil || name.Kind != jsonvalue.String {
		return v
	}
	for _, key := range []string{"arguments", "parameters"} {
		arguments := v.Get(key)
		switch {
		case arguments == nil || !m.hasNoPlace(v, key):
		case name.Text != m.hints.Tool || arguments.Kind != jsonvalue.Object:
			m.meant[name], m.meant[arguments] = true, true
		default:
			m.report(CallMarkup, nil)
			arguments.Parent = nil
			m.edited = true
			return arguments
		}
	}
	return v
}

// hasNoPlace reports whether v is invalid, and the key is not a parameter in any reading of it.
func (m *mender) hasNoPlace(v *jsonvalue.Value, key string) bool {
	j := m.schema.newJudge()
	if j.problems(v) == nil {
		return false
	}
	return !j.declares(j.place(v, j.rootChoices()).shapes, key) && j.stuck == nil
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
	for _, l := range leaks {
		l.value.Text = l.trimmed
	}
	j := m.schema.newJudge()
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
		rest, ok := cutAny(strings.TrimRight(text, blanks), closers, strings.CutSuffix)
		if !ok {
			return text
		}
		text = strings.TrimSuffix(rest, "\n")
	}
}
