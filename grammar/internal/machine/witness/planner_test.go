package witness

import (
	"testing"

	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/testkit/testvocab"
)

// doubtfulEnd counts letters, and is unsure as it refuses the second.
type doubtfulEnd struct{ Machine[int, int] }

func (doubtfulEnd) Key(s int) int    { return s }
func (doubtfulEnd) Accepts(int) bool { return false }

func (doubtfulEnd) Step(s int, _ Symbol, _ *work.Budget) (next int, ok, unsure bool) {
	return s + 1, s == 0, s > 0
}

func (doubtfulEnd) Suggest(text []Symbol, _ int, _ *work.Budget) []Symbol { return append(text, 'a') }

func TestAFailedPlanKeepsItsDoubtWhateverIsCached(t *testing.T) {
	v := trie.NewVocabulary(testvocab.Small())
	for _, states := range [][]int{{0}, {1, 0}} {
		p, budget := NewPlanner[int, int](doubtfulEnd{}, v, memo.NewPool(1<<20), nil), work.Budget(work.PerStep)
		for _, s := range states {
			if found := p.plan(s, &budget); found.Tokens != Never || !found.unsure {
				t.Errorf("of the states %v, %d takes %d tokens, and is unsure: %t", states, s, found.Tokens, found.unsure)
			}
		}
	}
}
