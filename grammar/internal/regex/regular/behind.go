package regular

// This file makes lookbehind a matter of derivatives. A lookbehind holds the strings that may come before it, such as
// .*- for (?<=-). Each character that is read derives that expression too, wherever in the state it stands. So it always
// says what may still come before it, and the lookbehind holds if that may be no text at all.

// Behind returns the assertion that all that has been read matches e, or, if matches is false, that it does not.
func (s *Store) Behind(e *Expr, matches bool) *Expr {
	s.lock()
	defer s.unlock()
	return s.behind(e, matches)
}

func (s *Store) behind(e *Expr, matches bool) *Expr {
	isSettled := e == s.anything || e == s.nothing
	switch {
	case isSettled && matches == (e == s.anything):
		return s.empty
	case isSettled:
		return s.nothing
	case matches:
		return s.intern(form{op: opBehind, head: e, min: 1})
	}
	return s.intern(form{op: opBehind, head: e})
}

// A catchingUp derives the lookbehinds in an expression by one character.
type catchingUp struct {
	*Store
	previous context
	c        rune
	done     map[*Expr]*Expr
}

// catchUp returns a derivative of the state by c, with its lookbehinds derived too.
func (s *Store) catchUp(derivative, state *Expr, c rune) *Expr {
	if !derivative.has(seesBehind) {
		return derivative
	}
	u := catchingUp{Store: s, previous: atStart, c: c, done: map[*Expr]*Expr{}}
	if state.op == opAfter {
		u.previous = context(state.min)
	}
	return u.rewrite(derivative)
}

func (u *catchingUp) rewrite(e *Expr) *Expr {
	if !e.has(seesBehind) || u.spent() {
		return e
	}
	u.work += lookupWork
	if u.done[e] == nil {
		u.done[e] = u.rewriteForm(e)
	}
	return u.done[e]
}

func (u *catchingUp) rewriteForm(e *Expr) *Expr {
	switch e.op {
	case opConcat:
		return u.concat(u.rewrite(e.head), u.rewrite(e.tail))
	case opRepeat:
		return u.repeat(u.rewrite(e.head), e.min, e.max)
	case opOr:
		return u.or(u.rewriteAll(e.subs)...)
	case opAnd:
		return u.and(u.rewriteAll(e.subs)...)
	case opNot:
		return u.not(u.rewrite(e.head))
	case opLook:
		return u.look(u.rewrite(e.head))
	}
	return u.behind(u.rewrite(u.derive(e.head, u.previous, u.c)), e.min == 1)
}

func (u *catchingUp) rewriteAll(exprs []*Expr) []*Expr {
	rewritten := make([]*Expr, len(exprs))
	for i, e := range exprs {
		rewritten[i] = u.rewrite(e)
	}
	return rewritten
}

// meetBehind refines a partition by the characters that the lookbehinds in e tell apart.
func (s *Store) meetBehind(p *partition, e *Expr, seen map[*Expr]bool) *partition {
	if e == nil || !e.has(seesBehind) || seen[e] || s.spent() {
		return p
	}
	s.work += lookupWork
	seen[e] = true
	if e.op == opBehind {
		p = s.meet(p, s.alphabet(e.head))
	}
	for _, sub := range e.subs {
		p = s.meetBehind(p, sub, seen)
	}
	return s.meetBehind(s.meetBehind(p, e.head, seen), e.tail, seen)
}
