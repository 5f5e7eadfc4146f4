package gateway

import "testing"

func TestARetryDoesNotRepeatStreamedText(t *testing.T) {
	const broken = `query {"days":"many"}`
	fails := func(text string) line { return line{text: text, calls: []string{broken}} }
	passes := func(text string) line { return line{text: text, calls: []string{week}} }
	called := []string{week}
	play(t, []scene{
		{name: "the same words", request: tools, script: []line{fails("Let me look."), fails("Let me look."), passes("Let me look.")},
			text: "Let me look.", calls: called},
		{name: "other words before a call", request: tools, script: []line{fails("Let me look."), passes("I will look.")},
			text: "I will look.", streamedText: "Let me look.", calls: called},
		{name: "an answer that starts alike", request: tools, script: []line{fails("Sure. I will look."), says("Sure. I cannot.")},
			text: "Sure. I cannot.", streamedText: "Sure. I will look.\n\nI cannot."},
		{name: "nothing was streamed", request: tools, script: []line{fails(""), passes("Again.")}, text: "Again.", calls: called},
		{name: "a draft", request: tools + inMode("draft-first"), script: []line{passes("Let me look."), passes("Let me look.")},
			text: "Let me look.", calls: called},
		{name: "reasoning", request: tools, calls: called, reasoning: "I need data. A week.", streamedThought: "I need data. Many days.\n\nA week.",
			script: []line{{reasoning: "I need data. Many days.", calls: []string{broken}}, {reasoning: "I need data. A week.", calls: called}}},
	})
}
