package client_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"logitgate/client"
	"logitgate/grammarcache"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
)

// spell returns a text as one token for each byte.
func spell(text string) (tokens []int32) {
	for _, b := range []byte(text) {
		tokens = append(tokens, int32(b))
	}
	return tokens
}

func added(spelling string) int32 {
	token, _ := testvocab.Small().Added(spelling)
	return token
}

func has(mask []uint32, token int32) bool { return mask[token/32]>>(token%32)&1 != 0 }

func (f fixture) start(t *testing.T, spec *client.Spec, options client.Options, tokens ...int32) *client.Sequence {
	q := f.stream.Start(must(f.client.Compile(t.Context(), spec)), options)
	q.Append(tokens...)
	return q
}

func (f fixture) masks(t *testing.T, q *client.Sequence) client.Result {
	return must(f.stream.Masks(t.Context(), q))[0]
}

// yesAfter is the spec of "yes" after reasoning.
func yesAfter(start string, maxTokens uint32) *client.Spec {
	spec := client.Choice("yes")
	spec.Think = &client.Think{Start: start, End: testvocab.Marker, MaxTokens: maxTokens}
	return spec
}

func TestEveryKind(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	const call = "<tool_call>\n{\"name\": \"f\", \"arguments\": {}}\n</tool_call>"
	for _, c := range []struct {
		spec           *client.Spec
		valid, invalid string
	}{
		{client.Regex(`[a-c]+\d`), "abc1", "abd"},
		{client.Choice("", `"é"`+"\n"), `"é"` + "\n", "é"},
		{client.GBNF(`root ::= "(" root ")" | "x"`), "((x))", "(x))"},
		{client.Lark("start: start \"+\" N | N\nN: /[0-9]+/"), "1+23", "1++"},
		{client.StructuralTag(`{"type": "structural_tag", "format": {"type": "tag", "begin": "<a>", "end": "</a>",
			"content": {"type": "json_schema", "json_schema": {"type": "integer"}}}}`), "<a>1</a>", "<a>x"},
		{client.Tools(`{"format": "hermes", "tools": [{"name": "f"}], "response_schema": {"type": "object"}}`), call, "free text"},
	} {
		valid, invalid := f.start(t, c.spec, client.Options{}, spell(c.valid)...), f.start(t, c.spec, client.Options{}, spell(c.invalid)...)
		results := must(f.stream.Masks(t.Context(), valid, invalid))
		if r := results[0]; r.Err != nil || !r.Accepting || !has(r.Masks[0], added(testvocab.Stop)) {
			t.Errorf("%v: %q is not accepted: %v", c.spec, c.valid, r.Err)
		}
		if e, ok := errors.AsType[*client.Error](results[1].Err); !ok || e.Code != pb.ErrorCode_ERROR_CODE_TOKEN_NOT_ALLOWED {
			t.Errorf("%v: %q gives %v", c.spec, c.invalid, results[1].Err)
		}
	}
}

func TestRefusalsOfEveryKind(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	endless := client.Regex("a")
	endless.Think = &client.Think{MaxTokens: 1}
	for spec, want := range map[*client.Spec]string{
		client.GBNF("root ::= a\na ::= b"):   "line 2, column 7",
		client.Lark("start: \"a\"\n  | b"):   "line 2, column 5",
		client.Tools(`[{"name": "a name"}]`): "/name",
		client.JSONSchema("?"):               "expected a value",
		client.JSONSchema("type: string"):    "line 1",
		client.Choice():                      "",
		endless:                              "end marker",
	} {
		_, err := f.client.Compile(t.Context(), spec)
		if _, ok := errors.AsType[*client.Refusal](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want a refusal with %q", spec, err, want)
		}
	}
}

func TestThePromptDecidesThePhase(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	for _, c := range []struct {
		prompt           []int32
		reasons, mayOpen bool
	}{
		{nil, false, true},
		{spell(strings.Repeat("long ", 100) + "<think>\n"), true, true},
		{append(spell("<think>"), added(testvocab.Marker)), false, false},
	} {
		q := f.start(t, yesAfter("<think>", 0), client.Options{Prompt: c.prompt})
		check := func(how string, q *client.Sequence) {
			if r := f.masks(t, q); r.Err != nil || has(r.Masks[0], 'x') != c.reasons || has(r.Masks[0], '<') != c.mayOpen {
				t.Errorf("prompt %v, %s: wrong phase, or %v", c.prompt, how, r.Err)
			}
		}
		check("started", q)
		check("forked", q.Fork(nil))
		q.Append(added(testvocab.Stop))
		if f.masks(t, q).Err == nil {
			t.Error("the output stopped before its answer")
		}
		q.Truncate(0)
		check("replayed after a failure", q)
	}
}

func TestReasoningEndsInsideDrafts(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	for name, c := range map[string]struct{ taken, marker []int32 }{
		"its own token":           {spell("hm"), []int32{'.', added(testvocab.Marker)}},
		"split across the drafts": {spell("hm"), spell("</think>")},
		"begun before the drafts": {spell("hm</thi"), spell("nk>")},
	} {
		q := f.start(t, yesAfter("", 0), client.Options{}, c.taken...)
		q.Draft(slices.Concat(c.marker, spell("yex!"))...)
		r := f.masks(t, q)
		if r.Err != nil || r.AcceptedDrafts != len(c.marker)+2 {
			t.Fatalf("%s: %d drafts accepted, %v", name, r.AcceptedDrafts, r.Err)
		}
		for position, mask := range r.Masks {
			if has(mask, 'x') != (position < len(c.marker)) || has(mask, added(testvocab.Stop)) {
				t.Errorf("%s: the mask at position %d is of the wrong phase", name, position)
			}
		}
		if !has(f.masks(t, q).Masks[0], 'x') {
			t.Errorf("%s: the drafts ended the sequence's own reasoning", name)
		}
	}
}

func TestAReasoningBudgetFollowsRollbacks(t *testing.T) {
	const budget = 70 // more than one page of a sequence's history
	f := setUp(t, grammarcache.Budgets{})
	q := f.start(t, yesAfter("", budget), client.Options{})
	for _, keep := range []int{0, budget - 1, 64, 3, 0} {
		q.Truncate(keep)
		q.Append(spell(strings.Repeat("x", budget-1-keep))...)
		q.Draft('x', 'x')
		r := f.masks(t, q)
		if r.Err != nil || r.AcceptedDrafts != 1 || !has(r.Masks[1], added(testvocab.Marker)) {
			t.Fatalf("after keeping %d: %d drafts accepted, %v", keep, r.AcceptedDrafts, r.Err)
		}
		q.Append('x', added(testvocab.Marker), 'y', 'e', 's')
		if r := f.masks(t, q); !r.Accepting {
			t.Fatalf("after keeping %d: %v", keep, r.Err)
		}
	}
}

func TestForcedContinuations(t *testing.T) {
	f, v := setUp(t, grammarcache.Budgets{}), testvocab.Small()
	spec, asks := client.Regex(`[ab]=forced text;[0-9]`), client.Options{Forced: true}
	open, silent, free := f.start(t, spec, asks), f.start(t, spec, client.Options{}, 'a'), f.stream.Start(nil, asks)
	q := f.start(t, spec, asks, 'a')
	q.Draft('=')
	masks := must(f.stream.Masks(t.Context(), open, silent, free, q))
	masked := must(f.stream.Mask(t.Context(), f.logits, q))
	for _, r := range masks[:3] {
		if r.Err != nil || r.ForcedText != nil {
			t.Errorf("got %q, %v, want nothing forced", r.ForcedText, r.Err)
		}
	}
	clear(f.logits.Floats(0))
	f.logits.Floats(0)['b'] = 100
	sampled := must(f.stream.Sample(t.Context(), f.logits, open))
	for _, r := range []client.Result{masks[3], masked[0], sampled[0]} {
		var text []byte
		for _, token := range r.ForcedTokens {
			text = append(text, v.Bytes(token)...)
		}
		if string(r.ForcedText) != "=forced text;" || !bytes.HasPrefix(r.ForcedText, text) || (text != nil) != v.SplitsLikeModel() {
			t.Errorf("got %q, and tokens that spell %q", r.ForcedText, text)
		}
	}
	open.Append(sampled[0].ForcedTokens...)
	if r := f.masks(t, open); r.Err != nil {
		t.Errorf("the forced tokens are refused: %v", r.Err)
	}
}
