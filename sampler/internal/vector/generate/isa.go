package main

import (
	"sync"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An isa emits the steps in which AVX2 and AVX-512 differ.
type isa struct {
	name  string
	bytes int // of a vector
}

var (
	avx2   = isa{"AVX2", 32}
	avx512 = isa{"AVX512", 64}
)

// Predicates of VCMPPS.
const (
	unordered   = operand.U8(0x03)
	lessOrEqual = operand.U8(0x12)
)

// AVX2 has no mask registers, so these tables spread a mask's bits over lanes.
var (
	// signShifts moves bit i of a word into the sign of lane i.
	signShifts = sync.OnceValue(func() operand.Mem {
		table := build.GLOBL("signShifts", build.RODATA|build.NOPTR)
		for i := range 32 {
			build.DATA(4*i, operand.U32(31-i))
		}
		return table
	})
	// laneBits has bit i in 16-bit lane i.
	laneBits = sync.OnceValue(func() operand.Mem {
		table := build.GLOBL("laneBits", build.RODATA|build.NOPTR)
		for i := range 16 {
			build.DATA(2*i, operand.U16(1<<i))
		}
		return table
	})
)

func (s isa) lanes() int { return s.bytes / 4 }

func (s isa) vector() reg.VecVirtual {
	if s == avx512 {
		return build.ZMM()
	}
	return build.YMM()
}

func (s isa) splat(bits uint32) reg.VecVirtual {
	scalar, v := build.GP32(), s.vector()
	build.MOVL(operand.U32(bits), scalar)
	build.VMOVD(scalar, v.AsX())
	build.VPBROADCASTD(v.AsX(), v)
	return v
}

// argument fills a vector with a float32 parameter.
func (s isa) argument(name string) reg.VecVirtual {
	v := s.vector()
	build.VBROADCASTSS(address(build.Param(name)), v)
	return v
}

func (s isa) widen(logits operand.Mem, f format) reg.VecVirtual {
	v := s.vector()
	switch f {
	case f32:
		build.VMOVUPS(logits, v)
	case f16:
		build.VCVTPH2PS(logits, v)
	case bf16:
		build.VPMOVZXWD(logits, v)
		build.VPSLLD(operand.U8(16), v, v)
	}
	return v
}

// compare returns one bit for each lane in which "a predicate b" holds.
func (s isa) compare(predicate operand.U8, a reg.VecVirtual, b operand.Op) reg.GPVirtual {
	set := build.GP64()
	if s == avx512 {
		k := build.K()
		build.VCMPPS(predicate, b, a, k)
		build.KMOVW(k, set.As32())
		return set
	}
	v := s.vector()
	build.VCMPPS(predicate, b, a, v)
	build.VMOVMSKPS(v, set.As32())
	return set
}

// replaceWhereClear puts fill in the float32 lanes of a group's i-th vector whose bits are clear.
func (s isa) replaceWhereClear(v, fill reg.VecVirtual, words operand.Mem, i int) {
	if s == avx512 {
		k := build.K()
		build.KMOVW(words.Offset(2*i), k)
		build.VBLENDMPS(v, fill, k, v)
		return
	}
	signs := s.vector()
	build.VPBROADCASTD(words.Offset(i/4*4), signs)
	build.VPSLLVD(signShifts().Offset(i%4*s.bytes), signs, signs)
	build.VBLENDVPS(signs, v, fill, v)
}

// storeWhereClear writes fill over the logits of a group's i-th vector whose bits are clear.
func (s isa) storeWhereClear(logits operand.Mem, fill reg.VecVirtual, words operand.Mem, i int, f format) {
	v := s.vector()
	build.VMOVUPS(logits, v)
	switch {
	case f == f32:
		s.replaceWhereClear(v, fill, words, i)
	case s == avx512:
		k := build.K()
		build.KMOVD(words.Offset(4*i), k)
		build.VPBLENDMW(v, fill, k, v)
	default:
		set := s.vector()
		build.VPBROADCASTW(words.Offset(2*i), set)
		build.VPAND(laneBits(), set, set)
		build.VPCMPEQW(laneBits(), set, set)
		build.VPBLENDVB(set, v, fill, v)
	}
	build.VMOVUPS(v, logits)
}

// addWhereAtLeast adds weight to sum in the lanes where x is at least floor.
func (s isa) addWhereAtLeast(sum, weight reg.VecVirtual, x operand.Mem, floor reg.VecVirtual) {
	if s == avx512 {
		k := build.K()
		build.VCMPPS(lessOrEqual, x, floor, k)
		build.VADDPS(weight, sum, k, sum)
		return
	}
	kept := s.vector()
	build.VCMPPS(lessOrEqual, x, floor, kept)
	build.VANDPS(weight, kept, kept)
	build.VADDPS(kept, sum, sum)
}

// foldHalves combines the two halves of v.
func (s isa) foldHalves(v reg.VecVirtual, combine func(...operand.Op)) reg.VecVirtual {
	if s == avx512 {
		half := build.YMM()
		build.VEXTRACTF64X4(operand.U8(1), v, half)
		combine(v.AsY(), half, half)
		return half
	}
	half := build.XMM()
	build.VEXTRACTF128(operand.U8(1), v, half)
	combine(v.AsX(), half, half)
	return half
}

// fold combines all lanes, of the given size in bytes, into the lowest.
func (s isa) fold(v reg.VecVirtual, combine func(...operand.Op), size int) reg.VecVirtual {
	v = s.foldHalves(v, combine)
	if s == avx512 {
		v = avx2.foldHalves(v, combine)
	}
	for shift := 8; shift >= size; shift /= 2 {
		high := build.XMM()
		build.VPSRLDQ(operand.U8(shift), v, high)
		combine(high, v, v)
	}
	return v
}
