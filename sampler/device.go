// Package sampler defines the devices that mask and sample logits where they lie, and holds the CPU device.
//
// An engine's logits are a matrix in memory that the engine owns. A Device opens that memory as a Buffer, and then takes
// a list of Rows: each names one row of the matrix, with a mask and sampling options. Buffer.Mask writes -inf over the
// blocked logits, and Buffer.Sample draws a token. The comment of Row defines the draw exactly, so that all devices agree.
//
// A device knows nothing of grammars or sequences. Package batch makes its rows from those, and package cuda has the
// device for NVIDIA GPUs.
package sampler

import (
	"errors"
)

// A Device masks and samples logits where they lie. It is safe for concurrent use.
type Device interface {
	// Name describes the device for a log line, such as "cpu (avx2)".
	Name() string
	// Open checks a buffer against its real allocation, for a vocabulary of the given size.
	// Memory of a kind that the device cannot reach is refused with ErrWrongDevice.
	Open(spec BufferSpec, vocabulary int) (Buffer, error)
	// Close releases the device, after all of its buffers have been closed.
	Close() error
}

// A GPU is a Device that can say which GPU it is.
type GPU interface {
	// UUID is "GPU-" and the UUID that the driver gives. Unlike an ordinal, it is the same in every process.
	UUID() string
}

// A Buffer is a matrix of logits that someone else owns. It serves one call at a time, and the work
// of a call is complete when it returns. A call that fails with ErrDeviceFault or ErrBufferFault has
// no results, and the buffer is then only good for closing. Any other error is a refusal of the
// arguments, made before any logit is touched: see CheckMask and CheckSample.
type Buffer interface {
	// Mask writes -inf over the blocked logits of each row, padding included, and changes no other
	// byte's value. It uses only Index and Mask of a Row, and does not judge the logits.
	Mask(rows []Row) error
	// Sample fills results[i] for rows[i] and writes no logit. Several rows may have the same Index.
	// A result depends only on its Row and its logits, never on the rest of the batch.
	Sample(rows []Row, results []Result) error
	// Close lets go of the memory, and leaves it to its owner.
	Close() error
}

// Errors of a whole call, to be tested with errors.Is.
var (
	// ErrWrongDevice refuses host memory on a GPU, or GPU memory on the CPU.
	ErrWrongDevice = errors.New("the device cannot reach this kind of memory")
	// ErrDeviceFault means that the device itself has failed, and can no longer be trusted with any buffer.
	ErrDeviceFault = errors.New("device fault")
	// ErrBufferFault means that one buffer's memory has gone, as when its file is truncated. The device is sound.
	ErrBufferFault = errors.New("the logits buffer is no longer accessible")
)

// Errors of one row, in Result.Err. ErrNotFinite wins where both apply.
var (
	// ErrNotFinite means that an allowed token's logit is NaN or +inf, before or after its adjustment.
	// Blocked logits count only when the row asks for Removed, and padding never does.
	ErrNotFinite = errors.New("a logit is NaN or +inf")
	// ErrNoToken means that the mask is empty, or that every allowed token's adjusted logit is -inf.
	ErrNoToken = errors.New("no allowed token has a finite logit")
	// ErrNoMemory means that the device had no room for the row's Adjustments, and so did not look at its logits.
	ErrNoMemory = errors.New("the GPU has no memory left for this row's biases and penalties")
)

const (
	// MaxWidth is the widest row: many times the largest vocabulary in use, and it bounds a device's scratch memory.
	MaxWidth = 1 << 22
	// MaxAlternatives is the most top tokens that a row may ask for, as in vLLM and OpenAI's API.
	MaxAlternatives = 20
	// MinTemperature is where sampling turns greedy, as in vLLM: dividing by less would overflow.
	MinTemperature = 1e-5
)
