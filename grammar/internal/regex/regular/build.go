package regular

import "slices"

// Nothing returns the expression that matches no string.
func (s *Store) Nothing() *Expr { return s.nothing }

// Empty returns the expression that matches the empty string.
func (s *Store) Empty() *Expr { return s.empty }

// Anything returns the expression that matches every string.
func (s *Store) Anything() *Expr { return s.anything }

// Concat returns the expression for each of parts in turn.
func (s *Store) Concat(parts ...*Expr) *Expr {
	e := s.empty
	for _, part := range slices.Backward(parts) {
		e = s.concatPair(part, e)
	}
	return e
}

// concatPair takes the mutex for one part, since each is copied and may be long.
func (s *Store) concatPair(a, b *Expr) *Expr {
	s.lock()
	defer s.unlock()
	return s.concat(a, b)
}

// Or returns the expression for the strings that match any of choices.
func (s *Store) Or(choices ...*Expr) *Expr {
	s.lock()
	defer s.unlock()
	return s.or(choices...)
}

// And returns the expression for the strings that match all of conditions. If they hold assertions, the result stands
// for whole strings and must not be concatenated or repeated.
func (s *Store) And(conditions ...*Expr) *Expr {
	s.lock()
	defer s.unlock()
	return s.and(conditions...)
}

// Not returns the expression for the strings that do not match e. Assertions limit it as they do And.
func (s *Store) Not(e *Expr) *Expr {
	s.lock()
	defer s.unlock()
	return s.not(e)
}

// Repeat returns the expression for e, least to most times. The count is kept as a number, never unrolled.
func (s *Store) Repeat(e *Expr, least, most int) *Expr {
	if least > most {
		return s.nothing
	}
	s.lock()
	defer s.unlock()
	return s.repeat(e, clamp(least), clamp(most))
}

// AtMost returns the expression for the strings of e that have at most so many characters.
func (s *Store) AtMost(e *Expr, most int) *Expr {
	if body, lo, hi := e.counted(); body.op == opClass { // it stays plain, and its count can be lifted
		return s.Repeat(body, int(lo), min(int(hi), most))
	}
	return s.And(e, s.Repeat(s.anyChar, 0, most))
}

// Look returns the assertion that all the rest of the string matches e. Look(Empty) is the end of the string.
func (s *Store) Look(e *Expr) *Expr {
	s.lock()
	defer s.unlock()
	return s.look(e)
}

// Start returns the assertion that nothing has been read.
func (s *Store) Start() *Expr {
	s.lock()
	defer s.unlock()
	return s.intern(form{op: opStart})
}

// Boundary returns the assertion that an ASCII word starts or ends here, or, if present is false, that none does.
func (s *Store) Boundary(present bool) *Expr {
	s.lock()
	defer s.unlock()
	if present {
		return s.intern(form{op: opBoundary, min: 1})
	}
	return s.intern(form{op: opBoundary})
}

// LiftLength splits a counted class into the class under a star and its bounds, which a caller can count more cheaply
// than an automaton can. Any other expression comes back as it is, with no bounds.
func (s *Store) LiftLength(e *Expr) (loop *Expr, least, most int) {
	body, lo, hi := e.counted()
	if body.op != opClass || e.IsLoop() {
		return e, 0, Unbounded
	}
	return s.Repeat(body, 0, Unbounded), int(lo), int(hi)
}

func clamp(n int) int32 { return int32(min(max(n, 0), Unbounded)) }

// counted views any expression as a repeat.
func (e *Expr) counted() (body *Expr, least, most int32) {
	if e.op == opRepeat {
		return e.head, e.min, e.max
	}
	return e, 1, 1
}

// concat keeps concatenations nested to the right, so that equal ones have one form. Like the other builders in
// lower case, it expects the caller to hold the mutex.
func (s *Store) concat(a, b *Expr) *Expr {
	switch {
	case a == s.nothing || b == s.nothing:
		return s.nothing
	case a == s.empty:
		return b
	case b == s.empty:
		return a
	}
	factors := make([]*Expr, 0, 16)
	for a != nil {
		var head *Expr
		head, a = a.split()
		factors = append(factors, head)
	}
	for _, factor := range slices.Backward(factors) {
		b = s.prepend(factor, b)
	}
	return b
}

// prepend concatenates one factor and an expression that is not Empty, fusing the factors that meet where it can.
func (s *Store) prepend(factor, e *Expr) *Expr {
	if e == s.nothing {
		return e
	}
	next, rest := e.split()
	if rest == nil {
		rest = s.empty
	}
	switch {
	case next == s.anything && factor.has(isSkippable): // x? .* is .*
		return e
	case factor == s.anything && next.has(isSkippable): // .* x? is .*
		return s.concat(factor, rest)
	case next == s.anything && factor.op == opRepeat && factor.max > factor.min: // x{2,5} .* is x{2} .*
		return s.concat(s.repeat(factor.head, factor.min, factor.min), e)
	case factor == s.anything && next.op == opRepeat && next.max > next.min: // .* x{2,5} is .* x{2}
		return s.concat(factor, s.concat(s.repeat(next.head, next.min, next.min), rest))
	case factor.op == opLook && next.op == opLook: // two assertions about the same rest are one
		return s.concat(s.look(s.and(factor.head, next.head)), rest)
	case factor.op == opRepeat && next.op == opRepeat && factor.head == next.head: // x{1,2} x{3,4} is x{4,6}
		least, most := sum(factor.min, next.min), sum(factor.max, next.max)
		overflows := least == Unbounded || most == Unbounded && max(factor.max, next.max) < Unbounded
		if !overflows {
			return s.concat(s.repeat(factor.head, least, most), rest)
		}
	}
	return s.intern(form{op: opConcat, head: factor, tail: e})
}

func (s *Store) repeat(e *Expr, least, most int32) *Expr {
	if e.has(isSkippable) {
		least = 0 // the required rounds can all be empty
	}
	switch {
	case most == 0 || e == s.empty || e == s.nothing && least == 0:
		return s.empty
	case e == s.nothing || most == 1 && (least == 1 || e.has(isSkippable)):
		return e
	case e.op == opRepeat:
		// A repeat of a repeat is one repeat if its counts leave no gap: (x{2,3}){1,2} is x{2,6},
		// but (x{3,4}){1,2} lacks x{5}.
		lo, hi := product(e.min, least), product(e.max, most)
		gapless := least == most || int64(lo)+int64(e.min) <= int64(product(e.max, least))+1
		overflows := lo == Unbounded || hi == Unbounded && max(e.max, most) < Unbounded
		if gapless && !overflows {
			return s.repeat(e.head, lo, hi)
		}
	}
	return s.intern(form{op: opRepeat, head: e, min: least, max: most})
}

func (s *Store) not(e *Expr) *Expr {
	switch {
	case e == s.nothing:
		return s.anything
	case e == s.anything:
		return s.nothing
	case e == s.empty:
		return s.repeat(s.anyChar, 1, Unbounded)
	case e.op == opNot:
		return e.head
	}
	return s.intern(form{op: opNot, head: e})
}

func (s *Store) look(e *Expr) *Expr {
	switch e {
	case s.nothing:
		return s.nothing
	case s.anything:
		return s.empty
	}
	return s.intern(form{op: opLook, head: e})
}
