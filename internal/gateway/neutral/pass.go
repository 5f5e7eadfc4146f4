package neutral

import "logitgate/internal/spec/jsonvalue"

// A Pass is one request to the backend, for one reply. Its tools, constraint, seed and limit take the place of the
// Request's.
type Pass struct {
	Request *Request
	IsLater bool // it is not the first pass of the first choice

	Prompt *jsonvalue.Value // the choice's, if the request has prompts. Added and Instruction then have no place

	Added       []Message // follow the client's messages. They hold drafts and failures that the client must not see
	Instruction string    // goes at the end of the last message of the user

	Tools      []Offer // nil to declare none
	ToolChoice ToolChoice

	// At most one of Answer and Grammar is set.
	Answer       *Answer          // the backend is to mask the text by it
	AnswerSchema *jsonvalue.Value // if set, the schema to mask by, in place of the answer's own
	Grammar      *jsonvalue.Value // a structural tag, by which the backend is to mask both calls and text

	Seed      *int64
	MaxTokens *int64
	Receipt   *ReceiptRequest // or nil
}

// A Masking says what the backend is to do about a tool's arguments.
type Masking int

// The maskings.
const (
	AsDeclared Masking = iota // whatever the client's declaration leads to
	Masked                    // mask them by the offer's schema
	Unmasked                  // leave them to the model, or to the pass's Grammar
)

// An Offer is a tool as one pass declares it.
type Offer struct {
	*Tool
	Masking Masking
	Schema  *jsonvalue.Value // in place of its parameters; always set if it is Masked
}

// A ReceiptRequest makes the backend's sidecar keep a receipt of a pass.
type ReceiptRequest struct {
	ID         string // by which it can be fetched
	Threshold  float32
	Abstain    bool
	SchemaName string // labels the sidecar's metrics; may be empty

	FlaggedOnly bool // it need hold only the fields that pass the threshold
	// Optional is set if the client has not asked the gateway for it. An engine that can give no receipt then serves
	// the pass without. If the client has asked the engine itself for one, that stands, and Generate sets ID to its id.
	Optional bool
}
