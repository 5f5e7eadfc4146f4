// Package casefile reads and runs unit tests of grammars, in the JSON Schema Test Suite's format.
package casefile

import (
	"errors"
	"fmt"
	"slices"

	"logitgate/grammar"
	"logitgate/internal/jsonvalue"
)

// A Case is a grammar with texts that it must accept or reject.
type Case struct {
	Description string
	Spec        grammar.Spec
	Tests       []Test
	Err         error // why the case could not be read
}

// A Test is a text and its expected verdict.
type Test struct {
	Text  string
	Valid bool
}

// grammarKeys are the members, one of which gives a case its grammar.
var grammarKeys = []string{"schema", "regex", "choice", "lark", "gbnf", "structural_tag", "tools"}

func givesGrammar(m jsonvalue.Member) bool { return slices.Contains(grammarKeys, m.Name) }

// Holds reports whether a document holds cases, as opposed to being a schema.
func Holds(document *jsonvalue.Value) bool {
	return len(document.Items) > 0 || slices.ContainsFunc(document.Members, givesGrammar) &&
		(document.Get("tests") != nil || document.Get("options") != nil)
}

// Read returns the one case or the array of cases in a document. A case's own options override the defaults.
func Read(document *jsonvalue.Value, defaults grammar.Options) []Case {
	values := document.Items
	if document.Kind != jsonvalue.Array {
		values = []*jsonvalue.Value{document}
	}
	cases := make([]Case, len(values))
	for i, v := range values {
		cases[i].Spec.Options = defaults
		cases[i].Err = cases[i].read(v)
	}
	return cases
}

func (c *Case) read(v *jsonvalue.Value) error {
	if description := v.Get("description"); description != nil {
		c.Description = description.Text
	}
	at := slices.IndexFunc(v.Members, givesGrammar)
	if at < 0 || slices.ContainsFunc(v.Members[at+1:], givesGrammar) {
		return errors.New(`a case is an object with one grammar, such as {"schema": {}, "tests": []}`)
	}
	return errors.Join(c.readGrammar(v.Members[at]), c.readOptions(v.Get("options")), c.readTests(v.Get("tests")))
}

func (c *Case) readGrammar(member jsonvalue.Member) error {
	if member.Name != "schema" {
		return fmt.Errorf("cases of kind %q are not supported", member.Name)
	}
	c.Spec.Kind, c.Spec.Text = grammar.JSONSchema, string(jsonvalue.AppendCompact(nil, member.Value))
	return nil
}

func (c *Case) readOptions(options *jsonvalue.Value) error {
	if options == nil {
		return nil
	}
	if options.Kind != jsonvalue.Object {
		return fmt.Errorf("%s: expected an object, found %s", options.Pointer(), options.Kind)
	}
	for _, option := range options.Members {
		if err := SetOption(&c.Spec.Options, option.Name, option.Value.Text); err != nil {
			return fmt.Errorf("%s: %w", option.Value.Pointer(), err)
		}
	}
	return nil
}

// SetOption sets one option by the words that cases and flags share.
func SetOption(options *grammar.Options, name, value string) error {
	switch name + "=" + value {
	case "order=declared":
		options.Order = grammar.DeclaredOrder
	case "order=any":
		options.Order = grammar.AnyOrder
	case "objects=open":
		options.ClosedObjects = false
	case "objects=closed":
		options.ClosedObjects = true
	case "whitespace=flexible":
		options.Whitespace = grammar.FlexibleWhitespace
	case "whitespace=compact":
		options.Whitespace = grammar.CompactWhitespace
	case "whitespace=spaced":
		options.Whitespace = grammar.SpacedWhitespace
	default:
		return fmt.Errorf("unknown option %s=%q; there are order=declared|any, objects=open|closed and "+
			"whitespace=flexible|compact|spaced", name, value)
	}
	return nil
}

func (c *Case) readTests(tests *jsonvalue.Value) error {
	if tests == nil {
		return nil
	}
	if tests.Kind != jsonvalue.Array {
		return fmt.Errorf("%s: expected an array, found %s", tests.Pointer(), tests.Kind)
	}
	for _, v := range tests.Items {
		data, text, valid := v.Get("data"), v.Get("text"), v.Get("valid")
		if valid == nil || valid.Kind != jsonvalue.True && valid.Kind != jsonvalue.False {
			return fmt.Errorf(`%s: a test needs "valid", as true or false`, v.Pointer())
		}
		test := Test{Valid: valid.Kind == jsonvalue.True}
		switch {
		case data != nil && text == nil:
			test.Text = string(jsonvalue.AppendPython(nil, data))
		case data == nil && text != nil && text.Kind == jsonvalue.String:
			test.Text = text.Text
		default:
			return fmt.Errorf(`%s: a test needs either "data" or a string "text"`, v.Pointer())
		}
		c.Tests = append(c.Tests, test)
	}
	return nil
}
