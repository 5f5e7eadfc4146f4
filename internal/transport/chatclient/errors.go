package chatclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"logitgate/internal/spec/jsonvalue"
)

// ErrMalformed is wrapped by the error for a reply that cannot be decoded.
var ErrMalformed = errors.New("the backend's reply is not in OpenAI's form")

// A StatusError is a response with any status but 200.
type StatusError struct {
	Status int
	Header http.Header
	Body   string
}

// Error leaves out the body, which may be long, and may quote the prompt.
func (e *StatusError) Error() string {
	return fmt.Sprintf("the backend answered with status %d", e.Status)
}

// Redacted implements redact.Redactor.
func (e *StatusError) Redacted() string { return e.Error() }

// Message returns the message of an error in OpenAI's form, and otherwise the whole body.
func (e *StatusError) Message() string {
	return cmp.Or(ErrorIn(e.Body).GetText("message"), e.Body)
}

// ErrorIn returns the object that has an error's message and type, or nil if the body is in no known form.
// OpenAI's form has it under "error", and in SGLang's it is the whole body.
func ErrorIn(body string) *jsonvalue.Value {
	parsed, _ := jsonvalue.Parse(body) // any other body has none
	switch {
	case parsed.At("error").Is(jsonvalue.Object):
		return parsed.At("error")
	case parsed.GetText("object") == "error":
		return parsed
	}
	return nil
}

// A TooLargeError is a reply that was not read to its end.
type TooLargeError struct{ Limit int64 }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the backend's reply is larger than the limit of %d bytes", e.Limit)
}

// Redacted implements redact.Redactor.
func (e *TooLargeError) Redacted() string { return e.Error() }
