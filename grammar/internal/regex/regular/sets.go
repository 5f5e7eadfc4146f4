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
	case slices.Contains(set, s.empty):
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
	if slices.ContainsFunc(set, func(e *Expr) bool { return e != s.empty && e.has(isSkippable) }) {
		set = slices.DeleteFunc(set, func(e *Expr) bool { return e == s.empty })
	}
	size := len(set)
	set = s.fuseClasses(s.fuseCounts(set))
	switch {
	case len(set) < size:
		return s.or(set...)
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
next:
	for _, e := range choices {
		for i := len(kept) - 1; i >= max(0, len(kept)-maxFusionTries) && kept[i].shape == e.shape; i-- {
			if fused := s.fuse(kept[i], e); fused != nil {
				kept[i] = fused
				continue next
			}
		}
		kept = append(kept, e)
	}
	return kept
}

// fuse returns the union of a and b as one concatenation, or nil. There is one if either holds the other factor by
// factor, or if they differ in one count whose ranges touch.
func (s *Store) fuse(a, b *Expr) *Expr {
	aHolds := true
	bHolds := true
	touch := true
	var differences int
	var atA, atB *Expr // the suffixes at the last difference
	for x, y := a, b; x != y; {
		if x == nil || y == nil {
			return nil
		}
		s.work++
		xHead, xTail := x.split()
		yHead, yTail := y.split()
		if xHead != yHead {
			xBody, xMin, xMax := xHead.counted()
			yBody, yMin, yMax := yHead.counted()
			if xBody != yBody {
				return nil
			}
			if xTail != nil && xTail == yTail && xTail == s.anything {
				xMax = Unbounded
				yMax = Unbounded
			}
			aHolds = aHolds && xMin <= yMin && yMax <= xMax
			bHolds = bHolds && yMin <= xMin && xMax <= yMax
			touch = xMin-1 <= yMax && yMin-1 <= xMax
			differences = differences + 1
			atA = x
			atB = y
		}
		x = xTail
		y = yTail
	}
	switch {
	case aHolds:
		return a
	case bHolds:
		return b
	case differences > 1 || !touch:
		return nil
	}
	aHead, tail := atA.split()
	bHead, _ := atB.split()
	body, aMin, aMax := aHead.counted()
	_, bMin, bMax := bHead.counted()
	fused := s.repeat(body, min(aMin, bMin), max(aMax, bMax))
	if tail != nil {
		fused = s.concat(fused, tail)
	}
	var prefix []*Expr
	for x := a; x != atA; x = x.tail {
		prefix = append(prefix, x.head)
	}
	for _, factor := range slices.Backward(prefix) {
		fused = s.concat(factor, fused)
	}
	return fused
}
