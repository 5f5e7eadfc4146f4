package regular

// A row is a state's derivative by each block of its alphabet, dead or alive.
type row struct {
	alphabet *partition
	next     []*Expr
	work     int // what it took to make
}

// after returns the derivative by a character.
func (r *row) after(c rune) *Expr {
	span := search(r.alphabet.spans, c)
	return r.next[r.alphabet.blockOf[span]]
}

// An Edge leads to Next on any character from Lo to Hi.
type Edge struct {
	Lo, Hi rune
	Next   *Expr
}

// Edges returns the edges from e to live states, sorted and merged. The caller must not change them. The state is a
// proved expression or a derivative of one.
func (s *Store) Edges(e *Expr) []Edge {
	s.rowInSlices(e, Unlimited)
	edges, _ := s.EdgesWithin(e, Unlimited)
	return edges
}

// EdgesWithin is Edges with an allowance of steps. If it takes more than that, the edges are of no use, and the next
// call goes on from where this one stopped.
func (s *Store) EdgesWithin(e *Expr, allowance int) (edges []Edge, steps int) {
	if known := e.edges.Load(); known != nil {
		return *known, 0
	}
	s.lock()
	defer s.unlock()
	r, steps := s.expandWithin(e, allowance)
	if r == nil {
		return nil, steps
	}
	edges = make([]Edge, 0, len(r.alphabet.spans))
	for i, span := range r.alphabet.spans {
		next := r.next[r.alphabet.blockOf[i]]
		last := len(edges) - 1
		extendsLast := last >= 0 && edges[last].Next == next && edges[last].Hi+1 == span.Lo
		if extendsLast {
			edges[last].Hi = span.Hi
		} else if next.Fits(0, Unbounded) {
			edges = append(edges, Edge{span.Lo, span.Hi, next})
		}
	}
	e.edges.Store(new(edges))
	s.cached(e, 24+16*cap(edges))
	return edges, steps + 2*cap(edges)
}

// Matches reports whether e matches all of text. It needs no proof.
func (s *Store) Matches(e *Expr, text string) bool {
	s.Charge(len(text))
	for _, c := range text {
		if e == s.nothing || e == s.anything {
			break
		}
		e = s.rowInSlices(e, Unlimited).after(c)
	}
	return e.Accepts()
}

// MatchesWithin is Matches with an allowance of steps. If it takes more than that, the answer is of no use.
func (s *Store) MatchesWithin(e *Expr, text string, allowance int) (matches bool, steps int) {
	for _, c := range text {
		if e == s.nothing || e == s.anything {
			break
		}
		r, more := s.rowOf(e, allowance-steps)
		steps += more + 1
		if steps > allowance {
			return false, steps
		}
		e = r.after(c)
	}
	return e.Accepts(), steps
}

// rowOf is expandWithin for callers that do not hold the mutex.
func (s *Store) rowOf(e *Expr, allowance int) (_ *row, steps int) {
	if r := e.row.Load(); r != nil {
		return r, 0
	}
	s.lock()
	defer s.unlock()
	return s.expandWithin(e, allowance)
}

// expand returns the row of e, taken as a whole string's state, or nil once the work limit is passed.
func (s *Store) expand(e *Expr) *row {
	if r := e.row.Load(); r != nil {
		return r
	}
	before := s.work
	r := s.beginRow(e)
	if r == nil {
		return nil
	}
	for _, b := range r.alphabet.blocks[len(r.next):] {
		next := s.catchUp(s.derive(e, atStart, b.sample), e, b.sample)
		if s.spent() {
			r.work += s.work - before
			e.begun = r
			s.cached(e, 8*cap(r.next))
			return nil
		}
		if next.has(seesStart | seesWords) {
			// Its assertions will ask what came before, so the state has to remember that.
			previous := afterOther
			if next.has(seesWords) && s.isWord(b.sample) {
				previous = afterWord
			}
			next = s.intern(form{op: opAfter, head: next, min: int32(previous)})
		}
		r.next = append(r.next, next)
	}
	r.work += s.work - before + creationWork
	// Another goroutine may have made the row during its turn, and a proof may rest on that one.
	e.row.CompareAndSwap(nil, r)
	s.cached(e, 48+8*len(r.next))
	return e.row.Load()
}

// beginRow takes over the unfinished row of e, or makes an empty one. It returns nil once the work limit is passed.
func (s *Store) beginRow(e *Expr) *row {
	if r := e.begun; r != nil {
		e.begun = nil
		return r
	}
	alphabet := s.alphabet(e)
	if e.has(seesWords) {
		alphabet = s.meet(alphabet, s.alphabet(s.wordChar))
	}
	if e.has(seesBehind) {
		alphabet = s.meetBehind(alphabet, e, map[*Expr]bool{})
	}
	if s.spent() {
		return nil
	}
	return &row{alphabet: alphabet, next: make([]*Expr, 0, len(alphabet.blocks))}
}

func (s *Store) isWord(c rune) bool { return contains(s.wordChar.ranges, c) }

// derive returns what may follow c in e.
func (s *Store) derive(e *Expr, previous context, c rune) *Expr {
	base := len(s.terms)
	s.pushTerms(e, previous, c)
	derivative := s.or(s.terms[base:]...)
	clear(s.terms[base:])
	s.terms = s.terms[:base]
	return derivative
}

// deriveOperand is derive for an operand of And, Not or Look. Many states share one, so its row is worth keeping.
func (s *Store) deriveOperand(e *Expr, previous context, c rune) *Expr {
	if e.has(seesStart | seesWords | seesBehind) {
		return s.derive(e, previous, c)
	}
	s.work++
	if r := s.expand(e); r != nil {
		return r.after(c)
	}
	return s.nothing
}

// pushTerms pushes expressions whose union is the derivative of e. Keeping them apart, as Antimirov does, lets equal
// states be recognised.
func (s *Store) pushTerms(e *Expr, previous context, c rune) {
	s.work++
	if s.spent() {
		return
	}
	switch e.op {
	case opClass:
		if contains(e.ranges, c) {
			s.push(s.empty)
		}
	case opWords:
		if rest := e.words.after(c); rest != nil {
			s.push(s.oneOf(rest))
		}
	case opQuote:
		s.push(s.quoteAfter(e.quote, c))
	case opConcat:
		s.visits++
		s.pushConcat(e, previous, c, s.visits)
	case opRepeat:
		s.pushRepeat(e, previous, c)
	case opOr:
		s.visits++
		visit := s.visits
		for _, sub := range e.subs {
			s.pushConcat(sub, previous, c, visit)
		}
	case opAnd:
		conditions := make([]*Expr, 0, 8)
		for _, sub := range e.subs {
			next := s.deriveOperand(sub, previous, c)
			if next == s.nothing {
				return
			}
			conditions = append(conditions, next)
		}
		s.push(s.and(conditions...))
	case opNot:
		s.push(s.not(s.deriveOperand(e.head, previous, c)))
	case opAfter:
		s.pushTerms(e.head, context(e.min), c)
	}
}

func (s *Store) push(term *Expr) {
	if term != s.nothing {
		s.terms = append(s.terms, term)
	}
}

// surround puts each term from base on between an assertion and a tail.
func (s *Store) surround(base int, guard, tail *Expr) {
	for i := base; i < len(s.terms) && !s.spent(); i++ {
		s.terms[i] = s.concat(s.look(guard), s.concat(s.terms[i], tail))
	}
}

// pushConcat is pushTerms for a concatenation. The character goes to the head, or else the head matches no text and
// the character goes to the tail. A head with a lookahead matches no text only on a condition, which is its guard.
// In the notation of Miyazaki and Minamide, d(h·K) = d(h)·K | Look(guard(h))·d(K).
//
// The choices of one union share a visit, so that a suffix that they share is derived once.
func (s *Store) pushConcat(e *Expr, previous context, c rune, visit uint64) {
	for guard := s.anything; guard != s.nothing && e.visit != visit; {
		if guard == s.anything {
			e.visit = visit // only terms with no condition make a later visit needless
		}
		base := len(s.terms)
		head, tail := e.split()
		s.pushTerms(head, previous, c)
		if tail == nil {
			s.surround(base, guard, s.empty)
			return
		}
		s.surround(base, guard, tail)
		guard = s.both(guard, s.guard(head, previous, c))
		e = tail
	}
}

// pushRepeat is pushTerms for a repeat: the character goes to one round, and the other rounds follow.
func (s *Store) pushRepeat(e *Expr, previous context, c rune) {
	base := len(s.terms)
	s.pushTerms(e.head, previous, c)
	end := len(s.terms)
	if end == base {
		return
	}
	if e.min > 1 {
		// Where its assertions let the body match no text, it can use up the required rounds first.
		if guard := s.guard(e.head, previous, c); guard != s.nothing {
			s.terms = append(s.terms, s.terms[base:end]...)
			skipped := s.repeat(e.head, 0, oneFewer(oneFewer(e.max)))
			for i := base; i < end && !s.spent(); i++ {
				s.terms[i] = s.concat(s.look(guard), s.concat(s.terms[i], skipped))
			}
			base = end
		}
	}
	rest := e
	if e.min > 0 || e.max < Unbounded {
		rest = s.repeat(e.head, max(e.min-1, 0), oneFewer(e.max))
	}
	s.surround(base, s.anything, rest)
}

// oneFewer returns an upper bound after one more round.
func oneFewer(most int32) int32 {
	if most == Unbounded {
		return most
	}
	return most - 1
}

// guard returns what must follow c for e to match no text just before c. That is Anything if e always may,
// and Nothing if it never does.
func (s *Store) guard(e *Expr, previous context, c rune) *Expr {
	switch {
	case e.has(isSkippable):
		return s.anything
	case !e.has(mayBeEmpty) || s.spent():
		return s.nothing
	}
	s.work++
	holds := e.final&previous != 0
	switch e.op {
	case opLook:
		return s.deriveOperand(e.head, previous, c)
	case opConcat:
		return s.both(s.guard(e.head, previous, c), s.guard(e.tail, previous, c))
	case opRepeat:
		return s.guard(e.head, previous, c)
	case opOr:
		guards := make([]*Expr, len(e.subs))
		for i, sub := range e.subs {
			guards[i] = s.guard(sub, previous, c)
		}
		return s.or(guards...)
	case opBehind:
		if e.min == 0 {
			return s.not(s.guard(e.head, previous, c))
		}
		return s.guard(e.head, previous, c)
	case opBoundary:
		holds = holds != s.isWord(c) // final treats the end of the string as no word
	}
	if holds {
		return s.anything
	}
	return s.nothing
}

// both returns the intersection of two guards, which are nearly always trivial.
func (s *Store) both(a, b *Expr) *Expr {
	switch {
	case a == s.anything:
		return b
	case b == s.anything:
		return a
	}
	return s.and(a, b)
}
