package policy

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"logitgate/internal/observe/panics"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

const (
	// ReportTime is the most that report-only expressions are to add to one request.
	ReportTime = time.Second

	// The reviews that are under way may hold so many bytes, and each counts as its value and bytesPerReview.
	maxReviewBytes, bytesPerReview = 8 << 20, 64 << 10
)

// A Result is what came of one rule on one value.
type Result string

// The results.
const (
	Passed    Result = "passed"
	Failed    Result = "failed"
	Undecided Result = "undecided" // it would have failed, since it could not be evaluated
	Skipped   Result = "skipped"   // a report-only review was not asked for, since too many were under way
)

// A Reporter evaluates report-only rules, which let an operator see what a rule would stop before it stops anything.
// It counts each result, and logs each failure. It is safe for concurrent use.
type Reporter struct {
	results *prometheus.CounterVec
	reviews *semaphore.Weighted
}

// NewReporter returns a reporter for a policy, which may be nil. The counter's labels are the rule and the result.
func NewReporter(p *Policy, results *prometheus.CounterVec) *Reporter {
	if p != nil {
		// The series exist from the start, so that a rate over them does not miss the first failure.
		for _, name := range p.reportOnly {
			for _, result := range []Result{Passed, Failed, Undecided, Skipped} {
				results.WithLabelValues(name, string(result))
			}
		}
	}
	return &Reporter{results: results, reviews: semaphore.NewWeighted(maxReviewBytes)}
}

// Report evaluates an entry's report-only rules on a JSON text that has been accepted, and returns the expressions that
// it fails. Nobody waits for a review, so its result is only counted and logged.
func (p *Reporter) Report(ctx context.Context, e *Entry, text string, reviewer Reviewer) (failures Failures) {
	if len(e.reported) == 0 {
		return nil
	}
	v, problems := validate.Parse(text)
	var values map[string]any
	if problems == nil {
		values = variables(v, e.name, time.Now())
	}
	for _, r := range e.reported {
		var failure *Failure
		switch {
		case problems != nil:
			failure = new(r.undecided(problems[0].String()))
		case r.review != nil:
			p.startReview(ctx, r, e.subject, v, reviewer)
			continue
		default:
			failure = r.checkExpression(ctx, values)
		}
		p.record(ctx, r, failure)
		if failure != nil {
			failures = append(failures, *failure)
		}
	}
	return failures
}

// startReview asks for a review that outlasts the request, until its own timeout.
func (p *Reporter) startReview(ctx context.Context, r *rule, subject string, v *jsonvalue.Value, reviewer Reviewer) {
	value := v.Compact()
	bytes := int64(len(value) + bytesPerReview)
	if !p.reviews.TryAcquire(bytes) {
		p.results.WithLabelValues(r.name, string(Skipped)).Inc()
		return
	}
	ctx = tracing.Detach(ctx)
	go func() {
		defer p.reviews.Release(bytes)
		defer func() {
			if cause := recover(); cause != nil {
				panics.LogContext(ctx, "a review panicked", cause)
			}
		}()
		p.record(ctx, r, r.checkReview(ctx, subject, value, reviewer))
	}()
}

func (p *Reporter) record(ctx context.Context, r *rule, failure *Failure) {
	if failure != nil {
		slog.InfoContext(ctx, "a report-only rule failed", "rule", r.name, "cause", failure.Cause())
	}
	p.results.WithLabelValues(r.name, string(failure.result())).Inc()
}
