package schemafile

import (
	"fmt"
	"strings"
	"testing"

	"logitgate/internal/spec/jsonvalue"
)

// found returns the pointers of a document's schemas, each after its tool's name, or the error.
func found(t *testing.T, text string) string {
	t.Helper()
	document, err := jsonvalue.Parse(strings.ReplaceAll(text, "@", `{"type":"object"}`))
	if err != nil {
		t.Fatal(err)
	}
	f, err := Read(document)
	if err != nil {
		return err.Error()
	}
	var places []string
	for _, tool := range f.Tools {
		places = append(places, tool.Name+"#"+f.Pointer(tool.Input))
	}
	for _, answer := range f.Answers {
		places = append(places, "#"+f.Pointer(answer.Schema))
	}
	return strings.Join(places, " ")
}

func TestReadFindsSchemas(t *testing.T) {
	for text, want := range map[string]string{
		`@`:    "#",
		`true`: "#",
		`{}`:   "#",
		`{"type":"object","name":"n","properties":{"tools":@,"schema":@},"parameters":@}`: "#",
		`{"type":"function","function":{"name":"f","parameters":@}}`:                      "f#/function/parameters",
		`{"name":"f","input_schema":@,"parameters":null}`:                                 "f#/input_schema",
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"f","inputSchema":@}]}}`:      "f#/result/tools/0/inputSchema",
		`{"messages":[],"functions":[{"name":"f","parameters":@}]}`:                       "f#/functions/0/parameters",
		`{"text":{"format":{"type":"json_schema","name":"r","schema":@}}}`:                "#/text/format/schema",
		`{"generationConfig":{"temperature":0,"responseSchema":@}}`:                       "#/generationConfig/responseSchema",
		`{"extra_body":{"structured_outputs":{"json":@}}}`:                                "#/extra_body/structured_outputs/json",
		`[{"schema":@,"tests":[]},{"schema":true,"tests":[]}]`:                            "#/0/schema #/1/schema",
	} {
		if got := found(t, text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`[]`:                             "no schema and no tool",
		`"prose"`:                        "no schema and no tool",
		`[1]`:                            "expected a tool",
		`{"tools":"f"}`:                  "expected an array of tools",
		`[{"name":1,"parameters":@}]`:    "a tool needs a name",
		`[{"name":"f","description":1}]`: "expected a string",
		`{"name":"f","parameters":@,"inputSchema":@}`:                     "already has a schema",
		"[" + strings.Repeat(`{"name":"f"},`, maxTools) + `{"name":"f"}]`: fmt.Sprint("at most ", maxTools),
	} {
		if got := found(t, text); !strings.Contains(got, want) {
			t.Errorf("%.100s: got %q, want %q", text, got, want)
		}
	}
}
