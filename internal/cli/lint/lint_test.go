package lint

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/spec/jsonvalue"
)

func check(t *testing.T, text string) []Finding {
	t.Helper()
	document, err := jsonvalue.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return Check(document)
}

// with returns a closed object that requires one key.
func with(name, schema string) string {
	return fmt.Sprintf(`{"type":"object","properties":{%q:%s},"required":[%[1]q],"additionalProperties":false}`, name, schema)
}

func nested(levels int) string {
	if levels == 0 {
		return `{"type":"string"}`
	}
	return with("a", nested(levels-1))
}

func described(keywords, description string) string {
	return fmt.Sprintf(`{%s,"description":%q}`, keywords, description)
}

func tool(name, description, input string) string {
	return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":%s}`, name, description, input)
}

const (
	silent  = "none"
	classes = `{"enum":["bug","billing"]}`
	weather = "Report the current temperature and wind in a city."
)

// cases gives, for each rule, documents and the pointer of the rule's one finding in them.
var cases = map[string][]struct{ document, at string }{
	enumNoWayOut: {
		{with("kind", classes), "/properties/kind"},
		{with("kind", `{"oneOf":[{"const":"bug"},{"const":"billing"}]}`), "/properties/kind"},
		{tool("file", weather, with("category", classes)), "/inputSchema/properties/category"},
		{tool("file", weather, with("queue", classes)), silent},
		{with("kind", `{"enum":["bug","NOT_SURE"]}`), silent},
		{with("kind", `{"anyOf":[`+classes+`,{"type":"null"}]}`), silent},
		{with("kind", `{"enum":["low","high"]}`), silent},
		{with("kind", `{"const":"bug"}`), silent},
		{with("outputFormat", classes), silent},
		{`{"properties":{"kind":` + classes + `},"required":[]}`, silent},
	},
	answerBeforeReasoning: {
		{`{"properties":{"finalAnswer":{},"reasoning":{"type":"string"}}}`, "/properties/finalAnswer"},
		{`{"properties":{"spam":{"type":"boolean"},"explanation":{"type":"string"}}}`, "/properties/spam"},
		{`{"allOf":[{"properties":{"verdict":{}}},{"properties":{"steps":{"type":"array"}}}]}`, "/allOf/0/properties/verdict"},
		{`{"properties":{"reasoning":{"type":"string"},"answer":{}}}`, silent},
		{`{"properties":{"cancelled":{"type":"boolean"},"reason":{"type":"string"}}}`, silent},
		{`{"properties":{"answer":{},"show_reasoning":{"type":"boolean"}}}`, silent},
	},
	unboundedNumber: {
		{with("days", `{"type":"integer"}`), "/properties/days"},
		{with("days", `{"type":"number","minimum":0}`), "/properties/days"},
		{`{"properties":{"a":{"$ref":"#/$defs/n"},"b":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"number"}}}`, "/$defs/n"},
		{with("days", `{"type":"integer","allOf":[{"minimum":0},{"exclusiveMaximum":31}]}`), silent},
		{with("days", `{"type":"integer","enum":[1,7]}`), silent},
		{with("userId", `{"type":"integer"}`), silent},
		{`{"name":"f","inputSchema":{},"outputSchema":{"type":"number"}}`, silent},
	},
	unboundedArray: {
		{`{"type":"array","items":{"type":"string"}}`, ""},
		{`{"type":"array","maxItems":5}`, silent},
		{`{"type":"array","prefixItems":[{}],"items":false}`, silent},
		{`{"type":"array","items":` + classes + `,"uniqueItems":true}`, silent},
	},
	openObject: {
		{`{"properties":{"a":{}}}`, ""},
		{with("a/b", `{"type":"object"}`), "/properties/a~1b"},
		{`{"allOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`, ""},
		{`{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, silent},
		{`{"type":"object","additionalProperties":{"type":"string"}}`, silent},
		{`{"type":"string","not":{"type":"object"}}`, silent},
		{with("next", `{"anyOf":[{"$ref":"#"},{"type":"null"}]}`), silent},
	},
	missingRequired: {
		{`{"properties":{"a":{}}}`, ""},
		{`{"properties":{"a":{}},"required":[]}`, silent},
		{`{"properties":{"a":{"default":1}}}`, silent},
		{`{"properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`, silent},
	},
	undeclaredRequired: {
		{`{"properties":{"city":{}},"required":["ctiy"]}`, "/required"},
		{`{"allOf":[{"properties":{"city":{}}}],"required":["city"]}`, silent},
	},
	deepNesting: {
		{nested(6), strings.Repeat("/properties/a", 4)},
		{nested(4), silent},
		{with("next", `{"anyOf":[{"$ref":"#"},{"type":"null"}]}`), silent},
	},
	complexArrayItems: {
		{`{"type":"array","items":` + nested(2) + `}`, ""},
		{`{"type":"array","items":{"properties":{"a":{},"b":{},"c":{},"d":{},"e":{},"f":{},"g":{}}}}`, ""},
		{`{"type":"array","items":` + nested(1) + `}`, silent},
		{`{"type":"array","maxItems":1,"items":` + nested(2) + `}`, silent},
	},
	ruleInDescription: {
		{described(`"type":"integer"`, "Between 1 and 30."), "/description"},
		{described(`"type":"string"`, "No more than 80 characters."), "/description"},
		{described(`"type":"string"`, "The day, as YYYY-MM-DD."), "/description"},
		{described(`"type":"string"`, "Either 'asc' or 'desc'."), "/description"},
		{described(`"type":"array"`, "Tags, without duplicates."), "/description"},
		{described(`"type":"array"`, "Must have at least one tag."), "/description"},
		{described(`"type":"string"`, "The size. Options: small, large."), "/description"},
		{described(`"type":"string"`, "A glob, matched with the options: {dot: true}."), silent},
		{described(`"type":"array"`, "If it has at least one port, traffic is filtered."), silent},
		{described(`"type":"integer","minimum":1,"maximum":30`, "Between 1 and 30."), silent},
		{described(`"type":"string","format":"date"`, "The day, as YYYY-MM-DD."), silent},
		{described(`"type":"integer"`, "Usually between 1 and 30."), silent},
		{with("description", `{"type":"string"}`), silent},
	},
	vagueTool: {
		{`[{"name":"get_weather"}]`, "/0"},
		{tool("get_weather", "Gets the weather.", "{}"), "/description"},
		{tool("run_job", "A helper function to process data.", "{}"), "/description"},
		{tool("get_weather", weather, "{}"), silent},
		{tool("get_weather", "查询一个城市的天气", "{}"), silent},
	},
	lookAlikeTools: {
		{"[" + tool("a", weather, "{}") + "," + tool("b", "Reports current wind and temperature for a city", "{}") + "]", "/1/description"},
		{`[{"name":"getUser"},{"name":"get_user"}]`, "/1/name"},
		{"[" + tool("a", weather, "{}") + "," + tool("b", "Report the current population of a city.", "{}") + "]", silent},
	},
	catchAllTool: {
		{tool("assist", "Use this when no other tool fits.", "{}"), ""},
		{tool("do_anything", "Runs it.", "{}"), ""},
		{tool("crm", weather, `{"properties":{"action":{"type":"string"},"params":{"type":"object"}}}`), ""},
		{tool("crm", weather, `{"properties":{"action":{"enum":["add"]},"params":{"type":"object"}}}`), silent},
		{tool("get_weather", weather, "{}"), silent},
	},
	misspeltKeyword: {
		{`{"type":"string","maxLenght":3}`, "/maxLenght"},
		{`{"type":"string","x-maxLength":3,"_format":"uuid"}`, silent},
	},
	unknownFormat: {
		{`{"type":"string","format":"phone"}`, "/format"},
		{`{"type":"string","format":"email"}`, silent},
		{`{"type":"integer","format":"int32"}`, silent},
	},
	ignoredKeyword: {
		{`{"type":"string","then":{"maxLength":1}}`, "/then"},
		{`{"name":"f","parameters":{},"required":["a"]}`, "/required"},
		{`{"type":"string","if":{"minLength":1},"then":{"maxLength":1}}`, silent},
	},
	refused: {
		{with("a", `{"type":"string","pattern":"(a)\\1"}`), "/properties/a/pattern"},
		{"[" + tool("f", weather, with("a", `{"type":"integer","minimum":3,"maximum":2}`)) + "]", "/0/inputSchema"},
		{`{"name":"f","inputSchema":{},"outputSchema":{"type":"string","pattern":"(a)\\1"}}`, silent},
		{with("a", `{"type":"string","pattern":"^a+$"}`), silent},
	},
	invalid: {
		{`{"note":"prose"}`, "/note"},
		{"[" + tool("f", weather, `{"type":"text"}`) + "]", "/0/inputSchema/type"},
		{`{"type":"string"}`, silent},
	},
}

func TestRules(t *testing.T) {
	for _, rule := range append([]string{invalid}, Rules...) {
		if len(cases[rule]) == 0 {
			t.Errorf("%s has no cases", rule)
		}
		for _, c := range cases[rule] {
			var got, want []string
			for _, f := range check(t, c.document) {
				if f.Rule == rule {
					got = append(got, f.Pointer)
				}
				if f.Message == "" || f.Fix == "" || f.Rule == invalid && rule != invalid {
					t.Errorf("%s: %+v", c.document, f)
				}
			}
			if c.at != silent {
				want = []string{c.at}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s in %s: found at %q, want %q", rule, c.document, got, want)
			}
		}
	}
}

func TestAnInvalidToolDoesNotHideTheOthers(t *testing.T) {
	var rules []string
	for _, f := range check(t, "["+tool("a", weather, `{"type":1}`)+","+tool("b", "", with("n", `{"type":"integer"}`))+"]") {
		rules = append(rules, f.Rule)
	}
	if want := []string{invalid, vagueTool, unboundedNumber}; !slices.Equal(rules, want) {
		t.Errorf("got %q, want %q", rules, want)
	}
}
