package number

import (
	"strconv"
	"strings"

	"logitgate/internal/spec/decimal"
)

// keyCapacity keeps the building of most keys on the stack.
const keyCapacity = 96

// Key returns a string that only prefixes with the same continuations share,
// whatever their sets. It holds just what can still matter, so that a set has
// few keys and shares most of them with other sets.
//
// Among the integers from 0 to 255, for one, "3" and "9" have one key: each takes
// any one more digit. A key is a run of fields that each begin with a tag. Nothing
// reads it, so the tags only have to differ.
func (p Prefix) Key() string {
	key := p.listed.appendKey(make([]byte, 0, keyCapacity))
	if p.language == nil {
		return string(key)
	}
	key = appendInt(key, '#', int(p.phase))
	if p.phase >= atE {
		return string(p.appendExponent(key))
	}

	l := p.language
	key = appendFlag(key, l.takesExponent, 'x')
	key = appendInt(key, 'f', l.fractionCap-p.fraction)
	key = p.appendRemainders(key)
	switch p.phase {
	case atStart:
		key = l.positive.appendTo(key)
		key = l.negative.appendTo(key)
	case atMinus:
		key = l.negative.appendTo(key)
	default:
		key = p.appendLower(key)
		key = p.appendUpper(key)
	}
	return string(key)
}

// appendExponent writes the greatest continuation of each length.
func (p *Prefix) appendExponent(key []byte) []byte {
	e := p.exponent
	if p.phase == atE {
		key = appendInt(key, 'n', int(e.negativeLimit))
	}
	power := 1
	for range maxExponentDigits - e.length {
		power *= 10
		greatest := min(int(e.limit)-int(e.value)*power, power-1)
		key = appendInt(key, ' ', max(greatest, -1)) // -1 if none fits
	}
	return key
}

// appendRemainders writes each step, and the remainder of the mantissa by it. The
// digits so far matter to a multiple in no other way.
func (p *Prefix) appendRemainders(key []byte) []byte {
	l := p.language
	appendRemainder := func(tag byte, step decimal.Decimal) {
		key = appendNumbers(key, tag, step.Shift(p.fraction), p.mantissa().Mod(step).Shift(p.fraction))
	}
	if l.gridIsDigit {
		key = appendInt(key, 'g', max(l.grid.Scale()-p.fraction, 0))
	} else {
		appendRemainder('*', l.grid)
	}
	for _, step := range l.set.NotMultipleOf {
		appendRemainder('/', step)
	}
	return key
}

func (s *side) appendTo(key []byte) []byte {
	if s == nil {
		return append(key, '|')
	}
	key = appendInt(append(key, '|'), 'w', s.wholeCap)
	key = s.lower.appendTo(key, '>')
	return s.upper.appendTo(key, '<')
}

// A relation is how a mantissa stands to a bound that is not zero.
type relation struct {
	// shift is how far the point can move right (for a lower bound: must move)
	// with the number in range, by more whole digits or by an exponent.
	shift int
	// tied says that the digits so far are the bound's, so that the rest of
	// these and exclusive will decide whether shift holds exactly.
	tied      bool
	rest      string
	exclusive bool
}

// relate compares the digits so far with those of a bound, whose members lie in the given direction.
func (p *Prefix) relate(b *Bound, direction int) relation {
	digits := b.Value.Digits()
	n := min(len(p.digits), len(digits))
	order := strings.Compare(p.digits[:n], digits[:n])
	if order == 0 && n == len(digits) {
		// More digits only raise the mantissa, so a tie is as good as a lead
		// where the bound treats both alike.
		leads := strings.Trim(p.digits[n:], "0") != ""
		tieIsLikeLead := b.Exclusive == (direction == below)
		if leads || tieIsLikeLead {
			order = above
		}
	}
	shift := b.Value.Point() - p.point()
	switch order {
	case 0:
		return relation{shift: shift, tied: true, rest: digits[n:], exclusive: b.Exclusive}
	case direction:
		return relation{shift: shift}
	}
	return relation{shift: shift + direction}
}

// appendLower writes how the mantissa stands to the lower bound, unless it has cleared that for good.
func (p *Prefix) appendLower(key []byte) []byte {
	lower := &p.side.lower
	if lower.Value.Sign() == 0 {
		return appendFlag(key, lower.Exclusive && p.digits == "", '>')
	}
	r := p.relate(lower, above)
	cleared := p.digits != "" && (r.shift < 0 || r.shift == 0 && !r.tied)
	if cleared && !p.language.takesExponent {
		return key
	}
	return p.appendRelation(key, '>', r)
}

// appendUpper is appendLower for the upper bound. With none, the cap on the integer part takes its place.
func (p *Prefix) appendUpper(key []byte) []byte {
	upper := p.side.upper
	switch {
	case upper == nil && p.phase == inWhole:
		return appendInt(key, 'w', p.language.wholeCap-len(p.digits))
	case upper == nil:
		return key
	case upper.Value.Sign() == 0:
		return append(key, '<')
	}
	r := p.relate(upper, below)
	cleared := p.phase != inWhole && (r.shift > 0 || !r.tied)
	if cleared && !p.language.takesExponent {
		return key
	}
	return p.appendRelation(key, '<', r)
}

func (p *Prefix) appendRelation(key []byte, tag byte, r relation) []byte {
	key = appendInt(key, tag, r.shift)
	key = appendFlag(key, p.digits == "", 'z')
	key = appendFlag(key, r.tied, '=')
	return appendFlag(append(key, r.rest...), r.exclusive, 'o')
}

func (b *Bound) appendTo(key []byte, tag byte) []byte {
	if b == nil {
		return key
	}
	return appendFlag(appendNumbers(key, tag, b.Value), b.Exclusive, 'o')
}

func appendNumbers(key []byte, tag byte, numbers ...decimal.Decimal) []byte {
	for _, x := range numbers {
		key = appendFlag(append(key, tag), x.Sign() < 0, '-')
		key = appendInt(append(key, x.Digits()...), 'e', -x.Scale())
	}
	return key
}

func appendInt(key []byte, tag byte, n int) []byte {
	return strconv.AppendInt(append(key, tag), int64(n), 10)
}

func appendFlag(key []byte, set bool, tag byte) []byte {
	if set {
		return append(key, tag)
	}
	return key
}
