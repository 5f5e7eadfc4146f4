package client_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"logitgate/client"
	"logitgate/grammarcache"
)

func TestAWaitingSequenceGoesOn(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	// Each letter costs more than the last, so some length is too much for a first attempt.
	g := must(f.client.Compile(t.Context(), client.GBNF("root ::= text (root root)? | text? \"[\" root \"]\"\ntext ::= [^\\[\\]]+")))
	f.stream.MayWait = true
	var q *client.Sequence
	var result client.Result
	for length := 16; !result.Waiting && result.Err == nil; length += length / 2 {
		q = f.stream.Start(g, client.Options{})
		q.Append([]int32("[" + strings.Repeat("a", length) + "]")...)
		result = must(f.stream.Masks(t.Context(), q))[0]
	}
	if result.Err != nil || slices.Max(result.Masks[0]) != 0 {
		t.Fatalf("the waiting row has the error %v, or allows a token", result.Err)
	}
	for result.Waiting {
		time.Sleep(time.Millisecond)
		result = must(f.stream.Masks(t.Context(), q))[0]
	}
	if result.Err != nil || !result.Accepting {
		t.Errorf("got %v, and accepting %t", result.Err, result.Accepting)
	}
}
