package gateway

import (
	"slices"
	"strings"
)

var (
	// promptKeys are the members in which vLLM can show its prompt, and so a draft or a failed attempt.
	promptKeys = []string{"prompt_logprobs", "prompt_token_ids", "prompt_text"}
	// stopKeys are the members of a choice that say why it ended, in vLLM and in SGLang.
	stopKeys = []string{"stop_reason", "matched_stop"}
)

// withholdUnseen leaves in a turn's result only what its rules have seen. Reasoning can quote a value that failed,
// or hold one that was never checked. Logprobs and token ids spell that, and calls that the backend's parser has
// left out. Each engine has its own members for these, so all that the gateway does not know go too.
func (t *turn) withholdUnseen() {
	if !t.ruled {
		return
	}
	r := t.result
	if len(t.held) > 0 && (t.hidesReasoning || t.report.Retries != nil) {
		t.held = nil
		t.report.withhold("reasoning")
	}

	logprobs := logprobsOf(r.text, get(r.choice, "logprobs"))
	kept := object("logprobs", logprobs)
	for _, m := range slices.Concat(membersOf(r.choice), membersOf(r.message)) {
		switch {
		case slices.Contains(stopKeys, m.Name):
			kept = with(kept, m.Name, m.Value)
		case m.Name == "logprobs" && logprobs != nil:
			if n, _ := integerOf(get(t.body, "top_logprobs")); n > 0 {
				t.report.withhold("top_logprobs")
			}
		case len(m.Value.Members) > 0 || len(m.Value.Items) > 0 || m.Value.Text != "":
			t.report.withhold(m.Name)
		}
	}
	r.choice = kept
	r.message = nil
	r.envelope = without(r.envelope, "__verbose") // llama.cpp's copy of the raw output
}

// logprobsOf returns the logprobs of the first tokens, without their alternatives, if those spell just the text.
func logprobsOf(text string, logprobs *value) *value {
	kept := array()
	for _, token := range itemsOf(get(logprobs, "content")) {
		rest, spells := strings.CutPrefix(text, spelling(token))
		if !spells || text == "" {
			break
		}
		text = rest
		kept.Items = append(kept.Items, with(token, "top_logprobs", array()))
	}
	if text != "" || kept.Items == nil {
		return nil
	}
	return object("content", kept)
}

// spelling prefers a token's bytes, since it may hold a part of a character.
func spelling(token *value) string {
	if get(token, "bytes") == nil {
		return textOf(get(token, "token"))
	}
	var spelled []byte
	for _, item := range itemsOf(get(token, "bytes")) {
		b, _ := integerOf(item)
		spelled = append(spelled, byte(b))
	}
	return string(spelled)
}
