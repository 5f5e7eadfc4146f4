// Package lint finds what makes a schema or a tool hard for a model to use well.
//
// Take {"type": "object", "properties": {"n": {"type": "integer", "maximun": 9}}}. The parser's note on "maximun"
// becomes a misspelt-keyword finding. A walker then visits each value that a model would fill, with all the subschemas
// that apply there (walk.go). The root has no "required" and is open, and n has no bounds, which makes three more.
//
// The rules go by a value's keywords (structure.go), by what its names suggest (meaning.go), by what its description
// promises (description.go), and by how tools are described (tools.go). A new rule is a name in Rules, and a call of
// report from one of those. Each schema is also compiled, to see whether a sidecar would refuse it (compile.go).
package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

const (
	enumNoWayOut          = "enum-no-way-out"
	answerBeforeReasoning = "answer-before-reasoning"
	unboundedNumber       = "unbounded-number"
	unboundedArray        = "unbounded-array"
	openObject            = "open-object"
	missingRequired       = "missing-required"
	undeclaredRequired    = "undeclared-required"
	deepNesting           = "deep-nesting"
	complexArrayItems     = "complex-array-items"
	ruleInDescription     = "rule-in-description"
	vagueTool             = "vague-tool"
	lookAlikeTools        = "look-alike-tools"
	catchAllTool          = "catch-all-tool"
	misspeltKeyword       = "misspelt-keyword"
	unknownFormat         = "unknown-format"
	ignoredKeyword        = "ignored-keyword"
	refused               = "refused"

	invalid = "invalid"
)

// Rules names those that can be turned off. The rule "invalid" cannot, since it means that something was not linted.
var Rules = []string{
	enumNoWayOut, answerBeforeReasoning, unboundedNumber, unboundedArray, openObject, missingRequired, undeclaredRequired,
	deepNesting, complexArrayItems, ruleInDescription, vagueTool, lookAlikeTools, catchAllTool,
	misspeltKeyword, unknownFormat, ignoredKeyword, refused,
}

// A Finding is one fault, with the JSON pointer of its place in the file.
type Finding struct{ Pointer, Rule, Message, Fix string }

// Unreadable returns the finding for a file or a schema that could not be read.
func Unreadable(err error) Finding {
	f := Finding{Rule: invalid, Message: err.Error(), Fix: "correct this, and run lint again to have the rest checked"}
	if why, ok := errors.AsType[*refusal.Error](err); ok && why.Line == 0 {
		f.Pointer = why.Pointer
		f.Message = why.Message
	}
	return f
}

// Check returns a document's findings: the parser's and the compiler's, and then the others in the order of the text.
func Check(document *jsonvalue.Value) []Finding {
	file, err := schemafile.Read(document)
	if err != nil {
		return []Finding{Unreadable(err)}
	}
	l := &linter{file: file, reported: map[reportKey]bool{}}
	for _, answer := range file.Answers {
		if root := l.parse(answer.Schema); root != nil {
			l.compile(answer.Schema)
			l.walk(root, false)
		}
	}
	for _, tool := range file.Tools {
		l.parse(tool.Output) // a program writes the result, so only its slips matter
		input := l.parse(tool.Input)
		if input != nil && len(tool.Input.Members) > 0 {
			l.compile(tool.Input)
			l.walk(input, true)
		}
		l.checkTool(tool, input)
	}
	l.compareTools()

	slices.SortStableFunc(l.reports, func(a, b report) int { return cmp.Compare(file.Position(a.at), file.Position(b.at)) })
	for _, r := range l.reports {
		l.findings = append(l.findings, Finding{file.Pointer(r.at), r.rule, r.message, r.fix})
	}
	return l.findings
}

type linter struct {
	file     *schemafile.File
	findings []Finding // the parser's and the compiler's
	reports  []report  // the rules', not yet sorted
	reported map[reportKey]bool
}

type reportKey struct {
	at   *jsonvalue.Value
	rule string
}

// A report is a finding that has a value in place of its pointer.
type report struct {
	reportKey
	message, fix string
}

// report adds a finding, unless another path to the same place has.
func (l *linter) report(at *jsonvalue.Value, rule, fix, format string, args ...any) {
	if key := (reportKey{at, rule}); !l.reported[key] {
		l.reported[key] = true
		l.reports = append(l.reports, report{key, fmt.Sprintf(format, args...), fix})
	}
}

// parse returns a schema, or nil if it is absent or invalid, and reports what the parser says of it.
func (l *linter) parse(v *jsonvalue.Value) *schema.Schema {
	if v == nil {
		return nil
	}
	root, notes, err := l.file.Parse(v)
	if err != nil {
		l.findings = append(l.findings, Unreadable(err))
		return nil
	}
	for _, note := range notes {
		if note.Code != schema.UnknownFormat || !storageFormat.MatchString(note.Written) {
			l.findings = append(l.findings, findingOf(note))
		}
	}
	return root
}

// storageFormat matches OpenAPI's formats for numbers, which only say how a program stores one.
var storageFormat = phrase(`^(?:u?int\d*|float|double)$`)

func findingOf(note schema.Note) Finding {
	f := Finding{Pointer: note.Pointer, Message: note.Message}
	switch note.Code {
	case schema.MisspeltKeyword:
		f.Rule = misspeltKeyword
		f.Message = fmt.Sprintf("unknown keyword %q is ignored", note.Written)
		f.Fix = fmt.Sprintf(`write %q, or start an extension's name with "x-"`, note.Meant)
	case schema.UnknownFormat:
		f.Rule = unknownFormat
		f.Fix = `use a standard format, or state the rule with "pattern", "minimum" or "maximum"`
	default:
		f.Rule = ignoredKeyword
		f.Fix = "remove it, or change what keeps it from applying"
	}
	return f
}
