package client_test

import (
	"math"
	"testing"

	"logitgate/client"
	"logitgate/grammarcache"
)

func TestAGroupLearnsUntilItIsReleased(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	g, logits := f.compile(`{"enum": [10, 22]}`), f.logits.Floats(0)
	for token := range logits {
		logits[token] = float32(math.Inf(-1))
	}
	// The model prefers 1 at first, but would hardly ever follow it with 0.
	logits['0'], logits['1'], logits['2'] = -60, 20, 0
	draw := func() string {
		q := f.stream.Start(g, client.Options{Sampling: &client.Sampling{AlignedGroup: 7, AlignedPrefixes: 10, Seed: new(uint64(1))}})
		defer q.Release()
		for range 2 {
			must(0, must(f.stream.Sample(t.Context(), f.logits, q))[0].Err)
		}
		return string(q.Tokens())
	}
	first, second := draw(), draw()
	f.stream.ReleaseGroup(7)
	if third, fourth := draw(), draw(); first != "10" || second != "22" || third != first || fourth != second {
		t.Errorf("drew %s and %s, and after the release %s and %s", first, second, third, fourth)
	}
}
