package regular

import "sync/atomic"

// Unbounded is the upper bound of a repeat or a length that has none.
const Unbounded = 1<<31 - 1

// An operator says what an expression matches, in terms of the fields of its form.
type operator uint8

const (
	opNothing  operator = iota
	opEmpty             // the empty string
	opClass             // one character of ranges
	opWords             // one of words
	opQuote             // the rest of a run of chunks that began as quote
	opConcat            // head, which is no concatenation, then tail
	opRepeat            // head, min to max times
	opOr                // any of subs
	opAnd               // all of subs
	opNot               // anything but head
	opLook              // no text; all the rest of the string matches head
	opStart             // no text; at the start of the string
	opBoundary          // no text; at a word boundary if min is 1, and at none if it is 0
	opBehind            // no text; what has been read matched head if min is 1, and did not if it is 0
	opAfter             // head, where the previous character was of the context min
)

// A context is what assertions know of the previous character. Contexts are bits, so that they form sets.
type context uint8

const (
	atStart context = 1 << iota
	afterWord
	afterOther
	anywhere = atStart | afterWord | afterOther
)

// traits are facts that follow from the structure of an expression.
type traits uint16

const (
	// An expression has these when any of its parts does.
	needsProof traits = 1 << iota // is not plain
	seesStart                     // holds ^
	seesWords                     // holds \b or \B
	seesBehind                    // holds a lookbehind
	splitsFold                    // tells apart two characters of one group; see Folds

	mayBeEmpty  // matches no text, if its assertions hold
	isSkippable // matches no text, whatever is around it
	isEndless   // see Endless
	isCofinite  // rejects finitely many strings

	inherited = needsProof | seesStart | seesWords | seesBehind | splitsFold
)

// An Expr is an immutable regular expression, and a state of an automaton. It is safe for concurrent use.
type Expr struct {
	form
	id     uint64
	shape  uint64 // equal for concatenations that differ only in the bounds of their repeats
	traits traits
	final  context // the previous characters after which the string may end here

	// The lengths of a plain expression, saturating at Unbounded. The stride bounds the gaps between its lengths, as 3
	// does for (abc)*: in it and in its derivatives, every length above stride has another at most stride below it.
	shortest, longest, stride int32

	// These are guarded by the store's mutex.
	alphabet *partition
	begun    *row   // the first derivatives of a row whose expansion ran out of work
	visit    uint64 // the last union whose derivative has gone through this suffix
	pinned   bool   // a proof rests on row, so eviction keeps it

	// These are written under the store's mutex, and read without it.
	row     atomic.Pointer[row]     // all derivatives
	edges   atomic.Pointer[[]Edge]  // the live ones
	lengths atomic.Pointer[lengths] // from a proof
	proved  atomic.Uint32           // this and every derivative have lengths for each minimum below it
	refused atomic.Uint32           // if not 0, one more than the least minimum whose proof ran out of budget
	weight  atomic.Uint32           // see Weight
}

// A form is the structure by which expressions are interned.
type form struct {
	op         operator
	min, max   int32
	head, tail *Expr
	subs       []*Expr
	ranges     []Range
	words      *words
	quote      *quote
}

// ID returns a number that no other expression of the store has, or will have.
func (e *Expr) ID() uint64 { return e.id }

// Accepts reports whether e matches the empty string: as a state, whether it is final.
func (e *Expr) Accepts() bool { return e.final&atStart != 0 }

// Folds reports whether every class in e holds all or none of a-z, of A-Z, of 0-9 and of those that IsOther.
// One character of each of these groups can then stand for all.
func (e *Expr) Folds() bool { return !e.has(splitsFold) }

// Endless reports whether the structure of e shows that it and each live derivative accept infinitely many strings.
func (e *Expr) Endless() bool { return e.has(isEndless) }

// IsPlain reports whether e has no And, Not or assertion, so that it can be concatenated and repeated freely.
func (e *Expr) IsPlain() bool { return !e.has(needsProof) }

// Longest returns an upper bound on the length of e's strings, which may be Unbounded.
func (e *Expr) Longest() int {
	if e.has(needsProof) {
		return Unbounded
	}
	return int(e.longest)
}

// IsLoop reports whether e is one class under a star.
func (e *Expr) IsLoop() bool {
	return e.op == opRepeat && e.head.op == opClass && e.min == 0 && e.max == Unbounded
}

// has reports whether e has any of the traits.
func (e *Expr) has(t traits) bool { return e.traits&t != 0 }

// set gives e the traits if on is true. It never takes any away.
func (e *Expr) set(t traits, on bool) {
	if on {
		e.traits |= t
	}
}

// split returns the first factor of e and the rest, which is nil if there is none.
func (e *Expr) split() (head, tail *Expr) {
	if e.op == opConcat {
		return e.head, e.tail
	}
	return e, nil
}
