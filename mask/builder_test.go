package mask_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"logitgate/mask"
)

func TestABuilderGivesTheMaskOfItsTokens(t *testing.T) {
	const size = 10_001
	random, builder := rand.New(rand.NewPCG(1, 2)), mask.NewBuilder(mask.Words(size))
	for _, count := range []int{0, 1, 100, 2048, 2049, 9000, 3, size} {
		var tokens []int32
		for _, token := range random.Perm(size) {
			tokens = append(tokens, int32(token))
		}
		extra := tokens[count:min(count+50, size)]
		builder.Allow(extra)
		builder.Allow(tokens[:count])
		builder.Forbid(extra)
		got, want := builder.Mask(), mask.Of(size, tokens[:count]...)
		if got.ID() != want.ID() || got.Count() != count || !slices.Equal(got.AppendTokens(nil), want.AppendTokens(nil)) {
			t.Errorf("a mask of %d tokens is wrong", count)
		}
	}
}
