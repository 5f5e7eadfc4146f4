package neutral

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// An Outcome is how a request ended.
type Outcome string

// The outcomes.
const (
	OK            Outcome = "ok"
	ForceClosed   Outcome = "force_closed"
	Truncated     Outcome = "truncated"
	Refusal       Outcome = "refusal"
	Empty         Outcome = "empty"
	Invalid       Outcome = "invalid"
	RuleFailed    Outcome = "rule_failed"
	Abstained     Outcome = "abstained"
	Overruled     Outcome = "overruled"
	BackendError  Outcome = "backend_error"
	Cancelled     Outcome = "cancelled"
	BadRequest    Outcome = "bad_request"
	TooCostly     Outcome = "too_costly"
	Overloaded    Outcome = "overloaded"
	InternalError Outcome = "internal_error"
)

// IsValid reports whether the output of a response with this outcome has passed its schema and its rules.
func (o Outcome) IsValid() bool { return o == OK || o == ForceClosed || o == Overruled }

// A Report is what the gateway adds to a response or an error, under OwnKey. It has the same form in every API.
type Report struct {
	Outcome  Outcome    `json:"outcome"`
	Mode     string     `json:"mode,omitempty"`
	Passes   int        `json:"passes,omitzero"`
	Retries  []Retry    `json:"retries,omitempty"`
	Repairs  []Repair   `json:"repairs,omitempty"`
	Failures []Failure  `json:"failures,omitempty"`
	Reported []Reported `json:"reported,omitempty"`
	Notes    []Note     `json:"notes,omitempty"`
	Withheld []string   `json:"withheld,omitempty"`
	Receipts []Receipt  `json:"receipts,omitempty"`

	Diagnosis Diagnosis `json:"-"` // of an outcome that comes with no Error
}

// A Retry is a time that the model was asked again.
type Retry struct {
	Choice int      `json:"choice"`
	Cause  Outcome  `json:"cause"`
	Rules  []string `json:"rules,omitempty"`

	Overruled []Argument `json:"overruled,omitempty"`
}

// An Argument is a place in the arguments of a call.
type Argument struct {
	Tool    string `json:"tool"`
	Pointer string `json:"pointer"`
}

// A Repair is a slip that was mended in an accepted call or answer.
type Repair struct {
	Choice  int                 `json:"choice"`
	Call    *int                `json:"call,omitzero"`
	Tool    string              `json:"tool,omitempty"`
	Kind    validate.RepairKind `json:"kind"`
	Pointer string              `json:"pointer"`
}

// A Failure is one reason why a reply was not accepted.
type Failure struct {
	Choice    int     `json:"choice"`
	Tool      string  `json:"tool,omitempty"`
	Cause     Outcome `json:"cause"`
	Rule      string  `json:"rule,omitempty"`
	Pointer   string  `json:"pointer,omitempty"`
	Message   string  `json:"message"`
	Undecided bool    `json:"undecided,omitzero"`
	Code      string  `json:"code,omitempty"`
	Word      string  `json:"word,omitempty"` // what the model wrote in place of an enum's member

	Redacted string `json:"-"` // the cause for the log, without anything of the output
}

// MaxReported keeps a response small where many calls fail many rules.
const MaxReported = 50

// A Reported is a report-only rule that an accepted call or answer has failed.
type Reported struct {
	Choice    int    `json:"choice"`
	Call      *int   `json:"call,omitzero"`
	Tool      string `json:"tool,omitempty"`
	Rule      string `json:"rule"`
	Message   string `json:"message"`
	Undecided bool   `json:"undecided,omitzero"`
}

// The codes of the failures that a client may need to tell from others with the same cause.
const (
	CodeCallRequired = "call_required" // the model answered where it had to call a tool
	CodeNoneOfThese  = "none_of_these" // the model took the way out of an enum
	CodeUnreviewed   = "unreviewed"    // a rule's reviewer gave no verdict, so the model is not at fault
)

// MaxNotes keeps a response small where a generator has repeated one slip in every tool.
const MaxNotes = 50

// A Note tells of something in the request that has no effect, or not the one that its author may expect.
type Note struct {
	Pointer string `json:"pointer"`
	Message string `json:"message"`
}

// A Receipt is the receipt of a choice's last pass, or the reason why there is none.
type Receipt struct {
	Choice  int            `json:"choice"`
	Receipt jsontext.Value `json:"receipt,omitzero"`
	Missing string         `json:"missing,omitempty"`
}

// Add folds in the report of another choice. The outcome is the first whose output is not valid, if there is one.
func (r *Report) Add(other Report) {
	if r.Outcome.IsValid() && other.Outcome != "" && other.Outcome != OK {
		r.Outcome = other.Outcome
		r.Diagnosis = other.Diagnosis
	}
	r.Passes += other.Passes
	r.Retries = append(r.Retries, other.Retries...)
	r.Repairs = append(r.Repairs, other.Repairs...)
	r.Failures = append(r.Failures, other.Failures...)
	r.Receipts = append(r.Receipts, other.Receipts...)
	r.Withhold(other.Withheld...)
	for _, note := range other.Notes {
		if !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
}

// Withhold lists parts of a reply that the client does not get, each once.
func (r *Report) Withhold(names ...string) {
	for _, name := range names {
		if !slices.Contains(r.Withheld, name) {
			r.Withheld = append(r.Withheld, name)
		}
	}
}

// JSON returns the report as a client gets it.
func (r *Report) JSON() *jsonvalue.Value {
	text, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // every field can be encoded
	}
	return jsonvalue.MustParse(string(text))
}
