package policy

import (
	"context"
	"time"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// A Review is a rule that a second model decides.
type Review struct {
	Instructions string
	Model        string
	URL          string // the base of an OpenAI-compatible API; empty for the reviewer's own backend
	KeyVariable  string // the environment variable that holds the API's key, if it needs one
	Timeout      time.Duration
}

// A Question asks for one review.
type Question struct {
	Review
	Subject string // whose value it is, such as: the tool "edit". A client may have chosen the name
	Value   string // compact JSON
}

// A Verdict is a reviewer's clear answer.
type Verdict struct {
	Approved bool
	Reason   string
}

// A Reviewer decides reviews. Whatever is not a clear verdict is an error, whose text a client may see.
type Reviewer interface {
	Review(context.Context, Question) (Verdict, error)
}

// checkReviews stops at the first that fails, since each costs a model's time.
func (e *Entry) checkReviews(ctx context.Context, v *jsonvalue.Value, reviewer Reviewer) Failures {
	for _, r := range e.rules {
		if r.review == nil {
			continue
		}
		if failure := r.checkReview(ctx, e.subject, v.Compact(), reviewer); failure != nil {
			return Failures{*failure}
		}
	}
	return nil
}

// checkReview returns nil if the reviewer approves of the value.
func (r *rule) checkReview(ctx context.Context, subject, value string, reviewer Reviewer) *Failure {
	return r.traced(ctx, func(ctx context.Context) *Failure {
		if reviewer == nil {
			return new(r.unreviewed("there is no reviewer"))
		}
		ctx, cancel := context.WithTimeout(ctx, r.review.Timeout)
		defer cancel()
		verdict, err := reviewer.Review(ctx, Question{Review: *r.review, Subject: subject, Value: value})
		if err != nil {
			return new(r.unreviewed(err.Error()))
		}
		if verdict.Approved {
			return nil
		}
		f := r.failure()
		if verdict.Reason != "" {
			f.Message += " (The reviewer says: " + validate.Shorten(verdict.Reason, maxCause) + ")"
		}
		return &f
	})
}

// unreviewed is never retried: another value would not mend the reviewer.
func (r *rule) unreviewed(cause string) Failure {
	f := r.undecided(cause)
	f.Retry = false
	f.Unreviewed = true
	f.Redacted = f.Message // the cause is about the reviewer, and not the value
	return f
}
