package gateway

import (
	"cmp"
	"errors"
	"slices"

	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// ownKey holds all that a request says to the gateway, and all that the gateway adds to a response.
	ownKey = "logitgate"

	// maxTools is what a tools spec takes, and maxChoices what OpenAI does.
	maxTools, maxChoices = 2048, 128
)

var (
	// unreadKeys declare a constraint to some engine, in a form that the gateway does not enforce.
	unreadKeys = []string{"json_schema", "grammar", "regex", "ebnf", "structural_tag"}
	toolKeys   = []string{"tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"}
	readKeys   = slices.Concat(unreadKeys, answerKeys, toolKeys, []string{"n", "stream", xargsKey, ownKey})
)

// A request is a chat completion as the client asked for it.
type request struct {
	body   *value // without what is meant for the gateway
	policy *policy.Policy
	tools  []*target // those that may be called
	answer *answer   // nil for free text

	choice   string // auto, required or none
	named    string // the one tool that must be called, if any
	parallel bool
	choices  int
	stream   bool
	receipt  *pb.ReceiptOptions // nil unless one is asked for

	legacy      bool // the tools came as functions, so a call goes back as function_call
	openObjects bool // the client has asked for JSON Schema's own reading
	// unread is a constraint or a tool choice of a kind that the gateway does not know. Such a request goes to the
	// backend as it is, and only its calls of functions are checked.
	unread *value

	ruled          bool // a declared tool or the answer has rules
	hidesReasoning bool // and the policy does not release the reasoning
	specNotes      []note
}

// A target is a tool or an answer: something that has a schema, a mode and rules.
type target struct {
	*policy.Entry
	mode       policy.Mode
	schemaText *value           // nil for an answer that is not JSON
	schema     *validate.Schema // nil then too, and in mode off

	// These are empty for an answer.
	tool        string
	declaration *value // as an item of tools
	opaque      bool   // the tool is not a function, and so has no arguments to check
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
	}
	if body.Kind != jsonvalue.Object {
		return nil, refuse("", "the request is %s, not an object", body.Kind)
	}
	return body, unambiguous(body, readKeys...)
}

func readRequest(body *value, p *policy.Policy) (*request, error) {
	modes, err := readModes(get(body, ownKey))
	if err != nil {
		return nil, err
	}
	if err := checkBudget(body); err != nil {
		return nil, err
	}
	q := &request{body: without(body, ownKey), policy: p}
	q.receipt, err = readReceiptOptions(get(body, ownKey, "receipt"))
	if err != nil {
		return nil, err
	}
	q.openObjects, err = asksForOpenObjects(body)
	if err != nil {
		return nil, err
	}
	if err := q.readConstraints(modes); err != nil {
		return nil, err
	}
	if q.unread != nil && (get(body, ownKey) != nil || hasGuidedKey(body)) {
		return nil, refuse(pointer(q.unread), "%v, so the request can have no %s or guided_ member", unreadable{q.unread}, ownKey)
	}
	if !q.isChecked() {
		return q, nil
	}
	if q.unread == nil {
		q.body = without(q.body, answerKeys...)
	}
	if q.legacy {
		q.body = q.functionsAsTools()
	}
	return q, q.readOptions()
}

// isChecked reports whether the request has anything that the gateway can check. If not, it is relayed.
func (q *request) isChecked() bool {
	return q.answer != nil || slices.ContainsFunc(q.tools, func(t *target) bool { return !t.opaque })
}

func (q *request) readConstraints(modes modes) error {
	if err := q.tolerate(q.readAnswer(cmp.Or(modes.schema, modes.all))); err != nil {
		return err
	}
	if err := q.readTools(modes); err != nil {
		return err
	}
	if !q.isChecked() {
		if q.tools != nil {
			q.unread = q.tools[0].declaration
		}
		return nil
	}
	err := q.tolerate(q.readToolChoice())
	if q.unread != nil {
		q.answer = nil
	}
	return err
}

// tolerate returns an error of reading, unless it is about an unreadable part that the request may keep.
func (q *request) tolerate(err error) error {
	u, isUnreadable := errors.AsType[unreadable](err)
	if !isUnreadable {
		return err
	}
	q.unread = u.at
	return q.leaveUnchecked(u.at)
}

// leaveUnchecked tells the client of a part that the gateway cannot check. A policy takes no such part.
func (q *request) leaveUnchecked(at *value) error {
	if q.policy != nil {
		return forbid(pointer(at), "a policy is loaded, and %v: use function tools and response_format", unreadable{at})
	}
	q.note(pointer(at), "the gateway does not check this")
	return nil
}

// settle finds a target's entry and mode, and compiles its schema, which is at a pointer into the request.
func (q *request) settle(t *target, find func(string) (*policy.Entry, error), name string, requested policy.Mode, at string) (err error) {
	t.Entry, err = find(name)
	if err != nil {
		return forbid(at, "%v", err)
	}
	t.mode, err = t.Choose(requested)
	if err != nil {
		return forbid("/"+ownKey, "%v", err)
	}
	if t.HasRules() {
		q.ruled = true
		q.hidesReasoning = q.hidesReasoning || !t.ShowReasoning
	}
	if t.mode == policy.Off || t.schemaText == nil {
		return nil
	}
	t.schema, err = validate.Compile(compact(t.schemaText), q.reading(t))
	if err != nil {
		return refuse(at, "the schema at %s: %v", at, err)
	}
	for _, n := range t.schema.Notes() {
		q.note(at+n.Pointer, n.Message)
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
	}
	if n > 1 && is(get(q.body, "use_beam_search"), jsonvalue.True) {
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
