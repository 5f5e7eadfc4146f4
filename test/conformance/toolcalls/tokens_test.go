package toolcalls

import (
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/grammar"
)

func tagAround(content string) grammar.Spec {
	return grammar.Spec{Kind: grammar.StructuralTag, Text: `{"type": "tag", "begin": "[", "end": "</t>", "content": ` + content + `}`}
}

// Each output is its tokens, with | between them.
var tokenCases = []struct {
	content        string
	valid, invalid []string
}{
	{
		`{"type": "any_text", "max_tokens": 2}`,
		[]string{"[|</t>", "[|abc|abc|</t>", "[|a|b|<|/|t|>", "[a|abc|</t>", "[|a|c</|t|>", "[|a|\xc3|\xa9|</t>"},
		[]string{"[|a|b|c|</t>", "[a|b|c|</t>", "[|a|b|c</|t|>", "[|a|\xc3|\xa9|b|</t>", "[|a|b|<|b|</t>"},
	},
	{`{"type": "any_text", "max_tokens": 0}`, []string{"[|</t>"}, []string{"[|a|</t>"}},
	{`{"type": "any_text", "max_tokens": 2, "max_chars": 4}`, []string{"[|abc|a|</t>"}, []string{"[|abc|abc|</t>", "[|a|a|a|</t>"}},
	{
		`{"type": "repeat", "min": 2, "max": 2, "content": {"type": "any_text", "max_tokens": 2}}`,
		[]string{"[|a|b|c|d|</t>"}, []string{"[|a|b|c|d|e|</t>"},
	},
	{
		`{"type": "any_tokens", "max_tokens": 2, "exclude_tokens": ["x", "<y>"]}`,
		[]string{"[|</t>", "[|abc|<z>|</t>", "[|\xff|</t>"},
		[]string{"[|a|b|c|</t>", "[|<z>|<z>|<z>|</t>", "[|x|</t>", "[|<y>|</t>", "[a|</t>"},
	},
	{
		`{"type": "or", "elements": [{"type": "exclude_token", "exclude_tokens": ["x"]},
			{"type": "sequence", "elements": [{"type": "exclude_token"}, {"type": "const_string", "value": "zzz"}]}]}`,
		[]string{"[|a|</t>", "[|a|z|z|z|</t>", "[|x|z|z|z|</t>"}, []string{"[|x|</t>"},
	},
	{
		`{"type": "exclude_token", "exclude_tokens": ["x", "<y>", 0]}`,
		[]string{"[|abc|</t>", "[|<z>|</t>", "[|</t>|</t>", "[|c</|</t>"},
		[]string{"[|</t>", "[|a|b|</t>", "[|x|</t>", "[|<y>|</t>", "[|\x00|</t>", "[a|</t>", "[|c</|t|>"},
	},
}

func tokenModel(t *testing.T) model {
	t.Helper()
	return wordModel(t, []string{"abc", "[a", "c</", "</t>"}, []string{"<y>", "<z>"})
}

func TestNodesThatCountTokens(t *testing.T) {
	m, ids := tokenModel(t), map[string]int32{}
	for token := range int32(m.Size()) {
		ids[string(m.Bytes(token))] = token
	}
	for _, c := range tokenCases {
		start := m.compile(t, tagAround(c.content)).Start()
		for i, output := range append(c.valid, c.invalid...) {
			var tokens []int32
			for spelling := range strings.SplitSeq(output, "|") {
				tokens = append(tokens, ids[spelling])
			}
			if valid := i < len(c.valid); m.accepts(t, start, tokens) != valid {
				t.Errorf("%s: the verdict on %q is not %v", c.content, output, valid)
			}
		}
	}
}

// A walk fails at a dead end, and a budget must end it in time.
func TestNodesThatCountTokensAlwaysFinish(t *testing.T) {
	m, random := tokenModel(t), rand.New(rand.NewPCG(1, 2))
	for _, c := range tokenCases {
		start := m.compile(t, tagAround(c.content)).Start()
		for i := range 100 {
			m.walk(t, start, random)
			within, err := start.Within(4 + i%6)
			if err != nil {
				t.Fatalf("%s: %v", c.content, err)
			}
			if text := m.walk(t, within, random); !strings.HasSuffix(text, "</t>") {
				t.Errorf("%s: got %q", c.content, text)
			}
		}
	}
}
