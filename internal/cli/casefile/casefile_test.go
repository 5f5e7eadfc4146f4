package casefile

import (
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
)

func TestToolChoiceBesideToolsIsAnError(t *testing.T) {
	document, err := jsonvalue.ParseJSONOrYAML(`{"tools": [{"name": "a"}], "tool_choice": "required", "tests": []}`)
	if err != nil {
		t.Fatal(err)
	}
	if err := Read(document, grammar.Options{})[0].Err; err == nil || !strings.Contains(err.Error(), "/tool_choice") {
		t.Errorf("got %v, want an error at /tool_choice", err)
	}
}

func TestMisnamedTestsAreAnError(t *testing.T) {
	document, err := jsonvalue.Parse(`{"schema": {}, "test": [{"data": 1, "valid": false}]}`)
	if err != nil {
		t.Fatal(err)
	}
	if err := Read(document, grammar.Options{})[0].Err; err == nil || !strings.HasPrefix(err.Error(), "/test:") {
		t.Errorf("got %v", err)
	}
}

func TestUnknownMembersAreAnError(t *testing.T) {
	for text, want := range map[string]string{
		`{"schema": {}, "option": {"order": "any"}, "tests": []}`:             "/option: unknown member",
		`{"regex": "a", "objects": "open"}`:                                   "/objects: unknown member",
		`{"schema": {}, "tests": [{"data": 1, "valid": true, "prompt": ""}]}`: "/tests/0/prompt: unknown member",
		`{"schema": {}, "tests": [{"data": 1, "valid": true}], "tests": []}`:  "the case: a member is given twice",
	} {
		document, err := jsonvalue.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if err := Read(document, grammar.Options{})[0].Err; !Holds(document) || err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
