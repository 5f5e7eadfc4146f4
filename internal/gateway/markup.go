package gateway

import (
	"regexp"
	"slices"
	"strings"

	"logitgate/internal/rules/policy"
)

// markersOf adds the triggers of an operator's own format to the known markers.
func markersOf(format *value) []string {
	markers := slices.Clone(callMarkers)
	for _, trigger := range itemsOf(get(format, "triggers")) {
		markers = append(markers, textOf(trigger))
	}
	return markers
}

// watchesMarkup reports whether a call left in the text could get round a check. A client with a grammar of its
// own may well have asked for markup.
func (t *turn) watchesMarkup() bool {
	checked := func(tool *target) bool { return tool.mode != policy.Off }
	return t.unread == nil && t.tools != nil && (t.ruled || slices.ContainsFunc(t.tools, checked))
}

func (t *turn) hasMarkup(r *reply) bool { return t.callAt(r.text) >= 0 }

// callAt returns where a call begins that the backend has left in a text, or -1.
func (t *turn) callAt(text string) int {
	if !t.watchesMarkup() {
		return -1
	}
	if isCall, _ := t.opensBareCall(text); isCall {
		return 0
	}
	return markupAt(text, t.markers)
}

// bareCallBytes is room for the longest name of a tool, with the JSON and the blanks around it.
const bareCallBytes = 512

var blankRemover = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "")

// opensBareCall reports whether free text starts with a call that has no marker, as Llama writes it, such as
// {"name": "query", "parameters": …}, and whether it still could once more has come.
func (t *turn) opensBareCall(text string) (isCall, mayBe bool) {
	if t.answer != nil || t.choice == "none" || !t.watchesMarkup() {
		return false, false
	}
	head := blankRemover.Replace(text[:min(len(text), bareCallBytes)])
	if strings.HasPrefix(head, "`") {
		head = strings.TrimLeft(head, "`json") // a code fence, or a part of one
	}
	head = strings.TrimPrefix(head, "[")
	if head != "" && head[0] != '{' {
		return false, false
	}
	for _, tool := range t.tools {
		for _, key := range []string{"arguments", "parameters"} {
			opening := `{"name":"` + tool.tool + `","` + key + `"`
			if strings.HasPrefix(head, opening) {
				return true, true
			}
			mayBe = mayBe || strings.HasPrefix(opening, head)
		}
	}
	return false, mayBe && len(text) < bareCallBytes
}

// hermesCall finds a call's name and arguments. The receiver could take the whole for a tool's free-form arguments.
var hermesCall = regexp.MustCompile(`^\s*\{\s*"name"\s*:\s*"([^"\\]+)"\s*,\s*"(?:arguments|parameters)"\s*:((?s).*)\}\s*(?:</tool_call>\s*)?$`)

// recoverCalls takes calls of soft tools out of a text that ends with them. A backend's parser leaves them there
// for the very slips that the receiver mends, such as a broken escape.
func (t *turn) recoverCalls(r *reply) {
	at := markupAt(r.text, t.markers)
	if r.calls != nil || at < 0 || t.choice == "none" || ending(r.finish, r.refusal.Len() > 0) != ok || !strings.HasPrefix(r.text[at:], hermesOpens) {
		return
	}
	var calls []*call
	for written := range strings.SplitSeq(r.text[at+len(hermesOpens):], hermesOpens) {
		parts := hermesCall.FindStringSubmatch(written)
		if parts == nil || t.tool(parts[1]) == nil || t.tool(parts[1]).mode != policy.Soft || len(calls) == maxCalls {
			return
		}
		// The marker stays for the receiver to take off and report.
		calls = append(calls, &call{id: newCallID(), name: parts[1], arguments: hermesOpens + parts[2]})
	}
	r.text = r.text[:at]
	r.calls = calls
	r.finish = "tool_calls"
}
