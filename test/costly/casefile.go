package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/spec/jsonvalue"
)

var orders = map[grammar.Order]string{
	0: "loose", grammar.LooseOrder: "loose", grammar.DeclaredOrder: "declared", grammar.AnyOrder: "any",
}

// saveCase writes a trial as a case file, with the output as its test, if there is one. The walk goes into "meta".
func saveCase(path, description string, t trial, m *measurement) error {
	type object = map[string]any
	options := object{"order": orders[t.Spec.Options.Order]}
	if t.Spec.Options.OpenObjects {
		options["objects"] = "open"
	}
	if end := t.Spec.Options.Think.End; end != "" {
		options["think"] = object{"end": end}
	}
	tests := []object{}
	if m != nil && m.Steps > 0 {
		tests = append(tests, object{"text": strings.ToValidUTF8(string(m.Output), ""), "valid": m.Accepting})
	}
	rest, err := json.Marshal(object{"description": description, "options": options, "tests": tests, "meta": t.Walk})
	if err != nil {
		return err
	}
	// The spec is put in as it is, since it may be nested too deeply for an encoder.
	spec := t.Spec.Text
	if k := t.Spec.Kind; k == grammar.Regex || k == grammar.GBNF || k == grammar.Lark {
		spec = jsonvalue.NewString(spec).Compact()
	}
	return os.WriteFile(path, fmt.Appendf(nil, "{%q: %s,\n%s\n", kinds[t.Spec.Kind].name, spec, rest[1:]), 0o644)
}

// loadCase reads what saveCase wrote.
func loadCase(path string) (t trial, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return t, err
	}
	document, err := jsonvalue.Parse(string(text))
	if err != nil {
		return t, fmt.Errorf("%s: %w", path, err)
	}
	if document.Get("meta") == nil {
		return t, fmt.Errorf(`%s: it has no walk as its "meta"`, path)
	}
	c := casefile.Read(document, grammar.Options{})[0]
	t.Spec = c.Spec
	err = json.Unmarshal([]byte(document.Get("meta").Compact()), &t.Walk)
	return t, errors.Join(c.Err, err)
}
