package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"logitgate/internal/rules/validate"
)

// A report is what the gateway adds to a response, or to an error.
type report struct {
	Outcome  outcome  `json:"outcome"`
	Mode     string   `json:"mode,omitempty"`
	Passes   int      `json:"passes,omitzero"`
	Retries  []retry  `json:"retries,omitempty"`
	Repairs  []repair `json:"repairs,omitempty"`
	Failures failures `json:"failures,omitempty"`
	Notes    []note   `json:"notes,omitempty"`
	Withheld []string `json:"withheld,omitempty"`

	Receipts []choiceReceipt `json:"receipts,omitempty"`
}

// maxNotes keeps a response small where a generator has repeated one slip in every tool.
const maxNotes = 50

// A note tells of something in the request that has no effect, or not the one that its author may expect.
type note struct {
	Pointer string `json:"pointer"`
	Message string `json:"message"`
}

func (q *request) note(at, message string) {
	switch {
	case len(q.specNotes) < maxNotes:
		q.specNotes = append(q.specNotes, note{validate.Shorten(at, maxPointer), message})
	case len(q.specNotes) == maxNotes:
		q.specNotes = append(q.specNotes, note{Message: "further notes are left out"})
	}
}

type retry struct {
	Choice int      `json:"choice"`
	Cause  outcome  `json:"cause"`
	Rules  []string `json:"rules,omitempty"`
}

type repair struct {
	Choice  int                 `json:"choice"`
	Call    *int                `json:"call,omitzero"`
	Tool    string              `json:"tool,omitempty"`
	Kind    validate.RepairKind `json:"kind"`
	Pointer string              `json:"pointer"`
}

// A failure is one reason why a reply was not accepted.
type failure struct {
	Choice    int     `json:"choice"`
	Tool      string  `json:"tool,omitempty"`
	Cause     outcome `json:"cause"`
	Rule      string  `json:"rule,omitempty"`
	Pointer   string  `json:"pointer,omitempty"`
	Message   string  `json:"message"`
	Undecided bool    `json:"undecided,omitzero"`
	Code      string  `json:"code,omitempty"`

	call    *call  // nil if it is about the whole reply
	retries int    // how many the turn may have in all
	detail  string // what the model is told, if that could quote a value which the client must not see
}

type failures []failure

// The codes of the failures that a client may need to tell from others with the same cause.
const (
	CodeCallRequired = "call_required" // the model answered where it had to call a tool
	CodeUnreviewed   = "unreviewed"    // a rule's reviewer gave no verdict, so the model is not at fault
)

// add folds in the report of another choice. The outcome is the first whose output is not valid, if there is one.
func (r *report) add(other report) {
	if (r.Outcome == ok || r.Outcome == forceClosed) && other.Outcome != "" && other.Outcome != ok {
		r.Outcome = other.Outcome
	}
	for _, name := range other.Withheld {
		r.withhold(name)
	}
	r.Passes += other.Passes
	r.Retries = append(r.Retries, other.Retries...)
	r.Repairs = append(r.Repairs, other.Repairs...)
	r.Failures = append(r.Failures, other.Failures...)
	r.Receipts = append(r.Receipts, other.Receipts...)
}

func (r *report) withhold(name string) {
	if !slices.Contains(r.Withheld, name) {
		r.Withheld = append(r.Withheld, name)
	}
}

// allow reports whether every failure permits a turn's nth retry.
func (found failures) allow(n int) bool {
	return !slices.ContainsFunc(found, func(f failure) bool { return f.retries < n })
}

func (found failures) cause() outcome {
	if found.rules() != nil {
		return ruleFailed
	}
	return found[0].Cause
}

func (found failures) rules() (names []string) {
	for _, f := range found {
		if f.Cause == ruleFailed && !slices.Contains(names, f.Rule) {
			names = append(names, f.Rule)
		}
	}
	return names
}

// detailed returns the failures as the model is told them.
func (found failures) detailed() failures {
	found = slices.Clone(found)
	for i, f := range found {
		found[i].Message = cmp.Or(f.detail, f.Message)
	}
	return found
}

func (found failures) lines() string {
	lines := make([]string, len(found))
	for i, f := range found {
		lines[i] = validate.Problem{Pointer: f.Pointer, Message: f.Message}.String()
	}
	return strings.Join(lines, "\n")
}

// rejection has a status that OpenAI's clients do not retry by themselves.
func rejection(found failures) *fault {
	return &fault{
		outcome: found.cause(), status: http.StatusUnprocessableEntity, code: string(found.cause()),
		message: "the model's output was not accepted: " + found.lines(),
	}
}
