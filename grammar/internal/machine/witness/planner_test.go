package witness

import (
	"testing"

	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/testkit/testvocab"
)

// unsureEnd counts letters, and is unsure as it refuses the second.
type unsureEnd struct{ Machine[int, int] }

func (unsureEnd) Key(s int) int    { return s }
func (unsureEnd) Accepts(int) bool { return false }

func (unsureEnd) IsControl(int32) bool { return false }

func (unsureEnd) Step(s int, _ Symbol, _ *work.Budget) (next int, ok, unsure bool) {
	return s + 1, s == 0, s > 0
}

func (unsureEnd) Suggest(text []Symbol, _ int, _ *work.Budget) []Symbol { return append(text, 'a') }

func TestAFailedPlanStaysUnsureWhateverIsCached(t *testing.T) {
	v := trie.NewVocabulary(testvocab.Small())
	for _, states := range [][]int{{0}, {1, 0}} {
		p, effort := NewPlanner[int, int](unsureEnd{}, v, memo.NewPool(1<<20), nil), work.Budget(work.PerCall)
		for _, s := range states {
			if found := p.planFrom(s, &effort); found.Tokens != Never || !found.unsure {
				t.Errorf("of the states %v, %d takes %d tokens, and is unsure: %t", states, s, found.Tokens, found.unsure)
			}
		}
	}
}
