package jsonmachine

import (
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// A stepper moves states of one machine, for the length of one call.
type stepper struct {
	*Machine
	work work.Budget

	// unsure is set when an answer depended on the text of an anonymous key or item, and may be wrong.
	unsure bool
}

var (
	blankBytes  = trie.SetOf(leaf.Blanks)
	numberBytes = trie.SetOf(leaf.NumberBytes)
)

// enter moves s to a gap between JSON's tokens, and reports whether the frame is a real one.
func (m *Machine) enter(s *State, f *frame, p phase) bool {
	*s = State{frame: f, phase: p, blanks: m.blanksIn(f)}
	return f != noFrame
}

// blanksIn returns how many blanks a gap of the frame may have.
func (m *Machine) blanksIn(f *frame) int32 {
	if m.spacing != Flexible || f.parent == nil && m.embedded {
		return 0
	}
	return int32(min(MaxOuterBlanks+blanksPerLevel*f.depth, MaxBlanks))
}

func (m *Machine) afterSeparator(s *State, f *frame, p phase) bool {
	ok := m.enter(s, f, p)
	s.space = m.spacing == Spaced
	return ok
}

func (t *stepper) feed(s *State, text []byte) bool {
	for _, b := range text {
		if !t.step(s, b) {
			return false
		}
	}
	return true
}

// step moves s past a byte, and reports whether a valid value can still come of it. If not, s is spoiled.
func (t *stepper) step(s *State, b byte) bool {
	if s.phase == inKey || s.phase == inValue {
		if s.scalar.cursor.State == nil || !s.scalar.cursor.IsNumber() || numberBytes.Has(b) {
			return t.stepScalar(s, b)
		}
		if !t.finishScalar(s) {
			return false
		}
	}
	if s.space {
		s.space = false
		return b == ' '
	}
	if blankBytes.Has(b) {
		s.blanks--
		return s.blanks >= 0
	}
	f := s.frame
	switch {
	case s.phase == afterKey:
		return b == ':' && t.afterSeparator(s, f, beforeValue)
	case s.phase == beforeValue:
		return t.startValue(s, f, b)
	case f.parent == nil:
		return false
	case s.phase != beforeKey && (b == ']' || b == '}'):
		return f.isArray() == (b == ']') && t.enter(s, t.follow(f, closeContainer), afterValue)
	case s.phase == afterValue && f.isArray():
		return b == ',' && t.afterSeparator(s, t.follow(f, nextItem), beforeValue)
	case s.phase == afterValue:
		return b == ',' && t.nextKeys(f).any && t.afterSeparator(s, f, beforeKey)
	case f.isArray():
		return t.startValue(s, t.follow(f, nextItem), b)
	}
	return b == '"' && t.startKey(s, f)
}

func (t *stepper) startValue(s *State, f *frame, b byte) bool {
	switch {
	case !f.starts.Has(b):
		return false
	case b == '[':
		return t.enter(s, t.follow(f, openArray), opened)
	case b == '{':
		return t.enter(s, t.follow(f, openObject), opened)
	}
	ways := make([]scalar, 0, 4)
	for _, c := range f.pending {
		if c.starts.Has(b) {
			for _, l := range t.lexemesOf(c) {
				ways = append(ways, l.begin())
			}
		}
	}
	*s = State{frame: f, phase: inValue}
	return t.stepWays(s, ways, b)
}

func (t *stepper) startKey(s *State, f *frame) bool {
	ways := append(make([]scalar, 0, 4), f.table.named.begin())
	for _, l := range t.nextKeys(f).free {
		ways = append(ways, l.begin())
	}
	*s = State{frame: f, phase: inKey}
	return t.stepWays(s, ways, '"')
}

// nextBytes returns a superset of the bytes that step accepts in a gap, blanks aside.
func (t *stepper) nextBytes(s *State) (set trie.ByteSet) {
	f := s.frame
	switch {
	case s.space:
		set.Add(' ')
	case s.phase == afterKey:
		set.Add(':')
	case s.phase == beforeValue:
		set = f.starts
	case f.parent == nil:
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
