package regular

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
	case opQuote:
		e.shortest = e.quote.shortest
		e.longest = e.quote.longest()
		e.stride = e.longest
		e.traits = splitsFold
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
		headIsFinite := e.head.IsPlain() && e.head.longest < Unbounded
		e.set(isEndless|isCofinite, headIsFinite)
		e.acceptIn(anywhere &^ e.head.final)
	case opLook:
		e.traits |= needsProof | mayBeEmpty
		e.final = e.head.final
	case opStart:
		e.traits = needsProof | seesStart | mayBeEmpty
		e.final = atStart
	case opBoundary:
		e.traits = needsProof | seesWords | mayBeEmpty
		e.final = afterWord // the end of the string is a boundary just if a word comes before it
		if e.min == 0 {
			e.final = anywhere &^ afterWord
		}
	case opBehind:
		e.traits |= needsProof | seesBehind | mayBeEmpty
		e.final = e.head.final
		if e.min == 0 {
			e.final = anywhere &^ e.head.final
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

// acceptIn makes e match the empty string in the given contexts.
func (e *Expr) acceptIn(where context) {
	e.final = where
	e.set(mayBeEmpty, where != 0)
	e.set(isSkippable, where == anywhere)
}

func (e *Expr) analyseConcat() {
	head, tail := e.head, e.tail
	e.traits |= tail.traits & inherited
	e.traits |= head.traits & tail.traits & (mayBeEmpty | isSkippable)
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
	e.shape = body.shape // without the bounds, so that fuseCounts finds repeats of one body side by side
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
	narrow := 0 // the conditions that may reject infinitely many strings
	for _, sub := range e.subs {
		e.traits |= sub.traits & inherited
		final &= sub.final
		endless = endless && sub.has(isEndless)
		if !sub.has(isCofinite) {
			narrow++
		}
	}
	e.acceptIn(final)
	// Two infinite languages may have little in common, but taking finitely many strings from one leaves it infinite.
	e.set(isEndless, endless && narrow <= 1)
	e.set(isCofinite, narrow == 0)
}

// sum and product saturate at Unbounded.
func sum(a, b int32) int32 { return int32(min(int64(a)+int64(b), Unbounded)) }

func product(a, b int32) int32 { return int32(min(int64(a)*int64(b), Unbounded)) }
