package client_test

import (
	"errors"
	"testing"

	"logitgate/client"
	"logitgate/grammarcache"
	pb "logitgate/proto/logitgate/v1"
)

func TestMaxTokens(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	g := f.compile(`{"type": "string"}`)
	start := func(maxTokens uint32) *client.Sequence {
		q := f.stream.Start(g, client.Options{MaxTokens: maxTokens})
		q.Append('"', 'a')
		return q
	}
	tight := start(4)
	results := must(f.stream.Masks(t.Context(), start(0), start(100), tight, tight.Fork(nil), start(1)))
	for i, want := range []client.Result{{}, {NeededTokens: 2}, {NeededTokens: 2, ForceClosed: true}, {NeededTokens: 2, ForceClosed: true}} {
		r := results[i]
		if goesOn := r.Masks[0]['a'/32]>>('a'%32)&1 != 0; r.Err != nil || r.NeededTokens != want.NeededTokens || r.ForceClosed != want.ForceClosed || goesOn == want.ForceClosed {
			t.Errorf("row %d: needs %d, force-closed %t, goes on %t: %v", i, r.NeededTokens, r.ForceClosed, goesOn, r.Err)
		}
	}
	if refusal, ok := errors.AsType[*client.Error](results[4].Err); !ok || refusal.Code != pb.ErrorCode_ERROR_CODE_TOKEN_BUDGET {
		t.Errorf("a budget of one token gives %v", results[4].Err)
	}
}
