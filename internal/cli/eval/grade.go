package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/toolformat"
)

// proseNumber matches a number in a sentence, such as -1,200.5. The hyphen in 10-12 is no sign.
var proseNumber = regexp.MustCompile(`(\B-)?\d+(,\d{3})*(\.\d+)?`)

// A grade says whether a trial's reply is valid, and whether it is right.
type grade struct {
	*trial
	problem    string // why it is not valid; empty if it is
	graded     bool   // the set-up allows what is expected
	right      bool   // it has what is expected, valid or not
	invented   bool   // it has a key that its schema does not declare
	suppressed *suppression
}

func (g grade) valid() bool    { return g.problem == "" }
func (g grade) accurate() bool { return g.valid() && g.right }

func gradeOf(t *trial, mode string) grade {
	r := t.reply
	g := grade{trial: t, invented: r.Dropped}
	answerAllowed := t.setup != toolsAlone
	callsAllowed := t.setup != schemaAlone
	g.graded = t.answer != nil && answerAllowed || t.calls != nil && callsAllowed
	switch {
	case r.Rejected != "":
		g.problem = r.Rejected
		return g
	case r.Calls != nil:
		g.gradeCalls()
		return g
	case answerAllowed:
		g.gradeAnswer(mode == string(policy.Off))
	case r.CutOff:
		g.problem = "the reply is not finished"
	case toolformat.HasCall(r.Text):
		g.problem = "the text holds a call that the backend could not read"
	case strings.TrimSpace(r.Text) == "":
		g.problem = "the reply is empty"
	}
	// The reply has no call. That is right if none is expected, unless one has leaked into the text.
	if callsAllowed && t.mustCall() {
		g.problem = cmp.Or(g.problem, "a tool must be called")
	}
	if g.graded && t.calls != nil {
		g.right = len(t.calls.Items) == 0 && !toolformat.HasCall(r.Text)
	}
	return g
}

func (g *grade) gradeCalls() {
	var made []*jsonvalue.Value
	for _, c := range g.reply.Calls {
		arguments, _ := validate.Parse(c.Arguments) // nil if they are not JSON, which Validate reports
		made = append(made, jsonvalue.NewObject("name", c.Name, "arguments", arguments))
		switch f := g.functions[c.Name]; {
		case f == nil || g.setup == schemaAlone:
			g.problem = fmt.Sprintf("there is no tool named %.64q", c.Name)
		case !g.mayCall(c.Name):
			g.problem = fmt.Sprintf("tool_choice does not allow a call of %.64q", c.Name)
		default:
			g.problem = cmp.Or(g.problem, f.arguments.Validate(context.Background(), c.Arguments).String())
			g.invented = g.invented || f.arguments.Invents(arguments)
		}
	}
	g.right = g.graded && g.calls != nil && matcher{}.pairs(g.calls.Items, made)
}

// gradeAnswer takes the text as it is, unless it is unconstrained: a client would then look for the JSON in it.
func (g *grade) gradeAnswer(unconstrained bool) {
	text := g.reply.Text
	found := findJSON(text, g.open)
	if unconstrained && found != "" {
		text = found
	}
	g.problem = g.open.Validate(context.Background(), text).String()
	answer, _ := validate.Parse(cmp.Or(found, text))
	g.invented = g.invented || g.closed != nil && g.closed.Invents(answer)
	switch {
	case g.answer == nil:
	case answer != nil:
		g.right = matcher{extraKeys: true}.matches(g.answer, answer)
	case !g.reply.CutOff:
		g.right = endsWithNumber(text, g.answer)
	}
}

// findJSON returns the last valid object or array in a text, which may have prose and code fences. Failing that it
// returns the last object, or nothing.
func findJSON(text string, schema *validate.Schema) string {
	if _, problems := validate.Parse(text); problems == nil {
		return text
	}
	var valid, last string
	for at := strings.IndexAny(text, "{["); at >= 0; at = strings.IndexAny(text, "{[") {
		found, err := jsontext.NewDecoder(strings.NewReader(text[at:])).ReadValue()
		length := len(found)
		if broken, is := errors.AsType[*jsontext.SyntacticError](err); is {
			length = int(broken.ByteOffset) // a part of a broken value is not the answer
		} else if schema.Validate(context.Background(), string(found)) == nil {
			valid = string(found)
		} else if found.Kind() == '{' {
			last = string(found)
		}
		text = text[at+max(length, 1):]
	}
	return cmp.Or(valid, last)
}

// endsWithNumber reports whether all that is expected is one number, and it is the last in a text.
func endsWithNumber(text string, expected *jsonvalue.Value) bool {
	for len(expected.Members) == 1 {
		expected = expected.Members[0].Value
	}
	numbers := proseNumber.FindAllString(text, -1)
	if numbers == nil {
		return false
	}
	last, err := jsonvalue.Parse(strings.ReplaceAll(numbers[len(numbers)-1], ",", ""))
	return err == nil && matcher{}.matches(expected, last)
}
