package gateway

import (
	"slices"

	"logitgate/internal/rules/policy"
)

// A pass is one request to the backend, named for what it wants.
type pass int

const (
	thinking  pass = iota // free reasoning
	choosing              // calls or an answer, as the client allowed
	recalling             // calls that have been drafted, now masked
	answering             // the answer, masked, from a model that has chosen not to call
)

// calls reports whether a pass offers tools to call.
func (t *turn) calls(p pass) bool { return t.choice != "none" && (p == choosing || p == recalling) }

// answers reports whether text from a pass is the answer, and not just a step towards it.
func (t *turn) answers(p pass) bool {
	switch a := t.answer; {
	case p != choosing || t.choice == "required":
		return p == answering
	case a == nil || !a.masks():
		return true
	case a.mode == policy.DraftFirst:
		return false
	default:
		return !t.calls(p) || t.sendsOneGrammar() && a.schemaText != nil
	}
}

// masksCall reports whether a tool's arguments are constrained by now.
func (t *turn) masksCall(tool *target) bool {
	return t.unread == nil && tool.masks() && (tool.mode != policy.DraftFirst || t.drafted)
}

// compose writes the body of a pass.
func (t *turn) compose(p pass) (*value, error) {
	body := t.withTools(t.sampling(p), p)
	maskAnswer := t.answers(p) && t.answer != nil && t.answer.masks()
	joint := t.sendsOneGrammar() && t.calls(p) && (maskAnswer || slices.ContainsFunc(t.tools, t.masksCall))
	if joint {
		tag, err := t.tag(p, get(body, "tool_choice"), maskAnswer)
		if err != nil {
			return nil, refuse("", "the tools and the schema make no grammar: %v", err)
		}
		// With any other choice, vLLM would put a tag of its own in the place of ours.
		body = with(with(body, "response_format", tag), "tool_choice", quoted("auto"))
	} else if maskAnswer {
		body = overlay(body, t.answerMembers())
	}

	messages := slices.Concat(get(body, "messages").Items, t.notes)
	switch {
	case p == thinking:
		messages = instructed(messages, thinkPrompt)
	case t.answers(p) && t.answer != nil && (t.answer.mode != policy.Strict || joint || p == answering || t.notes != nil):
		// A mask alone does not tell the model what to write, and one that wants prose stalls in blanks.
		messages = instructed(messages, formPrompt(t.answer, t.calls(p)))
	}
	if t.notes != nil {
		body = without(body, "continue_final_message", "add_generation_prompt", "echo")
	}
	return with(body, "messages", array(messages...)), nil
}

// sampling returns the client's body, for one choice and with the pass's limit on tokens.
func (t *turn) sampling(p pass) *value {
	body := without(t.body, "n")
	if seed, set := integerOf(get(body, "seed")); set {
		body = with(body, "seed", number(seed+int64(t.index)))
	}
	if t.stream {
		body = with(body, "stream_options", with(without(get(body, "stream_options"), "continuous_usage_stats"), "include_usage", yes))
	}
	if limit := t.freeTokens(p); limit > 0 {
		key := "max_tokens"
		if get(body, "max_completion_tokens") != nil {
			key = "max_completion_tokens"
		}
		if theirs, set := integerOf(get(body, key)); !set || theirs > limit {
			body = with(body, key, number(limit))
		}
	}
	return body
}

// freeTokens returns the limit on a pass that can give only reasoning or a draft, and 0 for any other.
func (t *turn) freeTokens(p pass) (limit int64) {
	if p == choosing && !t.calls(p) && !t.answers(p) {
		return int64(t.answer.ThinkTokens)
	}
	for _, target := range t.targets() {
		if p == thinking && target.mode == policy.ThinkFirst {
			limit = max(limit, int64(target.ThinkTokens))
		}
	}
	return limit
}

func (t *turn) withTools(body *value, p pass) *value {
	if t.tools == nil || p == answering {
		// Not every backend heeds a tool_choice of none.
		return without(body, toolKeys...)
	}
	tools := array()
	for _, tool := range t.tools {
		// One grammar goes with a tool_choice of auto, and vLLM may add a call of each declared tool to it.
		if t.named != "" && tool.tool != t.named && t.sendsOneGrammar() {
			continue
		}
		tools.Items = append(tools.Items, t.declare(tool, p))
	}
	body = with(body, "tools", tools)
	if t.calls(p) && slices.ContainsFunc(t.tools, t.isSentFree) {
		// Otherwise the plugin would mask these too.
		body = with(body, xargsKey, overlay(get(body, xargsKey), object(strictOnlyKey, number(1))))
	}
	if p == thinking {
		return with(body, "tool_choice", quoted("none"))
	}
	if p == recalling && t.named == "" {
		return with(body, "tool_choice", quoted("required"))
	}
	return body
}

// strictOnlyKey is the plugin's option to constrain only the tools that are strict, as stock vLLM does.
const strictOnlyKey = "logitgate_strict_only"

// isSentFree reports whether the backend is to leave a tool's arguments to the model, or to our one grammar.
func (t *turn) isSentFree(tool *target) bool {
	return !tool.opaque && t.unread == nil && (!t.masksCall(tool) || t.sendsOneGrammar())
}

// declare returns a tool as a pass sends it. The model reads this too, and one small model called a tool that did
// not fit in 20 prompts of 20, not 12, once the declarations had more members. So it gains only what the mask needs.
func (t *turn) declare(tool *target, p pass) *value {
	if tool.opaque || t.unread != nil {
		return tool.declaration
	}
	function := without(get(tool.declaration, "function"), "strict")
	if t.calls(p) && !t.isSentFree(tool) {
		function = with(with(function, "parameters", t.maskSchema(tool)), "strict", yes)
	}
	return with(tool.declaration, "function", function)
}
