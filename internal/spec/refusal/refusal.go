// Package refusal holds the one error with which every reader and compiler turns a spec down.
// Package grammar hands it to users as a grammar.Error.
package refusal

import "fmt"

// A Cause is the kind of reason for a refusal. Callers branch on it, never on the message.
type Cause int

// The causes.
const (
	Malformed     Cause = iota + 1 // the spec breaks the rules of its language
	Unsupported                    // it uses something that cannot be enforced
	Unsatisfiable                  // it is proved to allow no output
	TooLarge                       // it is past a limit on size, depth or work, and may well be valid
)

// A Place is where in a spec something was written: a JSON pointer, or else a line and column from 1.
// The zero Place stands for the whole spec.
type Place struct {
	Pointer      string
	Line, Column int // columns count characters
}

// At returns the place of a JSON pointer.
func At(pointer string) Place { return Place{Pointer: pointer} }

// An Error says where and why a spec was refused.
type Error struct {
	Place
	Cause   Cause
	Message string
}

// New returns a refusal whose message is formatted as by fmt.Sprintf.
func New(cause Cause, place Place, format string, args ...any) *Error {
	return &Error{Place: place, Cause: cause, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	switch {
	case e.Line > 0:
		return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
	case e.Pointer != "":
		return e.Pointer + ": " + e.Message
	}
	return e.Message
}
