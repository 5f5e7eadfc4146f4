package vector

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// The device conformance suite ties each instruction set to a reference. These tests tie them to each
// other, on arbitrary bits and at every length and alignment.

func randomRow(random *rand.Rand, f Format, size int) (row []byte, words []uint32) {
	offset := random.IntN(64)
	row = make([]byte, offset+size*f.Size())[offset:]
	for i := range row {
		row[i] = byte(random.Uint32())
	}
	for range Groups(size) {
		set := []uint64{0, math.MaxUint64, random.Uint64(), 1 << random.IntN(64)}[random.IntN(4)]
		words = append(words, uint32(set), uint32(set>>32))
	}
	return row, words
}

func load(k *Kernels, f Format, row []byte, words []uint32) (values, maxima []float32, hasNaN bool) {
	values, maxima = make([]float32, len(words)*32), make([]float32, len(words)/2)
	return values, maxima, k.Load(f, values, maxima, row, words)
}

func TestBlockAndLoadAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, k := range accelerated() {
		for f := range formats {
			for size := range 700 {
				row, words := randomRow(random, f, size)
				values, maxima, hasNaN := load(k, f, row, words)
				wantValues, wantMaxima, wantNaN := load(&portable, f, row, words)
				if hasNaN != wantNaN || !hasNaN && (!slices.Equal(values, wantValues) || !slices.Equal(maxima, wantMaxima)) {
					t.Fatalf("%s: Load of %d logits in format %d differs", k.Name, size, f)
				}
				want := bytes.Clone(row)
				k.Block(f, row, words)
				portable.Block(f, want, words)
				if !bytes.Equal(row, want) {
					t.Fatalf("%s: Block of %d logits in format %d differs", k.Name, size, f)
				}
			}
		}
	}
}

func TestEveryFloat16Widens(t *testing.T) {
	var row []byte
	for half := range 1 << 16 {
		row = binary.LittleEndian.AppendUint16(row, uint16(half))
	}
	for _, k := range Available() {
		values, _, _ := load(k, Float16, row, slices.Repeat([]uint32{math.MaxUint32}, 1<<11))
		for half, got := range values {
			exponent, fraction := half>>10&31, float64(half&1023)
			want := math.Ldexp(1024+fraction, exponent-25)
			switch exponent {
			case 0:
				want = math.Ldexp(fraction, -24)
			case 31:
				want = []float64{math.Inf(1), math.NaN()}[min(half&1023, 1)]
			}
			want *= float64(1 - half>>15*2)
			if float64(got) != want && (!math.IsNaN(want) || !math.IsNaN(float64(got))) {
				t.Fatalf("%s: %#04x widens to %v, want %v", k.Name, half, got, want)
			}
		}
	}
}

func TestReductionsAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, k := range accelerated() {
		for groups := 1; groups < 200; groups++ {
			values := make([]float32, groups*Group)
			for i := range values {
				values[i] = []float32{NegInf, -math.MaxFloat32, 0, float32(random.NormFloat64() * 8)}[min(random.IntN(20), 3)]
			}
			floor, top, scale := max(values[0], -math.MaxFloat32), slices.Max(values), random.Float32()*3
			if got, want := k.Weigh(values, floor, top, scale), portable.Weigh(values, floor, top, scale); !(math.Abs(got/want-1) < 1e-6) {
				t.Fatalf("%s: Weigh is %v, want %v", k.Name, got, want)
			}
			if got := k.Highest(values); got != top {
				t.Fatalf("%s: Highest is %v, want %v", k.Name, got, top)
			}
			if got, want := k.Count(values, floor), portable.Count(values, floor); got != want {
				t.Fatalf("%s: Count is %v, want %v", k.Name, got, want)
			}
			if got, want := k.AtLeast(values, groups-1, floor), portable.AtLeast(values, groups-1, floor); got != want {
				t.Fatalf("%s: AtLeast is %#x, want %#x", k.Name, got, want)
			}
		}
	}
}

func BenchmarkKernels(b *testing.B) {
	const size = 128256
	row, words := make([]byte, 4*size), slices.Repeat([]uint32{0xFFFFFFFE}, size/32)
	values, maxima := make([]float32, size), make([]float32, size/Group)
	for _, k := range Available() {
		run := func(name string, kernel func()) {
			b.Run(name+"/"+k.Name, func(b *testing.B) {
				for b.Loop() {
					kernel()
				}
			})
		}
		for f := range formats {
			run(fmt.Sprint("Block", f), func() { k.Block(f, row[:size*f.Size()], words) })
			run(fmt.Sprint("Load", f), func() { k.Load(f, values, maxima, row[:size*f.Size()], words) })
			clear(row)
		}
		run("Weigh", func() { k.Weigh(values, -1, 0, 1) })
		run("Count", func() { k.Count(values, -1) })
	}
}
