package chat

import (
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

var (
	// promptKeys are the members in which an engine can show its prompt, and so a draft or a failed attempt.
	promptKeys = []string{"prompt_logprobs", "prompt_token_ids", "prompt_text", "sglext"}
	// rawOutputKeys are the members at the top of a reply in which llama.cpp and SGLang can show all of the output.
	rawOutputKeys = []string{"__verbose", "sglext"}
	// stopKeys are the members of a choice that say why it ended, in vLLM and in SGLang.
	stopKeys = []string{"stop_reason", "matched_stop"}
)

// extras are the members of a reply that the gateway does not read, at each of its three levels.
type extras struct {
	top, choice, message *jsonvalue.Value

	hasAlternatives bool // the client has asked for top_logprobs
}

// extrasOf returns none for a reply from a backend of another API.
func extrasOf(reply *neutral.Reply) *extras {
	if e, isOurs := reply.Extras.(*extras); isOurs {
		return e
	}
	return new(extras)
}

// TopExtras returns the members at the top of a reply that the gateway does not read, such as its id.
func TopExtras(reply *neutral.Reply) *jsonvalue.Value { return extrasOf(reply).top }

// Logprobs returns the list of a reply's tokens with their logprobs, or nil.
func Logprobs(reply *neutral.Reply) *jsonvalue.Value {
	return extrasOf(reply).choice.At("logprobs", "content")
}

// StopString returns the string at which the backend says that it has stopped a reply, or "".
func StopString(reply *neutral.Reply) string {
	for _, key := range stopKeys {
		if stop := extrasOf(reply).choice.GetText(key); stop != "" {
			return stop
		}
	}
	return ""
}

// DropTokens implements neutral.Extras.
func (e *extras) DropTokens() {
	e.top = e.top.Without(rawOutputKeys...)
	e.choice = nil
	e.message = nil
}

// KeepOnly implements neutral.Extras. Each engine has its own members for logprobs and token ids, so all that the
// gateway does not know go too.
func (e *extras) KeepOnly(text string) (withheld []string) {
	logprobs := logprobsOf(text, e.choice.At("logprobs"))
	kept := jsonvalue.NewObject("logprobs", logprobs)
	for _, member := range slices.Concat(e.choice.AsMembers(), e.message.AsMembers()) {
		switch value := member.Value; {
		case slices.Contains(stopKeys, member.Name):
			kept.Set(member.Name, value)
		case member.Name == "logprobs" && logprobs != nil:
			if e.hasAlternatives {
				withheld = append(withheld, "top_logprobs")
			}
		case len(value.Members) > 0 || len(value.Items) > 0 || value.Text != "":
			withheld = append(withheld, member.Name)
		}
	}
	e.choice = kept
	e.message = nil
	e.top = e.top.Without(rawOutputKeys...)
	return withheld
}

// logprobsOf returns the logprobs of the first tokens, without their alternatives, if those spell just the text.
func logprobsOf(text string, logprobs *jsonvalue.Value) *jsonvalue.Value {
	var kept []*jsonvalue.Value
	for _, token := range logprobs.At("content").AsItems() {
		rest, spells := strings.CutPrefix(text, spelling(token))
		if !spells || text == "" {
			break
		}
		text = rest
		kept = append(kept, token.With("top_logprobs", jsonvalue.NewArray()))
	}
	if text != "" || kept == nil {
		return nil
	}
	return jsonvalue.NewObject("content", jsonvalue.NewArray(kept...))
}

// spelling prefers a token's bytes, since it may hold a part of a character.
func spelling(token *jsonvalue.Value) string {
	if token.At("bytes") == nil {
		return token.GetText("token")
	}
	var spelled []byte
	for _, item := range token.At("bytes").Items {
		b, _ := item.AsInteger()
		spelled = append(spelled, byte(b))
	}
	return string(spelled)
}
