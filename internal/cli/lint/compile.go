package lint

import (
	"errors"
	"fmt"
	"sync"

	"logitgate/grammar"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// compiler needs no tokenizer: whether a schema is refused does not depend on the tokens.
var compiler = sync.OnceValue(func() *grammar.Compiler { return grammar.NewCompiler(validate.ByteVocabulary(), 0) })

var refusalFixes = map[grammar.Cause]string{
	grammar.Malformed:     "correct this",
	grammar.Unsupported:   "state the rule another way, or remove it and check it in your program",
	grammar.Unsatisfiable: "loosen the keywords that contradict each other",
	grammar.TooLarge:      "make the schema smaller or simpler",
}

// compile reports a schema that a sidecar would refuse under the default options.
func (l *linter) compile(v *jsonvalue.Value) {
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: v.Compact()})
	if err == nil {
		_, err = compiler().Compile(source)
	}
	if why, ok := errors.AsType[*grammar.Error](err); ok {
		message := fmt.Sprintf("a sidecar refuses the schema as %s: %s", why.Cause, why.Message)
		l.findings = append(l.findings, Finding{l.file.Pointer(v) + why.Pointer, refused, message, refusalFixes[why.Cause]})
	}
}
