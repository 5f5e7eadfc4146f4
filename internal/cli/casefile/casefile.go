// Package casefile reads and runs unit tests of grammars, in the JSON Schema Test Suite's format.
//
// A case is one grammar, and tests that it must accept or reject:
//
//	{"regex": "[0-9]+", "tests": [{"text": "42", "valid": true}, {"text": "4x", "valid": false}]}
//
// [Read] turns that into a [Case]. A [Runner] splits each test into tokens and takes them one by one through the real
// masks, as an engine would. Finding a mask and taking a token is a step, and each step is timed.
package casefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// A Case is a grammar with texts that it must accept or reject.
type Case struct {
	Description string
	Spec        grammar.Spec
	Source      *jsonvalue.Value // what the spec was written as
	Prompt      string           // the text before each test, which tells whether reasoning has begun
	Tests       []Test
	Err         error // why the case could not be read
}

// A Test is a text and its expected verdict.
type Test struct {
	Text  string
	Valid bool
}

// kinds holds the members, one of which gives a case its grammar.
var kinds = map[string]grammar.Kind{
	"schema": grammar.JSONSchema, "regex": grammar.Regex, "choice": grammar.Choice, "gbnf": grammar.GBNF,
	"lark": grammar.Lark, "structural_tag": grammar.StructuralTag, "tools": grammar.Tools,
}

// toolsMembers stand beside "tools" in a request. Beside a case's "tools" they would have no effect.
var toolsMembers = []string{
	"tool_choice", "parallel_tool_calls", "max_tool_calls", "response_schema", "response_format",
	"reasoning", "arguments", "format",
}

// remarks are the members by which a case or a test is described, here or in the JSON Schema Test Suite and MaskBench.
var remarks = []string{"description", "comment", "specification", "meta", "rust_error", "python_error"}

func givesGrammar(m jsonvalue.Member) bool { return kinds[m.Name] != 0 }

// Holds reports whether a document holds cases, as opposed to being a schema.
func Holds(document *jsonvalue.Value) bool {
	if len(document.Items) > 0 {
		return true
	}
	at := slices.IndexFunc(document.Members, givesGrammar)
	if at < 0 {
		return false
	}
	if document.Get("tests") != nil || document.Get("options") != nil {
		return true
	}
	// A wrapper also has "schema", and a schema may have a stray "regex" among its keywords.
	return document.Members[at].Name != "schema" && !schema.Asserts(document)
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
	spec := v.Members[at]
	if err := checkMisplaced(v, spec.Name); err != nil {
		return err
	}
	if err := checkMembers(v, spec.Name, "options", "prompt", "tests"); err != nil {
		return err
	}
	return errors.Join(c.readPrompt(v.Get("prompt")), c.readGrammar(spec),
		c.readOptions(v.Get("options")), c.readTests(v.Get("tests")))
}

// checkMisplaced gives two likely slips a better message than that of an unknown member.
func checkMisplaced(v *jsonvalue.Value, kind string) error {
	for _, name := range toolsMembers {
		if stray := v.Get(name); stray != nil && kind == "tools" {
			return fmt.Errorf(`%s: this belongs inside the spec, as in {"tools": {"tools": [], %q: …}}`, stray.Pointer(), name)
		}
	}
	for _, m := range v.Members {
		holdsTests := len(m.Value.Items) > 0 && m.Value.Items[0].Get("valid") != nil
		if holdsTests && m.Name != "tests" {
			return fmt.Errorf(`%s: these would not be run; name them "tests"`, m.Value.Pointer())
		}
	}
	return nil
}

// checkMembers refuses a member that would have no effect, such as a misspelt "options".
func checkMembers(v *jsonvalue.Value, known ...string) error {
	if v.Repeats {
		return fmt.Errorf("%s: a member is given twice", cmp.Or(v.Pointer(), "the case"))
	}
	for _, m := range v.Members {
		if !slices.Contains(known, m.Name) && !slices.Contains(remarks, m.Name) {
			return fmt.Errorf("%s: unknown member; there are %s, description and comment", m.Value.Pointer(), strings.Join(known, ", "))
		}
	}
	return nil
}

func expect(v *jsonvalue.Value, kind jsonvalue.Kind) error {
	if v.Kind != kind {
		return fmt.Errorf("%s: expected %s, found %s", v.Pointer(), kind, v.Kind)
	}
	return nil
}

func (c *Case) readPrompt(prompt *jsonvalue.Value) error {
	if prompt == nil {
		return nil
	}
	c.Prompt = prompt.Text
	return expect(prompt, jsonvalue.String)
}

func (c *Case) readGrammar(member jsonvalue.Member) error {
	c.Spec.Kind = kinds[member.Name]
	c.Source = member.Value
	switch c.Spec.Kind {
	case grammar.Regex, grammar.GBNF, grammar.Lark:
		c.Spec.Text = member.Value.Text
		return expect(member.Value, jsonvalue.String)
	}
	c.Spec.Text = member.Value.Compact()
	return nil
}

func (c *Case) readOptions(options *jsonvalue.Value) error {
	if options == nil {
		return nil
	}
	if err := expect(options, jsonvalue.Object); err != nil {
		return err
	}
	for _, option := range options.Members {
		if option.Name == "think" {
			if err := readThink(&c.Spec.Options.Think, option.Value); err != nil {
				return err
			}
		} else if err := SetOption(&c.Spec.Options, option.Name, option.Value.Text); err != nil {
			return fmt.Errorf("%s: %w", option.Value.Pointer(), err)
		}
	}
	return nil
}

func readThink(think *grammar.Think, v *jsonvalue.Value) error {
	if err := expect(v, jsonvalue.Object); err != nil {
		return err
	}
	for _, member := range v.Members {
		var err error
		switch value := member.Value; member.Name {
		case "start":
			think.Start = value.Text
			err = expect(value, jsonvalue.String)
		case "end":
			think.End = value.Text
			err = expect(value, jsonvalue.String)
		case "max_tokens":
			think.MaxTokens, err = strconv.Atoi(value.Text)
			if err != nil || value.Kind != jsonvalue.Number {
				err = fmt.Errorf("%s: expected a whole number", value.Pointer())
			}
		default:
			err = fmt.Errorf("%s: unknown member; there are start, end and max_tokens", value.Pointer())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// SetOption sets one option by the words that cases and flags share.
func SetOption(options *grammar.Options, name, value string) error {
	switch name + "=" + value {
	case "order=declared":
		options.Order = grammar.DeclaredOrder
	case "order=loose":
		options.Order = grammar.LooseOrder
	case "order=any":
		options.Order = grammar.AnyOrder
	case "objects=open":
		options.OpenObjects = true
	case "objects=closed":
		options.OpenObjects = false
	case "whitespace=flexible":
		options.Whitespace = grammar.FlexibleWhitespace
	case "whitespace=compact":
		options.Whitespace = grammar.CompactWhitespace
	case "whitespace=spaced":
		options.Whitespace = grammar.SpacedWhitespace
	default:
		return fmt.Errorf("unknown option %s=%q; there are order=declared|loose|any, objects=open|closed, "+
			"whitespace=flexible|compact|spaced and think", name, value)
	}
	return nil
}

func (c *Case) readTests(tests *jsonvalue.Value) error {
	if tests == nil {
		return nil
	}
	if err := expect(tests, jsonvalue.Array); err != nil {
		return err
	}
	for _, v := range tests.Items {
		test, err := readTest(v)
		if err != nil {
			return err
		}
		c.Tests = append(c.Tests, test)
	}
	return nil
}

func readTest(v *jsonvalue.Value) (Test, error) {
	valid := v.Get("valid").Is(jsonvalue.True)
	if !valid && !v.Get("valid").Is(jsonvalue.False) {
		return Test{}, fmt.Errorf(`%s: a test needs "valid", as true or false`, v.Pointer())
	}
	if err := checkMembers(v, "data", "text", "valid"); err != nil {
		return Test{}, err
	}
	data, text := v.Get("data"), v.Get("text")
	switch {
	case data != nil && text == nil:
		return Test{Text: string(jsonvalue.AppendPython(nil, data)), Valid: valid}, nil
	case data == nil && text.Is(jsonvalue.String):
		return Test{Text: text.Text, Valid: valid}, nil
	}
	return Test{}, fmt.Errorf(`%s: a test needs either "data" or a string "text"`, v.Pointer())
}
