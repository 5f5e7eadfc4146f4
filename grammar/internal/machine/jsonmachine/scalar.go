package jsonmachine

import (
	"slices"
	"unsafe"

	"logitgate/grammar/internal/store/leaf"
)

// A scalar is one way of reading the key or scalar in progress.
type scalar struct {
	lexeme *lexeme
	other  *scalar // the next way, interned; most texts have only one

	cursor        leaf.Cursor // in a leaf
	lo, hi, depth int32       // or else the literals from lo up to hi, whose first depth bytes are read
}

func (l *lexeme) begin() scalar {
	return scalar{lexeme: l, cursor: l.start, hi: int32(len(l.literals))}
}

// tracksText reports whether the text has to be kept, to be compared with others.
func (w *scalar) tracksText() bool { return w.lexeme.fresh && w.cursor.State != nil }

// complete reports whether the last byte was the scalar's last.
func (w *scalar) complete() bool {
	if w.cursor.State != nil {
		return w.cursor.Closed()
	}
	return int(w.depth) == len(w.lexeme.literals[w.lo]) // no literal is a prefix of another
}

func (t *stepper) stepScalar(s *State, b byte) bool {
	if way := &s.scalar; way.other == nil && !way.tracksText() {
		return t.advance(s.frame, way, b) && (!way.complete() || t.finishScalar(s))
	}
	ways := make([]scalar, 0, 4)
	for way := &s.scalar; way != nil; way = way.other {
		ways = append(ways, *way)
	}
	return t.stepWays(s, ways, b)
}

// stepWays moves each way past a byte, and puts those that survive into s.
func (t *stepper) stepWays(s *State, ways []scalar, b byte) bool {
	t.work.Spend(2 * len(ways))
	alive := ways[:0]
	for i := range ways {
		if t.advance(s.frame, &ways[i], b) {
			alive = append(alive, ways[i])
		}
	}
	alive = t.keepFresh(s, alive, b)
	if len(alive) == 0 {
		return false
	}
	if alive[0].complete() {
		return t.finishWays(s, alive)
	}
	var other *scalar
	for _, way := range slices.Backward(alive[1:]) {
		way.other = other
		other = t.scalars.Find(way)
		if other == nil {
			kept := way
			other = t.scalars.Keep(t.account, way, &kept, 2*int(unsafe.Sizeof(way)))
		}
	}
	s.scalar = alive[0]
	s.scalar.other = other
	return true
}

func (t *stepper) advance(f *frame, way *scalar, b byte) (ok bool) {
	if way.cursor.State != nil {
		way.cursor, ok = t.Leaves.Step(way.cursor, b)
		return ok
	}
	literals := way.lexeme.literals
	way.lo = firstFrom(literals, way.lo, way.hi, way.depth, int(b))
	way.hi = firstFrom(literals, way.lo, way.hi, way.depth, int(b)+1)
	way.depth++
	return t.anyLiteral(f, way.lexeme, way.lo, way.hi)
}

// firstFrom returns the first of the sorted texts from lo up to hi whose byte at depth is at least b, or hi.
func firstFrom(texts []string, lo, hi, depth int32, b int) int32 {
	for lo < hi {
		if middle := (lo + hi) >> 1; int(texts[middle][depth]) < b {
			lo = middle + 1
		} else {
			hi = middle
		}
	}
	return lo
}

// anyLiteral reports whether one of a range of literals may come in the frame.
func (t *stepper) anyLiteral(f *frame, l *lexeme, lo, hi int32) bool {
	if l.choice == nil {
		return t.nextKeys(f).anyIn(lo, hi)
	}
	if !l.fresh {
		return lo < hi
	}
	return slices.ContainsFunc(l.literals[lo:hi], func(literal string) bool { return !t.isUsed(f, literal) })
}

func (t *stepper) finishScalar(s *State) bool {
	ways := make([]scalar, 0, 4)
	for way := &s.scalar; way != nil; way = way.other {
		if way.cursor.State == nil || way.cursor.Accepting() {
			ways = append(ways, *way)
		}
	}
	return len(ways) > 0 && t.finishWays(s, ways)
}

// finishWays ends the key or scalar that the ways have read, and keeps the threads that one of them satisfies.
func (t *stepper) finishWays(s *State, ways []scalar) bool {
	f := s.frame
	if s.phase == inKey && ways[0].cursor.State == nil {
		return t.enter(s, t.afterNamedKey(f, ways[0].lo), afterKey)
	}
	readers := make([]*lexeme, 0, 4)
	choices := make([]*choice, 0, 4)
	used := f.used
	for _, way := range ways {
		if way.lexeme.fresh {
			next, ok := t.use(s, &way)
			if !ok {
				continue
			}
			used = next
		}
		readers = append(readers, way.lexeme)
		choices = append(choices, way.lexeme.choice)
	}
	if s.phase == inKey {
		return t.enter(s, t.afterFreeKey(f, readers, used), afterKey)
	}
	return t.enter(s, t.survivors(f, choices, used), afterValue)
}
