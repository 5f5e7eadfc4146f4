package pattern

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/regex/regular/regulartest"
	"logitgate/internal/spec/refusal"
)

// maxSample keeps Node's backtracking short.
const maxSample = 40

type question struct {
	Source string   `json:"source"`
	Texts  []string `json:"texts"`
}

type verdict struct {
	Unicode      bool
	Search, Full []bool
}

// probes returns strings that match, strings that do not, and near misses of both.
func probes(random *rand.Rand, s *regular.Store, source string) []string {
	texts := []string{""}
	for _, read := range []func(*regular.Store, string) (*regular.Expr, error){Search, Full} {
		e, err := read(s, source)
		if err != nil || s.Prove(e, 0, maxSample) != nil || !e.Fits(0, maxSample) {
			continue
		}
		for range 4 {
			text := []rune(regulartest.Sample(random, s, e, 0, min(e.Shortest()+12, maxSample), 3))
			cut := random.IntN(len(text) + 1)
			before, after := string(text[:cut]), string(text[min(cut+1, len(text)):])
			texts = append(texts, string(text), before, before+after, before+pick(random, "a", "b", "-", "0", "\n", "é", "😀")+after)
		}
	}
	for range 8 {
		var text strings.Builder
		for range random.IntN(6) {
			text.WriteString(pick(random, "a", "a", "b", "-", " ", "1"))
		}
		texts = append(texts, text.String())
	}
	return texts
}

func compareWithNode(t *testing.T, sources []string) {
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("needs node")
	}
	s, random := regular.NewStore(budget), rand.New(rand.NewPCG(1, 1))
	questions := make([]question, len(sources))
	for i, source := range sources {
		questions[i] = question{source, probes(random, s, source)}
	}
	input, err := json.Marshal(questions)
	if err != nil {
		t.Fatal(err)
	}
	node := exec.CommandContext(t.Context(), "node", "--enable-experimental-regexp-engine-on-excessive-backtracks", "testdata/verdicts.js")
	node.Stdin = bytes.NewReader(input)
	output, err := node.Output()
	if err != nil {
		t.Fatal(err)
	}
	var verdicts []*verdict
	if err := json.Unmarshal(output, &verdicts); err != nil {
		t.Fatal(err)
	}
	for i, q := range questions {
		compare(t, s, q, verdicts[i])
	}
}

func compare(t *testing.T, s *regular.Store, q question, want *verdict) {
	if foreign.MatchString(q.Source) && (want == nil || !want.Unicode) {
		return // read as Python and Rust do
	}
	search, err := Search(s, q.Source)
	if why, ok := errors.AsType[*refusal.Error](err); ok && why.Cause == refusal.Unsupported {
		return
	}
	if (err != nil) != (want == nil) {
		t.Errorf("%s: got error %v, but Node finds it valid: %v", q.Source, err, want != nil)
	}
	if err != nil || want == nil {
		return
	}
	full, err := Full(s, q.Source)
	if err != nil {
		t.Fatal(err)
	}
	for i, text := range q.Texts {
		// Without the u flag Node reads code units, and its version of Unicode may not be Go's.
		if !want.Unicode && strings.ContainsFunc(text, func(c rune) bool { return c > 0xFFFF }) ||
			strings.Contains(strings.ToLower(q.Source), `\p`) && strings.ContainsFunc(text, func(c rune) bool { return c >= 0x250 }) {
			continue
		}
		if s.Matches(search, text) != want.Search[i] || s.Matches(full, text) != want.Full[i] {
			t.Errorf("%s on %q: Node has search %v and full %v", q.Source, text, want.Search[i], want.Full[i])
			return
		}
	}
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func randomPattern(random *rand.Rand, depth int) string {
	var source strings.Builder
	for range 1 + random.IntN(4) {
		switch kind := random.IntN(10); {
		case kind < 2:
			source.WriteString(pick(random, "^", "$", `\b`, `\B`, "|", "|"))
			continue
		case kind < 5 && depth > 0:
			source.WriteString(pick(random, "(", "(", "(?:", "(?=", "(?!", "(?<=", "(?<!") + randomPattern(random, depth-1) + ")")
		default:
			source.WriteString(pick(random, "a", "a", "b", "-", ".", `\w`, `\W`, `\d`, `\s`, "[ab]", "[^a]", "[^]", "é", `\p{Ll}`))
		}
		source.WriteString(pick(random, "", "", "", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{2,3}?", "{2,}"))
	}
	return source.String()
}

func TestRandomPatternsAgreeWithNode(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	sources := make([]string, 1000)
	for i := range sources {
		sources[i] = pick(random, "", "^") + randomPattern(random, i%3) + pick(random, "", "$")
	}
	compareWithNode(t, sources)
}

func TestRandomSyntaxAgreesWithNode(t *testing.T) {
	pieces := strings.Fields(`\ \ \ \ [ [ ] ] [^ ( ) (?: (?= (?<! (?<n> { } {1} {1, , - - ^ $ * ? | . / 0 1 3 7 8 a b B c d D f k p u x z _ A
		\u0041 \u{41} \uD83D \x4 \c \p{Lu} \P{L} \p{sc=Latin} \p{Alpha} <n>`)
	random := rand.New(rand.NewPCG(3, 3))
	var sources []string
	count := 6000
	if testing.Short() {
		count = 1200
	}
	for len(sources) < count {
		var source strings.Builder
		for range 1 + random.IntN(6) {
			source.WriteString(pick(random, pieces...))
		}
		// Whether two groups may share a name depends on the edition, and makes no difference to a match.
		if strings.Count(source.String(), "?<") < 2 {
			sources = append(sources, source.String())
		}
	}
	compareWithNode(t, sources)
}
