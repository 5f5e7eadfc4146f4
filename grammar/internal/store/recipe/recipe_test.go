package recipe

import (
	"math/rand/v2"
	"slices"
	"testing"

	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// Single tokens are gathered into runs, which must keep the order of what is added and what is removed.
func TestChangesApplyInOrder(t *testing.T) {
	const size = 64
	random := rand.New(rand.NewPCG(1, 0))
	store := NewStore(size, 1<<20)
	var r Recipe
	for range 500 {
		r.Reset()
		want := make([]uint32, mask.Words(size))
		for range random.IntN(30) {
			token := random.Int32N(size)
			word, bit := token/32, uint32(1)<<(token%32)
			switch random.IntN(5) {
			case 0:
				words := make([]uint32, len(want))
				words[word] = bit
				r.AddMask(mask.New(words, nil))
				want[word] |= bit
			case 1, 2:
				r.AddTokens([]int32{token})
				want[word] |= bit
			default:
				r.RemoveTokens([]int32{token})
				want[word] &^= bit
			}
		}
		got := make([]uint32, len(want))
		store.Mask(&r, work.NewCall()).Fill(got)
		if !slices.Equal(got, want) {
			t.Fatalf("the mask is %b, not %b", got, want)
		}
	}
}
