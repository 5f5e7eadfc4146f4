package command

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
)

func answering(text string) func(string) map[string]any {
	return func(string) map[string]any { return says(text) }
}

func TestEvalWithAndWithout(t *testing.T) {
	const right, wrong = `{"sum": 7}`, `{"sum": 8}`
	unanswered := strings.ReplaceAll(sums(8), `, "answer": {"sum": 7}`, "")
	for _, c := range []struct{ prompts, with, without, flags, want string }{
		{sums(8), right, wrong, "--modes bare", "Best: with logitgate, with 100% accuracy. It is clearly ahead of without logitgate."},
		{sums(8), wrong, right, "--modes bare", "Best: without logitgate, with 100% accuracy."},
		{sums(8), right, right, "--modes bare", "No winner: without logitgate and with logitgate tie, with 100% accuracy.\n"},
		{sums(5), right, wrong, "--modes bare", "No winner: with logitgate has 100% accuracy, but its difference from without logitgate is within noise."},
		{sums(8), right, wrong, "", "(bare) and with logitgate (strict) tie, with 100% accuracy. Clearly behind with logitgate (bare): without logitgate."},
		{unanswered, wrong, `{"total": 7}`, "--modes strict", "Best: with logitgate, with 100% valid replies."},
		{unanswered, wrong, right, "--modes strict", "tie, with 100% valid replies."},
	} {
		inFolder(t, map[string]string{"prompts.jsonl": c.prompts})
		with, _ := scriptedEngine(t, answering(c.with))
		without, _ := scriptedEngine(t, answering(c.without))
		out, err := evaluate(t.Context(), t, c.flags+" --backend "+with+" --without "+without)
		if err != nil {
			t.Fatal(err, out)
		}
		wantAll(t, out, c.want)
	}
}

func TestEvalOneEngineWithAndWithoutTheGateway(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(6)})
	url, requests := scriptedEngine(t, func(body string) map[string]any {
		if strings.Contains(body, `"additionalProperties":false`) { // which the gateway spells out
			return says(`{"sum": 7}`)
		}
		return says(`{"sum": 8, "note": 7}`)
	})
	out, err := evaluate(t.Context(), t, "--backend "+url+" --without "+url)
	wantAll(t, out, "| without logitgate | 100 (61–100) | 0 (0–39) |", "Best: with logitgate, with 100% accuracy.")
	if err != nil || requests.Load() != 12 {
		t.Errorf("%d requests, %v", requests.Load(), err)
	}
}

// The engines are up one after the other, as on one GPU. The one without logitgate refuses some requests, and both refuse one.
func TestEvalEnginesTakeTurns(t *testing.T) {
	inFolder(t, map[string]string{
		"prompts.jsonl": strings.ReplaceAll(sums(6), "Add.", "Unsupported.") + strings.ReplaceAll(sums(1), "Add.", "Too long.") + sums(30),
	})
	var secondTurn atomic.Bool
	with, _ := scriptedEngine(t, func(string) map[string]any {
		if !secondTurn.Load() {
			return nil
		}
		return says(`{"sum": 7}`)
	})
	without, _ := scriptedEngine(t, func(body string) map[string]any {
		switch {
		case secondTurn.Load():
			return nil
		case strings.Contains(body, "Unsupported."):
			return refuses
		}
		return says(`{"sum": 7}`)
	})
	args := "--model tiny --modes bare --concurrency 1 --backend " + with + " --without " + without
	out, err := evaluate(t.Context(), t, args)
	if wantAll(t, out, "Incomplete: 37 of 37"); !errors.Is(err, ErrFindings) {
		t.Fatalf("the first turn ended with %v", err)
	}
	secondTurn.Store(true)
	out, _ = evaluate(t.Context(), t, args)
	wantAll(t, out, "Reusing 30 of 74", "Schema alone, 36 prompts", "| without logitgate | 83 (68–92) | 83 (68–92) |",
		"Counted as invalid: 6 requests", "prompt 1 (without logitgate): status 400: the schema is not supported",
		"Best: with logitgate", "Incomplete: 1 of 37")
}

func TestEvalOfModesNeedsExpectedAnswers(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(1) + "\n" + `{"prompt": "Add.", ` + sumSchema + "}"})
	url, _ := scriptedEngine(t, answering("7"))
	if _, err := evaluate(t.Context(), t, "--backend "+url); !errors.Is(err, ErrUsage) || !strings.Contains(err.Error(), "line 3: give either") {
		t.Errorf("got %v", err)
	}
}
