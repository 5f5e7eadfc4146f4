package vector

import (
	"encoding/binary"
	"math"
	"math/bits"
)

var portable = Kernels{
	Name:    "portable",
	block:   [formats]func([]byte, []uint32){Float32.block, Float16.block, BFloat16.block},
	load:    [formats]func(_, _ []float32, _ []byte, _ []uint32) bool{Float32.load, Float16.load, BFloat16.load},
	weigh:   weigh,
	highest: highest,
	count:   count,
	atLeast: atLeast,
}

func (f Format) block(logits []byte, words []uint32) {
	for group := range len(words) / 2 {
		f.blockGroup(logits[group*Group*f.Size():], ^groupBits(words, group))
	}
}

func (f Format) blockGroup(logits []byte, blocked uint64) {
	for ; blocked != 0; blocked &= blocked - 1 {
		switch i := bits.TrailingZeros64(blocked); f {
		case Float32:
			binary.LittleEndian.PutUint32(logits[4*i:], 0xFF800000)
		case Float16:
			binary.LittleEndian.PutUint16(logits[2*i:], 0xFC00)
		default:
			binary.LittleEndian.PutUint16(logits[2*i:], 0xFF80)
		}
	}
}

func (f Format) load(values, maxima []float32, logits []byte, words []uint32) (hasNaN bool) {
	for group := range maxima {
		maxima[group] = f.loadGroup((*[Group]float32)(values[group*Group:]), logits[group*Group*f.Size():], groupBits(words, group))
		hasNaN = hasNaN || math.IsNaN(float64(maxima[group]))
	}
	return hasNaN
}

// loadGroup returns the highest value, or NaN if there is one.
func (f Format) loadGroup(values *[Group]float32, logits []byte, allowed uint64) float32 {
	f.widen(values[:min(Group, len(logits)/f.Size())], logits)
	for blocked := ^allowed; blocked != 0; blocked &= blocked - 1 {
		values[bits.TrailingZeros64(blocked)] = NegInf
	}
	return highest(values[:])
}

// widen is At for a run of logits, with the switch outside the loop.
func (f Format) widen(values []float32, logits []byte) {
	switch f {
	case Float32:
		for i := range values {
			values[i] = float32At(logits, i)
		}
	case Float16:
		for i := range values {
			values[i] = float16At(logits, i)
		}
	default:
		for i := range values {
			values[i] = bfloat16At(logits, i)
		}
	}
}

func weigh(values []float32, floor, top, scale float32) float64 {
	sum := 0.0
	for _, x := range values {
		if x >= floor {
			sum += math.Exp(float64((x-top)*scale) * math.Ln2)
		}
	}
	return sum
}

// highest returns NaN if there is one.
func highest(values []float32) float32 {
	top := NegInf
	for _, x := range values {
		if !(x <= top) { // seldom true, so it beats max's chain of dependent steps
			top = max(top, x)
		}
	}
	return top
}

func count(values []float32, floor float32) int {
	n := 0
	for _, x := range values {
		if x >= floor {
			n++
		}
	}
	return n
}

func atLeast(group *[Group]float32, floor float32) uint64 {
	var set uint64
	for i, x := range group {
		if x >= floor {
			set |= 1 << i
		}
	}
	return set
}
