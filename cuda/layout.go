package cuda

import (
	"unsafe"

	"logitgate/cuda/internal/driver"
	"logitgate/sampler"
)

// These constants and structs mirror kernels/step.h, which explains them.
const (
	warpLanes            = 32
	vectorBytes          = 16
	groupTokens          = 64
	tileTokens           = 1024
	maxListed            = 2048
	viewCount            = 3
	softmaxBytes         = 8
	maskThreads          = 128
	maskVectorsPerThread = 4
	maxScanThreads       = 128
	maxDrawThreads       = 1024
)

type kernelRow struct {
	logits, mask, slot                       driver.Pointer
	adjustments, tileAdjustments             driver.Pointer
	key                                      uint64
	maskVectors, listed                      int32
	inverseTemperature, minPGap, topP        float32
	topK                                     int32
	logprobs, alternatives, removed, outcome int32
}

// notListed is kernelRow.listed for a mask that comes as bits.
const notListed = -1

type status int32

const (
	statusUnwritten status = iota
	statusDrawn
	statusNotFinite
	statusNoToken
)

type outcome struct {
	status           status
	drawn, blocked   sampler.TokenLogprob
	removedMass      float32
	alternativeCount int32
	alternatives     [sampler.MaxAlternatives]sampler.TokenLogprob
}

type kernelStep struct {
	rows, outcomes, peaks, tiles            driver.Pointer
	logitType, width, vocabulary, tileCount int32
	views, _                                int32
}

// These compile only while the sizes are those that step.h asserts.
var (
	_ [88]byte  = [unsafe.Sizeof(kernelRow{})]byte{}
	_ [188]byte = [unsafe.Sizeof(outcome{})]byte{}
	_ [56]byte  = [unsafe.Sizeof(kernelStep{})]byte{}
	_ [16]byte  = [unsafe.Sizeof(sampler.Adjustment{})]byte{}
)

func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }

// sizeOf returns the bytes of count values, in whole vectors.
func sizeOf[T any](count int) int {
	var value T
	return ceilDiv(count*int(unsafe.Sizeof(value)), vectorBytes) * vectorBytes
}

// viewAs returns the start of memory as count values of a type without pointers.
func viewAs[T any](memory []byte, count int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory[:sizeOf[T](count)]))), count)
}
