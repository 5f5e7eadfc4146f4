package casefile

import (
	"fmt"
	"time"

	"logitgate/grammar"
)

// An Outcome is the verdict on a case. Of those that apply, the greatest is reported.
type Outcome int

// The outcomes, from best to worst.
const (
	Pass Outcome = iota
	Refused
	RejectsValid
	AcceptsInvalid
)

func (o Outcome) String() string {
	return [...]string{"pass", "refused", "rejects_valid", "accepts_invalid"}[o]
}

// A Result is what running a case showed.
type Result struct {
	Outcome Outcome
	Detail  string
	Notes   []grammar.Note

	Warming   time.Duration   // spent before the case began, under WarmedStores
	FirstMask time.Duration   // from the grammar's text to its first dense mask, or to its refusal
	Steps     []time.Duration // for each token of the tests, up to one that is masked
	// FirstVisits says of each step whether its mask came after a prefix of tokens that was new to the case.
	// The other steps repeat the start of an earlier test, or the first mask.
	FirstVisits []bool
}

// worsen records an outcome, unless an earlier one is as bad.
func (r *Result) worsen(outcome Outcome, format string, args ...any) {
	if outcome > r.Outcome {
		r.Outcome = outcome
		r.Detail = fmt.Sprintf(format, args...)
	}
}
