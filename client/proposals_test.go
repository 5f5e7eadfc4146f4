package client_test

import (
	"slices"
	"testing"

	"logitgate/client"
	"logitgate/grammarcache"
)

func TestProposalsCopyFromThePrompt(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	f.stream.DraftProposals = true
	prompt := append(spell(`Say "QZXJKW" to me. `), slices.Repeat(spell("."), 100)...) // longer than a prompt's tail
	q := f.start(t, client.JSONSchema(`{"type": "string"}`), client.Options{Prompt: prompt, Propose: 3}, spell(`"QZ`)...)
	plain := f.stream.Start(nil, client.Options{})
	check := func(q *client.Sequence) {
		t.Helper()
		results := must(f.stream.Masks(t.Context(), q, plain))
		if r := results[0]; !slices.Equal(r.Proposals, spell("XJK")) || len(r.Masks) != 4 || r.AcceptedDrafts != 3 {
			t.Errorf("proposed %v, with %d masks", r.Proposals, len(r.Masks))
		}
		if r := results[1]; len(r.Proposals) != 0 || len(r.Masks) != 1 || !has(r.Masks[0], 0) {
			t.Errorf("a sequence without a grammar got %v, with %d masks", r.Proposals, len(r.Masks))
		}
	}
	check(q)
	check(q.Fork(nil))

	// After a failure the sequence starts afresh, and its prompt must come again.
	q.Append(0)
	if f.masks(t, q).Err == nil {
		t.Fatal("a control character was taken")
	}
	q.Truncate(3)
	check(q)
}
