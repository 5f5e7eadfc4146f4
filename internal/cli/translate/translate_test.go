package translate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/spec/jsonvalue"
)

func parse(t *testing.T, text string) *jsonvalue.Value {
	t.Helper()
	v, err := jsonvalue.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

// run returns a translation, and its changes as "effect cause #pointer".
func run(t *testing.T, source, to string) (result *jsonvalue.Value, listed []string) {
	t.Helper()
	result, changes, err := Translate(parse(t, source), to)
	if err != nil {
		t.Fatalf("%.300s to %s: %v", source, to, err)
	}
	for _, c := range changes {
		listed = append(listed, fmt.Sprintf("%s %s #%s", c.Effect, c.Cause, c.Pointer))
	}
	return result, listed
}

func expect(t *testing.T, source, to, want string, changes ...string) {
	t.Helper()
	result, listed := run(t, source, to)
	if !jsonvalue.Equal(result, parse(t, want)) || !slices.Equal(listed, changes) {
		t.Errorf("%s\nto %s gives\n%s\n%q\nwant\n%s\n%q", source, to, jsonvalue.AppendCompact(nil, result), listed, want, changes)
	}
}

// holding returns a closed object with one required key, which every dialect takes as it is.
func holding(schema string) string {
	return `{"type":"object","properties":{"x":` + schema + `},"required":["x"],"additionalProperties":false}`
}

func TestEachDialectFromEachDialect(t *testing.T) {
	s := holding(`{"type":"string"}`)
	const head = `"name":"f","description":"d",`
	openAITools := `[{"type":"function","function":{` + head + `"strict":true,"parameters":` + s + `}}]`
	openAIFormat := `{"type":"json_schema","json_schema":{"name":"answer","strict":true,"schema":` + s + `}}`
	tools := map[string]string{
		"openai":    openAITools,
		"anthropic": `[{` + head + `"strict":true,"input_schema":` + s + `}]`,
		"gemini":    `[{"functionDeclarations":[{` + head + `"parametersJsonSchema":` + s + `}]}]`,
		"mcp":       `[{` + head + `"inputSchema":` + s + `}]`,
		"vllm":      openAITools,

		"responses": `[{"type":"function",` + head + `"parameters":` + s + `}]`,
		"openapi":   `[{"function_declarations":[{` + head + `"parameters":` + strings.NewReplacer("object", "OBJECT", "string", "STRING").Replace(s) + `}]}]`,
	}
	formats := map[string]string{
		"openai":    openAIFormat,
		"anthropic": `{"type":"json_schema","schema":` + s + `}`,
		"gemini":    `{"responseMimeType":"application/json","responseJsonSchema":` + s + `}`,
		"mcp":       s,
		"vllm":      openAIFormat,

		"guided": `{"guided_json":` + s + `}`,
	}
	for to := range dialects {
		for _, source := range tools {
			expect(t, source, to, tools[to])
			expect(t, `{"tools":`+source+`}`, to, `{"tools":`+tools[to]+`}`)
		}
		for _, source := range formats {
			if source == s {
				expect(t, s, to, s)
			} else {
				expect(t, source, to, formats[to])
			}
		}
	}
}

func TestValues(t *testing.T) {
	// Pointers start at the value.
	for _, c := range []struct{ to, source, want, changes string }{
		{"openai", `{"type":"integer","exclusiveMinimum":0,"multipleOf":5}`, "", ""},
		{"openai", `{"type":"string","format":"uri","minLength":2}`,
			`{"type":"string","description":"Also: {\"format\":\"uri\",\"minLength\":2}"}`, "widens dropped /format, widens dropped /minLength"},
		{"openai", `{"type":"string","pattern":"^(?!a)"}`, `{"type":"string","description":"Also: {\"pattern\":\"^(?!a)\"}"}`, "widens dropped /pattern"},
		{"openai", `{"type":"string","pattern":"[(?=]\\\\b"}`, "", ""},
		{"openai", `{"type":"object","properties":{"a":{"type":"string"},"b":{"enum":["y"]}}}`,
			`{"type":"object","properties":{"a":{"type":["string","null"]},"b":{"anyOf":[{"type":"string","enum":["y"]},{"type":"null"}]}},
			"required":["a","b"],"additionalProperties":false}`, "narrows closed , reshapes optional /properties/a, reshapes optional /properties/b"},
		{"openai", `{"type":"object","additionalProperties":{"type":"string"}}`,
			`{"type":"object","properties":{},"required":[],"additionalProperties":false}`, "narrows closed "},
		{"openai", `{}`, `{"type":["string","number","boolean","null"]}`, "narrows untyped "},
		{"openai", `{"type":["object","array","string","number","boolean","null"],"items":{"type":"null"},
			"properties":{},"required":[],"additionalProperties":false}`, "", ""},
		{"gemini", `{"type":["object","array","string","number","boolean","null"],"minimum":1}`, "", ""},
		{"openai", `{"minimum":1}`, `{"type":"number","minimum":1}`, "narrows type "},
		{"openai", `{"enum":[1,"a",null]}`, `{"anyOf":[{"type":"integer","enum":[1]},{"type":"string","enum":["a"]},{"type":"null"}]}`, ""},
		{"openai", `{"allOf":[{"type":"number","minimum":1},{"type":"integer","minimum":3}]}`, `{"type":"integer","minimum":3}`, ""},
		{"openai", `{"oneOf":[{"type":"string"},{"type":"null"}]}`, `{"anyOf":[{"type":"string"},{"type":"null"}]}`, ""},
		{"openai", `{"oneOf":[{"type":"integer"},{"type":"number"}]}`, `{"anyOf":[{"type":"integer"},{"type":"number"}]}`, "widens overlap /oneOf"},
		{"openai", `{"type":"array","prefixItems":[{"type":"string"},{"type":"null"}],"items":false}`,
			`{"type":"array","items":{"anyOf":[{"type":"string"},{"type":"null"}]},"maxItems":2,
			"description":"Also: {\"prefixItems\":[{\"type\":\"string\"},{\"type\":\"null\"}]}"}`, "widens tuple /prefixItems"},
		{"openai", `{"type":"STRING","nullable":true}`, `{"type":["string","null"]}`, ""},
		{"openai", `{"type":"string","maxLenght":3}`, `{"type":"string"}`, "ignores no-effect /maxLenght"},

		{"anthropic", `{"type":"string","format":"uri","default":"a:b"}`, "", ""},
		{"anthropic", `{"type":"integer","description":"Age","minimum":0}`, `{"type":"integer","description":"Age\n\nAlso: {\"minimum\":0}"}`, "widens dropped /minimum"},
		{"anthropic", `{"type":"array","items":{"type":"null"},"minItems":2}`,
			`{"type":"array","items":{"type":"null"},"minItems":1,"description":"Also: {\"minItems\":2}"}`, "widens dropped /minItems"},
		{"anthropic", `{"type":"string","anyOf":[{"format":"date"},{"const":"now"}]}`,
			`{"anyOf":[{"type":"string","format":"date"},{"type":"string","const":"now"}]}`, ""},
		{"anthropic", `{"type":"array","prefixItems":[{"type":"null"}],"items":false}`,
			`{"type":"array","items":{"type":"null"},"description":"Also: {\"prefixItems\":[{\"type\":\"null\"}],\"items\":false}"}`,
			"widens tuple /prefixItems, widens tuple /items"},
		{"anthropic", `{"const":{"x":1}}`, holding(`{"type":"integer","const":1}`), ""},
		{"anthropic", `{"type":"object","properties":{"a":{"type":"null"},"b":{"type":"null"}},"required":["b"],"additionalProperties":false}`, "", "reshapes order "},

		{"gemini", `{"type":"object","additionalProperties":{"type":"string"}}`, "", ""},
		{"gemini", `{"type":"array","prefixItems":[{"type":"string"}],"maxItems":1}`, "", ""},
		{"gemini", `{"const":"a"}`, `{"type":"string","enum":["a"]}`, ""},
		{"gemini", `{"const":true}`, `{"type":"boolean","description":"Also: {\"const\":true}"}`, "widens dropped /const"},
		{"gemini", `{"type":"integer","exclusiveMinimum":0,"exclusiveMaximum":9.5}`, `{"type":"integer","minimum":1,"maximum":9}`, ""},
		{"gemini", `{"type":"number","exclusiveMinimum":0}`,
			`{"type":"number","minimum":0,"description":"Also: {\"exclusiveMinimum\":0}"}`, "widens dropped /exclusiveMinimum"},

		{"mcp", `{"not":{"const":1},"if":{"type":"string"},"then":{"maxLength":2},"x-unit":"m"}`, "", ""},
		{"mcp", `{"minimum":1,"exclusiveMinimum":true}`, `{"exclusiveMinimum":1}`, ""},
		{"mcp", `{"items":[{"type":"null"}],"additionalItems":false}`, `{"prefixItems":[{"type":"null"}],"items":false}`, ""},
		{"mcp", `{"dependencies":{"a":["b"]}}`, `{"dependentRequired":{"a":["b"]}}`, ""},
		{"mcp", `true`, `{}`, ""},

		{"vllm", `{"type":"string","minLength":1,"maxLength":9}`, "", ""},
		{"vllm", `{"type":"string","maxLength":9,"pattern":"^a"}`, `{"type":"string","pattern":"^a","description":"Also: {\"maxLength\":9}"}`, "widens dropped /maxLength"},
		{"vllm", `{"type":"array","uniqueItems":true}`, `{"type":"array","description":"Also: {\"uniqueItems\":true}"}`, "widens dropped /uniqueItems"},
		{"vllm", `{"type":"object","properties":{"x":{"type":"null"}},"required":["x"]}`, holding(`{"type":"null"}`), "narrows closed "},
	} {
		if c.want == "" {
			c.want = c.source
		}
		var changes []string
		for change := range strings.SplitSeq(c.changes, ", ") {
			if at := strings.LastIndex(change, " ") + 1; at > 0 {
				changes = append(changes, change[:at]+"#/properties/x"+change[at:])
			}
		}
		expect(t, holding(c.source), c.to, holding(c.want), changes...)
	}
}

func TestRoots(t *testing.T) {
	const list = `{"type":"array","items":{"type":"string"}}`
	for _, to := range []string{"openai", "anthropic", "mcp"} {
		expect(t, list, to, strings.ReplaceAll(holding(list), `"x"`, `"value"`), "reshapes wrapped #")
	}
	expect(t, list, "gemini", list)
	expect(t, list, "vllm", list)
}

func TestRecursion(t *testing.T) {
	link := func(next string) string {
		return `{"type":"object","properties":{` + next + `},"additionalProperties":false}`
	}
	optional := link(`"next":{"$ref":"#"}`)
	for _, to := range []string{"gemini", "mcp", "vllm"} {
		expect(t, optional, to, optional)
	}
	const toSecond, toThird = `{"$ref":"#/$defs/Root"}`, `{"$ref":"#/$defs/Root_2"}`
	levels := func(first, second, third string) string {
		return `{"$defs":{"Root":` + second + `,"Root_2":` + third + `},` + first[1:]
	}
	expect(t, optional, "anthropic", levels(link(`"next":`+toSecond), link(`"next":`+toThird), link("")), "narrows recursion #")

	nullable := func(s string) string { return holding(`{"anyOf":[` + s + `,{"type":"null"}]}`) }
	required := nullable(`{"$ref":"#"}`)
	expect(t, required, "openai", required)
	expect(t, required, "gemini", levels(nullable(toSecond), nullable(toThird), holding(`{"type":"null"}`)), "narrows recursion #")
}

func TestKeyOrderAndNumberTextAreKept(t *testing.T) {
	const source = `{"type":"object","properties":{"z":{"type":"number","const":1.50},"a":{"type":"integer","const":12345678901234567890}},` +
		`"required":["z","a"],"additionalProperties":false}`
	for to := range dialects {
		result, _ := run(t, source, to)
		got := strings.NewReplacer(`"enum":[1.50]`, `"const":1.50`, `"enum":[12345678901234567890]`, `"const":12345678901234567890`).
			Replace(string(jsonvalue.AppendCompact(nil, result)))
		if got != source {
			t.Errorf("to %s: %s", to, got)
		}
	}
}

func TestTools(t *testing.T) {
	const none = `{"type":"object","properties":{},"additionalProperties":false}`
	expect(t, `[{"name":"a.b"},{"name":"a_b"},{"type":"web_search"}]`, "anthropic",
		`[{"name":"a_b_2","strict":true,"input_schema":`+none+`},{"name":"a_b","strict":true,"input_schema":`+none+`}]`,
		"reshapes renamed #/0/name", "narrows tool #/2")
	expect(t, `{"name":"f","parameters":{}}`, "anthropic", `{"name":"f","strict":true,"input_schema":`+none+`}`, "narrows closed #/parameters")
	full := `{"name":"f","inputSchema":` + none + `,"outputSchema":` + none + `,"annotations":{"readOnlyHint":true}}`
	expect(t, full, "mcp", full)
	expect(t, full, "gemini", `{"name":"f","parametersJsonSchema":`+none+`,"responseJsonSchema":`+none+`}`, "ignores member #/annotations")
	expect(t, full, "anthropic", `{"name":"f","strict":true,"input_schema":`+none+`}`, "widens dropped #/outputSchema", "ignores member #/annotations")
	expect(t, `{"model":"m","tools":[{"name":"f"}],"response_format":{"type":"json_schema","json_schema":{"name":"r","schema":`+none+`}}}`, "anthropic",
		`{"tools":[{"name":"f","strict":true,"input_schema":`+none+`}],"output_config":{"format":{"type":"json_schema","schema":`+none+`}}}`,
		"ignores member #/model")
}

// repeated joins n items, each with its number in place of N.
func repeated(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "N", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		to     string
		limit  int
		source func(n int) string
	}{
		{"openai", 5000, func(n int) string { return `{"properties":{` + repeated(n, `"pN":{"type":"null"}`) + `}}` }},
		{"openai", 1000, func(n int) string { return holding(`{"enum":[` + repeated(n, "N") + `]}`) }},
		{"openai", 10, func(n int) string { return strings.Repeat(`{"properties":{"a":`, n) + "{}" + strings.Repeat("}}", n) }},
		{"openai", 120_000, func(n int) string { return holding(`{"const":"` + strings.Repeat("é", n-1) + `"}`) }},
		{"openai", 250, func(n int) string { return holding(`{"enum":[` + repeated(n, `"N`+strings.Repeat("a", 60)+`"`) + `]}`) }},
		{"anthropic", 20, func(n int) string { return "[" + repeated(n, `{"name":"fN"}`) + "]" }},
		{"anthropic", 24, func(n int) string { return `{"properties":{` + repeated(n, `"pN":{"type":"null"}`) + `}}` }},
		{"anthropic", 16, func(n int) string { return `{"properties":{` + repeated(n, `"pN":{"type":["string","null"]}`) + `}}` }},
	} {
		for _, n := range []int{c.limit, c.limit + 1} {
			if _, listed := run(t, c.source(n), c.to); slices.Contains(listed, "exceeds limit #") != (n > c.limit) {
				t.Errorf("%s, at %d of %d: %.200q", c.to, n, c.limit, strings.Join(listed, ", "))
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ source, to, want string }{
		{`{"type":"string"}`, "other", "unknown dialect"},
		{`{"note":"prose"}`, "openai", `"note" is not a keyword`},
		{`false`, "openai", "no valid value"},
		{`{"enum":[1],"const":2}`, "mcp", "no valid value"},
		{holding(`{"$ref":"#"}`), "anthropic", "no valid value"},
		{`{"allOf":[{"$ref":"#"}]}`, "mcp", "cycle of references"},
		{`[{"name":"f","parameters":{"properties":{"a":{"$ref":"#/nowhere"}}}}]`, "gemini", "/0/parameters/properties/a/$ref"},
		{`[{"name":"f"},{"name":"f"}]`, "mcp", "also named"},
		{`[{"schema":{}},{"schema":{}}]`, "vllm", "a second schema"},
	} {
		if _, _, err := Translate(parse(t, c.source), c.to); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s to %s: got %v, want %q", c.source, c.to, err, c.want)
		}
	}
}

func TestSharedDefinitionsAreNotMultipliedOut(t *testing.T) {
	definitions := `"d40":{"type":"null"}`
	for i := range 40 {
		definitions += fmt.Sprintf(`,"d%d":{"type":"object","properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1)
	}
	for to := range dialects {
		result, _ := run(t, `{"$ref":"#/$defs/d0","$defs":{`+definitions+`}}`, to)
		if size := len(jsonvalue.AppendCompact(nil, result)); size > 3*len(definitions) {
			t.Errorf("to %s: %d bytes from %d", to, size, len(definitions))
		}
	}
}
