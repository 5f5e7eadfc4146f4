package neutral

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"logitgate/internal/observe/redact"
	"logitgate/internal/spec/jsonvalue"
)

// An Error ends a request. A Codec writes it in the form of its API.
type Error struct {
	Outcome Outcome
	Status  int
	Code    string // for programs
	At      string // the part of the request that is wrong, if any
	Message string

	Diagnosis Diagnosis // for the log, in place of the message

	Report *Report // of the passes that led to it, or nil
	Usage  Usage   // of those passes

	Upstream *Upstream // nil unless the error is the backend's own
}

func (e *Error) Error() string { return e.Message }

// ReportJSON returns the report as a client gets it with the error. An error has no usage of its own, so that goes here.
func (e *Error) ReportJSON() *jsonvalue.Value {
	return cmp.Or(e.Report, &Report{Outcome: e.Outcome}).JSON().With("usage", e.Usage.Raw)
}

// An Upstream is an error as the backend gave it.
type Upstream struct {
	Header  http.Header // of its response, or nil if the error came inside a response with status 200
	Body    string
	Message string // from the body, if that has one
}

// newError logs its format, so a user's text belongs in the arguments.
func newError(outcome Outcome, status int, format string, args ...any) *Error {
	return &Error{
		Outcome: outcome, Status: status, Code: string(outcome),
		Message: fmt.Sprintf(format, args...), Diagnosis: Diagnosis{Cause: redact.Sprintf(format, args...)},
	}
}

// Refuse returns the error of a request that is wrong at some place.
func Refuse(at, format string, args ...any) *Error {
	e := newError(BadRequest, http.StatusBadRequest, format, args...)
	e.At = at
	return e
}

// Forbid returns the error of a request that only the policy stands against.
func Forbid(at, format string, args ...any) *Error {
	e := Refuse(at, format, args...)
	e.Code = "refused_by_policy"
	return e
}

// CodeCannotCheck is the code of CannotCheck's errors.
const CodeCannotCheck = "cannot_check"

// CannotCheck returns the error of a request that the backend might serve, but not so that the gateway could check it.
func CannotCheck(at, format string, args ...any) *Error {
	e := Refuse(at, format+" (the gateway's flag --unchecked-route lets such requests pass)", args...)
	e.Code = CodeCannotCheck
	return e
}

// TooLarge returns the error of a request that passes a limit on its size.
func TooLarge(format string, args ...any) *Error {
	e := Refuse("", format, args...)
	e.Status = http.StatusRequestEntityTooLarge
	e.Code = "request_too_large"
	return e
}

// GiveUp returns the error of a request that takes too much work to check. It would do so again, so its status is one
// that clients do not retry.
func GiveUp(format string, args ...any) *Error {
	return newError(TooCostly, http.StatusUnprocessableEntity, format, args...)
}

// Overload returns the error of a request for which others leave no memory at present.
func Overload(cause error) *Error {
	return newError(Overloaded, http.StatusServiceUnavailable, "%s", redact.Safe(cause.Error()))
}

// Fault returns the error of a request that met a bug in the gateway.
func Fault() *Error {
	return newError(InternalError, http.StatusInternalServerError, "the gateway failed on this request; its log has the cause")
}

// Reject returns the error for an output that was not accepted. OpenAI's clients do not retry its status by themselves.
func Reject(cause Outcome, why string) *Error {
	return newError(cause, http.StatusUnprocessableEntity, "the model's output was not accepted: %s", why)
}

// BadGateway returns the error of a backend that gave nothing usable.
func BadGateway(format string, args ...any) *Error {
	return newError(BackendError, http.StatusBadGateway, format, args...)
}

// OutcomeOfStatus returns the outcome of a backend's error, so that a client's mistakes do not count against the backend.
func OutcomeOfStatus(status int) Outcome {
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
		return BadRequest
	}
	return BackendError
}

// AsError returns the *Error in err. It takes any other error for the transport's, whose text names the backend's
// address, and so is not shown to a client.
func AsError(err error) *Error {
	if e, is := errors.AsType[*Error](err); is {
		return e
	}
	e := BadGateway("the connection to the backend failed")
	// The transport's other errors can quote what the backend has sent.
	if cause, is := errors.AsType[*net.OpError](err); is {
		if cause.Op == "dial" {
			e = BadGateway("the backend cannot be reached")
		}
		e.Diagnosis.Cause += ": " + cause.Error()
	}
	return e
}

// MaxPointer is the most bytes of a pointer that a client is shown. It keeps a client's long keys out of an error.
const MaxPointer = 200

// Pointer returns the place of a value in a client's request.
func Pointer(v *jsonvalue.Value) string { return CutPointer(v.Pointer()) }

// CutPointer holds a pointer to MaxPointer bytes.
func CutPointer(pointer string) string {
	return strings.ToValidUTF8(pointer[:min(len(pointer), MaxPointer)], "")
}
