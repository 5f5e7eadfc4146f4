package devicetest

import (
	"encoding/binary"
	"math"

	"logitgate/sampler"
)

var (
	inf = float32(math.Inf(1))
	nan = float32(math.NaN())
)

// store writes x in the given format, rounded toward zero, and returns the value written.
func store(dst []byte, format sampler.Type, x float32) float32 {
	bits := math.Float32bits(x)
	switch format {
	case sampler.Float16:
		half, rounded := toFloat16(math.Abs(float64(x)))
		binary.LittleEndian.PutUint16(dst, half|uint16(bits>>16)&0x8000)
		return float32(math.Copysign(rounded, float64(x)))
	case sampler.BFloat16:
		binary.LittleEndian.PutUint16(dst, uint16(bits>>16))
		return math.Float32frombits(bits &^ 0xFFFF)
	default:
		binary.LittleEndian.PutUint32(dst, bits)
		return x
	}
}

func toFloat16(magnitude float64) (bits uint16, rounded float64) {
	switch {
	case math.IsNaN(magnitude):
		return 0x7E00, magnitude
	case magnitude >= 0x1p16:
		return 0x7C00, math.Inf(1)
	}
	exponent := max(math.Ilogb(magnitude), -14) // subnormals share the lowest exponent
	steps := math.Floor(math.Ldexp(magnitude, 10-exponent))
	return uint16((exponent+14)<<10 + int(steps)), math.Ldexp(steps, exponent-10)
}
