package neutral

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// An Error ends a request. A Codec writes it in the form of its API.
type Error struct {
	Outcome Outcome
	Status  int
	Code    string // for programs
	At      string // the part of the request that is wrong, if any
	Message string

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

// Refuse returns the error of a request that is wrong at some place.
func Refuse(at, format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	return &Error{Outcome: BadRequest, Status: http.StatusBadRequest, Code: string(BadRequest), At: at, Message: message}
}

// Forbid returns the error of a request that only the policy stands against.
func Forbid(at, format string, args ...any) *Error {
	e := Refuse(at, format, args...)
	e.Code = "refused_by_policy"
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
func GiveUp(why string) *Error {
	return &Error{Outcome: TooCostly, Status: http.StatusUnprocessableEntity, Code: string(TooCostly), Message: why}
}

// Overload returns the error of a request for which others leave no memory at present.
func Overload(cause error) *Error {
	return &Error{Outcome: Overloaded, Status: http.StatusServiceUnavailable, Code: string(Overloaded), Message: cause.Error()}
}

// Fault returns the error of a request that met a bug in the gateway.
func Fault() *Error {
	const message = "the gateway failed on this request; its log has the cause"
	return &Error{Outcome: InternalError, Status: http.StatusInternalServerError, Code: string(InternalError), Message: message}
}

// Reject returns the error for an output that was not accepted. OpenAI's clients do not retry its status by themselves.
func Reject(cause Outcome, why string) *Error {
	message := "the model's output was not accepted: " + why
	return &Error{Outcome: cause, Status: http.StatusUnprocessableEntity, Code: string(cause), Message: message}
}

// BadGateway returns the error of a backend that gave nothing usable.
func BadGateway(format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	return &Error{Outcome: BackendError, Status: http.StatusBadGateway, Code: string(BackendError), Message: message}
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
	if cause, is := errors.AsType[*net.OpError](err); is && cause.Op == "dial" {
		slog.Warn("the backend cannot be reached", "error", cause)
		return BadGateway("the backend cannot be reached")
	}
	return BadGateway("the connection to the backend failed")
}

// MaxPointer is the most bytes of a pointer that a client is shown. It keeps a client's long keys out of an error.
const MaxPointer = 200

// Pointer returns the place of a value in a client's request.
func Pointer(v *jsonvalue.Value) string { return CutPointer(v.Pointer()) }

// CutPointer holds a pointer to MaxPointer bytes.
func CutPointer(pointer string) string {
	return strings.ToValidUTF8(pointer[:min(len(pointer), MaxPointer)], "")
}
