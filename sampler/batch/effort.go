package batch

import "logitgate/grammar"

// All work is in the units of grammar.Meter.
const (
	millisecond = 100_000

	// tokenWork is what a token may cost to feed without counting, so that a replay is bounded by its length alone.
	tokenWork = millisecond / 100
	// budgetTokenWork takes its place under a token budget, where feeding a token may need its mask.
	budgetTokenWork = millisecond / 10

	// A sequence's savings pay for its cold masks, which then do not count against the other rows of their step.
	fullSavings   = 50 * millisecond
	savingsPerRow = 1 * millisecond

	// A sequence's allowance pays for all its work. So one that keeps costing 20 ms a token ends within 20 tokens.
	fullAllowance   = grammar.CallWork
	allowancePerRow = 5 * millisecond
)

// An effort meters one sequence: the attempt that it is making at a row, and what it has spent over its life.
type effort struct {
	meter    grammar.Meter
	limit    int // of the attempt
	earlier  int // what the attempt had spent when the meter was last reset
	perToken int // tokenWork or budgetTokenWork

	savings, allowance int
}

func newEffort() *effort {
	return &effort{perToken: tokenWork, savings: fullSavings, allowance: fullAllowance}
}

// refill is called once for each row.
func (e *effort) refill() {
	e.savings = min(e.savings+savingsPerRow, fullSavings)
	e.allowance = min(max(e.allowance, 0)+allowancePerRow, fullAllowance)
}

// surplus returns what the next refill would not have room for. To spend that takes nothing from a later row.
func (e *effort) surplus() int { return e.allowance + allowancePerRow - fullAllowance }

// begin starts an attempt that may spend so much.
func (e *effort) begin(limit int) {
	e.limit = limit
	e.earlier = 0
	e.meter.Reset(limit)
}

// spent returns what the attempt has cost so far.
func (e *effort) spent() int { return max(e.earlier+e.meter.Spent(), 0) }

// forgiveToken takes back the usual cost of the token that was just fed. Nothing is left over for later ones, so a
// long cheap prefix buys no costly mask.
func (e *effort) forgiveToken() { e.setSpent(max(e.spent()-e.perToken, 0)) }

// lend lets the attempt spend more, until the next forgiveToken or repay.
func (e *effort) lend(work int) { e.setSpent(e.spent() - work) }

// repay ends a loan, and takes back what was not used of it.
func (e *effort) repay() { e.setSpent(e.spent()) }

func (e *effort) setSpent(work int) {
	e.earlier = work
	e.meter.Reset(e.limit - work)
}
