package schema

import (
	"fmt"
	"slices"

	"logitgate/internal/spec/jsonvalue"
)

// maxNotes keeps a reply readable when a generator repeats one slip throughout a schema.
const maxNotes = 50

// A Note tells of something in the text that does not have the effect that its author may expect.
type Note struct {
	Pointer, Message string
	Code             NoteCode
	Written, Meant   string // see the codes
}

// A NoteCode is the kind of a note. Callers branch on it, never on the message.
type NoteCode string

// The codes.
const (
	NoEffect        NoteCode = ""                 // any note that has no code of its own
	MisspeltKeyword NoteCode = "misspelt-keyword" // the unknown keyword Written looks like a slip for Meant
	UnknownFormat   NoteCode = "unknown-format"   // the format Written is not a standard one
)

// note adds a note with the code NoEffect.
func (r *reader) note(at *jsonvalue.Value, format string, args ...any) {
	r.noteAs(Note{Code: NoEffect}, at, format, args...)
}

// noteAs gives a note its pointer and its message, and adds it unless that value has one.
func (r *reader) noteAs(note Note, at *jsonvalue.Value, format string, args ...any) {
	if len(r.notes) > maxNotes || slices.Contains(r.noted, at) {
		return
	}
	if len(r.notes) == maxNotes {
		r.notes = append(r.notes, Note{Message: "further notes are left out"})
		return
	}
	note.Pointer = at.Pointer()
	note.Message = fmt.Sprintf(format, args...)
	r.notes = append(r.notes, note)
	r.noted = append(r.noted, at)
}
