// Package regular holds hash-consed regular expressions over Unicode scalar values, with intersection, complement,
// counted repeats and assertions. An expression is also a state of its own automaton, which is built lazily by
// derivatives.
//
// An expression with no And, Not or assertion is plain. Its lengths follow from its structure, so it is live unless it
// is Nothing. Any other can be empty without looking it, and Prove has to explore it.
package regular

import "sync/atomic"

// Unbounded is the upper bound of a repeat or a length that has none.
const Unbounded = 1<<31 - 1

type operator uint8

const (
	opNothing  operator = iota
	opEmpty             // the empty string
	opClass             // one character of ranges
	opWords             // one of words
	opConcat            // head, which is no concatenation, then tail
	opRepeat            // head, min to max times
	opOr                // any of subs
	opAnd               // all of subs
	opNot               // anything but head
	opLook              // no text; all the rest of the string matches head
	opStart             // no text; at the start of the string
	opBoundary          // no text; at a word boundary if min is 1, and at none if it is 0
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

type traits uint16

const (
	// An expression has these when any of its parts does.
	needsProof traits = 1 << iota // is not plain
	seesStart                     // holds ^
	seesWords                     // holds \b or \B
	splitsFold                    // tells apart two characters that fold to one symbol

	mayBeEmpty  // matches no text, if its assertions hold
	isSkippable // matches no text, whatever is around it
	isEndless   // see Endless
	isCofinite  // rejects finitely many strings

	inherited = needsProof | seesStart | seesWords | splitsFold
)

// An Expr is an immutable regular expression, and a state of an automaton. It is safe for concurrent use.
type Expr struct {
	form
	id     uint64
	shape  uint64 // equal for concatenations that differ only in the bounds of their repeats
	traits traits
	final  context // where the string may end

	// The lengths of a plain expression, saturating at Unbounded. In it and in its derivatives, every length above
	// stride has another at most stride below it.
	shortest, longest, stride int32

	// These are guarded by the store's mutex.
	alphabet *partition
	visit    uint64 // the last union whose derivative has gone through this suffix
	pinned   bool   // a proof rests on row, so eviction keeps it

	// These are written under the store's mutex, and read without it.
	row     atomic.Pointer[row]
	edges   atomic.Pointer[[]Edge]
	lengths atomic.Pointer[lengths]
	proved  atomic.Uint32 // this and every derivative have lengths for each minimum below it
	refused atomic.Uint32 // if not 0, one more than the least minimum whose proof ran out of budget
}

// A form is the structure by which expressions are interned.
type form struct {
	op         operator
	min, max   int32
	head, tail *Expr
	subs       []*Expr
	ranges     []Range
	words      *words
}

// ID returns a number that no other expression of the store has, or will have.
func (e *Expr) ID() uint64 { return e.id }

// Accepts reports whether e matches the empty string: as a state, whether it is final.
func (e *Expr) Accepts() bool { return e.final&atStart != 0 }

// Folds reports whether every class in e holds all or none of a-z, of A-Z, of 0-9 and of those that IsOther.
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

func (e *Expr) has(t traits) bool { return e.traits&t != 0 }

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

// analyse works out what follows from the form of a new expression.
func (e *Expr) analyse() {
	e.shape = mix(e.id, 0)
	if e.head != nil {
		e.traits = e.head.traits & inherited
	}
	switch e.op {
	case opNothing:
		e.shortest = Unbounded
	case opEmpty:
		e.traits = mayBeEmpty | isSkippable
		e.final = anywhere
	case opClass:
		e.shortest = 1
		e.longest = 1
		e.stride = 1
		e.set(splitsFold, !folds(e.ranges))
	case opWords:
		e.shortest, e.longest = e.words.lengths()
		e.stride = e.longest
		e.set(splitsFold, !e.words.folds)
		e.acceptIf(e.shortest == 0)
	case opConcat:
		e.analyseConcat()
	case opRepeat:
		e.analyseRepeat()
	case opOr:
		e.analyseOr()
	case opAnd:
		e.analyseAnd()
	case opNot:
		e.traits |= needsProof
		e.set(isEndless|isCofinite, !e.head.has(needsProof) && e.head.longest < Unbounded)
		e.acceptIn(anywhere &^ e.head.final)
	case opLook:
		e.traits |= needsProof | mayBeEmpty
		e.final = e.head.final
	case opStart:
		e.traits = needsProof | seesStart | mayBeEmpty
		e.final = atStart
	case opBoundary:
		e.traits = needsProof | seesWords | mayBeEmpty
		e.final = afterWord
		if e.min == 0 {
			e.final = anywhere &^ afterWord
		}
	case opAfter:
		e.acceptIf(e.head.final&context(e.min) != 0)
	}
}

func (e *Expr) acceptIf(accepts bool) {
	if accepts {
		e.acceptIn(anywhere)
	}
}

func (e *Expr) acceptIn(where context) {
	e.final = where
	e.set(mayBeEmpty, where != 0)
	e.set(isSkippable, where == anywhere)
}

func (e *Expr) analyseConcat() {
	head, tail := e.head, e.tail
	e.traits |= tail.traits&inherited | head.traits&tail.traits&(mayBeEmpty|isSkippable)
	e.set(isEndless, tail.has(isEndless) && !e.has(needsProof))
	e.final = head.final & tail.final
	e.shortest = sum(head.shortest, tail.shortest)
	e.longest = sum(head.longest, tail.longest)
	e.stride = sum(head.stride, tail.stride)
	e.shape = mix(head.shape, tail.shape)
}

func (e *Expr) analyseRepeat() {
	body := e.head
	e.traits |= body.traits & (mayBeEmpty | isSkippable)
	e.final = body.final
	e.acceptIf(e.min == 0)
	e.set(isEndless, (e.max == Unbounded || body.has(isEndless)) && !e.has(needsProof))
	e.shortest = product(body.shortest, e.min)
	e.longest = product(body.longest, e.max)
	e.stride = product(body.stride, max(e.min, 1))
	e.shape = body.shape
}

func (e *Expr) analyseOr() {
	e.shortest = Unbounded
	endless := true
	for _, sub := range e.subs {
		e.traits |= sub.traits & (inherited | mayBeEmpty | isSkippable)
		e.final |= sub.final
		e.shortest = min(e.shortest, sub.shortest)
		e.longest = max(e.longest, sub.longest)
		e.stride = max(e.stride, sub.stride)
		endless = endless && sub.has(isEndless)
	}
	e.set(isEndless, endless)
}

func (e *Expr) analyseAnd() {
	e.traits = needsProof
	final := anywhere
	endless := true
	narrow := 0
	for _, sub := range e.subs {
		e.traits |= sub.traits & inherited
		final &= sub.final
		endless = endless && sub.has(isEndless)
		if !sub.has(isCofinite) {
			narrow++
		}
	}
	e.acceptIn(final)
	e.set(isEndless, endless && narrow <= 1)
	e.set(isCofinite, narrow == 0)
}

func sum(a, b int32) int32 { return int32(min(int64(a)+int64(b), Unbounded)) }

func product(a, b int32) int32 { return int32(min(int64(a)*int64(b), Unbounded)) }
