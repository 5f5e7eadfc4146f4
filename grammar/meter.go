package grammar

import "logitgate/grammar/internal/store/work"

// Work is counted in units of about 10 ns of one core, and never read from a clock, so a busy machine gives the
// same results as an idle one.
const (
	// StepWork is a limit for one output in one step of a batch: about 25 ms.
	StepWork = work.PerStep
	// CallWork is the limit of each call on a matcher that has no meter: about a quarter of a second.
	CallWork = work.PerCall
)

// A Meter is a limit on work that many calls share; see Matcher.Metered. It is for one goroutine at a time.
// The zero value has nothing left.
type Meter struct {
	limit int
	left  work.Budget
}

// Reset gives the meter so many units, and forgets what was spent.
func (m *Meter) Reset(limit int) { *m = Meter{limit, work.Budget(limit)} }

// Spent returns the units that were charged since Reset. Once the limit is passed, it is one more than that.
func (m *Meter) Spent() int { return m.limit - int(max(m.left, -1)) }

// Err returns ErrWorkBudget if the limit has been passed, and otherwise nil.
func (m *Meter) Err() error {
	if m.left < 0 {
		return ErrWorkBudget
	}
	return nil
}

// Metered returns m with a meter, or with none if that is nil. All that m does is then charged to the meter, and so
// is all that the matchers and positions which come of m do. Together they are for one goroutine at a time.
//
// A call that passes the limit fails with ErrWorkBudget. One that returns no error, such as AfterText, says no
// instead, and Meter.Err tells that apart from a real no. The work that was finished is remembered, so the same call
// gets further once the meter is reset.
func (m Matcher) Metered(meter *Meter) Matcher {
	m.effort = nil
	if meter != nil {
		m.effort = &meter.left
	}
	return m
}

// exhausted reports whether the matcher has a meter whose limit is passed.
func (m *Matcher) exhausted() bool { return m.effort != nil && *m.effort < 0 }

// Bytes returns about how much memory the position keeps alive, apart from its grammar: its open containers and
// rules, and the texts that must not repeat. Positions of one output share most of that, so count only the latest.
// Its cost does not grow with the output.
func (m Matcher) Bytes() int64 { return m.grammar.machine.bytes(m.state) }

// largePosition is the size from which a position is worth counting once its output has ended.
const largePosition = 1 << 20

// Retire is for a caller that has counted Bytes, and now drops the output. What the grammar remembers may keep the
// position alive, so from here on it counts against the compiler's budget. The matcher stays valid.
func (m Matcher) Retire() {
	if bytes := m.Bytes(); bytes >= largePosition {
		m.grammar.machine.Charge(bytes)
	}
}
