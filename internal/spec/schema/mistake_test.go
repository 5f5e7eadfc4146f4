package schema

import (
	"strings"
	"testing"
)

const city = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`

func TestEveryWrapperComesOff(t *testing.T) {
	for _, wrapper := range strings.Fields(`
		{"generationConfig":{"temperature":0,"responseSchema":@}}
		{"generation_config":{"response_mime_type":"application/json","response_json_schema":@}}
		{"contents":[],"config":{"responseJsonSchema":@}}
		{"responseSchema":@} {"guided_json":@} {"extra_body":{"structured_outputs":{"json":@}}}
		{"text":{"format":{"type":"json_schema","name":"n","schema":@}}}
		{"output_config":{"format":{"type":"json_schema","schema":@}}} {"output_format":{"type":"json_schema","schema":@}}
		{"model":"m","messages":[],"tools":null,"response_format":{"type":"json_schema","json_schema":{"schema":@}}}
		{"model":"m","messages":[],"format":@} {"response_format":@} {"json_schema":@} {"type":"json_object","schema":@}
		{"schema":{"name":"n","schema":@}}
		{"parameters":@} {"name":"f","parameters_json_schema":@} {"type":"custom","name":"f","input_schema":@}
		[{"type":"function","name":"f","parameters":@}]
		{"tools":[{"functionDeclarations":[{"name":"f","parameters":@}]}]}
		{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"f","inputSchema":@,"annotations":{"title":"F"}}]}}`) {
		if mustParse(t, strings.ReplaceAll(wrapper, "@", city)).Digest != mustParse(t, city).Digest {
			t.Errorf("%s is not read as its schema", wrapper)
		}
	}
}

func TestMistakenRootsAreRefusedWithTheFix(t *testing.T) {
	for text, want := range map[string]string{
		`{"city":{"type":"string"}}`:                                      `"properties": {"city": …}`,
		`{"city":"string"}`:                                               `"properties": {"city": …}`,
		`{"name":{"type":"string"},"age":{"type":"integer"}}`:             `"properties": {"name": …}`,
		`{"title":{"type":"string"},"description":{"type":"string"}}`:     `"properties": {"title": …}`,
		`{"items":{"type":"array"},"total":{"type":"number"}}`:            `"properties": {"total": …}`,
		`{"text":{"type":"string"}}`:                                      `"properties": {"text": …}`,
		`{"result":@}`:                                                    `"properties": {"result": …}`,
		`{"json":{"type":"string"},"name":{"type":"string"}}`:             `"properties": {"name": …}`,
		`{"type":"object","city":{"type":"string"},"required":["city"]}`:  `"properties": {"city": …}`,
		`{"type":"object","propertis":{"city":{"type":"string"}}}`:        `did you mean "properties"?`,
		`{"type":"object","fields":{"city":{"type":"string"}}}`:           `did you mean "properties"?`,
		`{"type":"object","city":"str"}`:                                  `"properties": {"city": …}`,
		`{"type":"object","city":{"description":"Where."}}`:               `"properties": {"city": …}`,
		`{"tpye":"string"}`:                                               `did you mean "type"?`,
		`{"$defs":{"City":@}}`:                                            `add "$ref": "#/$defs/City"`,
		`{` + v7 + `"title":"t","definitions":{"City":@}}`:                `add "$ref": "#/definitions/City"`,
		`{"openapi":"3.1.0","paths":{},"components":{"schemas":{"C":@}}}`: "an OpenAPI document",
		`{"swagger":"2.0","definitions":{"C":@}}`:                         "an OpenAPI document",

		`{"generationConfig":{"responseMimeType":"application/json"}}`: "holds no schema",
		`{"tools":[{"name":"f"}],"format":"hermes"}`:                   "holds no schema",
		`{"model":"m","messages":[],"format":"json"}`:                  "no effect in a wrapper",
		`{"name":"n","schema":{"city":{"type":"string"}}}`:             `/schema/city: "city" is not a keyword`,
		`{"name":"n","schema":@,"additionalProperties":false}`:         "move those into it",
		`{"json_schema":{"schema":@,"required":["zip"]}}`:              "move it into the schema",
		`{"type":"function","name":"f","paramters":@}`:                 `goes under "parameters"`,
		`[{"name":"f","parameters":@},{"name":"g"}]`:                   "holds 2 schemas",
	} {
		_, err := Parse(strings.ReplaceAll(text, "@", city))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestRootsThatMeanAnyValue(t *testing.T) {
	for _, text := range []string{
		`{}`, `{` + v7 + `"$id":"urn:a","title":"t","description":"d"}`, `{"default":` + city + `,"examples":[1]}`,
		`{"x-source":` + city + `}`, `{"$defs":{}}`,
	} {
		if document := mustParse(t, text); document.Digest != mustParse(t, "true").Digest || document.Notes != nil {
			t.Errorf("%s is not read as true: %v", text, document.Notes)
		}
	}
}

func TestALiteralReadingOnlyNotesAMistake(t *testing.T) {
	document, err := ParseLiterally(`{"city":{"type":"string"}}`)
	if err != nil || document.Root.Types != AnyType || len(document.Notes) != 1 || document.Notes[0].Pointer != "/city" {
		t.Errorf("got %+v, %v", document, err)
	}
}
