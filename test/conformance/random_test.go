package conformance

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/cli/randomwalk"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
	"logitgate/vocab"
)

var schemasFlag = flag.Int("schemas", 600, "how many random schemas to try; -short tries a sixth of them")

func randomSchemas() int {
	if testing.Short() {
		return *schemasFlag / 6
	}
	return *schemasFlag
}

var zeroFraction = regexp.MustCompile(`\.0+\b`)

// TestRandomSchemas compares the engine with the validator in both directions, on schemas that mix all keywords.
func TestRandomSchemas(t *testing.T) {
	v := testvocab.Small()
	compiler, runner := grammar.NewCompiler(v, 0), casefile.NewRunner(v, casefile.SharedStores)
	var refused, unfinished int
	verdicts := map[bool]int{}
	for seed := range randomSchemas() {
		gen := generator{rand.New(rand.NewPCG(uint64(seed), 0))}
		spec := grammar.Spec{Kind: grammar.JSONSchema, Text: gen.document()}
		oracle, err := validator.Compile(spec.Text)
		if err != nil {
			t.Fatalf("%s: %v", spec.Text, err)
		}

		var instances []string
		for _, order := range []grammar.Order{grammar.DeclaredOrder, grammar.LooseOrder, grammar.AnyOrder} {
			spec.Options = grammar.Options{Order: order, OpenObjects: true, Whitespace: grammar.Whitespace(seed % 3)}
			g, err := compile(compiler, spec)
			if err != nil {
				continue // judged below
			}
			outputs, err := walk(v, g, spec, oracle, 4)
			if errors.Is(err, randomwalk.ErrUnfinished) {
				unfinished++
			} else if err != nil {
				t.Errorf("seed %d, %+v: %s\n%v", seed, spec.Options, spec.Text, err)
			}
			for _, output := range outputs {
				instances = append(instances, gen.vary(t, output, 0), gen.vary(t, output, 0.3), gen.vary(t, output, 0.3))
			}
		}
		for range 30 {
			instances = append(instances, gen.value(2))
		}

		if err := checkClosing(v, compiler, spec, oracle); err != nil {
			t.Errorf("seed %d, closed: %s\n%v", seed, spec.Text, err)
		}

		c := casefile.Case{Spec: spec}
		c.Spec.Options = grammar.Options{Order: grammar.AnyOrder, OpenObjects: true}
		for _, instance := range instances {
			valid := oracle.Validate(instance) == nil
			if valid && zeroFraction.MatchString(instance) {
				continue // masked where the schema asks for an integer
			}
			c.Tests = append(c.Tests, casefile.Test{Text: instance, Valid: valid})
			verdicts[valid]++
		}
		result := runner.Run(c)
		_, err = compile(compiler, c.Spec)
		if e, ok := errors.AsType[*grammar.Error](err); ok && (e.Cause == grammar.Unsupported || e.Cause == grammar.TooLarge) {
			refused++
		} else if result.Outcome != casefile.Pass {
			t.Errorf("seed %d: %s\n%s: %s", seed, spec.Text, result.Outcome, result.Detail)
		}
	}
	t.Logf("%d schemas, %d refused, %d unfinished; %d valid and %d invalid instances",
		randomSchemas(), refused, unfinished, verdicts[true], verdicts[false])
	if refused*4 > randomSchemas() || unfinished*50 > randomSchemas() {
		t.Error("too many schemas went unchecked")
	}
}

// checkClosing checks that closing the objects of a spec leaves no dead ends, and does not make it unsatisfiable.
func checkClosing(v *vocab.Vocabulary, compiler *grammar.Compiler, open grammar.Spec, oracle *validator.Schema) error {
	closed := open
	closed.Options = grammar.Options{Order: grammar.LooseOrder}
	g, err := compile(compiler, closed)
	if refusal, ok := errors.AsType[*grammar.Error](err); ok && refusal.Cause != grammar.Unsatisfiable && refusal.Cause != grammar.TooLarge {
		return nil // it says what to add to the schema
	}
	if err != nil {
		if strings.Contains(open.Text, `"properties"`) {
			// By default such a root may be read as an object. A type of its own comes later, and so wins.
			open.Text = `{"type":"object",` + open.Text[1:]
		}
		if _, openErr := compile(compiler, open); openErr != nil {
			return nil
		}
		return err
	}
	if _, err = walk(v, g, closed, oracle, 2); errors.Is(err, randomwalk.ErrUnfinished) {
		return nil
	}
	return err
}

// A generator makes schemas and values from so few parts that they often meet.
type generator struct{ *rand.Rand }

const (
	keys     = `"a" "b" "c" "ab"`
	numbers  = `-2 -0.5 0 1 1.5 2 2.0 3 6 10`
	texts    = `"" "a" "b" "ab" "ba" "abc" "é" "a\n" "1" "2024-02-29" "1.2.3.4"`
	scalars  = `null true false ` + numbers + " " + texts
	patterns = `"^a" "b$" "^[ab]*$" "b" "^.{2}$" "^(?!ab)" "\\d" "(?<!a)b" "^[ab]+(?<=a)$" "(?i)^A" "^(?s:..)$"`
	types    = `"null" "boolean" "integer" "number" "string" "array" "object"`
	counts   = `0 1 1 2 2 3`
)

func (g generator) pick(words string) string {
	choices := strings.Fields(words)
	return choices[g.IntN(len(choices))]
}

// some returns from one to most distinct words.
func (g generator) some(words string, most int) []string {
	choices := strings.Fields(words)
	g.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return choices[:1+g.IntN(most)]
}

func array(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func (g generator) list(least int, item func() string) string {
	items := make([]string, least+g.IntN(3))
	for i := range items {
		items[i] = item()
	}
	return array(items)
}

func (g generator) object(names string, value func() string) string {
	members := g.some(names, 3)
	for i := range members {
		members[i] += ":" + value()
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (g generator) value(depth int) string {
	inner := func() string { return g.value(depth - 1) }
	switch n := g.IntN(10); {
	case depth > 0 && n < 3:
		return g.object(keys+` "z"`, inner)
	case depth > 0 && n < 6:
		return g.list(g.IntN(2), inner)
	default:
		return g.pick(scalars + " {} []")
	}
}

// vary shuffles the members of each object in a text, and changes each value with the given chance.
func (g generator) vary(t *testing.T, text string, change float64) string {
	t.Helper()
	parse := func(text string) *jsonvalue.Value {
		v, err := jsonvalue.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	var visit func(v *jsonvalue.Value)
	visit = func(v *jsonvalue.Value) {
		// Which numbers may take an exponent or a long run of digits depends on the branch, by design.
		if v.Parent != nil && g.Float64() < change || v.Kind == jsonvalue.Number && (strings.ContainsAny(v.Text, "eE") || len(v.Text) > 15) {
			*v = *parse(g.value(1))
		}
		if len(v.Items) > 0 && g.Float64() < change { // a repeat, whose members get an order of their own
			repeat := parse(v.Items[g.IntN(len(v.Items))].Compact())
			v.Items = append(v.Items, repeat)
		}
		g.Shuffle(len(v.Members), func(i, j int) { v.Members[i], v.Members[j] = v.Members[j], v.Members[i] })
		if len(v.Members) > 0 && g.Float64() < change {
			v.Members = v.Members[1:]
		}
		for _, member := range v.Members {
			visit(member.Value)
		}
		for _, item := range v.Items {
			visit(item)
		}
	}
	root := parse(text)
	visit(root)
	return string(jsonvalue.AppendCompact(nil, root))
}

func (g generator) document() string {
	const target = `"#/$defs/d"`
	var keywords string
	switch g.IntN(6) {
	case 0:
		keywords = g.uniqueContainers()
	case 1:
		keywords = g.taggedUnion()
	default:
		keywords = g.keywords(2, g.IntN(4), target)
	}
	return fmt.Sprintf(`{%s,"$defs":{"d":%s}}`, keywords, g.schema(1, g.IntN(4), ""))
}

// uniqueContainers returns the keywords of a unique array whose items are mostly arrays or objects.
func (g generator) uniqueContainers() string {
	family := 2 + g.IntN(2)
	items := `{"allOf":[` + g.schema(2, family, `"#/$defs/d"`) + `],"type":` + []string{`"array"`, `"object"`}[family-2] + `}`
	return `"type":"array","uniqueItems":true` + g.optional("items", items) + g.optional("minItems", g.pick(counts))
}

// taggedUnion returns keywords that negate a union whose branches the key "a" tells apart, more or less.
func (g generator) taggedUnion() string {
	var branches []string
	for _, tag := range strings.Fields(texts)[:6+g.IntN(3)] {
		tags := g.pick(`{"const":` + tag + `} {"const":` + tag + `} {"enum":[` + tag + `,` + g.pick(scalars) + `]}`)
		properties := `{"a":` + tags + `,` + g.pick(`"b" "c"`) + `:` + g.schema(0, g.IntN(4), "") + `}`
		branches = append(branches, `{"properties":`+properties+g.optional("type", `"object"`)+g.optional("required", array(g.some(keys, 2)))+`}`)
	}
	union := g.pick(`"oneOf" "oneOf" "anyOf"`) + ":" + array(branches)
	switch g.IntN(3) {
	case 0:
		return `"type":"object","not":{` + union + `}`
	case 1:
		return `"oneOf":[{` + union + `},` + g.schema(1, 3, "") + `]`
	}
	return `"type":"object",` + union
}

// schema returns a schema that dwells on one family of keywords. It may refer to the given targets; those
// that could close a cycle are offered only below a property or an item.
func (g generator) schema(depth, family int, targets string) string {
	if g.IntN(10) == 0 {
		return g.pick("true false {}")
	}
	return "{" + g.keywords(depth, family, targets) + "}"
}

func (g generator) keywords(depth, family int, targets string) string {
	names := "type type enum const " + []string{
		"minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
		"minLength maxLength pattern pattern format",
		"minItems maxItems uniqueItems",
		"required required minProperties maxProperties dependentRequired",
	}[family]
	if depth > 0 {
		names += " allOf anyOf oneOf not if " + strings.Repeat([]string{
			"", "",
			"items prefixItems contains unevaluatedItems ",
			"properties properties patternProperties additionalProperties propertyNames dependentSchemas unevaluatedProperties ",
		}[family], 2)
	}
	if targets != "" {
		names += " $ref"
	}
	var members []string
	used := map[string]bool{}
	for _, name := range g.some(names, 2+depth) {
		if !used[name] {
			used[name] = true
			members = append(members, `"`+name+`":`+g.argument(name, depth, family, targets))
		}
	}
	return strings.Join(members, ",")
}

// argument returns the value of a keyword, followed by the keywords that go with it.
func (g generator) argument(keyword string, depth, family int, targets string) string {
	same := func() string { return g.schema(depth-1, family, targets) }
	part := func() string { return g.schema(depth-1, g.IntN(4), `"#" "#/$defs/d"`) }
	required := func() string { return array(g.some(keys, 2)) }
	switch keyword {
	case "type":
		if g.IntN(3) == 0 {
			return array(g.some(types, 3))
		}
		return g.pick([]string{`"integer" "number"`, `"string"`, `"array"`, `"object"`}[family])
	case "enum":
		return array(g.some(`null true 0 1 1.5 6 "" "a" "ab" [] [1,"a"] {} {"a":1,"b":null}`, 6))
	case "const":
		return g.value(1)
	case "$ref":
		return g.pick(targets)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return g.pick(numbers)
	case "multipleOf":
		return g.pick("0.5 1 1.5 2 3")
	case "pattern":
		return g.pick(patterns)
	case "format":
		return g.pick(`"date" "uuid"`)
	case "uniqueItems":
		return "true"
	case "required":
		return required()
	case "dependentRequired":
		return g.object(keys, required)
	case "allOf", "anyOf", "oneOf":
		return g.list(1, same)
	case "not":
		return same()
	case "if":
		return same() + `,"then":` + same() + g.optional("else", same())
	case "dependentSchemas":
		return g.object(keys, same)
	case "prefixItems":
		return g.list(1, part)
	case "contains":
		return part() + g.optional("minContains", g.pick(counts)) + g.optional("maxContains", g.pick(counts))
	case "properties":
		return g.object(keys, part)
	case "patternProperties":
		return g.object(patterns, part)
	case "propertyNames":
		return g.schema(depth-1, 1, "")
	case "items", "unevaluatedItems", "additionalProperties", "unevaluatedProperties":
		return g.pick("false " + part() + " " + part())
	default:
		return g.pick(counts)
	}
}

func (g generator) optional(keyword, value string) string {
	if g.IntN(2) == 0 {
		return ""
	}
	return `,"` + keyword + `":` + value
}
