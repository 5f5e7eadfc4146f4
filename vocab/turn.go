package vocab

import (
	"fmt"
	"slices"
	"strings"

	"logitgate/internal/spec/chattemplate"
	"logitgate/internal/spec/jsonvalue"
)

// Many chat models end a turn with a token that only generation_config.json lists as a stop. Where that file is
// missing, the chat template shows which it is.

const (
	sampleAnswer   = "Zebras do."
	sampleQuestion = "And quaggas?"
)

func (v *Vocabulary) stopAtEndOfTurn() {
	if token, found := v.endOfTurn(); found {
		v.stops = append(v.stops, token)
		slices.Sort(v.stops)
	}
}

// endOfTurn returns the control token with which the chat template ends an answer, if that has none of the stops.
func (v *Vocabulary) endOfTurn() (token int32, found bool) {
	template, err := chattemplate.Parse(v.chatTemplate)
	if err != nil {
		return 0, false
	}
	last := v.controlsAfterAnswer(template, "")
	// The first may only close the answer's markup. A stop then follows it, in the midst of a conversation too.
	inner := v.controlsAfterAnswer(template, fmt.Sprintf(`, {"role": "user", "content": %q}`, sampleQuestion))
	isStop := func(token int32) bool { return slices.Contains(v.stops, token) }
	if len(last) == 0 || isStop(last[0]) || slices.ContainsFunc(inner, isStop) {
		return 0, false
	}
	return last[0], true
}

// controlsAfterAnswer returns the control tokens from the end of an answer to the next message, or to the end.
func (v *Vocabulary) controlsAfterAnswer(template *chattemplate.Template, moreMessages string) (controls []int32) {
	text, err := template.Render(jsonvalue.MustParse(fmt.Sprintf(`{"add_generation_prompt": false, "bos_token": "",
		"eos_token": %s, "messages": [{"role": "user", "content": "Who has stripes?"}, {"role": "assistant", "content": %q}%s]}`,
		jsonvalue.AppendQuoted(nil, string(v.Bytes(v.stops[0]))), sampleAnswer, moreMessages)))
	if err != nil {
		return nil
	}
	_, text, _ = strings.Cut(text, sampleAnswer)
	text, _, _ = strings.Cut(text, sampleQuestion)
	for text != "" {
		token, length := v.AddedPrefix(text)
		if length > 0 && v.IsControl(token) {
			controls = append(controls, token)
		}
		text = text[max(length, 1):]
	}
	return controls
}
