package conformance

import (
	"fmt"

	"logitgate/grammar"
	"logitgate/internal/cli/randomwalk"
	"logitgate/internal/testkit/validator"
	"logitgate/vocab"
)

func compile(compiler *grammar.Compiler, spec grammar.Spec) (*grammar.Grammar, error) {
	source, err := grammar.Parse(spec)
	if err != nil {
		return nil, err
	}
	return compiler.Compile(source)
}

// walk returns random outputs of a grammar, up to the first that fails or that the validator, if any, rejects.
func walk(v *vocab.Vocabulary, g *grammar.Grammar, spec grammar.Spec, oracle *validator.Schema, count int) ([]string, error) {
	walker, err := randomwalk.New(v, g, spec.Text, 1)
	if err != nil {
		return nil, err
	}
	var outputs []string
	for range count {
		text, err := walker.Walk()
		if err != nil {
			return outputs, err
		}
		if oracle != nil {
			if err := oracle.Validate(text); err != nil {
				return outputs, fmt.Errorf("invalid output %.300q: %.600s", text, err.Error())
			}
		}
		outputs = append(outputs, text)
	}
	return outputs, nil
}
