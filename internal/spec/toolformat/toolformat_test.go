package toolformat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/spec/jsonvalue"
)

func ExampleHasCall() {
	fmt.Println(HasCall(`Let me look. <tool_call>{"name": "weather"`), HasCall("It is sunny."))
	// Output: true false
}

func ExampleReasonings() {
	fmt.Println(Reasonings())
	// Output: [{<think> </think>}]
}

func TestEveryFileHasWellFormedMarkup(t *testing.T) {
	for _, format := range All() {
		markup := format.Definition.At("markup")
		if len(texts(markup.At("signs"))) == 0 {
			t.Errorf("%s has no signs", format.Name)
		}
		for _, member := range markup.AsMembers() {
			isList := member.Value.Is(jsonvalue.Array) && len(texts(member.Value)) == len(member.Value.Items)
			if !isList || !slices.Contains(MarkupMembers, member.Name) {
				t.Errorf("%s: %q is unknown, or is not a list of markers", format.Name, member.Name)
			}
		}
	}
}

func TestEveryWayToBeginACallHasASign(t *testing.T) {
	for _, format := range All() {
		begin := format.Definition.At("call", "begin")
		for _, spelling := range append(texts(begin), begin.AsString()) {
			call := format.Definition.At("calls", "begin").AsString() + spelling
			isBareJSON := strings.HasPrefix(call, "{")
			if spelling != "" && !isBareJSON && !HasCall(call) {
				t.Errorf("%s: %q would not be recognised", format.Name, call)
			}
		}
	}
}

func TestCallsWithoutAGrammarAreRecognised(t *testing.T) {
	for _, text := range []string{
		`[TOOL_CALLS][{"name": "f"}]`, `<minimax:tool_call><invoke name="f">`, "<｜DSML｜function_calls>",
		"<|tool_calls_section_begin|>", `<function_call> {"name": "f"}`,
	} {
		if !HasCall("Sure. " + text) {
			t.Errorf("%q is not recognised", text)
		}
	}
}

func TestSignsWith(t *testing.T) {
	own := jsonvalue.MustParse(`{"triggers": ["@@", ""], "markup": {"signs": ["@", "<tool_call>"]}}`)
	if got, want := SignsWith(own), append(slices.Clone(Known().Signs), "@@", "@"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, format := range []*jsonvalue.Value{nil, jsonvalue.NewString("hermes")} {
		if got := SignsWith(format); !slices.Equal(got, Known().Signs) {
			t.Errorf("got %q", got)
		}
	}
}

func TestOpeners(t *testing.T) {
	call, answer := Known().Openers("f"), Known().Openers("")
	if !slices.Contains(call, "<function=f>") || slices.Contains(call, "<|channel|>final") {
		t.Errorf("a call opens with %q", call)
	}
	if !slices.Contains(answer, "<|channel|>final") || slices.Contains(answer, "<tool_call>") {
		t.Errorf("an answer opens with %q", answer)
	}
}
