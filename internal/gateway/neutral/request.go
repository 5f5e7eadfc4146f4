package neutral

import (
	"slices"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
)

// The limits that a Codec holds a request to.
const (
	MaxTools   = 2048 // as many as a tools spec takes
	MaxChoices = 128  // as many as OpenAI takes
)

// A Request is what a client has asked for. Nothing changes it once it is planned.
type Request struct {
	Messages   []Message
	Tools      []*Tool
	ToolChoice ToolChoice
	SingleCall bool    // a reply may have at most one call
	Answer     *Answer // nil for free text

	// Prompts, if set, take the place of Messages, with one for each choice. Each is an object of members in the
	// backend's format. The model continues a prompt as it is, so it can be told nothing and asked only once.
	Prompts []*jsonvalue.Value

	// UnreadConstraint points at a constraint of a kind that the gateway does not know, or tools in such a place.
	UnreadConstraint string
	// MayGoUnchecked is set by the gateway, if its operator lets pass on the request's route what cannot be checked.
	MayGoUnchecked bool
	// Conflict is set if the request has to go to the backend as it is, and has members that would then be ignored.
	// It is the request's error, unless the plan refuses it first.
	Conflict *Error

	Choices       int // how many replies the client wants, from 1
	Stream        bool
	Seed          *int64
	MaxTokens     *int64
	OmitReasoning bool
	OpenObjects   bool // schemas have JSON Schema's own reading, in which an object takes undeclared keys
	OpenObjectsAt string

	Options Options
	Notes   []Note // on what the client has sent that has no effect

	// Relay is set if the request has nothing to check, and can go to the backend as the client wrote it.
	// Otherwise the request is served by passes, whether or not it has something to check.
	Relay *Relay

	Raw *jsonvalue.Value // an object, which the body of each pass starts from
}

// Unread points at the tool choice or the constraint that the gateway does not know, or is empty. Such a request's
// tools and constraints go to the backend as they are, and only its calls of functions are checked.
func (r *Request) Unread() string {
	if r.ToolChoice.Unread {
		return r.ToolChoice.At
	}
	return r.UnreadConstraint
}

// Checkable reports whether the model may write something that the gateway can check: an answer or a call.
func (r *Request) Checkable() bool {
	if r.Answer != nil && r.Unread() == "" {
		return true
	}
	return slices.ContainsFunc(r.Tools, func(tool *Tool) bool { return !tool.Opaque && r.ToolChoice.Allows(tool.Name) })
}

// A Relay is a request that is forwarded without passes.
type Relay struct {
	Path    string // the route of its API
	Body    string
	MayCall bool // it declares tools or a constraint in some form that the gateway does not read
}

// A Role says who wrote a message.
type Role int

// The roles.
const (
	User Role = iota
	Assistant
	System
	ToolResult
)

// A Message is one turn of a conversation.
type Message struct {
	Role   Role
	Text   string
	Calls  []*Call // of the assistant
	CallID string  // of the call whose result this is

	Raw *jsonvalue.Value // if set, it is the whole message, and the fields above are not read
}

// A Tool is something that the client has declared for the model to call.
type Tool struct {
	Name       string
	Parameters *jsonvalue.Value // the schema of its arguments, or nil if it has none
	Opaque     bool             // it is not a function, and so has no arguments to check
	Input      *Input           // or nil

	At, ParametersAt string

	// Raw is the declaration. Without it, one is made from Name, Parameters and Description.
	Raw         *jsonvalue.Value
	Description string
}

// InputKey is the one argument of a tool that has an Input.
const InputKey = "input"

// An Input says that the client's tool takes one text. To the model and to rules it is a function with that argument.
type Input struct {
	Spec grammar.Spec // which the text must follow; zero for any text
	At   string
}

// A CallMode says whether the model may call a tool.
type CallMode int

// The modes of a ToolChoice.
const (
	Unspecified CallMode = iota // the client has not said, which means MayCall
	MayCall
	MustCall
	MustNotCall
)

// A ToolChoice narrows what the model may do with a request's tools.
type ToolChoice struct {
	Mode    CallMode
	Named   *ToolName  // the one tool that must be called, or nil
	Allowed []ToolName // the tools that may be called, or nil for all
	Unread  bool       // it is of a kind that the gateway does not know
	At      string
}

// A ToolName refers to one of a request's tools.
type ToolName struct{ Name, At string }

// Allows reports whether a tool is among those that are allowed.
func (c ToolChoice) Allows(name string) bool {
	return c.Allowed == nil || slices.ContainsFunc(c.Allowed, func(allowed ToolName) bool { return allowed.Name == name })
}

// AnyObject is the schema of an answer that only has to be a JSON object.
var AnyObject = jsonvalue.MustParse(`{"type": "object", "additionalProperties": true}`)

// An Answer is the form that a request gives the model's text.
type Answer struct {
	Name   string           // by which a policy finds its entry; may be empty
	Schema *jsonvalue.Value // of an answer in JSON
	Spec   grammar.Spec     // of any other: a choice of strings, a regular expression or a grammar
	At     string

	// Raw holds the members of a request that make the backend mask the answer. Without it, they are made from Schema or Spec.
	Raw *jsonvalue.Value
}
