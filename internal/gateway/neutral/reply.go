package neutral

import (
	"crypto/rand"
	"net/http"
	"strconv"

	"logitgate/internal/spec/jsonvalue"
)

// MaxCalls bounds the checks, and the reviews, that one reply can cause.
const MaxCalls = 256

// A Channel is a strand of text in a reply.
type Channel int

// The channels. Engines have two names for reasoning, and a client gets it under those that the backend used.
// Some send the same reasoning under both, so an API with one place for it should keep to the first that it meets.
const (
	Reasoning Channel = iota
	AltReasoning
	Content

	// Channels is their number.
	Channels
)

// A Piece is a part of the text on one channel.
type Piece struct {
	Channel Channel
	Text    string
}

// A Reply is what the backend gave in one pass, apart from its content and reasoning. Those travel as Pieces, since
// they may be streamed.
type Reply struct {
	Header  http.Header // those that are meant for the client
	Model   string
	Calls   []*Call
	Refusal string
	Finish  Finish
	Usage   Usage
	Extras  Extras

	ForceClosed bool // a token budget has closed the output, so that it is valid but not what the model meant
}

// Outcome returns what the way in which a reply ended says of its output.
func (r *Reply) Outcome() Outcome { return r.Finish.Outcome(r.Refusal != "") }

// Extras are the members of a reply that the gateway passes on without reading, such as logprobs. They are in the
// backend's format, so only a Codec of the same API sends them on.
type Extras interface {
	// DropTokens drops all that could spell out the model's output.
	DropTokens()
	// KeepOnly drops all that could tell more of the model's output than text does, and names what it has dropped.
	KeepOnly(text string) (withheld []string)
}

// A Call is a call of a tool. What a client gets is written out from the very name and arguments that were checked.
type Call struct {
	ID, Name, Arguments string
	Opaque              bool // it calls an opaque tool, whose arguments are free text

	Raw *jsonvalue.Value // its other members
}

// Input returns the text of a call whose tool has an Input, if the arguments hold one.
func (c *Call) Input() (text string, found bool) {
	arguments, _ := jsonvalue.Parse(c.Arguments)
	input := arguments.At(InputKey)
	return input.AsString(), input.Is(jsonvalue.String)
}

// NewCallID returns an id for a call that the backend has given none.
func NewCallID() string { return "call_" + rand.Text() }

// A Reason says why a model stopped writing.
type Reason int

// The reasons.
const (
	Failed   Reason = iota // the backend broke off
	Stopped                // the model had finished
	Called                 // it had finished, with calls
	CutOff                 // by a limit on tokens, or by the engine
	Filtered               // by a content filter
)

// A Finish says how a reply ended.
type Finish struct {
	Reason Reason
	Raw    string // the backend's own word, which may say more
}

// Outcome returns what a finish says of an output, given whether the model wrote a refusal.
func (f Finish) Outcome(refused bool) Outcome {
	switch {
	case f.Reason == Failed:
		return BackendError
	case refused || f.Reason == Filtered:
		return Refusal
	case f.Reason == CutOff:
		return Truncated
	}
	return OK
}

// Usage counts the tokens of one or more passes.
type Usage struct {
	InputTokens, OutputTokens int64

	Raw *jsonvalue.Value // the backend's whole record, or nil if it gave none
}

// Add adds the usage of another pass.
func (u *Usage) Add(other Usage) {
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.Raw = sum(u.Raw, other.Raw)
}

// sum adds two records number by number, at every depth. Of other values, the later wins unless it is null.
func sum(a, b *jsonvalue.Value) *jsonvalue.Value {
	switch {
	case a.Is(jsonvalue.Object) && b.Is(jsonvalue.Object):
		for _, member := range b.Members {
			a = a.With(member.Name, sum(a.Get(member.Name), member.Value))
		}
		return a
	case a.Is(jsonvalue.Number) && b.Is(jsonvalue.Number):
		// Counts are exact in a float, and some backends add a cost.
		x, _ := strconv.ParseFloat(a.Text, 64)
		y, _ := strconv.ParseFloat(b.Text, 64)
		return jsonvalue.NewNumber(strconv.FormatFloat(x+y, 'f', -1, 64))
	case b == nil || a != nil && b.Is(jsonvalue.Null):
		return a
	}
	return b
}

// A Response is what the client gets in the end.
type Response struct {
	Choices []Choice
	Usage   Usage // of all passes
	Report  *Report
}

// A Choice is one of the replies that the client asked for.
type Choice struct {
	*Reply
	// Unsent is the text that has not been streamed, which is all of it if the client does not stream.
	// It has at most one piece for each channel, in their order, and no piece is empty.
	Unsent []Piece
}
