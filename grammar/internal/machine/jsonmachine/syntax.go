package jsonmachine

import "logitgate/grammar/internal/store/work"

// This file tells where in JSON's syntax a state stands, whatever its schema allows there.

// Nesting returns the number of open arrays and objects.
func (s *State) Nesting() int { return s.frame.depth }

// InKey reports whether the state is between the quotes of a key.
func (s *State) InKey() bool { return s.phase == inKey }

// InValue reports whether a string, number, true, false or null has begun as a value, and not ended.
func (s *State) InValue() bool { return s.phase == inValue }

// InNumber reports whether a number has begun. It ends only at the first byte that is no part of it.
func (s *State) InNumber() bool { return s.reading.inNumber() }

// EndsNumber reports whether b would be the first byte after a number.
func (s *State) EndsNumber(b byte) bool { return s.InNumber() && !numberBytes.Has(b) }

// AwaitsValue reports whether JSON lets a value begin here.
func (s *State) AwaitsValue() bool {
	return s.phase == beforeValue || s.phase == opened && s.frame.isArray()
}

// Ended reports whether the outermost value is over, so that only blanks can follow.
func (s *State) Ended() bool { return s.phase == afterValue && s.frame.isRoot() }

// Stub returns a short start of a JSON text that ends at the same kind of position as s, in the same kind of
// container. All states within an object's string value, for example, have the stub {"":". An unfinished
// escape is left out.
func (s *State) Stub() string {
	toValue := `{"":` // from the start of the innermost container to that of a value in it
	switch {
	case s.frame.isRoot():
		toValue = ""
	case s.frame.isArray():
		toValue = "[1,"
	}
	switch s.phase {
	case opened:
		return toValue[:1]
	case beforeKey:
		return `{"":1,`
	case inKey:
		return `{"`
	case afterKey:
		return `{""`
	case beforeValue:
		return toValue
	case inValue:
		return toValue + s.valueStub()
	}
	return toValue + `""`
}

// valueStub returns the part of Stub that stands for the value in progress.
func (s *State) valueStub() string {
	if s.InNumber() {
		return "1"
	}
	if r := &s.reading; !r.inLeaf() && r.lexeme.literals[r.lo][0] != '"' {
		return r.lexeme.literals[r.lo][:r.offset] // the start of true, false or null
	}
	return `"`
}

// Skim moves s past a byte by JSON's punctuation alone, and reports whether that allows it. If not, s is
// undefined. The machine must be one for every value. Skim lifts the narrowings that such a machine still has:
// blanks have no limit, keys may repeat, and the bytes of a number or of a character beyond ASCII are not checked.
func (m *Machine) Skim(s *State, b byte) (ok bool) {
	// The machine sees a harmless byte in place of each that it would be strict about.
	switch {
	case s.InNumber() && numberBytes.Has(b):
		return true
	case s.AwaitsValue() && b == '-':
		b = '1'
	case s.InString() && b >= 0x80:
		b = 'x'
	case s.InString() && (b == 'd' || b == 'D'):
		b = 'c' // so that no \u escape is a surrogate
	}
	s.blanks = MaxBlanks
	if s.phase == inKey {
		s.text = uniqueText{anonymous: true}
	}
	defer work.Recover(new(error))
	t := stepper{Machine: m, work: work.PerStep}
	return t.step(s, b)
}
