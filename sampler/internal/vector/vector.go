// Package vector holds the CPU device's loops over whole rows, once for each instruction set.
package vector

import (
	"encoding/binary"
	"math"
)

//go:generate go run -C generate . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg vector

// Group is the number of values that the kernels take at a time: two words of a mask.
const Group = 64

// NegInf is the value of a blocked token.
var NegInf = float32(math.Inf(-1))

// A Format is a little-endian number format.
type Format int

// The formats of logits.
const (
	Float32 Format = iota
	Float16
	BFloat16
	formats
)

// Size returns the bytes of one logit.
func (f Format) Size() int {
	if f == Float32 {
		return 4
	}
	return 2
}

// At returns one logit of a row.
func (f Format) At(row []byte, i int) float32 {
	switch f {
	case Float32:
		return float32At(row, i)
	case Float16:
		return float16At(row, i)
	default:
		return bfloat16At(row, i)
	}
}

func float32At(row []byte, i int) float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(row[4*i:]))
}

func bfloat16At(row []byte, i int) float32 {
	return math.Float32frombits(uint32(binary.LittleEndian.Uint16(row[2*i:])) << 16)
}

func float16At(row []byte, i int) float32 {
	half := binary.LittleEndian.Uint16(row[2*i:])
	const exponent = 0x7C00
	sign, rest := uint32(half&0x8000)<<16, uint32(half&0x7FFF)<<13
	if half&exponent == exponent {
		return math.Float32frombits(sign | 0x7F800000 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112 // moves the exponent's bias, for subnormals too
}

// Groups returns the number of groups that n values take.
func Groups(n int) int { return (n + Group - 1) / Group }

// Kernels are the loops of one instruction set. The fields take whole groups and check no bounds.
type Kernels struct {
	Name string

	block   [formats]func(logits []byte, words []uint32)
	load    [formats]func(values, maxima []float32, logits []byte, words []uint32) (hasNaN bool)
	weigh   func(values []float32, floor, top, scale float32) float64
	highest func(values []float32) float32
	count   func(values []float32, floor float32) int
	atLeast func(group *[Group]float32, floor float32) uint64
}

// Available returns the kernels that this processor can run, the fastest first.
func Available() []*Kernels { return append(accelerated(), &portable) }

// Block writes -inf over the logits whose bits are clear. The words must cover the row's last group.
func (k *Kernels) Block(f Format, row []byte, words []uint32) {
	whole := len(row) / (Group * f.Size())
	k.block[f](row, words[:2*whole])
	if rest := row[whole*Group*f.Size():]; len(rest) > 0 {
		f.blockGroup(rest, ^groupBits(words, whole)&(1<<(len(rest)/f.Size())-1))
	}
}

// Load widens a row into values, with -inf where a bit is clear and up to the end of the last group, and
// writes each group's highest value to maxima. If it meets a NaN whose bit is set, maxima are undefined.
func (k *Kernels) Load(f Format, values, maxima []float32, row []byte, words []uint32) (hasNaN bool) {
	whole := len(row) / (Group * f.Size())
	hasNaN = k.load[f](values[:whole*Group], maxima[:whole], row, words[:2*whole])
	if rest := row[whole*Group*f.Size():]; len(rest) > 0 {
		allowed := groupBits(words, whole) & (1<<(len(rest)/f.Size()) - 1)
		maxima[whole] = f.loadGroup((*[Group]float32)(values[whole*Group:]), rest, allowed)
		hasNaN = hasNaN || math.IsNaN(float64(maxima[whole]))
	}
	return hasNaN
}

// Weigh returns the sum of 2^((x-top) × scale) over the values x that are at least floor, in whole groups.
// No value may be NaN or above top.
func (k *Kernels) Weigh(values []float32, floor, top, scale float32) float64 {
	return k.weigh(values, floor, top, scale)
}

// Highest returns the highest of the values, in whole groups, or -inf for none. NaN leaves it undefined.
func (k *Kernels) Highest(values []float32) float32 { return k.highest(values) }

// Count returns the number of values that are at least floor, in whole groups.
func (k *Kernels) Count(values []float32, floor float32) int { return k.count(values, floor) }

// AtLeast returns one bit for each value of the numbered group, set if it is at least floor.
func (k *Kernels) AtLeast(values []float32, group int, floor float32) uint64 {
	return k.atLeast((*[Group]float32)(values[group*Group:]), floor)
}

func groupBits(words []uint32, group int) uint64 {
	return uint64(words[2*group]) | uint64(words[2*group+1])<<32
}
