// Package policy reads an operator's policy file, and checks values against its rules.
//
//	version: 1
//	tools:
//	  query:
//	    mode: soft
//	    rules:
//	      - {name: month, expression: value.days <= 30, message: At most 30 days.}
//
// Load makes a Policy of this file (load.go, over the YAML helpers of reader.go). Its method Tool gives the Entry for
// query, with the defaults filled in. Entry.Check takes a call's arguments, such as {"days": 90}, and returns the
// failure of the rule month.
//
// A rule is an expression in CEL (expression.go), or a review by a second model (review.go, chat.go). A rule that cannot
// be decided fails: {"span": 90} does not pass the rule above. With on_failure: report a rule is report-only: Check and
// HasRules ignore it, and a Reporter evaluates it (report.go).
package policy

import (
	"fmt"
	"slices"

	"logitgate/internal/rules/validate"
)

// A Mode says how a value is brought to follow its schema.
type Mode string

// The modes. Rules are checked in all of them.
const (
	Strict     Mode = "strict"      // masked from the first token
	ThinkFirst Mode = "think-first" // free reasoning, then masked
	DraftFirst Mode = "draft-first" // a free draft, then a masked pass over it
	Soft       Mode = "soft"        // no mask: validated, repaired and retried
	Off        Mode = "off"         // the schema is not enforced
)

// ParseMode returns the mode with a name.
func ParseMode(name string) (Mode, error) {
	if !slices.Contains([]Mode{Strict, ThinkFirst, DraftFirst, Soft, Off}, Mode(name)) {
		return "", fmt.Errorf("unknown mode %.40q; the modes are strict, think-first, draft-first, soft and off", name)
	}
	return Mode(name), nil
}

// strength orders the modes by what they guarantee. Those that end in a masked pass are equal.
func (m Mode) strength() int {
	switch m {
	case Off:
		return 0
	case Soft:
		return 1
	}
	return 2
}

// MaxWaysOut is how many enums of one tool or schema a policy, or a request, can give a way out.
const MaxWaysOut = 32

// An OnOverruled says what becomes of a call with an argument whose value the mask has overruled.
type OnOverruled string

// The values of OnOverruled.
const (
	RetryOverruled  OnOverruled = "retry"  // it fails as an invalid one does
	ReportOverruled OnOverruled = "report" // the client gets it, and is told
	IgnoreOverruled OnOverruled = "ignore" // no receipt is taken to find out
)

// A Policy says how each tool and each response schema is treated. It is immutable. The nil Policy stands for
// none: it gives every name the built-in defaults, and has no rules.
type Policy struct {
	defaults       *Entry
	tools, schemas section

	reportOnly []string // the names of such rules
	governs    bool     // the file sets something besides them
}

// Guards reports whether requests that could get round the policy are to be refused. A policy that only reports
// refuses as little as none does.
func (p *Policy) Guards() bool { return p != nil && (p.governs || p.reportOnly == nil) }

// A section holds the entries for tools, or those for response schemas.
type section struct {
	entries        map[string]*Entry
	refuseUnlisted bool
}

// An Entry is the treatment of one tool or response schema, with the defaults filled in. Do not change it.
type Entry struct {
	Mode          Mode
	AllowOverride bool // a request may ask for another mode
	Retries       int  // how many more times the model is asked, after an invalid value or a failed rule
	ThinkTokens   int  // the most tokens of free reasoning or of a draft
	Aliases       []validate.Alias
	OnOverruled   OnOverruled
	NoneOfThese   []string // the pointers of the values whose enums get a way out
	ShowReasoning bool     // the client may have the model's reasoning, although the rules do not see it

	modeWritten, overrideWritten bool // the file has the key, in this entry or under defaults

	subject  string // such as: the tool "edit"
	name     string
	rules    []*rule // those that are enforced
	reported []*rule // those that are report-only
}

var builtIn = Entry{Mode: Strict, AllowOverride: true, Retries: 2, ThinkTokens: 1024, OnOverruled: RetryOverruled}

// Tool returns the entry for a tool. It fails only if the policy refuses tools that it does not list, with a
// message for the client.
func (p *Policy) Tool(name string) (*Entry, error) {
	if p == nil {
		return builtIn.named("tool", name), nil
	}
	return p.tools.lookUp("tool", name, p.defaults)
}

// Schema returns the entry for a response schema. One without a name, as in JSON mode or guided_json, has the
// empty name. It fails only if the policy refuses schemas that it does not list, with a message for the client.
func (p *Policy) Schema(name string) (*Entry, error) {
	if p == nil {
		return builtIn.named("response schema", name), nil
	}
	return p.schemas.lookUp("response schema", name, p.defaults)
}

func (s section) lookUp(kind, name string, defaults *Entry) (*Entry, error) {
	e, listed := s.entries[name]
	switch {
	case listed:
		return e.named(kind, name), nil
	case s.refuseUnlisted:
		return nil, fmt.Errorf("the policy does not list the %s %.128q, and refuses those that it does not list", kind, name)
	}
	return defaults.named(kind, name), nil
}

// named returns a copy of the entry for one tool or schema.
func (e Entry) named(kind, name string) *Entry {
	e.name = name
	e.subject = fmt.Sprintf("the %s %.128q", kind, name)
	return &e
}

// Choose returns the mode for a request that asks for the given one, or for none if that is empty. It fails,
// with a message for the client, if the policy fixes another, or sets a stronger one and allows no override outright.
func (e *Entry) Choose(requested Mode) (Mode, error) {
	switch {
	case requested == "":
		return e.Mode, nil
	case requested != e.Mode && !e.AllowOverride:
		return "", fmt.Errorf("the policy fixes the mode of %s at %s", e.subject, e.Mode)
	case requested.strength() < e.Mode.strength() && e.isFloor():
		const message = "the policy sets the mode of %s to %s, and a request cannot weaken that to %s"
		return "", fmt.Errorf(message, e.subject, e.Mode, requested)
	}
	return requested, nil
}

// isFloor reports whether the file sets the mode, and does not say that a request may weaken it.
func (e *Entry) isFloor() bool { return e.modeWritten && !e.overrideWritten }

// CheckOpening is for a request that wants objects to take undeclared keys. That weakens the check as a weaker mode does,
// and fails where that would, with a message for the client.
func (e *Entry) CheckOpening() error {
	if e.Mode != Off && (!e.AllowOverride || e.isFloor()) {
		return fmt.Errorf("the policy sets the mode of %s to %s, and a request cannot open its objects", e.subject, e.Mode)
	}
	return nil
}

// HasRules reports whether Check can fail, so that a value must be held back until it has passed.
func (e *Entry) HasRules() bool { return len(e.rules) > 0 }
