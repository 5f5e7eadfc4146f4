package jsonmachine

import (
	"slices"
	"unsafe"

	"logitgate/grammar/internal/store/leaf"
)

// A reading is a position in one lexeme that the key or scalar in progress could be. Most texts have only one.
// Where an object names the key "id" and takes free keys too, the text "i has two.
type reading struct {
	lexeme *lexeme
	next   *reading // the state's next reading; interned, so that states can be compared

	// In a leaf, the position is a cursor.
	cursor leaf.Cursor
	// In a list, it is the literals from lo up to hi, which all begin with the offset bytes that have been read.
	lo, hi, offset int32
}

// readingBytes is what an interned reading takes, as a table's key and as its value.
const readingBytes = 2 * int(unsafe.Sizeof(reading{}))

// begin returns the reading before the lexeme's first byte.
func (l *lexeme) begin() reading {
	return reading{lexeme: l, cursor: l.start, hi: int32(len(l.literals))}
}

func (r *reading) inLeaf() bool { return r.cursor.State != nil }

func (r *reading) inNumber() bool { return r.inLeaf() && r.cursor.IsNumber() }

// keepsText reports whether the state must keep the text, to compare it with others. A literal is its own text.
func (r *reading) keepsText() bool { return r.lexeme.unique && r.inLeaf() }

// complete reports whether the last byte was the scalar's last. It is never so for a number.
func (r *reading) complete() bool {
	if r.inLeaf() {
		return r.cursor.Closed()
	}
	return int(r.offset) == len(r.lexeme.literals[r.lo]) // no literal is a prefix of another
}

// stepScalar moves s past a byte of its key or scalar.
func (t *stepper) stepScalar(s *State, b byte) bool {
	if r := &s.reading; r.next == nil && !r.keepsText() { // the usual case, done in place
		if !t.advance(s.frame, r, b) {
			return false
		}
		return !r.complete() || t.finishScalar(s)
	}
	readings := make([]reading, 0, 4)
	for r := &s.reading; r != nil; r = r.next {
		readings = append(readings, *r)
	}
	return t.stepReadings(s, readings, b)
}

// stepReadings moves each reading past a byte, and puts those that survive into s. It overwrites the slice.
func (t *stepper) stepReadings(s *State, readings []reading, b byte) bool {
	t.work.Spend(8 * len(readings))
	alive := readings[:0]
	for i := range readings {
		if t.advance(s.frame, &readings[i], b) {
			alive = append(alive, readings[i])
		}
	}
	alive = t.extendText(s, alive, b)
	if len(alive) == 0 {
		return false
	}
	if alive[0].complete() { // then all are, since they have read the same text
		return t.finishReadings(s, alive)
	}
	// Link the readings from the last, and intern all but the first.
	var next *reading
	for _, r := range slices.Backward(alive[1:]) {
		r.next = next
		t.work.Spend(8)
		next = t.readings.Find(r)
		if next == nil {
			t.work.Spend(80)
			kept := r // only this copy goes on the heap
			next = t.readings.Keep(t.account, r, &kept, readingBytes)
		}
	}
	s.reading = alive[0]
	s.reading.next = next
	return true
}

// advance moves one reading past a byte, and reports whether it can still be finished in the frame.
func (t *stepper) advance(f *frame, r *reading, b byte) (ok bool) {
	if r.inLeaf() {
		r.cursor, ok = t.Leaves.Step(r.cursor, b, &t.work)
		return ok
	}
	literals := r.lexeme.literals
	r.lo = firstFrom(literals, r.lo, r.hi, r.offset, int(b))
	r.hi = firstFrom(literals, r.lo, r.hi, r.offset, int(b)+1)
	r.offset++
	return t.anyLiteral(f, r.lexeme, r.lo, r.hi)
}

// firstFrom returns the first of the sorted texts from lo up to hi whose byte at offset is at least b, or hi.
// Those texts agree before the offset.
func firstFrom(texts []string, lo, hi, offset int32, b int) int32 {
	for lo < hi {
		middle := (lo + hi) >> 1
		if int(texts[middle][offset]) < b {
			lo = middle + 1
		} else {
			hi = middle
		}
	}
	return lo
}

// anyLiteral reports whether one of a lexeme's literals from lo up to hi may come in the frame.
func (t *stepper) anyLiteral(f *frame, l *lexeme, lo, hi int32) bool {
	switch {
	case l.expectation == nil: // the named keys
		return t.anyNamedKey(f, lo, hi)
	case !l.unique:
		return lo < hi
	}
	return slices.ContainsFunc(l.literals[lo:hi], func(literal string) bool { return !t.isRuledOut(f, l, literal) })
}

// finishScalar ends the key or scalar of s, with those of its readings that may end here.
func (t *stepper) finishScalar(s *State) bool {
	readings := make([]reading, 0, 4)
	for r := &s.reading; r != nil; r = r.next {
		t.work.Spend(2)
		if !r.inLeaf() || r.cursor.Accepting() {
			readings = append(readings, *r)
		}
	}
	return len(readings) > 0 && t.finishReadings(s, readings)
}

// finishReadings moves s to the gap after its key or scalar, and keeps the threads that one of the readings satisfies.
func (t *stepper) finishReadings(s *State, readings []reading) bool {
	t.work.Spend(4 * len(readings))
	f := s.frame
	if s.phase == inKey && !readings[0].inLeaf() {
		// A key of the table is never read as a free one. afterNamedKey serves the threads for which it is free.
		return t.enterGap(s, t.afterNamedKey(f, readings[0].lo), afterKey)
	}
	lexemes := make([]*lexeme, 0, 4)
	met := make([]*expectation, 0, 4)
	used, text := f.used, unknownText
	for _, r := range readings {
		if r.lexeme.unique {
			text = t.wholeText(s, &r)
		}
		if r.lexeme.unique && r.lexeme.mustDiffer() {
			withText, ok := t.useText(f, text)
			if !ok {
				continue
			}
			used = withText
		}
		lexemes = append(lexemes, r.lexeme)
		met = append(met, r.lexeme.expectation)
	}
	if s.phase == inKey {
		return t.enterGap(s, t.afterFreeKey(f, lexemes, used, text), afterKey)
	}
	return t.enterGap(s, t.afterValue(f, met, used, t.draftAfterScalar(f.draft, text)), afterValue)
}
