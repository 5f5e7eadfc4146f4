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
	fmt.Println(slices.Contains(Reasonings(), Reasoning{Start: "<think>", End: "</think>"}))
	// Output: true
}

func TestEveryFileHasWellFormedMarkup(t *testing.T) {
	for _, format := range All() {
		markup := format.Definition.At("markup")
		for _, member := range markup.AsMembers() {
			isList := member.Value.Is(jsonvalue.Array) && len(texts(member.Value)) == len(member.Value.Items)
			if !isList || !slices.Contains(MarkupMembers, member.Name) {
				t.Errorf("%s: %q is unknown, or is not a list of markers", format.Name, member.Name)
			}
		}
	}
}

// unmarked are the formats whose calls begin as ordinary text may, so that a sign for that would fail honest answers.
var unmarked = []string{"functionary-v3.2", "llama3", "llama4", "minicpm", "pythonic", "xlam"}

func TestEveryWayToBeginACallHasASign(t *testing.T) {
	spellings := func(v *jsonvalue.Value) []string {
		if v.Is(jsonvalue.Array) {
			return texts(v)
		}
		return []string{v.AsString()}
	}
	for _, format := range All() {
		for _, outer := range spellings(format.Definition.At("calls", "begin")) {
			for _, inner := range spellings(format.Definition.At("call", "begin")) {
				call := strings.ReplaceAll(outer+inner, "{blanks}", "")
				if !HasCall(call) && !slices.Contains(unmarked, format.Name) {
					t.Errorf("%s: %q would not be recognised", format.Name, call)
				}
			}
		}
	}
}

// A repair strips markup from around a value, so no markup may be a part of one.
func TestMarkupIsNoPartOfJSON(t *testing.T) {
	for _, closer := range Known().Closers {
		if strings.ContainsAny(closer[len(closer)-1:], `"}]0123456789el`) {
			t.Errorf("a value could end with %q", closer)
		}
	}
}

func TestLeakedCallsAreRecognised(t *testing.T) {
	for _, text := range []string{
		`[TOOL_CALLS][{"name": "f"}]`, `<minimax:tool_call><invoke name="f">`, "<｜DSML｜function_calls>",
		"<|tool_calls_section_begin|>", `<function_call> {"name": "f"}`,
		`<function name="f"><param name="k">v</param></function>`,
	} {
		if !HasCall("Sure. " + text) {
			t.Errorf("%q is not recognised", text)
		}
	}
}

func TestCodeIsNoCall(t *testing.T) {
	for _, text := range []string{
		`<object data="a.swf"><param name="loop" value="1"/></object>`, `<function name="f"><body/></function>`,
		"print(x)", "[f(x)]", `[{"name": "Ada"}]`, "functools.partial(f)", ">>> f(1)", "Action: none", "<tools><call/></tools>",
	} {
		if HasCall(text) {
			t.Errorf("%q is taken for a call", text)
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
