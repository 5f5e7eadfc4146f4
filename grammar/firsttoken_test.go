package grammar

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	"logitgate/vocab"
)

// aboutSpaces forbid, allow or demand a space at the start, in each machine.
var aboutSpaces = []Spec{
	{Kind: Choice, Text: `["true", " false", "  a"]`},
	{Kind: Choice, Text: `[" the world"]`},
	{Kind: Choice, Text: `["a b"]`},
	{Kind: Choice, Text: `[""]`},
	{Kind: Regex, Text: `[a-z ]{5}`},
	{Kind: Regex, Text: ` {4}é`},
	{Kind: JSONSchema, Text: `{"type": "object", "required": ["a"]}`},
	{Kind: JSONSchema, Text: `{"type": ["integer", "boolean"]}`, Options: Options{Whitespace: CompactWhitespace}},
	{Kind: Lark, Text: "start: WORD \"!\"\nWORD: /[a-z]+/"},
	{Kind: Regex, Text: `a`, Options: Options{Think: Think{End: testvocab.Marker, MaxTokens: 2}}},
	{Kind: Tools, Text: `{"format": "hermes", ` + weatherTool + `}`},
	{Kind: StructuralTag, Text: `{"type": "sequence", "elements": [
		{"type": "any_text", "max_tokens": 1}, {"type": "const_string", "value": "!"}]}`},
}

func mustMask(t *testing.T, m Matcher) *mask.Mask {
	t.Helper()
	allowed, err := m.Mask()
	if err != nil {
		t.Fatal(err)
	}
	return allowed
}

func piece(t *testing.T, text string) int32 {
	t.Helper()
	v := testvocab.DroppingSpace()
	for token := range int32(v.Size()) {
		if string(v.Bytes(token)) == text {
			return token
		}
	}
	t.Fatalf("no token %q", text)
	return 0
}

func TestTheFirstTokenLosesItsSpace(t *testing.T) {
	v := testvocab.DroppingSpace()
	g := mustCompile(t, NewCompiler(v, 0), aboutSpaces[0])
	start := g.StartDroppingSpace(nil)
	first := mustMask(t, start)
	for spelling, want := range map[string]bool{" true": true, "true": true, " false": false, "false": false, "  ": false} {
		if got := first.Has(piece(t, spelling)); got != want {
			t.Errorf("%q may come first: %t", spelling, got)
		}
	}

	afterSpace, err := start.Advance(g.compiler.firstTokens.space)
	if err != nil || mustMask(t, afterSpace).ID() != mustMask(t, g.Start()).ID() {
		t.Errorf("a space alone is no text, and the second token keeps its own: %v", err)
	}
	if mustMask(t, g.Start()).Has(piece(t, " true")) {
		t.Error("a caller that joins the tokens' bytes would get a space")
	}
	other := mustCompile(t, NewCompiler(testvocab.Small(), 0), aboutSpaces[0])
	if m := other.StartDroppingSpace(nil); m.DropsSpace() || mustMask(t, m).ID() != mustMask(t, other.Start()).ID() {
		t.Error("a vocabulary whose decoder keeps the space has lost it")
	}
}

func TestTheFirstMaskHasTheTokensWhoseTextMayComeFirst(t *testing.T) {
	v := testvocab.DroppingSpace()
	c := NewCompiler(v, 0)
	for _, spec := range slices.Concat(aboutSpaces, hardToEnd) {
		g := mustCompile(t, c, spec)
		start := g.StartDroppingSpace(nil)
		first, plain := mustMask(t, start), mustMask(t, g.Start())
		for token := range int32(v.Size()) {
			want := plain.Has(token)
			if text := v.Bytes(token); token == ' ' || bytes.Contains(text[1:], []byte(" ")) {
				want = false // the fallback byte, and what decoders disagree on
			} else if text[0] == ' ' {
				_, want = g.Start().AfterText(text[1:])
			}
			if _, err := start.Advance(token); first.Has(token) != want || (err == nil) != want {
				t.Errorf("%s: %q should be allowed: %t, is in the mask: %t, and gives %v", spec.Text, v.Bytes(token), want, first.Has(token), err)
			}
		}
	}
}

func TestDecodedOutputsAreValidAndWithinTheirBudget(t *testing.T) {
	v := testvocab.DroppingSpace()
	c := NewCompiler(v, 0)
	random := rand.New(rand.NewPCG(1, 2))
	for _, spec := range aboutSpaces {
		g := mustCompile(t, c, spec)
		needed := within(t, g.StartDroppingSpace(nil), 1000).Needed()
		for _, budget := range []int{needed, needed + 1, needed + 3} {
			start := within(t, g.StartDroppingSpace(nil), budget)
			for _, token := range mustMask(t, start).AppendTokens(nil) {
				if v.Bytes(token)[0] != ' ' && random.IntN(byLength(20, 2)) > 0 {
					continue
				}
				m, joined := start, ""
				for taken := 1; !m.Finished(); taken++ {
					var err error
					m, err = m.Advance(token)
					if err != nil || taken > budget {
						t.Fatalf("%s: %q after %q is token %d of %d: %v", spec.Text, v.Bytes(token), joined, taken, budget, err)
					}
					if !m.Finished() {
						joined += string(v.Bytes(token))
					}
					allowed := mustMask(t, m).AppendTokens(nil)
					token = allowed[random.IntN(len(allowed))]
				}
				if end := g.Start(); !end.Write([]byte(strings.TrimPrefix(joined, " "))) || !end.Accepting() {
					t.Fatalf("%s: the tokens %q decode to an invalid text", spec.Text, joined)
				}
			}
		}
	}
}

func TestAFirstMaskIsFoundInPartsAndOnce(t *testing.T) {
	c := NewCompiler(testvocab.DroppingSpace(), 0)
	spec := Spec{Kind: Regex, Text: `[a-z ]{5}`}
	want := mustMask(t, mustCompile(t, c, spec).StartDroppingSpace(nil))

	g := mustCompile(t, c, spec)
	mustMask(t, g.Start())
	var meter Meter
	start := g.StartDroppingSpace(nil).Metered(&meter)
	meter.Reset(1)
	if _, err := start.Mask(); !errors.Is(err, ErrWorkBudget) {
		t.Fatalf("the mask was not charged: %v", err)
	}
	var got *mask.Mask
	for range 100 {
		meter.Reset(1500)
		got, _ = start.Mask()
	}
	if got == nil || got.ID() != want.ID() || meter.Spent() > 0 {
		t.Errorf("the mask is %v, and the last call took %d units", got, meter.Spent())
	}
}

func TestASpacedTokenThatIsExcludedIsJudgedApart(t *testing.T) {
	v := testvocab.DroppingSpace()
	g := mustCompile(t, NewCompiler(v, 0), Spec{Kind: StructuralTag, Text: fmt.Sprintf(
		`{"type": "exclude_token", "exclude_tokens": [%d, %d]}`, piece(t, ` "`), piece(t, " the"))})
	start := g.StartDroppingSpace(nil)
	first := mustMask(t, start)
	for token := range int32(v.Size()) {
		if _, err := start.Advance(token); first.Has(token) != (err == nil) {
			t.Errorf("%q is in the mask: %t, and gives %v", v.Bytes(token), first.Has(token), err)
		}
	}
	if first.Has(piece(t, " the")) || !first.Has(piece(t, " true")) {
		t.Error("the mask does not follow the list")
	}
}

// manyWords returns a vocabulary that drops a leading space, of which two thirds have one.
func manyWords(t *testing.T, size int) *vocab.Vocabulary {
	t.Helper()
	random := rand.New(rand.NewPCG(3, 4))
	alphabets := [][]rune{[]rune("etaoinshrdlucmfwyp"), []rune("оеаинтсрвл"), []rune("のにはをたがでて")}
	tokens := [][]byte{nil, []byte(" ")}
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	// As in BPE, a token is a shorter one and a little more.
	words := [][]string{{" ", " ", ""}, {" ", " ", ""}, {" ", " ", ""}}
	for seen := map[string]bool{}; len(tokens) < size; {
		script := max(random.IntN(6)-3, 0)
		word := words[script][random.IntN(len(words[script]))]
		word += string(alphabets[script][random.IntN(len(alphabets[script]))])
		if !seen[word] {
			seen[word] = true
			words[script] = append(words[script], word)
			tokens = append(tokens, []byte(word))
		}
	}
	v, err := vocab.FromParts(vocab.Parts{Tokens: tokens, Stops: []int32{0}, DropsLeadingSpace: true})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestFreeTextIsCheapToBeginWithALargeVocabulary(t *testing.T) {
	const size = 64_000
	c := NewCompiler(manyWords(t, size), 0)
	for _, spec := range []Spec{
		{Kind: Regex, Text: `.+`},
		{Kind: Regex, Text: `[^\n]{1,200}\.`},
		{Kind: Lark, Text: "start: WORD+ \"!\"\nWORD: /\\w+/\n%ignore \" \""},
		{Kind: JSONSchema, Text: `{"type": "object"}`, Options: Options{Think: Think{End: "</think>"}}},
		{Kind: Tools, Text: `{"format": "hermes", ` + weatherTool + `}`},
		{Kind: StructuralTag, Text: `{"type": "any_text", "max_tokens": 9}`},
		{Kind: StructuralTag, Text: `{"type": "exclude_token", "exclude_tokens": [300]}`},
	} {
		g := mustCompile(t, c, spec)
		// What the machine's own masks take is not at issue.
		plain := within(t, g.Start(), 1000)
		mustMask(t, within(t, g.Start(), plain.Needed()+1))

		var meter Meter
		start := g.StartDroppingSpace(nil).Metered(&meter)
		cost := func(m Matcher) int {
			meter.Reset(StepWork)
			mustMask(t, m)
			return meter.Spent()
		}
		meter.Reset(StepWork)
		near, other := within(t, start, plain.Needed()+1), within(t, start, plain.Needed()+1)
		first, firstNear, laterNear := cost(start), cost(near), cost(other)
		if first+firstNear > 6*size || laterNear > size/8 {
			t.Errorf("%.30q takes %d units, and near a budget's limit %d, then %d", spec.Text, first, firstNear, laterNear)
		}
	}
}

func TestForcedTokensBeginWithTheDroppedSpace(t *testing.T) {
	v := testvocab.DroppingSpace()
	if !v.SplitsLikeModel() {
		t.Skip("needs the build tag tokenizers")
	}
	g := mustCompile(t, NewCompiler(v, 0), Spec{Kind: Choice, Text: `["the world"]`})
	text, tokens, err := g.StartDroppingSpace(nil).Forced()
	if want := []int32{piece(t, " the"), piece(t, " world")}; string(text) != "the world" || !slices.Equal(tokens, want) {
		t.Errorf("forced %q as %v, want %v: %v", text, tokens, want, err)
	}
}
