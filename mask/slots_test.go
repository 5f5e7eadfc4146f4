package mask_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"logitgate/mask"
)

func TestSlotsEvictTheLeastRecentlyUsed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	capacity := 4
	slots := mask.NewSlots(capacity)
	table := map[int]int32{}
	var recent []int32 // oldest first
	for step := range 2000 {
		if step == 1000 {
			capacity = 7
			slots.Grow(capacity)
		}
		slots.NextStep()
		used := map[int32]bool{}
		for range 1 + random.IntN(capacity) {
			token := random.Int32N(12)
			index, fresh, ok := slots.Assign(mask.Of(64, token))
			if !ok || index >= capacity || fresh == slices.Contains(recent, token) {
				t.Fatalf("step %d: Assign(%d) = %d, %v, %v with %v resident", step, token, index, fresh, ok, recent)
			}
			if fresh {
				table[index] = token
			}
			if table[index] != token {
				t.Fatalf("step %d: slot %d holds %d, not %d", step, index, table[index], token)
			}
			recent = append(slices.DeleteFunc(recent, func(r int32) bool { return r == token }), token)
			recent = recent[max(0, len(recent)-capacity):]
			if used[token] = true; slots.Held() != len(recent) || slots.Pinned() != len(used) {
				t.Fatalf("step %d: %d slots are held and %d pinned, want %d and %d", step, slots.Held(), slots.Pinned(), len(recent), len(used))
			}
		}
	}
}

func TestSlotsStayPinnedForTheStep(t *testing.T) {
	slots := mask.NewSlots(2)
	slots.Assign(mask.Of(64, 1))
	slots.Assign(mask.Of(64, 2))
	if _, _, ok := slots.Assign(mask.Of(64, 3)); ok {
		t.Error("a pinned slot was reassigned")
	}
	slots.NextStep()
	if index, fresh, ok := slots.Assign(mask.Of(64, 3)); index != 0 || !fresh || !ok {
		t.Errorf("Assign = %d, %v, %v; want the oldest slot", index, fresh, ok)
	}
	if _, _, ok := mask.NewSlots(0).Assign(mask.Of(64)); ok {
		t.Error("a table of no slots assigned one")
	}
}
