package validate

import (
	"errors"
	"fmt"
	"time"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

const (
	// maxSteps is about a second's work, and some hundred times what the longest real answers take.
	maxSteps = 8_000_000
	// stepsPerMemo is the price of remembering a verdict, which bounds a judge's memory too.
	stepsPerMemo = 16
	// bytesPerStep is how much text is scanned in the time of one step.
	bytesPerStep = 32
	// maxDepth bounds the stack: it is ten schemas for each level of the deepest value.
	maxDepth = 10 * jsonvalue.MaxDepth
)

var errWork = errors.New("it takes too much work")

// A judge checks one value within one budget.
type judge struct {
	*Schema
	steps, depth int
	deadline     time.Time // for patterns
	stuck        error     // once set, all results mean nothing

	found    []*finding
	quiet    bool // only the first finding is wanted
	verdicts map[application]*finding
	strays   map[straysKey][]stray
	masks    map[string]*grammar.Grammar // by schema
}

type application struct {
	value  *jsonvalue.Value
	schema *schema.Schema
}

// A finding is a problem that is not yet worded, since most are met in branches and never shown.
type finding struct {
	at     *jsonvalue.Value
	format string
	args   []any
}

func (f *finding) problem() Problem { return problemAt(f.at, fmt.Sprintf(f.format, f.args...)) }

func (s *Schema) newJudge() *judge {
	j := &judge{Schema: s, deadline: time.Now().Add(patternTime), masks: map[string]*grammar.Grammar{}}
	j.forget()
	return j
}

// problems judges v afresh, with what is left of the budget.
func (j *judge) problems(v *jsonvalue.Value) (problems Problems) {
	j.found = nil
	j.forget()
	j.check(v, j.root)
	if j.closed && j.found == nil {
		j.checkClosed(v)
	}
	if j.stuck != nil {
		return Problems{{Message: "the value could not be checked against its schema: " + j.stuck.Error()}}
	}
	for _, f := range j.found {
		problems = append(problems, f.problem())
	}
	return problems
}

// forget is for a value that has changed.
func (j *judge) forget() {
	j.verdicts = map[application]*finding{}
	j.strays = map[straysKey][]stray{}
}

// spend reports whether the judge may go on.
func (j *judge) spend(steps int) bool {
	j.steps += steps
	if j.steps > maxSteps || j.depth > maxDepth {
		j.stuck = errWork
	}
	return j.stuck == nil
}

// done reports whether further findings would be of no use.
func (j *judge) done() bool {
	return j.stuck != nil || len(j.found) >= maxProblems || j.quiet && len(j.found) > 0
}

func (j *judge) fail(at *jsonvalue.Value, format string, args ...any) {
	if !j.done() {
		j.found = append(j.found, &finding{at, format, args})
	}
}

// first returns the first thing that s finds wrong with v, and reports nothing.
func (j *judge) first(v *jsonvalue.Value, s *schema.Schema) (f *finding) {
	found, quiet := j.found, j.quiet
	j.found = nil
	j.quiet = true
	j.check(v, s)
	if j.found != nil {
		f = j.found[0]
	}
	j.found = found
	j.quiet = quiet
	return f
}

func (j *judge) passes(v *jsonvalue.Value, s *schema.Schema) bool { return j.first(v, s) == nil }

// check reports what s finds wrong with v. It remembers its verdicts on what can branch, which keeps nests of
// references and choices from taking exponential time.
func (j *judge) check(v *jsonvalue.Value, s *schema.Schema) {
	if s == nil || j.done() || !j.spend(1) {
		return
	}
	branches := j.nodes[s.Serial()].height > 1
	if f, known := j.verdicts[application{v, s}]; known && f == nil {
		return
	} else if known && j.quiet {
		j.found = append(j.found, f)
		return
	}
	before := len(j.found)
	j.depth++
	j.checkKeywords(v, s)
	j.depth--
	if branches && j.spend(stepsPerMemo) {
		var f *finding
		if len(j.found) > before {
			f = j.found[before]
		}
		j.verdicts[application{v, s}] = f
	}
}

func (j *judge) matches(source, text string) bool {
	if !j.spend(1 + len(text)/bytesPerStep) {
		return false
	}
	matched, err := j.patterns[source](text, j.deadline)
	if err != nil {
		j.stuck = err
	}
	return matched
}
