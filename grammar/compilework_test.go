package grammar

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

// copies joins n copies of a text, in each of which § stands for its number.
func copies(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "§", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

func toolsWith(n int, properties string) Spec {
	tool := `{"name": "tool§", "parameters": {"type": "object", "properties": {` + properties + `}}}`
	return Spec{Kind: Tools, Text: `{"format": "hermes", "tools": [` + copies(n, tool, ",") + `]}`}
}

// compileCounting compiles a spec under a trace, and returns the work that it counted.
func compileCounting(ctx context.Context, c *Compiler, spec Spec, admit func(int64) error) (g *Grammar, work int64, err error) {
	ctx = WithCompileTrace(ctx, CompileTrace{Admit: admit, Done: func(total int64) { work = total }})
	source, err := ParseContext(ctx, spec)
	if err == nil {
		g, err = c.CompileContext(ctx, source)
	}
	return g, work, err
}

const lookahead = `"a": {"type": "string", "pattern": "^(?!.*a.{11}$).*x§"}`

// costlySpecs are short, and put their work in different parts of the compiler.
func costlySpecs() map[string]Spec {
	product := copies(11, `{"anyOf": [{"required": ["a§"]}, {"properties": {"b§": {"const": 1}}}]}`, ",")
	return map[string]Spec{
		"proofs in tools": toolsWith(64, lookahead),
		"proofs in terminals": {Kind: Lark, Text: "start: " + copies(64, "T§", " ") + "\n" +
			copies(64, "T§: /.*x§/ & ~/.*a.{11}/", "\n")},
		"free texts": {Kind: StructuralTag, Text: `{"type": "or", "elements": [` +
			copies(64, `{"type": "any_text", "excludes": ["</a§>"], "max_chars": 3000}`, ",") + `]}`},
		"long keys":      {Kind: JSONSchema, Text: `{"allOf": [{"properties": {"` + strings.Repeat("k", 9999) + `": {}}}, ` + product + `]}`},
		"long numbers":   {Kind: JSONSchema, Text: `{"multipleOf": 7, "anyOf": [` + copies(2000, `{"const": 1§e4000}`, ",") + `]}`},
		"repeated rules": {Kind: GBNF, Text: `root ::= ("(" root ")"){0,90000}`},
		"folded classes": {Kind: Lark, Text: "start: " + copies(9000, `/[ -\u052f]§/i`, " | ")},
	}
}

// Each string here is cheap as sixteen alternatives, and has too many states as one.
func TestUnionsThatFailRefuseNoSpec(t *testing.T) {
	var properties, tools []string
	for i := range 8 {
		alternatives := copies(16, fmt.Sprintf(`{"pattern": "^(?=.*a§b)(?=.*c§d%d)"}`, i), ",")
		property := fmt.Sprintf(`"p%d": {"type": "string", "anyOf": [%s]}`, i, alternatives)
		properties = append(properties, property)
		tools = append(tools, fmt.Sprintf(`{"name": "tool%d", "parameters": {"type": "object", "properties": {%s}}}`, i, property))
	}
	for name, spec := range map[string]Spec{
		"one schema": {Kind: JSONSchema, Text: `{"properties": {` + strings.Join(properties, ",") + `}}`},
		"many tools": {Kind: Tools, Text: `{"format": "hermes", "tools": [` + strings.Join(tools, ",") + `]}`},
	} {
		_, work, err := compileCounting(t.Context(), NewCompiler(testvocab.Small(), 0), spec, nil)
		if err != nil || work > MaxCompileWork/2 {
			t.Errorf("%s: got %v after %d steps", name, err, work)
		}
	}
}

func TestACompileStopsSoonAfterItsContext(t *testing.T) {
	const cancelAt, soon = 400_000, 50_000
	for name, spec := range costlySpecs() {
		ctx, cancel := context.WithCancel(t.Context())
		_, work, err := compileCounting(ctx, NewCompiler(testvocab.Small(), 0), spec, func(work int64) error {
			if work > cancelAt {
				cancel()
			}
			return nil
		})
		cancel()
		if !errors.Is(err, context.Canceled) || work > cancelAt+soon {
			t.Errorf("%s: got %v after %d steps", name, err, work)
		}
	}
}

func TestAStoppedCompileLeavesNoTrace(t *testing.T) {
	c, spec := NewCompiler(testvocab.Small(), 0), toolsWith(2, `"a": {"type": "string", "pattern": "^(?!.*a.{8}$).*x§"}`)
	errStop := errors.New("stop")
	for stops := 0; ; stops++ {
		slices := 0
		_, _, err := compileCounting(t.Context(), c, spec, func(int64) error {
			slices++
			if slices > stops {
				return errStop
			}
			return nil
		})
		if err == nil && stops > 2 {
			return
		}
		if !errors.Is(err, errStop) {
			t.Fatalf("after %d stops: %v", stops, err)
		}
	}
}

func TestOneLimitCoversAllTheSchemasOfASpec(t *testing.T) {
	// Each of these compiles by itself, and keeps a copy of the long key for each of its 128 alternatives.
	choices := strings.ReplaceAll(copies(7, `{"anyOf": [{"properties": {"a§": {}}}, {"properties": {"b§": {"const": #}}}]}`, ","), "#", "§")
	cases := []string{`"a": {"allOf": [{"properties": {"` + strings.Repeat("k", 5000) + `": {}}}, ` + choices + `]}`}
	if !testing.Short() {
		cases = append(cases, lookahead)
	}
	for _, properties := range cases {
		c := NewCompiler(testvocab.Small(), 0)
		if _, _, err := compileCounting(t.Context(), c, toolsWith(1, properties), nil); err != nil {
			t.Fatal(err)
		}
		for range 2 { // what the first try leaves in the stores does not get the second through
			_, work, err := compileCounting(t.Context(), c, toolsWith(2048, properties), nil)
			refusal, ok := errors.AsType[*Error](err)
			if !ok || refusal.Cause != TooLarge || work < MaxCompileWork*0.99 || work > MaxCompileWork*1.05 {
				t.Errorf("got %v after %d steps", err, work)
			}
		}
	}
}

func TestTheLongestListOfOrdinaryToolsIsFarFromTheLimit(t *testing.T) {
	spec := toolsWith(2048, `"id": {"type": "string", "pattern": "^[A-Z]{2}-§-[0-9]{4,8}$"},
		"when": {"type": "string", "format": "date-time"}, "link": {"type": "string", "format": "uri", "maxLength": 2000},
		"count": {"type": "integer", "minimum": 0, "maximum": 1§}, "mode": {"enum": ["a", "b", "c§"]},
		"tags": {"type": "array", "items": {"type": "string", "maxLength": 40}}`)
	c := NewCompiler(testvocab.Small(), 0)
	for range 2 {
		if _, work, err := compileCounting(t.Context(), c, spec, nil); err != nil || work > MaxCompileWork/4 {
			t.Errorf("got %v after %d steps", err, work)
		}
	}
}

func TestAFootprintCoversTheAutomataOfProofs(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	const property = `"a": {"type": "string", "pattern": "^(?!.*a.{9}$).*x1"}`
	proof := int64(0)
	for i, spec := range []Spec{
		{Kind: JSONSchema, Text: `{"properties": {` + property + `}}`},
		toolsWith(1, property), // finds the proof done
		toolsWith(9, property), // finds the schema compiled
	} {
		g, _, err := compileCounting(t.Context(), c, spec, nil)
		if err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			proof = c.shared.Leaves.Exprs.Footprint()
		}
		if got := g.Footprint(); got < proof*9/10 || got > proof*2 {
			t.Errorf("grammar %d has a footprint of %d, and rests on a proof of %d bytes", i, got, proof)
		}
	}
}
