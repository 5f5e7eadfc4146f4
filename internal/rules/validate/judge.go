package validate

import (
	"context"
	"errors"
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

// A judge checks one value within one limit on its work.
type judge struct {
	*Schema
	ctx          context.Context //nolint:containedctx // a judge lives for one call
	steps, depth int
	deadline     time.Time // for patterns
	stuck        error     // why the judge gave up; once it is set, all results mean nothing

	found    []*finding
	quiet    bool                        // only the first finding is wanted
	verdicts map[application]*finding    // the first finding, or nil for a pass
	strays   map[straysKey][]stray       // what straysOf has returned
	masks    map[string]*grammar.Grammar // by schema
}

// An application is a subschema applied to a value.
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

func (f *finding) problem() Problem { return problemAt(f.at, f.format, f.args...) }

func (s *Schema) newJudge(ctx context.Context) *judge {
	j := &judge{Schema: s, ctx: ctx, deadline: time.Now().Add(patternTime), masks: map[string]*grammar.Grammar{}}
	j.forget()
	return j
}

// problems judges v afresh, with what is left of the limit.
func (j *judge) problems(v *jsonvalue.Value) (problems Problems) {
	j.found = nil
	j.forget()
	j.check(v, j.root)
	if j.closed && j.found == nil {
		j.checkClosed(v)
	}
	if j.stuck != nil {
		return undecided("value", "schema", j.stuck)
	}
	for _, f := range j.found {
		problems = append(problems, f.problem())
	}
	return problems
}

// forget drops what the judge remembers, which is needed once the value has changed.
func (j *judge) forget() {
	j.verdicts = map[application]*finding{}
	j.strays = map[straysKey][]stray{}
}

// spend counts steps of work, and reports whether the judge may go on.
func (j *judge) spend(steps int) bool {
	j.steps += steps
	if j.steps > maxSteps || j.depth > maxDepth {
		j.stuck = errWork
	}
	if j.stuck == nil {
		j.stuck = j.ctx.Err()
	}
	return j.stuck == nil
}

// done reports whether further findings would be of no use.
func (j *judge) done() bool {
	return j.stuck != nil || len(j.found) >= maxProblems || j.quiet && len(j.found) > 0
}

// fail reports a finding, unless there are enough.
func (j *judge) fail(at *jsonvalue.Value, format string, args ...any) {
	if !j.done() {
		j.found = append(j.found, &finding{at, format, args})
	}
}

// firstFinding returns the first thing that s finds wrong with v, and reports nothing.
func (j *judge) firstFinding(v *jsonvalue.Value, s *schema.Schema) (f *finding) {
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

func (j *judge) passes(v *jsonvalue.Value, s *schema.Schema) bool {
	return j.firstFinding(v, s) == nil
}

// check reports what s finds wrong with v. It remembers its verdicts on what can branch, which keeps nests of
// references and choices from taking exponential time.
func (j *judge) check(v *jsonvalue.Value, s *schema.Schema) {
	if s == nil || j.done() || !j.spend(1) {
		return
	}
	remembered, known := j.verdicts[application{v, s}]
	if known && remembered == nil {
		return
	}
	// A verdict holds only the first finding, so a judge that wants them all must look again.
	if known && j.quiet {
		j.found = append(j.found, remembered)
		return
	}

	before := len(j.found)
	j.depth++
	j.checkKeywords(v, s)
	j.depth--
	if j.nodes[s.Serial()].branches && j.spend(stepsPerMemo) {
		var f *finding
		if len(j.found) > before {
			f = j.found[before]
		}
		j.verdicts[application{v, s}] = f
	}
}

// matches reports whether one of the schema's patterns is found in a text.
func (j *judge) matches(source, text string) bool {
	if !j.spend(1 + len(text)/bytesPerStep) {
		return false
	}
	matched, err := j.patterns[source](j.ctx, text, j.deadline)
	if err != nil {
		j.stuck = err
	}
	return matched
}
