package regular

import (
	"cmp"
	"slices"
)

// maxFusionTries is how many earlier choices of its shape a choice is compared with. Fusing only saves states, so it
// may give up before it turns quadratic.
const maxFusionTries = 8

// flatten lists the operands of an associative, commutative and idempotent operator, in order and without its unit.
func (s *Store) flatten(op operator, unit *Expr, operands []*Expr) []*Expr {
	flat := make([]*Expr, 0, len(operands))
	for _, e := range operands {
		if e.op == op {
			flat = append(flat, e.subs...)
		} else if e != unit {
			flat = append(flat, e)
		}
	}
	s.work += sortWork * len(flat)
	return ordered(flat)
}

func ordered(set []*Expr) []*Expr {
	slices.SortFunc(set, byShape)
	return slices.Compact(set)
}

func byShape(a, b *Expr) int {
	if a.shape != b.shape {
		return cmp.Compare(a.shape, b.shape)
	}
	return cmp.Compare(a.id, b.id)
}

// holdsOpposites reports whether an ordered set holds some expression and its complement.
func holdsOpposites(set []*Expr) bool {
	for _, e := range set {
		if e.op == opNot {
			if _, found := slices.BinarySearchFunc(set, e.head, byShape); found {
				return true
			}
		}
	}
	return false
}

func (s *Store) and(conditions ...*Expr) *Expr {
	if slices.Contains(conditions, s.nothing) {
		return s.nothing
	}
	set := s.flatten(opAnd, s.anything, conditions)
	switch {
	case len(set) == 0:
		return s.anything
	case len(set) == 1:
		return set[0]
	case holdsOpposites(set):
		return s.nothing
	case slices.Contains(set, s.empty) && !slices.ContainsFunc(set, func(e *Expr) bool { return e.has(seesBehind) }):
		// Only the empty string can match, and it does where all the conditions accept it. For a lookbehind that is yet to be seen.
		final := anywhere
		for _, e := range set {
			final &= e.final
		}
		switch final {
		case 0:
			return s.nothing
		case anywhere:
			return s.empty
		}
	}
	return s.intern(form{op: opAnd, subs: set})
}

func (s *Store) or(choices ...*Expr) *Expr {
	switch len(choices) {
	case 0:
		return s.nothing
	case 1:
		return choices[0]
	}
	set := s.flatten(opOr, s.nothing, choices)
	if slices.Contains(set, s.anything) || holdsOpposites(set) {
		return s.anything
	}
	// Empty adds nothing to a choice that matches the empty string too.
	if slices.ContainsFunc(set, func(e *Expr) bool { return e != s.empty && e.has(isSkippable) }) {
		set = slices.DeleteFunc(set, func(e *Expr) bool { return e == s.empty })
	}
	size := len(set)
	set = s.fuseClasses(s.fuseCounts(set))
	switch {
	case len(set) < size:
		return s.or(set...) // what was fused may be out of order, or fuse again
	case len(set) == 0:
		return s.nothing
	case len(set) == 1:
		return set[0]
	}
	return s.intern(form{op: opOr, subs: set})
}

// fuseClasses replaces the classes among choices by their union.
func (s *Store) fuseClasses(choices []*Expr) []*Expr {
	isClass := func(e *Expr) bool { return e.op == opClass }
	first := slices.IndexFunc(choices, isClass)
	if first < 0 || !slices.ContainsFunc(choices[first+1:], isClass) {
		return choices
	}
	var union []Range
	for _, e := range choices {
		union = append(union, e.ranges...)
	}
	return append(slices.DeleteFunc(choices, isClass), s.class(union))
}

// fuseCounts fuses ordered choices that differ only in their counts. Without it, a repeat whose body can end in
// several places would leave one choice for each count that it may have reached.
func (s *Store) fuseCounts(choices []*Expr) []*Expr {
	kept := choices[:0]
	for _, e := range choices {
		if !s.fuseIntoLast(kept, e) {
			kept = append(kept, e)
		}
	}
	return kept
}

// fuseIntoLast replaces one of the last choices by its union with e, and reports whether it could.
func (s *Store) fuseIntoLast(choices []*Expr, e *Expr) bool {
	first := max(0, len(choices)-maxFusionTries)
	for i := len(choices) - 1; i >= first && choices[i].shape == e.shape; i-- {
		if fused := s.fuse(choices[i], e); fused != nil {
			choices[i] = fused
			return true
		}
	}
	return false
}

// fuse returns the union of a and b as one concatenation, or nil. There is one if either includes the other factor by
// factor, or if they differ in one count whose ranges touch: x{1,2}y | x{3,4}y is x{1,4}y.
func (s *Store) fuse(a, b *Expr) *Expr {
	d, ok := s.compareCounts(a, b)
	switch {
	case !ok:
		return nil
	case d.aIncludesB:
		return a
	case d.bIncludesA:
		return b
	case d.factors > 1 || !d.touch:
		return nil
	}
	aHead, tail := d.inA.split()
	bHead, _ := d.inB.split()
	body, aMin, aMax := aHead.counted()
	_, bMin, bMax := bHead.counted()
	fused := s.repeat(body, min(aMin, bMin), max(aMax, bMax))
	if tail != nil {
		fused = s.concat(fused, tail)
	}
	var prefix []*Expr
	for x := a; x != d.inA; x = x.tail {
		prefix = append(prefix, x.head)
	}
	for _, factor := range slices.Backward(prefix) {
		fused = s.concat(factor, fused)
	}
	return fused
}

// A countDifference is how two concatenations of the same bodies differ in their counts.
type countDifference struct {
	aIncludesB, bIncludesA bool
	factors                int // how many differ

	// These are of the last factor that differs.
	touch    bool  // its two ranges of counts leave no gap between them
	inA, inB *Expr // the suffixes that begin with it
}

// compareCounts goes through a and b factor by factor. It fails if they differ in more than counts.
func (s *Store) compareCounts(a, b *Expr) (d countDifference, ok bool) {
	d = countDifference{aIncludesB: true, bIncludesA: true}
	for a != b {
		if a == nil || b == nil {
			return d, false
		}
		s.work++
		aHead, aTail := a.split()
		bHead, bTail := b.split()
		if aHead != bHead {
			aBody, aMin, aMax := aHead.counted()
			bBody, bMin, bMax := bHead.counted()
			if aBody != bBody {
				return d, false
			}
			if aTail == s.anything && bTail == s.anything {
				// Whatever follows may be more rounds.
				aMax = Unbounded
				bMax = Unbounded
			}
			d.aIncludesB = d.aIncludesB && aMin <= bMin && bMax <= aMax
			d.bIncludesA = d.bIncludesA && bMin <= aMin && aMax <= bMax
			d.factors++
			d.touch = aMin-1 <= bMax && bMin-1 <= aMax
			d.inA = a
			d.inB = b
		}
		a = aTail
		b = bTail
	}
	return d, true
}
