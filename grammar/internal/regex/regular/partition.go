package regular

// A partition divides the scalar values into blocks whose characters have the same derivative. A state then costs one
// derivative per block, however many ranges a class such as \p{L} has.
type partition struct {
	spans   []Range // sorted, and covering every scalar value
	blockOf []int32 // by span
	blocks  []block
}

// A block is a set of characters, of which only one member and their number are needed.
type block struct {
	sample rune
	size   int32
}

// add appends a span to the block with the given number, which is a known one or the next.
func (p *partition) add(span Range, number int32) {
	if int(number) == len(p.blocks) {
		p.blocks = append(p.blocks, block{sample: span.Lo})
	}
	p.blocks[number].size += span.Hi - span.Lo + 1
	p.spans = append(p.spans, span)
	p.blockOf = append(p.blockOf, number)
}

func (s *Store) newPartition(spans, blocks int) *partition {
	s.work += creationWork + spans
	s.size.Add(int64(80 + 12*spans + 8*blocks))
	return &partition{make([]Range, 0, spans), make([]int32, 0, spans), make([]block, 0, blocks)}
}

// partitionBy returns the partition into normalised ranges and the rest.
func (s *Store) partitionBy(ranges []Range) *partition {
	return s.partitionInto(ranges, 1)
}

// partitionApart returns the partition into each of some sorted characters and the rest.
func (s *Store) partitionApart(chars []rune) *partition {
	ranges := make([]Range, len(chars))
	for i, c := range chars {
		ranges[i] = Range{c, c}
	}
	return s.partitionInto(ranges, len(ranges))
}

// partitionInto puts sorted, disjoint ranges into so many groups, with range i in group i%groups. It returns the
// partition with a block for each group, and one for the rest.
func (s *Store) partitionInto(ranges []Range, groups int) *partition {
	p := s.newPartition(2*len(ranges)+len(scalars), groups+1)
	numbers := make([]int32, groups+1) // by group: one more than the number of its block, or 0 until it has one
	add := func(span Range, group int) {
		if span.Lo > span.Hi {
			return
		}
		if numbers[group] == 0 {
			numbers[group] = int32(len(p.blocks)) + 1
		}
		p.add(span, numbers[group]-1)
	}
	i := 0
	for _, rest := range scalars {
		for ; i < len(ranges) && ranges[i].Hi <= rest.Hi; i++ {
			add(Range{rest.Lo, ranges[i].Lo - 1}, groups)
			add(ranges[i], i%groups)
			rest.Lo = ranges[i].Hi + 1
		}
		add(rest, groups)
	}
	return p
}

// meet returns the coarsest partition that refines both p and q.
func (s *Store) meet(p, q *partition) *partition {
	switch {
	case p == q || len(q.blocks) == 1 || s.spent():
		return p
	case len(p.blocks) == 1:
		return q
	}
	s.work += lookupWork
	if known := s.meets[[2]*partition{p, q}]; known != nil {
		return known
	}
	both := s.newPartition(len(p.spans)+len(q.spans), len(p.blocks)+len(q.blocks))
	// Go through both lists of spans at once. Each pair of blocks that overlap makes a block of the result.
	numbers := map[[2]int32]int32{}
	for i, j := 0, 0; i < len(p.spans); {
		s.work += lookupWork
		pair := [2]int32{p.blockOf[i], q.blockOf[j]}
		number, known := numbers[pair]
		if !known {
			number = int32(len(numbers))
			numbers[pair] = number
		}
		span := Range{max(p.spans[i].Lo, q.spans[j].Lo), min(p.spans[i].Hi, q.spans[j].Hi)}
		both.add(span, number)
		if p.spans[i].Hi == span.Hi {
			i++
		}
		if q.spans[j].Hi == span.Hi {
			j++
		}
	}
	// Reusing an operand that is already as fine lets later meets be found.
	switch len(both.blocks) {
	case len(p.blocks):
		both = p
	case len(q.blocks):
		both = q
	}
	s.meets[[2]*partition{p, q}] = both
	return both
}

// alphabet returns a partition that tells apart the characters that e can tell apart at its start.
func (s *Store) alphabet(e *Expr) *partition {
	if e.alphabet != nil {
		return e.alphabet
	}
	p := s.whole
	if s.spent() {
		return p
	}
	switch e.op {
	case opClass:
		p = s.partitionBy(e.ranges)
	case opWords:
		p = s.partitionApart(e.words.initials())
	case opQuote:
		p = s.partitionApart(e.quote.initials())
	case opConcat:
		p = s.alphabet(e.head)
		if e.head.has(mayBeEmpty) {
			p = s.meet(p, s.alphabet(e.tail))
		}
	case opRepeat, opNot, opLook, opAfter:
		p = s.alphabet(e.head)
	case opOr, opAnd:
		p = s.commonAlphabet(e.subs)
	}
	if s.spent() {
		return p // it may be too coarse, so it is not kept
	}
	e.alphabet = p
	s.cached(e, 0)
	return p
}

// commonAlphabet meets the alphabets of subs by halves, so that many small ones do not cost their square.
func (s *Store) commonAlphabet(subs []*Expr) *partition {
	if len(subs) == 1 {
		return s.alphabet(subs[0])
	}
	half := len(subs) / 2
	return s.meet(s.commonAlphabet(subs[:half]), s.commonAlphabet(subs[half:]))
}
