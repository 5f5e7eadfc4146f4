package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
)

// styleWriters write an object as the models' chat templates do.
var styleWriters = map[string]func(*jsonvalue.Value) string{"qwen_xml": writeQwen, "gemma": writeGemma}

func writeQwen(object *jsonvalue.Value) string {
	var text strings.Builder
	for _, member := range object.Members {
		value := member.Value.Text
		if member.Value.Kind != jsonvalue.String {
			value = string(jsonvalue.AppendPython(nil, member.Value))
		}
		fmt.Fprintf(&text, "<parameter=%s>\n%s\n</parameter>\n", member.Name, value)
	}
	return text.String()
}

func writeGemma(v *jsonvalue.Value) string {
	var entries []string
	switch v.Kind {
	case jsonvalue.String:
		return `<|"|>` + v.Text + `<|"|>`
	case jsonvalue.Array:
		for _, item := range v.Items {
			entries = append(entries, writeGemma(item))
		}
		return "[" + strings.Join(entries, ",") + "]"
	case jsonvalue.Object:
		for _, member := range v.Members {
			entries = append(entries, member.Name+":"+writeGemma(member.Value))
		}
		return "{" + strings.Join(entries, ",") + "}"
	}
	return string(jsonvalue.AppendPython(nil, v))
}

// afterArguments follows the arguments, as the end of a call does.
const afterArguments = "!"

func TestMaskBenchInStyles(t *testing.T) {
	asJSON := readOutcomes(t, filepath.Join("testdata", "maskbench-any.tsv"))
	for style, write := range styleWriters {
		t.Run(style, func(t *testing.T) {
			runner := casefile.NewRunner(testvocab.Corpus(t, corpusTokenizer), casefile.SharedStores)
			bytewise := grammar.NewCompiler(testvocab.Small(), 0)
			var all, spellable passCount
			for c := range corpus.Sample(t, corpus.MaskBench) {
				styled, ok := inStyle(c, style)
				if !ok {
					continue
				}
				result := runner.Run(styled)
				if result.Outcome == casefile.AcceptsInvalid {
					// A bare 5 is also the string "5", so an invalid instance may have the text of a valid one.
					styled.Tests = slices.DeleteFunc(styled.Tests, func(test casefile.Test) bool {
						other := readingOf(bytewise, styled.Spec, test.Text)
						return !test.Valid && other != nil && sameText(write(other)+afterArguments, test.Text) && isValid(c, other)
					})
					result = runner.Run(styled)
				}
				if result.Outcome == casefile.AcceptsInvalid {
					t.Errorf("%s: %s: %s", c.Name(), result.Outcome, result.Detail)
				}
				all.add(result.Outcome, asJSON[c.Name()])
				if style == "gemma" && slices.ContainsFunc(c.Tests, func(test corpus.Test) bool { return test.Valid && hasKeyLostInGemma(test.Data) }) {
					continue
				}
				spellable.add(result.Outcome, asJSON[c.Name()])
				if result.Outcome > asJSON[c.Name()] {
					t.Logf("%s: %s: %s", c.Name(), result.Outcome, result.Detail)
				}
			}
			t.Logf("all cases: %+v; those that the style can spell: %+v", all, spellable)
			if !testing.Short() && 100*(spellable.passedAsJSON-spellable.passed) > spellable.cases {
				t.Error("more than a point fewer pass than as JSON")
			}
		})
	}
}

type passCount struct{ cases, passed, passedAsJSON int }

func (t *passCount) add(inStyle, asJSON casefile.Outcome) {
	t.cases++
	if inStyle == casefile.Pass {
		t.passed++
	}
	if asJSON == casefile.Pass {
		t.passedAsJSON++
	}
}

// hasKeyLostInGemma reports whether a parser would read a value's text with other keys. It ends a key at the first
// colon, and strips it.
func hasKeyLostInGemma(v *jsonvalue.Value) bool {
	return slices.ContainsFunc(v.Items, hasKeyLostInGemma) || slices.ContainsFunc(v.Members, func(m jsonvalue.Member) bool {
		return strings.Contains(m.Name, ":") || strings.TrimSpace(m.Name) != m.Name || hasKeyLostInGemma(m.Value)
	})
}

// sameText ignores what parsers do: the case of a word such as True, and the blanks around one of Gemma's keys.
func sameText(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, " ", ""), strings.ReplaceAll(b, " ", ""))
}

// inStyle returns a case with its objects written in a style. It has none unless its schema is for objects.
func inStyle(c corpus.Case, style string) (styled casefile.Case, ok bool) {
	tag := fmt.Sprintf(`{"type": "tag", "begin": "", "end": %q, "content": {"type": "json_schema", "style": %q, "json_schema": %s}}`,
		afterArguments, style, c.SchemaWithDraft())
	styled.Spec = grammar.Spec{Kind: grammar.StructuralTag, Text: tag, Options: grammar.Options{Order: grammar.AnyOrder, OpenObjects: true}}
	for _, test := range c.Tests {
		if test.Data.Kind == jsonvalue.Object {
			styled.Tests = append(styled.Tests, casefile.Test{Text: styleWriters[style](test.Data) + afterArguments, Valid: test.Valid})
		}
	}
	declared := jsonvalue.MustParse(c.Schema).At("type")
	declaresObject := declared != nil && declared.Text == "object"
	return styled, declaresObject || slices.ContainsFunc(styled.Tests, func(test casefile.Test) bool { return test.Valid })
}

// readingOf returns the object for which a grammar takes a text, or nil. Token b of the compiler is the byte b.
func readingOf(c *grammar.Compiler, spec grammar.Spec, text string) *jsonvalue.Value {
	source, err := grammar.Parse(spec)
	if err != nil {
		return nil
	}
	g, err := c.Compile(source)
	if err != nil {
		return nil
	}
	var json []byte
	p := g.Start().JSONPosition()
	for i := 0; i < len(text) && err == nil; i++ {
		p, err = p.Advance(int32(text[i]), func(b grammar.JSONByte) {
			if b.Role != grammar.NotJSON {
				json = append(json, b.Byte)
			}
		})
	}
	object, _ := jsonvalue.Parse(string(json))
	return object
}

func isValid(c corpus.Case, instance *jsonvalue.Value) bool {
	schema, err := validator.Compile(c.SchemaWithDraft())
	return err == nil && schema.Validate(string(jsonvalue.AppendPython(nil, instance))) == nil
}

func TestMCPToolsCompileInEveryStyle(t *testing.T) {
	c := grammar.NewCompiler(testvocab.Small(), 0)
	for _, file := range corpus.Files(t, "mcp-tools") {
		data, err := os.ReadFile(filepath.Join(corpus.Root(t), file))
		if err != nil {
			t.Fatal(err)
		}
		for _, style := range styleNames {
			// Each tool is compiled alone, since a list would go on without one that has no call.
			for _, tool := range jsonvalue.MustParse(string(data)).Items {
				tag := fmt.Sprintf(`{"type": "json_schema", "style": %q, "json_schema": %s}`, style, jsonvalue.AppendCompact(nil, tool.At("inputSchema")))
				source, err := grammar.Parse(grammar.Spec{Kind: grammar.StructuralTag, Text: tag})
				if err == nil {
					_, err = c.Compile(source)
				}
				if err != nil {
					t.Errorf("%s in %s, as %s: %v", tool.At("name").Text, file, style, err)
				}
			}
			list := fmt.Sprintf(`{"format": {"triggers": ["<f="], "call": {"begin": "<f={name}>", "style": %q, "end": "</f>"}}, "tools": %s}`, style, data)
			source, err := grammar.Parse(grammar.Spec{Kind: grammar.Tools, Text: list})
			if err == nil {
				_, err = c.Compile(source)
			}
			if err != nil {
				t.Errorf("%s as %s: %v", file, style, err)
			}
		}
	}
}

var styleNames = strings.Fields(`json dots_xml hy_v4_xml atem_xml cohere_xml deepseek_v4_1_xml deepseek_xml functiongemma gemma glm_xml hy_xml ifm_xml
	kimi_k3_xml mimo_xml minicpm_xml minimax_m3_xml minimax_xml pythonic qwen_none_xml qwen_xml step3_xml`)
