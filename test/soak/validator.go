package main

import (
	"errors"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A validator says why a finished output is not valid.
type validator func(output string) error

func schemaValidator(text string) (validator, error) {
	if strings.Contains(text, `"nullable"`) {
		return nil, errors.New("the validator does not know OpenAPI's nullable")
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // loads nothing
	compiler.UseRegexpEngine(compileECMA)
	for _, nonstandard := range []string{"period", "semver"} {
		compiler.RegisterFormat(&jsonschema.Format{Name: nonstandard, Validate: func(any) error { return nil }})
	}
	const location = "logitgate://soak/schema.json"
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(location)
	return func(output string) error {
		instance, err := jsonschema.UnmarshalJSON(strings.NewReader(output))
		if err != nil {
			return err
		}
		return schema.Validate(instance)
	}, err
}

type ecmaPattern struct{ *regexp2.Regexp }

func compileECMA(pattern string) (jsonschema.Regexp, error) {
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = 20 * time.Second // it backtracks
	return ecmaPattern{re}, nil
}

func (p ecmaPattern) MatchString(s string) bool {
	matched, err := p.Regexp.MatchString(s)
	return matched && err == nil
}
