package toolcalls

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
)

// peerModels are the models for which xgrammar has a built-in tag.
var peerModels = strings.Fields(`llama kimi kimi_k3 deepseek_r1 deepseek_v3_1 deepseek_v3_2 deepseek_v4 deepseek_v4_1 qwen_3 qwen_3_5
	qwen_3_coder mimo harmony minimax minimax_m3 glm_4_7 gemma_4 cohere exaone`)

// closers end a string in the styles of parameters.
var closers = []string{
	"</parameter>", "</arg_value>", "</｜DSML｜parameter>", "</｜DSML｜ parameter>", "<|close|>argument<|sep|>", "</cofl:value>", "]<]minimax[>[", `<|"|>`,
}

// TestBuiltinTags reads the tags that vLLM sends. xgrammar must accept our random outputs of them, and share our
// verdicts on those outputs cut short or with a piece taken out.
func TestBuiltinTags(t *testing.T) {
	var questions []object
	var names []string
	for _, name := range peerModels {
		for _, choice := range []string{"auto", "required"} {
			names = append(names, name+" "+choice)
			questions = append(questions, object{"model": name, "tools": json.RawMessage(twoTools), "tool_choice": choice, "reasoning": choice == "auto"})
		}
	}
	ours := make([][]bool, len(questions))
	for i, tag := range ask[string](t, "xgrammar", "builtin", questions) {
		m, random := wordModel(t, slices.Concat(closers, literals(t, tag)), nil), rand.New(rand.NewPCG(1, 2))
		// xgrammar closes objects and keeps keys in declared order. It takes blanks in fewer places, so the walks write none.
		options, compact := grammar.Options{Order: grammar.DeclaredOrder}, strings.ReplaceAll(tag, `"max_whitespace_cnt":null`, `"max_whitespace_cnt":0`)
		strict := m.compile(t, grammar.Spec{Kind: grammar.StructuralTag, Text: compact, Options: options})
		g := m.compile(t, grammar.Spec{Kind: grammar.StructuralTag, Text: tag, Options: options})
		var texts []string
		for range 10 {
			text := []rune(m.walk(t, strict.Start(), random))
			cut := random.IntN(len(text) + 1)
			for _, variant := range []string{string(text), string(text[:cut]), string(text[:cut]) + string(text[min(cut+3, len(text)):])} {
				if !spelledOnlyByUs.MatchString(variant) && !hasBrokenDSML(variant) {
					texts, ours[i] = append(texts, variant), append(ours[i], m.accepts(t, g.Start(), m.tokens(t, variant)))
				}
			}
		}
		if len(texts) < 10 {
			t.Errorf("%s: only %d texts", names[i], len(texts))
		}
		questions[i] = object{"tag": tag, "texts": texts}
	}
	for i, verdicts := range ask[[]bool](t, "xgrammar", "judge", questions) {
		for j, text := range questions[i]["texts"].([]string) {
			if verdicts[j] != ours[i][j] {
				t.Errorf("%s: only xgrammar's verdict is %v on %q", names[i], verdicts[j], text)
			}
		}
	}
}

// spelledOnlyByUs finds the integers -0 and 1.0, which are valid, and which xgrammar does not write.
var spelledOnlyByUs = regexp.MustCompile(`-0|\d\.0`)

// dsmlClosers finds what closes a tag of DeepSeek's.
var dsmlClosers = regexp.MustCompile(`</｜DSML｜ ?(parameter|invoke|function_calls|tool_calls|calls)>`)

// hasBrokenDSML reports whether a text has a damaged closer. xgrammar takes that for part of a string, and we keep
// all of the markup out of strings.
func hasBrokenDSML(text string) bool {
	return strings.Count(text, "</｜DSML｜") > len(dsmlClosers.FindAllString(text, -1))
}

// literals returns the fixed texts of a tag.
func literals(t *testing.T, tag string) (texts []string) {
	t.Helper()
	root, err := jsonvalue.Parse(tag)
	if err != nil {
		t.Fatal(err)
	}
	for queue := []*jsonvalue.Value{root}; len(queue) > 0; queue = queue[1:] {
		queue = append(queue, queue[0].Items...)
		for _, member := range queue[0].Members {
			if member.Name != "type" && member.Name != "json_schema" {
				queue = append(queue, member.Value)
			}
		}
		if v := queue[0]; v.Kind == jsonvalue.String && v.Text != "" && !slices.Contains(texts, v.Text) {
			texts = append(texts, v.Text)
		}
	}
	return texts
}
