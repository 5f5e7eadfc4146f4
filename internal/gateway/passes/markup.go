package passes

import (
	"regexp"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
)

// A backend leaves a call in the content when it cannot parse it, and some clients would then run it unchecked.
// This file finds such calls.

// watchesForCalls reports whether a call left in the text could get round a check. A client with a grammar of its
// own may well have asked for markup.
func (p *Plan) watchesForCalls() bool {
	return !p.hasUnread() && p.tools != nil && (p.hasRules || slices.ContainsFunc(p.tools, (*target).isEnforced))
}

func (p *Plan) hasCallInText(a *attempt) bool { return p.callAt(a.text) >= 0 }

// callAt returns where a call begins that the backend has left in a text, or -1.
func (p *Plan) callAt(text string) int {
	if !p.watchesForCalls() {
		return -1
	}
	if isCall, _ := p.opensBareCall(text); isCall {
		return 0
	}
	return indexAny(text, p.config.CallSigns)
}

// bareCallBytes is room for the longest name of a tool, with the JSON and the blanks around it.
const bareCallBytes = 512

var blankRemover = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "")

// A call's arguments are named or literal. Those of code or prose, as in [query(q) for q in all], begin with a variable.
var (
	variable       = regexp.MustCompile(`^[A-Za-z_]\w*[^\w=]`)
	unfinishedName = regexp.MustCompile(`^\w*$`)
)

// opensBareCall reports whether free text starts with a call that has no marker, as Llama writes it, such as
// {"name": "query", "parameters": …} or [query(…)], and whether it still could once more has come.
func (p *Plan) opensBareCall(text string) (isCall, mayBe bool) {
	// A client that wants an answer, or no call, may have asked for such a text. Under rules, only a schema can vouch for it.
	mayBeWanted := p.answer != nil || p.callMode == neutral.MustNotCall
	if p.answer.isEnforced() || mayBeWanted && !p.hasRules || !p.watchesForCalls() {
		return false, false
	}
	head := blankRemover.Replace(text[:min(len(text), bareCallBytes)])
	if strings.HasPrefix(head, "`") {
		head = strings.TrimLeft(head, "`json") // a code fence, or a part of one
	}
	head, inList := strings.CutPrefix(head, "[")
	if head != "" && head[0] != '{' && !inList {
		return false, false
	}
	for _, tool := range p.tools {
		if arguments, opens := strings.CutPrefix(head, tool.name()+"("); inList && opens && !variable.MatchString(arguments) {
			if !unfinishedName.MatchString(arguments) {
				return true, true
			}
			mayBe = true
		}
		mayBe = mayBe || inList && strings.HasPrefix(tool.name(), head)
		object := `{"name":"` + tool.name() + `",`
		for _, opening := range []string{object + `"arguments"`, object + `"parameters"`} {
			if strings.HasPrefix(head, opening) {
				return true, true
			}
			mayBe = mayBe || strings.HasPrefix(opening, head)
		}
	}
	return false, mayBe && len(text) < bareCallBytes
}

const hermesOpener = "<tool_call>"

// hermesCall finds the name and the arguments in what follows hermesOpener. Handed the whole call, the validator could
// take it for a tool's free-form arguments.
var hermesCall = regexp.MustCompile(
	`^\s*\{\s*"name"\s*:\s*"([^"\\]+)"\s*,\s*"(?:arguments|parameters)"\s*:((?s).*)\}\s*(?:</tool_call>\s*)?$`)

// recoverCalls takes calls of soft tools out of a text that ends with them, in the Hermes format. A backend's parser
// leaves them there for the very slips that mode soft mends, such as a broken escape.
func (p *Plan) recoverCalls(a *attempt) {
	if a.Calls != nil || p.callMode == neutral.MustNotCall || a.Outcome() != neutral.OK {
		return
	}
	at := indexAny(a.text, p.config.CallSigns)
	if at < 0 || !strings.HasPrefix(a.text[at:], hermesOpener) {
		return
	}
	var calls []*neutral.Call
	for written := range strings.SplitSeq(a.text[at+len(hermesOpener):], hermesOpener) {
		match := hermesCall.FindStringSubmatch(written)
		if match == nil || len(calls) == neutral.MaxCalls {
			return
		}
		name, arguments := match[1], match[2]
		if tool := p.tool(name); tool == nil || tool.mode != policy.Soft {
			return
		}
		// The opener stays for the validator to take off, and to report as a repair.
		calls = append(calls, &neutral.Call{ID: neutral.NewCallID(), Name: name, Arguments: hermesOpener + arguments})
	}
	a.text = a.text[:at]
	a.Calls = calls
	a.Finish = neutral.Finish{Reason: neutral.Called}
}
