package number

import "logitgate/internal/spec/decimal"

// A phase says which part of a number was read last.
type phase uint8

const (
	atStart phase = iota
	atMinus
	atZero // an integer part of "0"
	inWhole
	atPoint
	inFraction
	atE
	atExponentSign
	inExponent
)

// A Prefix is the start of some member's spelling. It is a value: a copy goes on by itself.
type Prefix struct {
	// listed follows the spellings of Values where language is nil, and
	// otherwise those of Except.
	listed cursor

	language *language
	side     *side // chosen by the first byte
	phase    phase
	digits   string // of the mantissa, from the first that is not zero
	fraction int    // digits after the point
	exponent exponent
}

// An exponent is the part of a prefix after the e.
type exponent struct {
	value, length int16 // of the digits so far
	limit         int16 // the greatest value that keeps the number in range
	negativeLimit int16 // what limit becomes after a minus sign
}

// Start returns the empty prefix. The set must not be empty.
func (a Set) Start() Prefix {
	switch {
	case a.prepared == nil:
		return a.start(minDigitCap)
	case a.NoExponent:
		return a.prepared.noExponent
	}
	return a.prepared.asGiven
}

// starts are the empty prefixes of a set.
type starts struct{ asGiven, noExponent Prefix }

// Prepared returns the set with its Start worked out, which takes twice StartWork. The only change that may then be
// made to it is to set NoExponent.
func (a Set) Prepared() Set {
	plain := a
	plain.NoExponent = true
	a.prepared = &starts{asGiven: a.Start(), noExponent: plain.Start()}
	return a
}

// start is Start with another least cap, which lets tests try every spelling.
func (a Set) start(minCap int) Prefix {
	if a.Values != nil {
		_, fractionCap := a.caps(minCap)
		return Prefix{listed: newCursor(a.Values, fractionCap, !a.NoExponent && !a.Bare)}
	}
	l := newLanguage(a, minCap)
	return Prefix{language: l, listed: newCursor(a.Except, l.fractionCap, false)}
}

// Accepting reports whether p is a member's whole spelling.
func (p Prefix) Accepting() bool {
	switch {
	case p.language == nil:
		return p.listed.accepting()
	case p.phase == atZero || p.phase == inWhole || p.phase == inFraction:
		return p.side.contains(p.mantissa())
	}
	return p.phase == inExponent
}

// Step returns p followed by b, and whether some member's spelling starts so.
func (p Prefix) Step(b byte, spend Spend) (Prefix, bool) {
	p.listed = p.listed.step(b)
	var ok bool
	switch {
	case p.language == nil:
		ok = p.listed.alive()
	case p.phase >= atE:
		ok = p.stepExponent(b)
	case b == 'e' || b == 'E':
		ok = p.language.takesExponent && p.Accepting()
		if ok {
			up, down := p.side.exponentLimits(p.mantissa())
			p.phase = atE
			p.exponent = exponent{limit: int16(up), negativeLimit: int16(down)}
		}
	default:
		wellFormed := p.stepMantissa(b)
		ok = wellFormed && p.side != nil && p.reachesMember(spend)
	}
	return p, ok
}

// stepMantissa takes b if JSON's syntax and the caps allow it.
func (p *Prefix) stepMantissa(b byte) bool {
	l := p.language
	if p.phase == atStart {
		p.side = l.positive
	}
	switch {
	case b == '-' && p.phase == atStart:
		p.phase = atMinus
		p.side = l.negative
	case b == '.' && (p.phase == atZero || p.phase == inWhole) && l.fractionCap > 0:
		p.phase = atPoint
	case !isDigit(b) || p.phase == atZero:
		return false
	case b == '0' && p.phase <= atMinus:
		p.phase = atZero
	case p.phase <= inWhole && len(p.digits) < l.wholeCap:
		p.phase = inWhole
		p.digits += string(b)
	case p.phase >= atPoint && p.fraction < l.fractionCap:
		p.phase = inFraction
		p.fraction++
		if b != '0' || p.digits != "" {
			p.digits += string(b)
		}
	default:
		return false
	}
	return true
}

// reachesMember reports whether more digits, or none, can make a member of the mantissa.
func (p *Prefix) reachesMember(spend Spend) bool {
	mayBeExcepted := p.listed.alive()
	switch p.phase {
	case atMinus:
		return p.side.reaches(decimal.Decimal{}, p.language.wholeCap, mayBeExcepted, spend)
	case inWhole:
		return p.side.reachesWhole(p.mantissa(), mayBeExcepted, spend)
	}
	return p.side.reaches(p.mantissa(), -p.fraction, mayBeExcepted, spend)
}

// stepExponent needs no look ahead: the mantissa is in range, so every
// exponent from zero to the limit is.
func (p *Prefix) stepExponent(b byte) bool {
	e := &p.exponent
	switch {
	case b == '+' && p.phase == atE:
		p.phase = atExponentSign
	case b == '-' && p.phase == atE:
		p.phase = atExponentSign
		e.limit = e.negativeLimit
	case isDigit(b) && e.length < maxExponentDigits:
		p.phase = inExponent
		e.value = 10*e.value + int16(b-'0')
		e.length++
	default:
		return false
	}
	return e.value <= e.limit
}

// point returns the place of the decimal point, counted from before digits.
func (p *Prefix) point() int { return len(p.digits) - p.fraction }

func (p *Prefix) mantissa() decimal.Decimal { return decimal.New(false, p.digits, p.point()) }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
