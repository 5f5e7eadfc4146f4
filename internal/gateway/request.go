package gateway

import (
	"cmp"
	"errors"
	"slices"

	"logitgate/internal/jsonvalue"
	"logitgate/internal/policy"
	"logitgate/internal/receiver"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// ownKey holds all that a request says to the gateway, and all that the gateway adds to a response.
	ownKey = "logitgate"

	// maxTools is what a tools spec takes, and maxChoices what OpenAI does.
	maxTools, maxChoices = 2048, 128
)

var (
	// unreadKeys declare tools or a constraint to some engine, in a form that the gateway does not enforce.
	unreadKeys = []string{"functions", "function_call", "json_schema", "grammar", "regex", "ebnf", "structural_tag"}
	readKeys   = slices.Concat(unreadKeys, answerKeys, []string{"tools", "tool_choice", "parallel_tool_calls", "n", "stream", ownKey})
)

// A request is a chat completion as the client asked for it. With neither tools nor an answer, it is relayed.
type request struct {
	body   *value    // without what is meant for the gateway
	tools  []*target // in the order of the body's
	answer *answer   // nil for free text

	choice   string // auto, required or none
	named    string // the one tool that must be called, if any
	parallel bool
	choices  int
	stream   bool
	receipt  *pb.ReceiptOptions // nil unless one is asked for
}

// A target is a tool or an answer: something that has a schema, a mode and rules.
type target struct {
	*policy.Entry
	mode       policy.Mode
	tool       string           // empty for an answer
	schemaText *value           // nil for an answer that is not JSON
	schema     *receiver.Schema // nil then too, and in mode off
}

// masks reports whether the mode ends in a constrained pass.
func (t *target) masks() bool { return t.mode != policy.Soft && t.mode != policy.Off }

// An unreadable part of a request is one whose output the gateway cannot check.
type unreadable struct{ at *value }

func (u unreadable) Error() string { return "the gateway cannot check " + pointer(u.at) }

func parseObject(text string) (*value, error) {
	body, err := jsonvalue.Parse(text)
	if err != nil {
		return nil, refuse("", "the request is not JSON: %v", err)
	} else if body.Kind != jsonvalue.Object {
		return nil, refuse("", "the request is %s, not an object", body.Kind)
	}
	return body, unambiguous(body, readKeys...)
}

func readRequest(body *value, p *policy.Policy) (*request, error) {
	modes, err := readModes(get(body, ownKey))
	if err != nil {
		return nil, err
	} else if err := checkBudget(body); err != nil {
		return nil, err
	}
	q := &request{body: without(body, ownKey)}
	if q.receipt, err = readReceiptOptions(get(body, ownKey, "receipt")); err != nil {
		return nil, err
	}
	err = q.read(p, modes)
	if u, is := errors.AsType[unreadable](err); is {
		if p != nil {
			return nil, forbid(pointer(u.at), "a policy is loaded, and %v: use function tools and response_format", u)
		} else if get(body, ownKey) != nil || slices.ContainsFunc(guidedKeys, func(key string) bool { return get(body, key) != nil }) {
			return nil, refuse(pointer(u.at), "%v, so the request can have no %s or guided_ member", u, ownKey)
		}
		return &request{body: without(body, ownKey)}, nil
	}
	return q, err
}

func (q *request) read(p *policy.Policy, modes modes) (err error) {
	for _, key := range unreadKeys {
		if v := get(q.body, key); v != nil && constrains(key, v) {
			return unreadable{v}
		}
	}
	if q.answer, err = readAnswer(q.body, p, cmp.Or(modes.schema, modes.all)); err != nil {
		return err
	} else if err := q.readTools(p, modes); err != nil {
		return err
	} else if q.tools == nil && q.answer == nil {
		return nil
	}
	q.body = without(q.body, answerKeys...)
	if err := q.readToolChoice(); err != nil {
		return err
	}
	return q.readOptions()
}

func (q *request) readTools(p *policy.Policy, modes modes) error {
	list := get(q.body, "tools")
	if list != nil && list.Kind != jsonvalue.Array {
		return refuse("/tools", "tools must be an array")
	} else if len(itemsOf(list)) > maxTools {
		return refuse("/tools", "there are %d tools; the limit is %d", len(list.Items), maxTools)
	}
	for _, item := range itemsOf(list) {
		function := get(item, "function")
		if kind := get(item, "type"); kind != nil && textOf(kind) != "function" {
			return unreadable{item}
		} else if err := cmp.Or(unambiguous(item, "type", "function"), unambiguous(function, "name", "parameters", "strict")); err != nil {
			return err
		}
		name := textOf(get(function, "name"))
		if name == "" {
			return refuse(pointer(item), "%s has no function with a name", pointer(item))
		} else if q.tool(name) != nil {
			return refuse(pointer(item), "two tools are named %.128q", name)
		}
		t := &target{tool: name, schemaText: argumentsSchema(get(function, "parameters"))}
		if err := t.settle(p.Tool, name, cmp.Or(modes.tools[name], modes.all), pointer(function)+"/parameters"); err != nil {
			return err
		}
		q.tools = append(q.tools, t)
	}
	for name := range modes.tools {
		if q.tool(name) == nil {
			return refuse("/"+ownKey+"/tools", "a mode is given for %.128q, which is not among the tools", name)
		}
	}
	return nil
}

// argumentsSchema reads parameters as a tools spec does: arguments are always an object.
func argumentsSchema(parameters *value) *value {
	if parameters == nil {
		return constant(`{"type": "object", "additionalProperties": false}`)
	} else if parameters.Kind == jsonvalue.Object && get(parameters, "type") == nil {
		return with(parameters, "type", quoted("object"))
	}
	return parameters
}

// settle finds a target's entry and mode, and compiles its schema.
func (t *target) settle(find func(string) (*policy.Entry, error), name string, requested policy.Mode, at string) (err error) {
	if t.Entry, err = find(name); err != nil {
		return forbid(at, "%v", err)
	} else if t.mode, err = t.Choose(requested); err != nil {
		return forbid("/"+ownKey, "%v", err)
	} else if t.mode == policy.Off || t.schemaText == nil {
		return nil
	}
	objects := receiver.Closed
	if t.tool != "" {
		objects = receiver.Arguments
	}
	if t.schema, err = receiver.Compile(compact(t.schemaText), objects); err != nil {
		return refuse(at, "the schema at %s: %v", at, err)
	}
	return nil
}

func (q *request) tool(name string) *target {
	if at := slices.IndexFunc(q.tools, func(t *target) bool { return t.tool == name }); at >= 0 {
		return q.tools[at]
	}
	return nil
}

func (q *request) readToolChoice() error {
	v := get(q.body, "tool_choice")
	switch word := textOf(v); {
	case v == nil:
		q.choice = "auto"
	case word == "auto" || word == "none" || word == "required":
		q.choice = word
	case get(v, "function") != nil:
		if q.choice, q.named = "required", textOf(get(v, "function", "name")); q.tool(q.named) == nil {
			return refuse("/tool_choice", "tool_choice names %.128q, which is not among the tools", q.named)
		}
	case v.Kind == jsonvalue.Object:
		return unreadable{v}
	default:
		return refuse("/tool_choice", "tool_choice must be auto, required, none or a function")
	}
	if q.tools == nil && q.choice == "required" {
		return refuse("/tool_choice", "a call is required, but there are no tools")
	} else if q.tools == nil {
		q.choice = "none"
	}
	return nil
}

func (q *request) readOptions() error {
	if len(itemsOf(get(q.body, "messages"))) == 0 {
		return refuse("/messages", "messages must be an array of at least one message")
	}
	for _, key := range []string{"stream", "parallel_tool_calls"} {
		if v := get(q.body, key); v != nil && v.Kind != jsonvalue.True && v.Kind != jsonvalue.False {
			return refuse("/"+key, "%s must be true or false", key)
		}
	}
	q.stream, q.parallel = is(get(q.body, "stream"), jsonvalue.True), !is(get(q.body, "parallel_tool_calls"), jsonvalue.False)
	n, _ := integerOf(cmp.Or(get(q.body, "n"), number(1)))
	if n < 1 || n > maxChoices {
		return refuse("/n", "n must be an integer from 1 to %d", maxChoices)
	} else if n > 1 && is(get(q.body, "use_beam_search"), jsonvalue.True) {
		return refuse("/n", "each choice is generated and checked by itself, so beam search needs n to be 1")
	}
	q.choices = int(n)
	return nil
}

// targets returns what the model may produce.
func (q *request) targets() []*target {
	var targets []*target
	if q.named != "" {
		targets = append(targets, q.tool(q.named))
	} else if q.choice != "none" || q.answer == nil {
		targets = append(targets, q.tools...)
	}
	if q.answer != nil && q.choice != "required" {
		targets = append(targets, &q.answer.target)
	}
	return targets
}

// mode labels the request's metrics.
func (q *request) mode() string {
	targets := q.targets()
	if slices.ContainsFunc(targets, func(t *target) bool { return t.mode != targets[0].mode }) {
		return mixedMode
	}
	return string(targets[0].mode)
}

// modes are those that a request asks for. An empty one leaves the choice to the policy.
type modes struct {
	all, schema policy.Mode
	tools       map[string]policy.Mode
}

func readModes(v *value) (m modes, err error) {
	read := func(v *value) policy.Mode {
		mode, wrong := policy.ParseMode(textOf(v))
		if wrong != nil {
			err = refuse(pointer(v), "%s: %v", pointer(v), wrong)
		}
		return mode
	}
	wrongShape := refuse("/"+ownKey, "%s must be an object with any of mode, schema, receipt and tools, which is an object of modes", ownKey)
	if v != nil && v.Kind != jsonvalue.Object {
		return m, wrongShape
	}
	for _, member := range membersOf(v) {
		switch {
		case member.Name == "mode":
			m.all = read(member.Value)
		case member.Name == "receipt":
		case member.Name == "schema":
			m.schema = read(member.Value)
		case member.Name == "tools" && member.Value.Kind == jsonvalue.Object:
			m.tools = map[string]policy.Mode{}
			for _, tool := range member.Value.Members {
				m.tools[tool.Name] = read(tool.Value)
			}
		default:
			return m, wrongShape
		}
	}
	return m, err
}
