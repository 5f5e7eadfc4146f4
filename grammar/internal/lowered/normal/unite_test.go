package normal

import (
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/grammar/internal/regex/regular"
)

func TestMultipliedConditionsOnAStringAreOneText(t *testing.T) {
	choices := [][]string{{"ab", "cd", "ee"}, {"ba", "dc", "aa"}, {"ac", "bd", "ce"}}
	var conditions []string
	for _, parts := range choices {
		conditions = append(conditions, `{"anyOf":[{"pattern":"`+strings.Join(parts, `"},{"pattern":"`)+`"}]}`)
	}
	store := regular.NewStore(0)
	result, err := normalizeText(store, `{"type":"string","maxLength":9,"allOf":[`+strings.Join(conditions, ",")+`]}`, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if len(result.Root.Texts) != 1 {
		t.Fatalf("%d texts, want 1", len(result.Root.Texts))
	}

	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		letters := make([]byte, random.IntN(12))
		for i := range letters {
			letters[i] = 'a' + byte(random.IntN(5))
		}
		word := string(letters)
		want := len(word) <= 9
		for _, parts := range choices {
			want = want && (strings.Contains(word, parts[0]) || strings.Contains(word, parts[1]) || strings.Contains(word, parts[2]))
		}
		if got := result.Root.Texts[0].Holds(store, word); got != want {
			t.Fatalf("Holds(%q) = %v", word, got)
		}
	}
}
