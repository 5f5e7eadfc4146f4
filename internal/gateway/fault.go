package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"

	"logitgate/internal/spec/jsonvalue"
)

// A fault ends a request with an error in OpenAI's form, or with the backend's own response.
type fault struct {
	outcome              outcome
	status               int
	code, param, message string
	report               *value // of the passes that led to it

	header http.Header // of the backend's response, if this is one
	body   string
}

func (f *fault) Error() string { return f.message }

// refuse is the fault of a request that is wrong at a member.
func refuse(param, format string, args ...any) *fault {
	return &fault{outcome: badRequest, status: http.StatusBadRequest, code: string(badRequest), param: param, message: fmt.Sprintf(format, args...)}
}

// forbid is the fault of a request that only the policy stands against.
func forbid(param, format string, args ...any) *fault {
	return refuse(param, format, args...).as(http.StatusBadRequest, "refused_by_policy")
}

func (f *fault) as(status int, code string) *fault {
	f.status = status
	f.code = code
	return f
}

// badGateway is the fault of a backend that gave nothing usable.
func badGateway(format string, args ...any) *fault {
	return &fault{outcome: backendError, status: http.StatusBadGateway, code: string(backendError), message: fmt.Sprintf(format, args...)}
}

// blame returns the outcome of a backend's error, so that a client's mistakes do not count against the backend.
func blame(status int) outcome {
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
		return badRequest
	}
	return backendError
}

// faultOf takes any other error for the transport's. Its text names the backend's address, so no client sees it.
func faultOf(err error) *fault {
	if f, is := errors.AsType[*fault](err); is {
		return f
	}
	if cause, is := errors.AsType[*net.OpError](err); is && cause.Op == "dial" {
		slog.Warn("the backend cannot be reached", "error", cause)
		return badGateway("the backend cannot be reached")
	}
	return badGateway("the connection to the backend failed")
}

func (f *fault) json() *value {
	if theirs, err := jsonvalue.Parse(f.body); err == nil && is(get(theirs, "error"), jsonvalue.Object) {
		return theirs
	}
	kind, param := "invalid_request_error", null
	if f.outcome == backendError {
		kind = "server_error"
	} else if f.outcome != badRequest {
		kind = "invalid_output_error"
	}
	if f.param != "" {
		param = quoted(f.param)
	}
	report := cmp.Or(f.report, object("outcome", string(f.outcome)))
	return object("error", object("message", "logitgate: "+f.message, "type", kind, "param", param, "code", f.code, ownKey, report))
}

func (f *fault) write(w http.ResponseWriter) {
	body := f.body
	if f.header != nil {
		maps.Copy(w.Header(), f.header)
	} else {
		w.Header().Set("Content-Type", "application/json")
		body = compact(f.json())
	}
	w.WriteHeader(f.status)
	_, _ = io.WriteString(w, body) // a client that has left needs no error
}
