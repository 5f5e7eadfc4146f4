package normal

import (
	"crypto/sha256"
	"encoding/binary"
	"unsafe"
)

// Digest names v by its structure: values with one digest can share a compiled machine, whichever schemas they
// came from. It holds the IDs of expressions, so it means something only within their store.
func (v *Value) Digest() [32]byte {
	values, index := v.reachable()
	e := encoder{index: index}
	for _, value := range values {
		e.value(value)
	}
	return sha256.Sum256(e.out)
}

// Footprint estimates the bytes that v and the values inside it hold.
func (v *Value) Footprint() int64 {
	values, _ := v.reachable()
	size := 0
	for _, value := range values {
		size += int(unsafe.Sizeof(*value)) * (1 + len(value.Arrays) + len(value.Objects))
		for _, literal := range value.Literals {
			size += literalBytes + len(literal)
		}
		for _, set := range value.Numbers {
			size += numberSetBytes + numberBytes*len(set.Values)
		}
		for range value.children() {
			size += entryBytes + optionBytes
		}
	}
	return int64(size)
}

// An encoder writes every field that a machine reads. Each list has its length before it, so that no two
// different graphs have the same encoding.
type encoder struct {
	out   []byte
	index map[*Value]int
}

func (e *encoder) bits(word uint64) { e.out = binary.AppendUvarint(e.out, word) }

func (e *encoder) ints(numbers ...int) {
	for _, number := range numbers {
		e.bits(uint64(number))
	}
}

func (e *encoder) flag(on bool) {
	if on {
		e.bits(1)
	} else {
		e.bits(0)
	}
}

func (e *encoder) string(text string) {
	e.ints(len(text))
	e.out = append(e.out, text...)
}

func (e *encoder) value(v *Value) {
	e.ints(len(v.Literals), len(v.Texts), len(v.Numbers), len(v.Arrays), len(v.Objects))
	for _, literal := range v.Literals {
		e.string(literal)
	}
	for _, t := range v.Texts {
		e.text(t)
	}
	for _, set := range v.Numbers {
		e.string(set.Key())
	}
	for _, a := range v.Arrays {
		e.array(a)
	}
	for _, o := range v.Objects {
		e.object(o)
	}
}

func (e *encoder) text(t Text) {
	e.bits(t.Expr.ID())
	e.ints(t.Min, t.Max)
	e.flag(t.Terse)
}

func (e *encoder) options(options []Option) {
	e.ints(len(options))
	for _, option := range options {
		e.ints(e.index[option.Value])
		e.bits(option.Meets)
	}
}

func (e *encoder) array(a *Array) {
	e.ints(len(a.items), len(a.counts), a.min, a.max)
	e.flag(a.Unique)
	for _, options := range a.items {
		e.options(options)
	}
	for _, c := range a.counts {
		e.ints(c.min, c.max)
	}
}

func (e *encoder) object(o *Object) {
	e.ints(len(o.Keys), len(o.Regions), o.ordered, o.min, o.max)
	e.flag(o.loose)
	e.bits(o.needs)
	for _, key := range o.Keys {
		e.string(key.Spelled)
		e.options(key.Options)
		e.ints(int(key.position))
		e.flag(key.required)
		e.bits(key.absentMeets)
	}
	for _, r := range o.Regions {
		e.text(r.Keys)
		e.options(r.Options)
		e.ints(r.size)
	}
}
