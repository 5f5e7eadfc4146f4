package jsonmachine

import (
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// A stepper moves states of one machine, for the length of one call. Its methods that take a *State and return
// a bool change the state in place, and report whether a valid value can still come of it. If not, the state is
// undefined. Any method may panic with work.Exhausted.
type stepper struct {
	*Machine
	work work.Budget

	// unsure is set when an answer depended on what an anonymous text was, and so may be wrong.
	unsure bool
	// spare is where a large frame gathers its threads. A budget tries every key, and each would leave a list behind.
	spare []thread
}

// settle is deferred by a call whose stepper began with the caller's budget, to give back what is left.
func (t *stepper) settle(budget *work.Budget) { *budget = min(*budget, t.work) }

// lend calls back a caller, who charges the budget that the stepper began with.
func (t *stepper) lend(budget *work.Budget, yield func(State), s State) {
	t.settle(budget)
	yield(s)
	t.work = *budget
}

var (
	blankBytes   = trie.SetOf(leaf.Blanks)
	scalarStarts = trie.SetOf(`"-0123456789tfn`)
	numberBytes  = trie.SetOf(leaf.NumberBytes)
)

func (t *stepper) feed(s *State, text []byte) bool {
	for _, b := range text {
		if !t.step(s, b) {
			return false
		}
	}
	return true
}

// step moves s past one byte.
func (t *stepper) step(s *State, b byte) bool {
	t.work.Spend(2)
	if !s.inGap() {
		if !s.InNumber() || numberBytes.Has(b) {
			return t.stepScalar(s, b)
		}
		// A number has no closing byte, so b ends it and is then read in the gap that follows.
		if !t.finishScalar(s) {
			return false
		}
	}
	if s.needsSpace {
		s.needsSpace = false
		return b == ' '
	}
	if blankBytes.Has(b) {
		s.blanks--
		return s.blanks >= 0
	}
	f := s.frame
	switch {
	case s.phase == afterKey:
		return b == ':' && t.enterGapAfterSeparator(s, f, beforeValue)
	case s.phase == beforeValue:
		return t.startValue(s, f, b)
	case f.isRoot(): // the whole value is over
		return false
	case s.phase != beforeKey && (b == ']' || b == '}'):
		matchesOpener := f.isArray() == (b == ']')
		return matchesOpener && t.enterGap(s, t.follow(f, closeContainer), afterValue)
	case s.phase == afterValue && f.isArray():
		return b == ',' && t.enterGapAfterSeparator(s, t.follow(f, nextItem), beforeValue)
	case s.phase == afterValue: // a comma with no key left would be a dead end
		return b == ',' && t.hasNextKey(f) && t.enterGapAfterSeparator(s, f, beforeKey)
	case f.isArray(): // its first item
		return t.startValue(s, t.follow(f, nextItem), b)
	}
	return b == '"' && t.startKey(s, f)
}

// enterGap moves s to the start of a gap in f, and reports whether f is a frame and not noFrame.
func (m *Machine) enterGap(s *State, f *frame, p phase) bool {
	*s = State{frame: f, phase: p, blanks: m.blanksIn(f)}
	return f != noFrame
}

// enterGapAfterSeparator is enterGap after a comma or a colon.
func (m *Machine) enterGapAfterSeparator(s *State, f *frame, p phase) bool {
	ok := m.enterGap(s, f, p)
	s.needsSpace = m.spacing == Spaced
	return ok
}

// blanksIn returns how many blanks a gap of the frame may have.
func (m *Machine) blanksIn(f *frame) int32 {
	if m.spacing != Flexible || f.parent == nil && m.embedded {
		return 0
	}
	return int32(min(MaxOuterBlanks+blanksPerLevel*f.depth, MaxBlanks))
}

// startValue reads b as the first byte of a value that f expects.
func (t *stepper) startValue(s *State, f *frame, b byte) bool {
	switch {
	case !f.starts.Has(b):
		return false
	case f.depth >= MaxNesting && (b == '[' || b == '{') && canDoWithoutContainer(s, f):
		return false
	case b == '[':
		return t.enterGap(s, t.follow(f, openArray), opened)
	case b == '{':
		return t.enterGap(s, t.follow(f, openObject), opened)
	}
	readings := make([]reading, 0, 4)
	t.work.Spend(len(f.pending) / 2)
	for _, e := range f.pending {
		if e.starts.Has(b) {
			for _, l := range t.lexemesOf(e) {
				readings = append(readings, l.begin())
			}
		}
	}
	*s = State{frame: f, phase: inValue}
	return t.stepReadings(s, readings, b)
}

// canDoWithoutContainer reports whether s, which is about to begin a value that f expects, can go on with a scalar or
// close its array. Only then is it no dead end to refuse an opening bracket.
func canDoWithoutContainer(s *State, f *frame) bool {
	if f.awaitsUnique() || f.draft.mayRepeat() {
		return false // what else can come may be taken
	}
	return f.starts.Intersects(&scalarStarts) || s.phase == opened && s.frame.canClose()
}

// startKey reads the opening quote of a key. The reading of the named keys is the first for as long as it lives.
func (t *stepper) startKey(s *State, f *frame) bool {
	readings := make([]reading, 0, 4)
	readings = append(readings, f.table.named.begin())
	for _, l := range t.nextKeys(f).free {
		readings = append(readings, l.begin())
	}
	*s = State{frame: f, phase: inKey}
	return t.stepReadings(s, readings, '"')
}

// nextBytes returns a superset of the bytes that step accepts in a gap, blanks aside.
func (t *stepper) nextBytes(s *State) (set trie.ByteSet) {
	f := s.frame
	switch {
	case s.needsSpace:
		set.Add(' ')
	case s.phase == afterKey:
		set.Add(':')
	case s.phase == beforeValue:
		set = f.starts
	case f.isRoot(): // nothing follows the whole value
	case f.isArray() && s.phase == opened:
		set = t.follow(f, nextItem).starts
		set.Add(']')
	case f.isArray():
		set.Add(',')
		set.Add(']')
	case s.phase == afterValue:
		set.Add(',')
		set.Add('}')
	default:
		set.Add('"')
		set.Add('}')
	}
	return set
}
