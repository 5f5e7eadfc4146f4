// Package eval measures what each gateway mode, or each model, does to the answers of a user's prompts.
//
// A Plan crosses prompts with set-ups and contenders to give trials. Each trial gets a reply, from the journal or
// from the backend. Replies are graded, and the grades are summed up in a Report, which prints as text or HTML.
package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

type value = jsonvalue.Value

var promptMembers = []string{"id", "group", "prompt", "messages", "schema", "tools", "tool_choice", "answer", "calls"}

// A Prompt is one line of the input.
type Prompt struct {
	id, group  string
	messages   *value
	schema     *value // nil if it has only tools
	tools      *value // nil if it has only a schema
	toolChoice *value
	answer     *value // what is expected: this or calls
	calls      *value

	form      *validate.Schema            // of the answer
	closed    *validate.Schema            // the same without undeclared keys
	arguments map[string]*validate.Schema // by tool
}

// ReadPrompts reads JSON Lines. Its error names the line.
func ReadPrompts(text string) (prompts []*Prompt, err error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the file is not UTF-8")
	}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		p, err := readPrompt(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		p.id = cmp.Or(p.id, "prompt "+strconv.Itoa(len(prompts)+1))
		prompts = append(prompts, p)
	}
	if prompts == nil {
		return nil, errors.New("the file has no prompts")
	}
	return prompts, nil
}

func readPrompt(line string) (*Prompt, error) {
	v, err := jsonvalue.Parse(line)
	if syntax, is := errors.AsType[*refusal.Error](err); is {
		return nil, fmt.Errorf("column %d: %s; each line must be one whole JSON object", syntax.Column, syntax.Message)
	}
	if v.Kind != jsonvalue.Object {
		return nil, fmt.Errorf("it is %s; each line must be one whole JSON object", v.Kind)
	}
	if v.Repeats {
		return nil, errors.New("a member is given twice")
	}
	for _, m := range v.Members {
		if !slices.Contains(promptMembers, m.Name) {
			return nil, fmt.Errorf("%.64q is not one of %s", m.Name, strings.Join(promptMembers, ", "))
		}
		if kind := m.Value.Kind; (m.Name == "id" || m.Name == "group") && (kind == jsonvalue.Array || kind == jsonvalue.Object) {
			return nil, fmt.Errorf("%s must be a string or a number", m.Name)
		}
	}
	p := &Prompt{
		id: textOf(get(v, "id")), group: textOf(get(v, "group")), schema: get(v, "schema"),
		toolChoice: get(v, "tool_choice"), answer: get(v, "answer"), calls: get(v, "calls"),
	}
	err = cmp.Or(p.readMessages(get(v, "prompt"), get(v, "messages")), p.readSchema(), p.readTools(get(v, "tools")), p.checkExpected())
	if err != nil {
		return nil, err
	}
	return p, p.checkPossible()
}

func (p *Prompt) readMessages(prompt, messages *value) error {
	switch {
	case (prompt == nil) == (messages == nil):
		return errors.New("give either prompt or messages")
	case prompt != nil && (prompt.Kind != jsonvalue.String || strings.TrimSpace(prompt.Text) == ""):
		return errors.New("prompt must be a string that is not blank")
	case prompt != nil:
		messages = &value{Kind: jsonvalue.Array, Items: []*value{object("role", quoted("user"), "content", prompt)}}
	case len(messages.Items) == 0 || slices.ContainsFunc(messages.Items, func(m *value) bool { return get(m, "role") == nil }):
		return errors.New("messages must be an array of objects that have a role")
	}
	p.messages = messages
	return nil
}

func (p *Prompt) readSchema() (err error) {
	if p.schema == nil {
		return nil
	}
	p.form, err = validate.Compile(compact(p.schema), validate.Open)
	if err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	p.closed, err = validate.Compile(compact(p.schema), validate.Closed)
	if err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	return nil
}

func (p *Prompt) readTools(tools *value) (err error) {
	if tools != nil && tools.Kind != jsonvalue.Array {
		return errors.New("tools must be an array")
	}
	if len(itemsOf(tools)) == 0 {
		return nil
	}
	p.tools, p.arguments = tools, map[string]*validate.Schema{}
	for i, tool := range tools.Items {
		name := textOf(get(tool, "function", "name"))
		if name == "" {
			return fmt.Errorf(`tool %d must have the form {"type": "function", "function": {"name": …}}`, i+1)
		}
		if p.arguments[name] != nil {
			return fmt.Errorf("two tools are named %.64q", name)
		}
		parameters := cmp.Or(get(tool, "function", "parameters"), object("type", quoted("object")))
		p.arguments[name], err = validate.Compile(compact(parameters), validate.Arguments)
		if err != nil {
			return fmt.Errorf("the parameters of %.64q: %w", name, err)
		}
	}
	return nil
}

func (p *Prompt) checkExpected() error {
	switch {
	case (p.answer == nil) == (p.calls == nil):
		return errors.New("give either the expected answer or the expected calls")
	case p.answer != nil && p.schema == nil:
		return errors.New("an expected answer needs a schema")
	case p.answer != nil:
		return checkPattern(p.answer)
	case p.tools == nil:
		return errors.New("expected calls need tools")
	case p.calls.Kind != jsonvalue.Array:
		return errors.New("calls must be an array")
	}
	for _, call := range p.calls.Items {
		if name := textOf(get(call, "name")); p.arguments[name] == nil {
			return fmt.Errorf("the expected call of %.64q names none of the tools", name)
		} else if arguments := get(call, "arguments"); len(call.Members) != 2 || arguments == nil || arguments.Kind != jsonvalue.Object {
			return fmt.Errorf("the expected call of %.64q must have just a name and an object of arguments", name)
		}
	}
	return checkPattern(p.calls)
}

// mustCall reports whether tool_choice leaves the model no other way.
func (p *Prompt) mustCall() bool {
	return textOf(p.toolChoice) == "required" || get(p.toolChoice, "function") != nil
}

// mayCall reports whether tool_choice allows a call of a tool.
func (p *Prompt) mayCall(name string) bool {
	named := textOf(get(p.toolChoice, "function", "name"))
	return textOf(p.toolChoice) != "none" && (named == "" || named == name)
}

// setups returns the ways in which a prompt is asked. The last is the prompt as it is written.
func (p *Prompt) setups() []setup {
	switch {
	case p.tools == nil:
		return []setup{schemaAlone}
	case p.schema == nil:
		return []setup{toolsAlone}
	}
	return []setup{toolsAlone, schemaAlone, both}
}
