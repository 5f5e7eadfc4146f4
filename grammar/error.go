package grammar

import (
	"errors"
	"fmt"

	"logitgate/internal/spec/refusal"
)

// A Cause is the kind of reason for which a spec was refused.
type Cause int

// The causes.
const (
	Malformed     = Cause(refusal.Malformed)     // it breaks the rules of its language
	Unsupported   = Cause(refusal.Unsupported)   // it uses something that cannot be enforced
	Unsatisfiable = Cause(refusal.Unsatisfiable) // it is proved to allow no output
	TooLarge      = Cause(refusal.TooLarge)      // it is past a limit on size, depth or work
)

func (c Cause) String() string {
	switch c {
	case Malformed:
		return "malformed"
	case Unsupported:
		return "unsupported"
	case Unsatisfiable:
		return "unsatisfiable"
	case TooLarge:
		return "too large"
	}
	return fmt.Sprintf("cause %d", int(c))
}

// An Error is the refusal of a spec.
type Error struct {
	Cause        Cause
	Pointer      string // a JSON pointer into the spec; empty for the whole of it
	Line, Column int    // from 1, in a spec that is not JSON; otherwise 0
	Message      string
}

func (e *Error) Error() string {
	switch {
	case e.Line > 0:
		return fmt.Sprintf("%s at line %d, column %d: %s", e.Cause, e.Line, e.Column, e.Message)
	case e.Pointer != "":
		return fmt.Sprintf("%s at %s: %s", e.Cause, e.Pointer, e.Message)
	}
	return fmt.Sprintf("%s: %s", e.Cause, e.Message)
}

// publicError gives a reader's or a compiler's refusal the type that users know.
func publicError(err error) *Error {
	e, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return &Error{Cause: Malformed, Message: err.Error()}
	}
	return &Error{Cause: Cause(e.Cause), Pointer: e.Pointer, Line: e.Line, Column: e.Column, Message: e.Message}
}

// withLikelyCause adds the first note to a proof that nothing is valid, which has no place of its own.
func withLikelyCause(e *Error, notes []Note) *Error {
	if e.Cause == Unsatisfiable && len(notes) > 0 {
		e.Message += fmt.Sprintf("; see #%s: %s", notes[0].Pointer, notes[0].Message)
	}
	return e
}
