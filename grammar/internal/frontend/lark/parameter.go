package lark

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/internal/spec/refusal"
)

// A parametric rule carries 64 bits, which its alternatives test and pass on:
//
//	pair::_: "a" pair::set_bit(0) %if bit_clear(0)
//	       | "b" pair::set_bit(1) %if bit_clear(1)
//	       | ""                   %if is_ones([0:2])
//
// This file reads those expressions into functions of the rule's value.

type (
	update    func(value uint64) uint64
	condition func(value uint64) bool
)

// A field is a run of bits, as a mask.
type field uint64

func (f field) of(value uint64) uint64 { return value & uint64(f) >> bits.TrailingZeros64(uint64(f)) }

// one returns what adds 1 to the field.
func (f field) one() uint64 { return uint64(f & -f) }

var comparisons = map[string]func(a, b uint64) bool{
	"eq": func(a, b uint64) bool { return a == b },
	"ne": func(a, b uint64) bool { return a != b },
	"lt": func(a, b uint64) bool { return a < b },
	"le": func(a, b uint64) bool { return a <= b },
	"gt": func(a, b uint64) bool { return a > b },
	"ge": func(a, b uint64) bool { return a >= b },
}

// update reads what follows the :: of a reference.
func (p *parser) update() update {
	if p.Sees("0123456789") {
		constant := p.value()
		return func(uint64) uint64 { return constant }
	}
	at := p.At
	p.needParameter(at)
	name := p.name()
	if name == "_" {
		return func(v uint64) uint64 { return v }
	}
	p.expect("(")
	defer p.Expect(")")
	switch name {
	case "set_bit":
		return setting(p.bit())
	case "bit_or":
		return setting(p.value())
	case "clear_bit":
		return keeping(^p.bit())
	case "bit_and":
		return keeping(p.value())
	case "incr":
		f := p.field()
		return counting(f, f.one(), uint64(f))
	case "decr":
		f := p.field()
		return counting(f, -f.one(), 0)
	}
	p.Fail(at, refusal.Malformed, "unknown function %s of a parameter", name)
	return nil
}

func setting(mask uint64) update { return func(v uint64) uint64 { return v | mask } }

func keeping(mask uint64) update { return func(v uint64) uint64 { return v & mask } }

// counting adds step to a value, unless a field of it has got to its last bits.
func counting(f field, step, last uint64) update {
	return func(v uint64) uint64 {
		if v&uint64(f) == last {
			return v
		}
		return v + step
	}
}

// condition reads what follows %if.
func (p *parser) condition() condition {
	p.skip()
	at := p.At
	name := p.name()
	if name == "true" {
		p.Take("()")
		return func(uint64) bool { return true }
	}
	p.expect("(")
	defer p.Expect(")")
	switch name {
	case "bit_set":
		return allSet(p.bit())
	case "is_ones":
		return allSet(uint64(p.field()))
	case "bit_clear":
		return allClear(p.bit())
	case "is_zeros":
		return allClear(uint64(p.field()))
	case "not":
		c := p.operand()
		return func(v uint64) bool { return !c(v) }
	case "and", "or":
		a := p.operand()
		p.expect(",")
		b := p.operand()
		if name == "and" {
			return func(v uint64) bool { return a(v) && b(v) }
		}
		return func(v uint64) bool { return a(v) || b(v) }
	}
	return p.comparison(at, name)
}

func allSet(mask uint64) condition { return func(v uint64) bool { return v&mask == mask } }

func allClear(mask uint64) condition { return func(v uint64) bool { return v&mask == 0 } }

// operand reads a condition inside another.
func (p *parser) operand() (c condition) {
	p.Nested(func() *ebnf.Node {
		c = p.condition()
		return nil
	})
	p.skip()
	return c
}

// comparison reads the arguments of a function such as lt or bit_count_lt.
func (p *parser) comparison(at int, name string) condition {
	operator, countsBits := strings.CutPrefix(name, "bit_count_")
	compare := comparisons[operator]
	if compare == nil {
		p.Fail(at, refusal.Malformed, "unknown condition %s", name)
	}
	f := p.field()
	p.expect(",")
	bound := p.value()
	if countsBits {
		return func(v uint64) bool { return compare(uint64(bits.OnesCount64(f.of(v))), bound) }
	}
	return func(v uint64) bool { return compare(f.of(v), bound) }
}

// value reads a decimal or hexadecimal number.
func (p *parser) value() uint64 {
	at := p.At
	base := 10
	if p.Take("0x") {
		base = 16
	}
	value, err := strconv.ParseUint(p.Name(""), base, 64)
	if err != nil {
		p.Fail(at, refusal.Malformed, "expected a number of at most 64 bits")
	}
	p.skip()
	return value
}

// bit reads the number of a bit, and returns its mask.
func (p *parser) bit() uint64 {
	at := p.At
	index := p.Number()
	if index >= 64 {
		p.Fail(at, refusal.Malformed, "a parameter has the bits 0 to 63")
	}
	return 1 << index
}

// field reads [from:to], which leaves out its end, or _ for all bits.
func (p *parser) field() field {
	if p.take("_") {
		return math.MaxUint64
	}
	at := p.At
	p.Expect("[")
	from := p.Number()
	p.Expect(":")
	to := p.Number()
	p.expect("]")
	if from >= to || to > 64 {
		p.Fail(at, refusal.Malformed, "a range of bits lies within [0:64], and is not empty")
	}
	return field(1)<<to - field(1)<<from
}

func (p *parser) needParameter(at int) {
	if !p.parametric {
		p.Fail(at, refusal.Malformed, "only a rule that is defined as name::_ has a parameter")
	}
}
