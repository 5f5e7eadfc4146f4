package gateway

import (
	"regexp"
	"slices"
	"strings"

	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
)

// What has been streamed cannot be taken back. So once a pass has streamed text, that of a later pass is held to
// the end, and the client gets only what is new in it.

// send streams a piece of text under a key of the message.
func (t *turn) send(r *reply, key, text string) {
	if text == "" {
		return
	}
	if t.streamed[key] == nil {
		t.streamed[key] = &strings.Builder{}
	}
	t.streamed[key].WriteString(text)
	t.out.delta(r, t.index, key, text)
}

func (t *turn) streamedText(key string) string {
	if t.streamed[key] == nil {
		return ""
	}
	return t.streamed[key].String()
}

// streamsText reports whether the text of a pass that is about to begin goes out as it comes.
func (t *turn) streamsText(p pass) bool {
	final := t.answer == nil || t.answer.mode != policy.Soft && !t.answer.HasRules()
	return t.stream && t.answers(p) && final && !t.holding && t.streamedText("content") == ""
}

// reason streams a piece of reasoning, or holds it to the end.
func (t *turn) reason(r *reply, piece thought) {
	switch {
	case is(get(t.body, "include_reasoning"), jsonvalue.False):
	case t.stream && !t.ruled && !t.holding:
		t.send(r, piece.key, piece.text)
	default:
		t.held = append(t.held, piece)
	}
}

func (t *turn) heldReasoning(key string) string { return joinThoughts(t.held, key) }

func joinThoughts(thoughts []thought, key string) string {
	var text strings.Builder
	for _, piece := range thoughts {
		if piece.key == key {
			text.WriteString(piece.text)
		}
	}
	return text.String()
}

// unsentContent returns what the client still needs of the result's text.
func (t *turn) unsentContent() string {
	r, earlier := t.result, t.streamedText("content")
	switch {
	case t.sent > 0:
		return r.text[min(t.sent, len(r.text)):]
	case earlier != "" && r.calls != nil:
		return "" // the calls have been announced already
	}
	return continuation(earlier, r.text)
}

// continuation returns a text without the start that repeats an earlier one, so that it can follow that.
func continuation(earlier, text string) string {
	if rest, repeats := strings.CutPrefix(text, earlier); repeats {
		return rest
	}
	said := map[string]bool{}
	for _, sentence := range sentences(earlier) {
		said[strings.TrimSpace(sentence)] = true
	}
	written := sentences(text)
	firstNew := slices.IndexFunc(written, func(sentence string) bool { return !blank(sentence) && !said[strings.TrimSpace(sentence)] })
	if firstNew < 0 {
		return ""
	}
	rest := strings.TrimLeft(strings.Join(written[firstNew:], ""), blanks)
	if strings.TrimRight(earlier, blanks) == earlier {
		return "\n\n" + rest
	}
	return rest
}

// sentences cuts a text after each line, and after each full stop or the like.
func sentences(text string) (cut []string) {
	start := 0
	for _, end := range sentenceEnd.FindAllStringIndex(text, -1) {
		cut = append(cut, text[start:end[1]])
		start = end[1]
	}
	return append(cut, text[start:])
}

var sentenceEnd = regexp.MustCompile(`[.!?]\s|[。！？\n]`)
