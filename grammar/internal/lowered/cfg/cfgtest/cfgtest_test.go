package cfgtest

import (
	"testing"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
	"logitgate/internal/testkit/testvocab"
)

func TestAccepts(t *testing.T) {
	b := &cfg.Builder{Exprs: regular.NewStore(1 << 20), Vocabulary: testvocab.Small()}
	word := func(text string) *cfg.Node { return cfg.Text(b.Exprs.Literal(text)) }
	sum, balanced, loop := cfg.Rule(), cfg.Rule(), cfg.Rule()
	sum.Define(cfg.Choice(cfg.Sequence(sum, word("+"), sum), word("é")))
	balanced.Define(cfg.Choice(cfg.Sequence(), cfg.Sequence(balanced, word("("), balanced, word(")"))))
	loop.Define(loop)
	marker, _ := b.Vocabulary.Added(testvocab.Marker)
	document := must(schema.Parse(`{"type": "object", "properties": {"n": {"minimum": 2.5}, "next": {"$ref": "#"}}, "required": ["n"]}`))
	for name, test := range map[string]struct {
		root           *cfg.Node
		valid, invalid []string
	}{
		"ambiguous":       {sum, []string{"é", "é+é+é+é"}, []string{"", "é+", "éé"}},
		"nullable":        {balanced, []string{"", "()(())()"}, []string{"(", "())"}},
		"only itself":     {loop, nil, []string{"", "a"}},
		"counted":         {cfg.Repeat(word("a"), 2, 3), []string{"aa", "aaa"}, []string{"a", "aaaa"}},
		"count past text": {cfg.Repeat(word("a"), 9, 9), nil, []string{"", "aa"}},
		"empty rounds":    {cfg.Repeat(cfg.Repeat(word("a"), 0, 1), 9, 9), []string{"", "aa"}, []string{"aaaaaaaaaa"}},
		"token and JSON": {
			cfg.Sequence(cfg.Token(marker), cfg.JSON(document, cfg.JSONOptions{}, refusal.Place{})),
			[]string{`</think>{"n": 3,"next":{"n":4}}`},
			[]string{`{"n":3}`, `</think> {"n":3}`, `</think>{"n":2}`, `</think>{"n":3,"next":{}}`, `</think>{"n":3,"x":1}`},
		},
	} {
		for want, texts := range map[bool][]string{true: test.valid, false: test.invalid} {
			for _, text := range texts {
				if Accepts(b, test.root, text) != want {
					t.Errorf("%s: Accepts(%q) is not %v", name, text, want)
				}
			}
		}
	}
}
