package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

var promptMembers = []string{"id", "group", "prompt", "messages", "schema", "tools", "tool_choice", "answer", "calls"}

// cacheBytes bounds the compiled schemas that a file's prompts share. Most files repeat a few tools on every line.
const cacheBytes = 64 << 20

// A Prompt is one line of the input.
type Prompt struct {
	line       int
	id, group  string
	messages   *jsonvalue.Value
	schema     *jsonvalue.Value // nil if it has only tools
	tools      *jsonvalue.Value // nil if it has only a schema
	toolChoice *jsonvalue.Value
	answer     *jsonvalue.Value // what is expected: this, calls or neither
	calls      *jsonvalue.Value

	open      *validate.Schema     // the schema, by JSON Schema's own reading
	closed    *validate.Schema     // the same without undeclared keys
	functions map[string]*function // the tools, by name
}

// A function is what grading needs of a tool.
type function struct {
	parameters *jsonvalue.Value
	arguments  *validate.Schema // the parameters, compiled
}

// ReadPrompts reads the decoded text of a file of JSON Lines. Its error names the line.
func ReadPrompts(text string) (prompts []*Prompt, err error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the file is not UTF-8")
	}
	schemas, err := validate.NewCache(cacheBytes)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		p, err := readPrompt(line, schemas)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		p.line = i + 1
		p.id = cmp.Or(p.id, "prompt "+strconv.Itoa(len(prompts)+1))
		prompts = append(prompts, p)
	}
	if prompts == nil {
		return nil, errors.New("the file has no prompts")
	}
	return prompts, nil
}

// RequireExpected refuses a prompt that does not say what is expected, and so could show only validity.
func RequireExpected(prompts []*Prompt) error {
	for _, p := range prompts {
		if p.answer == nil && p.calls == nil {
			return fmt.Errorf("line %d: give either the expected answer or the expected calls; only --without needs neither", p.line)
		}
	}
	return nil
}

func readPrompt(line string, schemas *validate.Cache) (*Prompt, error) {
	v, err := jsonvalue.Parse(line)
	if syntax, is := errors.AsType[*refusal.Error](err); is {
		return nil, fmt.Errorf("column %d: %s; each line must be one whole JSON object", syntax.Column, syntax.Message)
	}
	if err := checkMembers(v); err != nil {
		return nil, err
	}
	p := &Prompt{
		id: label(v.At("id")), group: label(v.At("group")), schema: v.At("schema"),
		toolChoice: v.At("tool_choice"), answer: v.At("answer"), calls: v.At("calls"),
	}
	if err := p.readMessages(v.At("prompt"), v.At("messages")); err != nil {
		return nil, err
	}
	if err := p.readSchema(schemas); err != nil {
		return nil, err
	}
	if err := p.readTools(v.At("tools"), schemas); err != nil {
		return nil, err
	}
	if err := p.checkExpected(); err != nil {
		return nil, err
	}
	return p, p.checkPossible()
}

func checkMembers(line *jsonvalue.Value) error {
	if line.Kind != jsonvalue.Object {
		return fmt.Errorf("it is %s; each line must be one whole JSON object", line.Kind)
	}
	if line.Repeats {
		return errors.New("a member is given twice")
	}
	for _, m := range line.Members {
		if !slices.Contains(promptMembers, m.Name) {
			return fmt.Errorf("%.64q is not one of %s", m.Name, strings.Join(promptMembers, ", "))
		}
		isLabel := m.Name == "id" || m.Name == "group"
		if isLabel && (m.Value.Is(jsonvalue.Array) || m.Value.Is(jsonvalue.Object)) {
			return fmt.Errorf("%s must be a string or a number", m.Name)
		}
	}
	return nil
}

// label returns the text of a string or a number.
func label(v *jsonvalue.Value) string {
	if v.Is(jsonvalue.Number) {
		return v.Text
	}
	return v.AsString()
}

func (p *Prompt) readMessages(prompt, messages *jsonvalue.Value) error {
	lacksRole := func(message *jsonvalue.Value) bool { return message.At("role") == nil }
	switch {
	case (prompt == nil) == (messages == nil):
		return errors.New("give either prompt or messages")
	case prompt != nil && strings.TrimSpace(prompt.AsString()) == "":
		return errors.New("prompt must be a string that is not blank")
	case prompt != nil:
		messages = jsonvalue.NewArray(jsonvalue.NewObject("role", "user", "content", prompt))
	case len(messages.Items) == 0 || slices.ContainsFunc(messages.Items, lacksRole):
		return errors.New("messages must be an array of objects that have a role")
	}
	p.messages = messages
	return nil
}

func (p *Prompt) readSchema(schemas *validate.Cache) (err error) {
	if p.schema == nil {
		return nil
	}
	p.open, err = schemas.Compile(context.Background(), p.schema.Compact(), validate.Open)
	if err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	p.closed, err = schemas.Compile(context.Background(), p.schema.Compact(), validate.Closed)
	if err != nil {
		return fmt.Errorf("schema: %w", err)
	}
	return nil
}

func (p *Prompt) readTools(tools *jsonvalue.Value, schemas *validate.Cache) error {
	if tools != nil && tools.Kind != jsonvalue.Array {
		return errors.New("tools must be an array")
	}
	if len(tools.AsItems()) == 0 {
		return nil
	}
	p.tools = tools
	p.functions = map[string]*function{}
	for i, item := range tools.Items {
		found, wrong := envelope.Read(item, schema.Asserts)
		if wrong != nil {
			return wrong
		}
		// The tools go to the backend as they are written, so no other provider's form will do.
		if found.Shape != envelope.OneTool || found.Tools[0].Source != item.Get("function") || found.Tools[0].Name == "" {
			return fmt.Errorf(`tool %d must have the form {"type": "function", "function": {"name": …}}`, i+1)
		}
		if err := p.addFunction(found.Tools[0], schemas); err != nil {
			return err
		}
	}
	return nil
}

func (p *Prompt) addFunction(tool envelope.Tool, schemas *validate.Cache) error {
	if p.functions[tool.Name] != nil {
		return fmt.Errorf("two tools are named %.64q", tool.Name)
	}
	parameters := cmp.Or(tool.Input, jsonvalue.NewObject("type", "object"))
	arguments, err := schemas.Compile(context.Background(), parameters.Compact(), validate.Arguments)
	if err != nil {
		return fmt.Errorf("the parameters of %.64q: %w", tool.Name, err)
	}
	p.functions[tool.Name] = &function{parameters, arguments}
	return nil
}

func (p *Prompt) checkExpected() error {
	switch {
	case p.answer != nil && p.calls != nil:
		return errors.New("give either the expected answer or the expected calls")
	case p.answer != nil && p.schema == nil:
		return errors.New("an expected answer needs a schema")
	case p.answer != nil:
		return checkPattern(p.answer)
	case p.calls == nil && p.schema == nil && p.tools == nil:
		return errors.New("give a schema, tools or both")
	case p.calls == nil:
		return nil
	case p.tools == nil:
		return errors.New("expected calls need tools")
	case p.calls.Kind != jsonvalue.Array:
		return errors.New("calls must be an array")
	}
	for _, call := range p.calls.Items {
		name := call.GetText("name")
		if p.functions[name] == nil {
			return fmt.Errorf("the expected call of %.64q names none of the tools", name)
		}
		if len(call.Members) != 2 || !call.Get("arguments").Is(jsonvalue.Object) {
			return fmt.Errorf("the expected call of %.64q must have just a name and an object of arguments", name)
		}
	}
	return checkPattern(p.calls)
}

// mustCall reports whether tool_choice requires a call.
func (p *Prompt) mustCall() bool {
	return p.toolChoice.AsString() == "required" || p.toolChoice.At("function") != nil
}

// mayCall reports whether tool_choice allows a call of a tool.
func (p *Prompt) mayCall(name string) bool {
	named := p.toolChoice.At("function", "name").AsString()
	return p.toolChoice.AsString() != "none" && (named == "" || named == name)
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
