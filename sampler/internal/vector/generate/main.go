// Command generate writes the amd64 kernels of package vector, which documents them.
// It is a module of its own so that avo is no dependency of logitgate.
package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// group is the number of values in one turn of every loop.
const group = 64

// prefetchDistance is how many bytes ahead a loop over logits asks for memory. The processor's own
// prefetcher stops at each page's end.
const prefetchDistance = 4096

type format struct {
	name   string
	size   int
	negInf uint32 // repeated to fill 32 bits
}

var (
	f32  = format{"F32", 4, 0xFF800000}
	f16  = format{"F16", 2, 0xFC00FC00}
	bf16 = format{"BF16", 2, 0xFF80FF80}
)

func main() {
	build.ConstraintExpr("amd64")
	for _, s := range []isa{avx2, avx512} {
		for _, f := range []format{f32, f16, bf16} {
			s.block(f)
			s.load(f)
		}
		s.weigh()
		s.highest()
		s.count()
		s.atLeast()
	}
	build.Generate()
}

func (s isa) block(f format) {
	build.TEXT("block"+f.name+s.name, build.NOSPLIT, "func(logits []byte, words []uint32)")
	logits, words := base("logits"), base("words")
	fill := s.splat(f.negInf)
	loop(length("words"), 2, func() {
		prefetch(logits, group*f.size)
		build.CMPQ(words, operand.I8(-1))
		build.JEQ(operand.LabelRef("next")) // leaves the cache lines clean
		for i := range group * f.size / s.bytes {
			s.storeWhereClear(logits.Offset(i*s.bytes), fill, words, i, f)
		}
		build.Label("next")
		advance(logits, group*f.size)
		advance(words, 8)
	})
	finish()
}

func (s isa) load(f format) {
	build.TEXT("load"+f.name+s.name, build.NOSPLIT, "func(values, maxima []float32, logits []byte, words []uint32) bool")
	values := base("values")
	maxima := base("maxima")
	logits := base("logits")
	words := base("words")
	fill, nans := s.splat(f32.negInf), zero()
	loop(length("maxima"), 1, func() {
		prefetch(logits, group*f.size)
		var highest reg.VecVirtual
		for i := 0; i < group/s.lanes(); i += 2 {
			var pair [2]reg.VecVirtual
			for j := range pair {
				pair[j] = s.widen(logits.Offset((i+j)*s.lanes()*f.size), f)
				s.replaceWhereClear(pair[j], fill, words, i+j)
				build.VMOVUPS(pair[j], values.Offset((i+j)*s.bytes))
			}
			build.ORQ(s.compare(unordered, pair[0], pair[1]), nans)
			build.VMAXPS(pair[0], pair[1], pair[0])
			if highest != nil {
				build.VMAXPS(highest, pair[0], pair[0])
			}
			highest = pair[0]
		}
		build.VMOVSS(s.fold(highest, build.VMAXPS, 4), maxima)
		advance(values, group*4)
		advance(maxima, 4)
		advance(logits, group*f.size)
		advance(words, 8)
	})
	hasNaN := build.GP8()
	build.TESTQ(nans, nans)
	build.SETNE(hasNaN)
	build.Store(hasNaN, build.ReturnIndex(0))
	finish()
}

func (s isa) weigh() {
	build.TEXT("weigh"+s.name, build.NOSPLIT, "func(values []float32, floor, top, scale float32) float64")
	values := base("values")
	floor := s.argument("floor")
	top := s.argument("top")
	scale := s.argument("scale")
	total := s.splat(0)
	exp2 := s.exp2()
	loop(length("values"), group, func() {
		sum := s.vector()
		build.VXORPS(sum, sum, sum)
		for i := range group / s.lanes() {
			x := values.Offset(i * s.bytes) // read twice, since AVX2 has no register left to keep it
			weight := s.widen(x, f32)
			build.VSUBPS(top, weight, weight)
			build.VMULPS(scale, weight, weight)
			s.addWhereAtLeast(sum, exp2(weight), x, floor)
		}
		// Groups add up in float64, or a long tail of small weights would vanish beside a large one.
		wide := s.vector()
		build.VCVTPS2PD(s.foldHalves(sum, build.VADDPS), wide)
		build.VADDPD(wide, total, total)
		advance(values, group*4)
	})
	build.VMOVSD(s.fold(total, build.VADDPD, 8), address(build.ReturnIndex(0)))
	finish()
}

// exp2 loads its constants, and returns the emitter of 2^t for t ≤ 0, which overwrites t.
// It splits t into a whole number, for the exponent, and a fraction within ±1/2, for Taylor's series.
func (s isa) exp2() func(t reg.VecVirtual) reg.VecVirtual {
	const degree = 6                         // the error is then about one unit in the last place
	lowest := s.splat(math.Float32bits(-99)) // far too small to matter, and still a normal number
	var terms [degree + 1]reg.VecVirtual
	for n, term := 0, 1.0; n <= degree; n, term = n+1, term*math.Ln2/float64(n+1) {
		terms[n] = s.splat(math.Float32bits(float32(term)))
	}
	return func(t reg.VecVirtual) reg.VecVirtual {
		whole, power := s.vector(), s.vector()
		build.VMAXPS(lowest, t, t)
		build.VCVTPS2DQ(t, whole)
		build.VCVTDQ2PS(whole, power)
		build.VSUBPS(power, t, t)
		build.VMOVAPS(terms[degree], power)
		for n := degree - 1; n >= 0; n-- {
			build.VFMADD213PS(terms[n], t, power)
		}
		build.VPSLLD(operand.U8(23), whole, whole)
		build.VPADDD(whole, power, power)
		return power
	}
}

func (s isa) highest() {
	build.TEXT("highest"+s.name, build.NOSPLIT, "func(values []float32) float32")
	values, top := base("values"), s.splat(f32.negInf)
	loop(length("values"), group, func() {
		v := s.widen(values, f32)
		for i := 1; i < group/s.lanes(); i++ {
			build.VMAXPS(values.Offset(i*s.bytes), v, v)
		}
		build.VMAXPS(v, top, top)
		advance(values, group*4)
	})
	build.VMOVSS(s.fold(top, build.VMAXPS, 4), address(build.ReturnIndex(0)))
	finish()
}

func (s isa) count() {
	build.TEXT("count"+s.name, build.NOSPLIT, "func(values []float32, floor float32) int")
	values := base("values")
	floor := s.argument("floor")
	total := zero()
	loop(length("values"), group, func() {
		set := s.groupAtLeast(values, floor)
		build.POPCNTQ(set, set)
		build.ADDQ(set, total)
		advance(values, group*4)
	})
	build.Store(total, build.ReturnIndex(0))
	finish()
}

func (s isa) atLeast() {
	build.TEXT("atLeast"+s.name, build.NOSPLIT, "func(group *[64]float32, floor float32) uint64")
	values := operand.Mem{Base: build.Load(build.Param("group"), build.GP64())}
	build.Store(s.groupAtLeast(values, s.argument("floor")), build.ReturnIndex(0))
	finish()
}

func (s isa) groupAtLeast(values operand.Mem, floor reg.VecVirtual) reg.GPVirtual {
	set := s.compare(lessOrEqual, floor, values)
	for i := 1; i < group/s.lanes(); i++ {
		part := s.compare(lessOrEqual, floor, values.Offset(i*s.bytes))
		build.SHLQ(operand.U8(i*s.lanes()), part)
		build.ORQ(part, set)
	}
	return set
}

// loop runs body once for each whole step in n.
func loop(n reg.Register, step int, body func()) {
	build.JMP(operand.LabelRef("test"))
	build.Label("loop")
	body()
	build.Label("test")
	build.SUBQ(operand.U8(step), n)
	build.JGE(operand.LabelRef("loop"))
}

func prefetch(logits operand.Mem, bytes int) {
	for line := 0; line < bytes; line += 64 {
		build.PREFETCHT0(logits.Offset(prefetchDistance + line))
	}
}

// address is for moving floats by hand: avo would use SSE, which stalls Intel's processors amid AVX code.
func address(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func base(slice string) operand.Mem {
	return operand.Mem{Base: build.Load(build.Param(slice).Base(), build.GP64())}
}

func length(slice string) reg.Register { return build.Load(build.Param(slice).Len(), build.GP64()) }

func advance(pointer operand.Mem, bytes int) { build.ADDQ(operand.U32(bytes), pointer.Base) }

func zero() reg.GPVirtual {
	r := build.GP64()
	build.XORQ(r, r)
	return r
}

func finish() {
	build.VZEROUPPER()
	build.RET()
}
