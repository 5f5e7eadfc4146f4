package validate

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/observe/redact"
	"logitgate/internal/spec/jsonvalue"
)

// A Problem is one reason why a text is not valid. Its pointer and its message may quote the text, so they do not
// belong in a log.
type Problem struct {
	Pointer string `json:"pointer"` // a JSON pointer into the value; empty for the whole
	Message string `json:"message"`

	Redacted  string `json:"-"` // the message without anything of the text
	Undecided bool   `json:"-"` // the check ran out of work or was stopped, so the text may well be valid
}

func (p Problem) String() string {
	if p.Pointer == "" {
		return p.Message
	}
	return p.Pointer + ": " + p.Message
}

// Problems are few and short enough to show to a model. A valid text has none.
type Problems []Problem

// String gives each problem a line.
func (problems Problems) String() string {
	lines := make([]string, len(problems))
	for i, p := range problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// A RepairKind is one of a fixed set, and so can label a metric.
type RepairKind string

// The kinds of repair.
const (
	CodeFence      RepairKind = "code_fence"      // a Markdown fence around the value was taken off
	CallMarkup     RepairKind = "call_markup"     // a model's tool-call markup was taken off
	MaskedInput    RepairKind = "masked_input"    // a custom tool's input was written again under its grammar
	UnicodeEscape  RepairKind = "unicode_escape"  // an escape of another language was respelled as JSON's
	AliasedKey     RepairKind = "alias"           // a key was given its declared name
	MemberSpelling RepairKind = "member_spelling" // a word in place of an enum's member was that member, spelled another way
	InventedKey    RepairKind = "invented_key"    // a key that the schema does not allow was dropped
)

// A Repair is one change to a text.
type Repair struct {
	Kind    RepairKind `json:"kind"`
	Pointer string     `json:"pointer"` // of the value that was mended, the key's new name, or the key that was dropped
}

// An Alias is another name by which a model may call a key.
type Alias struct {
	Path []string // the keys that lead to the object; "*" is every item of an array, or every member
	Name string   // what the model wrote
	Key  string   // what the schema calls it
}

// Hints are what Receive may rely on besides the schema.
type Hints struct {
	Tool    string // the tool whose arguments the text holds; empty for an answer
	Aliases []Alias
}

// A Result is what became of a text.
type Result struct {
	Text     string   // valid if there are no Problems; the text as it came if there are no Repairs
	Repairs  []Repair // every change, in the order made
	Problems Problems // what is still wrong
}

// Validate returns what is wrong with a text, and changes nothing. Its work is bounded: a text that is too
// costly to judge, or is not judged when ctx ends, has one Problem, which is Undecided.
func (s *Schema) Validate(ctx context.Context, text string) Problems {
	v, problems := Parse(text)
	if problems != nil {
		return problems
	}
	return s.newJudge(ctx).problems(v)
}

// Receive mends a text as far as that needs no guess, and validates it. A valid text comes back byte for byte.
func (s *Schema) Receive(ctx context.Context, text string, hints Hints) Result {
	problems := s.Validate(ctx, text)
	if problems == nil || problems[0].Undecided {
		return Result{Text: text, Problems: problems}
	}
	m := mender{ctx: ctx, schema: s, hints: hints}
	mended, unreadable := m.mend(text)
	switch {
	case unreadable != nil:
		return Result{Text: text, Problems: unreadable}
	case len(m.repairs) == 0 || len(m.repairs) > maxRepairs:
		return Result{Text: text, Problems: problems}
	}
	return Result{Text: mended, Repairs: m.repairs, Problems: s.Validate(ctx, mended)}
}

// RedactPointer returns a pointer into a value, with * for each index, and each key that the schema does not name.
// The nil Schema names none.
func (s *Schema) RedactPointer(pointer string) string {
	return redact.Pointer(pointer, func(step string) bool { return s != nil && s.named[jsontext.Pointer("/"+step).LastToken()] })
}

// Invents reports whether a value, which may be nil, has a key at any depth that no branch of the schema allows.
func (s *Schema) Invents(v *jsonvalue.Value) bool {
	if v == nil {
		return false
	}
	j := s.newJudge(context.Background())
	strays := j.straysOf(v, j.rootChoices(), possible)
	return len(strays) > 0 && j.stuck == nil
}
