package policy

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"cel.dev/cel-go/cel"

	"logitgate/internal/observe/tracing"
	"logitgate/internal/rules/validate"
)

// maxCause keeps a cause that quotes the value from filling a model's context.
const maxCause = 400

// A rule has a program or a review.
type rule struct {
	name, message string
	retry         bool
	reportOnly    bool
	program       cel.Program
	review        *Review
}

// A Failure is a rule that a value did not pass.
type Failure struct {
	Rule       string // its name in the policy file, which can label a metric
	Message    string // for the model, or a caller that has the value; it may quote that, so it does not belong in a log
	Redacted   string // the message without anything that could quote the value
	Retry      bool   // the policy wants the model asked again, and not an error at once
	Undecided  bool   // the rule could not be evaluated, which fails it too
	Unreviewed bool   // it is undecided through the fault of the reviewer, and not of the value
	TooCostly  bool   // it is undecided because a limit on work was spent, which is never retried
}

// Cause words the failure for a log.
func (f *Failure) Cause() string {
	switch {
	case f.TooCostly:
		return "the rule takes too much work to check"
	case f.Unreviewed:
		return "the reviewer gave no verdict"
	case f.Undecided:
		return "the rule cannot be evaluated on the value"
	}
	return "the value fails the rule"
}

// result takes nil for a rule that has passed.
func (f *Failure) result() Result {
	switch {
	case f == nil:
		return Passed
	case f.Undecided:
		return Undecided
	}
	return Failed
}

// Failures are in the order of the file. A value that passes has none.
type Failures []Failure

// String gives each failure a line.
func (failures Failures) String() string {
	lines := make([]string, len(failures))
	for i, f := range failures {
		lines[i] = f.Rule + ": " + f.Message
	}
	return strings.Join(lines, "\n")
}

// Check returns the rules that a JSON text fails: a tool's arguments, or an answer. A text that is not JSON, or
// repeats a key, fails the first rule. Reviews are asked for only once every expression has passed, and fail if
// reviewer is nil. If ctx ends, the rules that are left fail. Report-only rules are left to a Reporter.
func (e *Entry) Check(ctx context.Context, text string, reviewer Reviewer) Failures {
	if !e.HasRules() {
		return nil
	}
	v, problems := validate.Parse(text)
	if problems != nil {
		return Failures{e.rules[0].undecided(problems[0].String())}
	}
	if failures := e.checkExpressions(ctx, variables(v, e.name, time.Now())); failures != nil {
		return failures
	}
	return e.checkReviews(ctx, v, reviewer)
}

// traced runs a rule's check in a span.
func (r *rule) traced(ctx context.Context, check func(context.Context) *Failure) *Failure {
	ctx, span := tracing.Start(ctx, "rule", slog.String("rule", r.name), slog.Bool("report_only", r.reportOnly))
	defer span.End()
	failure := check(ctx)
	span.Set(slog.String("result", string(failure.result())))
	if failure != nil && !r.reportOnly {
		span.Fail(failure.Cause())
	}
	return failure
}

func (r *rule) failure() Failure {
	return Failure{Rule: r.name, Message: r.message, Redacted: r.message, Retry: r.retry}
}

// undecided returns the failure of a rule that could not be evaluated. The cause may quote the value.
func (r *rule) undecided(cause string) Failure {
	f := r.failure()
	f.Undecided = true
	f.Message += " (The rule could not be checked: " + validate.Shorten(cause, maxCause) + ".)"
	f.Redacted += " (The rule could not be checked.)"
	return f
}
