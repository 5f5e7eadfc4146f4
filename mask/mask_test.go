package mask

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func randomSet(random *rand.Rand, size int, density float64) (words []uint32, tokens []int32) {
	words = make([]uint32, Words(size))
	for token := range int32(size) {
		if random.Float64() < density {
			words[token/32] |= 1 << (token % 32)
			tokens = append(tokens, token)
		}
	}
	return words, tokens
}

func TestEveryFormHoldsTheSameSet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		size := 1 + random.IntN(20_000)
		density := []float64{0, 0.01, 0.1, 0.5, 0.99, 1}[random.IntN(6)]
		words, tokens := randomSet(random, size, density)
		nearWords, _ := randomSet(random, size, density)
		want := New(words, nil)
		for _, m := range []*Mask{want, New(words, New(nearWords, nil)), Of(size, tokens...)} {
			padded := slices.Repeat([]uint32{^uint32(0)}, len(words)+3)
			if m.Fill(padded); !slices.Equal(padded, append(slices.Clone(words), 0, 0, 0)) {
				t.Fatalf("size %d, density %v: Fill differs", size, density)
			}
			if m.Count() != len(tokens) || !slices.Equal(m.AppendTokens(nil), tokens) || m.ID() != want.ID() {
				t.Fatalf("size %d, density %v: Count, AppendTokens or ID differs", size, density)
			}
			for token := int32(-1); int(token) < size+40; token++ {
				if _, in := slices.BinarySearch(tokens, token); m.Has(token) != in {
					t.Fatalf("size %d, density %v: Has(%d) = %v", size, density, token, !in)
				}
			}
		}
	}
}

func TestWithSharesTheBase(t *testing.T) {
	words, tokens := randomSet(rand.New(rand.NewPCG(1, 2)), 100_000, 0.9)
	dense := New(words, nil)
	edited := dense.With(tokens[:1], tokens[:2])
	if edited.Has(tokens[0]) || edited.Has(tokens[1]) || edited.Count() != dense.Count()-2 || edited.ID() == dense.ID() {
		t.Error("the two forbidden tokens are not exactly what is gone")
	}
	if edited.Footprint() > dense.Footprint()/10 {
		t.Errorf("two exceptions take %d bytes", edited.Footprint())
	}
}
