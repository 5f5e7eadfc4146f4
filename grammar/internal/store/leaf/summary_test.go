package leaf_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/work"
)

// wordStore has a vocabulary that is large enough for walks to keep parts and to look for safe runs.
func wordStore() *leaf.Store {
	random := rand.New(rand.NewPCG(1, 2))
	common := strings.Split("a e n t i o s é", " ")
	rare := []string{"_", `"`, `",`, "-", "7", "Z", `\`, "\xc3"}
	tokens := make([]string, 40_000)
	for i := range tokens {
		for range 1 + random.IntN(9) {
			pieces := common
			if random.IntN(200) == 0 {
				pieces = rare
			}
			tokens[i] += pieces[random.IntN(len(pieces))]
		}
	}
	return newStoreOf(64<<20, append(tokens, "net_", "anet_a", "et_", "t_")...)
}

// insideString returns the cursor of a string with a pattern, after its quote and a prefix.
func insideString(t *testing.T, s *leaf.Store, source string, least, most int, prefix string) leaf.Cursor {
	t.Helper()
	expr, err := pattern.Search(s.Exprs, source)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Exprs.Prove(expr, least, most); err != nil {
		t.Fatal(err)
	}
	c, ok := stepThrough(s, s.String(expr, least, most, false), []byte(`"`+prefix))
	if !ok {
		t.Fatalf("%s refuses %q", source, prefix)
	}
	return c
}

func stepThrough(s *leaf.Store, c leaf.Cursor, text []byte) (_ leaf.Cursor, ok bool) {
	for _, b := range text {
		c, ok = s.Step(c, b, work.Unlimited())
		if !ok {
			return c, false
		}
	}
	return c, true
}

func TestSummariesAgreeWithSteps(t *testing.T) {
	s := wordStore()
	for _, source := range []string{`^(?!.*net_)`, `^(?!.*tea)`, `^(?!.*éa).*on`, `net_[a-z]`, `^([^nt]|n[^-]|t[^7])*$`, `^[^s]*s?$`} {
		for _, lengths := range [][2]int{{0, regular.Unbounded}, {0, 8}, {9, 10}, {7, 30}} {
			for _, prefix := range []string{"", "n", "ne", "net", "é"} {
				c := insideString(t, s, source, lengths[0], lengths[1], prefix)
				summary := s.Summary(c, s.Vocabulary.Root, work.Unlimited())
				for _, token := range s.Vocabulary.Root.All() {
					_, want := stepThrough(s, c, s.Vocabulary.Bytes(token))
					if got := isInside(summary, token); got != want {
						t.Fatalf("%s of lengths %d after %q: %q is inside: %t", source, lengths, prefix, s.Vocabulary.Bytes(token), got)
					}
				}
			}
		}
	}
}

func isInside(summary *leaf.Summary, token int32) bool {
	if summary.Dense != nil {
		return summary.Dense.Has(token)
	}
	return slices.Contains(summary.Sparse, token)
}

func TestSummariesSkipMostOfTheWalk(t *testing.T) {
	s := wordStore()
	cost := func(source, prefix string) int {
		budget := work.NewCall()
		s.Summary(insideString(t, s, source, 0, regular.Unbounded, prefix), s.Vocabulary.Root, budget)
		return int(work.PerCall - *budget)
	}
	// Each letter of "tea" is common, so no safe run helps there.
	whole := cost(`^(?!.*tea)`, "")
	if next := cost(`^(?!.*tea)`, "t"); next > whole/3 {
		t.Errorf("a second state of one automaton costs %d, and the first %d", next, whole)
	}
	if safe := cost(`^(?!.*tea_)`, ""); safe > whole/2 {
		t.Errorf("a string that only a rare sign can spoil costs %d, and another %d", safe, whole)
	}
}
