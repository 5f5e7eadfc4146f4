// Package sampler defines the devices that mask and sample logits where they lie, and holds the CPU device.
package sampler

import (
	"errors"
	"fmt"
	"math"

	"logitgate/mask"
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

// A Type is the number format of logits, which are little-endian.
type Type int

// The formats of logits.
const (
	Float32 Type = iota + 1
	Float16
	BFloat16
)

// Size returns the bytes of one logit.
func (t Type) Size() int {
	if t == Float32 {
		return 4
	}
	return 2
}

// String returns "f32", "f16" or "bf16".
func (t Type) String() string {
	if t < Float32 || t > BFloat16 {
		return fmt.Sprintf("Type(%d)", int(t))
	}
	return [...]string{"f32", "f16", "bf16"}[t-Float32]
}

// A BufferSpec says where logits lie. Exactly one of Host and CUDAHandle is set.
type BufferSpec struct {
	Host       []byte // a whole host allocation, such as a mapped file, valid until the Buffer is closed
	CUDAHandle []byte // the 64-byte CUDA IPC handle of a whole allocation

	Offset int64 // bytes from the start of the allocation to row 0; a multiple of Type.Size
	Rows   int
	Width  int // logits in a row: the vocabulary, then padding
	Stride int // logits, not bytes, from the start of one row to the next; at least Width
	Type   Type
}

const (
	// MaxWidth is the widest row: many times the largest vocabulary in use, and it bounds a device's scratch memory.
	MaxWidth = 1 << 22
	// MaxAlternatives is the most top tokens that a row may ask for, as in vLLM and OpenAI's API.
	MaxAlternatives = 20
	// MinTemperature is where sampling turns greedy, as in vLLM: dividing by less would overflow.
	MinTemperature = 1e-5
)

// Check reports why the rows cannot hold the vocabulary, or do not fit an allocation of the given bytes.
func (s BufferSpec) Check(allocation int64, vocabulary int) error {
	size := int64(s.Type.Size())
	switch {
	case s.Type < Float32 || s.Type > BFloat16:
		return fmt.Errorf("unknown logits type %d", int(s.Type))
	case (len(s.Host) == 0) == (len(s.CUDAHandle) == 0):
		return errors.New("a logits buffer needs either host memory or a CUDA IPC handle")
	case s.Rows < 1:
		return fmt.Errorf("a logits buffer needs at least one row, not %d", s.Rows)
	case vocabulary < 1 || s.Width < vocabulary:
		return fmt.Errorf("rows of %d logits cannot hold a vocabulary of %d tokens", s.Width, vocabulary)
	case s.Width > MaxWidth:
		return fmt.Errorf("rows of %d logits are wider than the limit of %d", s.Width, MaxWidth)
	case s.Stride < s.Width:
		return fmt.Errorf("row stride %d is less than the width %d", s.Stride, s.Width)
	case s.Offset < 0 || s.Offset%size != 0:
		return fmt.Errorf("offset %d is not a whole number of %v logits", s.Offset, s.Type)
	}
	// Divide, because the product of rows and stride may overflow.
	spare := (allocation-s.Offset)/size - int64(s.Width)
	if spare < 0 || int64(s.Rows-1) > spare/int64(s.Stride) {
		return fmt.Errorf("%d rows of %d %v logits at offset %d and stride %d do not fit the allocation's %d bytes",
			s.Rows, s.Width, s.Type, s.Offset, s.Stride, allocation)
	}
	return nil
}

// CheckMask reports why Buffer.Mask must refuse the rows: their indexes must lie in the buffer and be distinct.
func (s BufferSpec) CheckMask(rows []Row) error {
	highest := -1
	for i := range rows {
		index := rows[i].Index
		if err := s.checkIndex(index); err != nil {
			return err
		}
		for j := 0; index <= highest && j < i; j++ { // ascending rows, the usual case, need no search
			if rows[j].Index == index {
				return fmt.Errorf("logits row %d is masked twice", index)
			}
		}
		highest = max(highest, index)
	}
	return nil
}

// CheckSample reports why Buffer.Sample must refuse its arguments.
func (s BufferSpec) CheckSample(rows []Row, results []Result, vocabulary int) error {
	if len(results) != len(rows) {
		return fmt.Errorf("%d results for %d rows", len(results), len(rows))
	}
	for i := range rows {
		if err := s.checkIndex(rows[i].Index); err != nil {
			return err
		}
		if err := rows[i].Check(vocabulary); err != nil {
			return fmt.Errorf("logits row %d: %w", rows[i].Index, err)
		}
	}
	return nil
}

func (s BufferSpec) checkIndex(index int) error {
	if index < 0 || index >= s.Rows {
		return fmt.Errorf("logits row %d is outside a buffer of %d rows", index, s.Rows)
	}
	return nil
}

// A Row says how to mask or sample one row of logits. Its zero value is greedy, with no grammar.
//
// # Order
//
// The steps are vLLM's. Tokens with equal values stay or go together, so no step depends on a sort.
//
//  1. Logits widen to float32, and blocked tokens drop out.
//  2. Adjustments turn each logit into a value x. Tokens at -inf drop out. Let top be the highest x.
//  3. Below MinTemperature the result is the lowest token whose x is top.
//  4. Otherwise a token has the score (x - top) / Temperature, and the weight exp(score).
//  5. Min-p keeps the tokens whose weight is at least MinP.
//  6. Top-k keeps those for which fewer than TopK tokens have a strictly higher x.
//  7. Top-p keeps those for which the tokens with a strictly higher x weigh less than TopP times
//     all that steps 5 and 6 kept.
//  8. The result is the kept token with the highest score - ln(arrival), the lowest token on a tie.
//
// # The draw
//
// Step 8 is a race (the Gumbel-max draw) in which each token's arrival is an independent exponential
// variable. With wrapping 64-bit arithmetic, and SplitMix64's constants:
//
//	mix(z):  z = (z ^ z>>30) * 0xBF58476D1CE4E5B9; z = (z ^ z>>27) * 0x94D049BB133111EB; return z ^ z>>31
//	at(k, n) = mix(k + (n+1) * 0x9E3779B97F4A7C15)
//	key      = at(at(Seed, 0), Position)
//	wait(h)  = -log1p(-u), where u = (h>>24 + 0.5) / 2^40
//
//	group      = at(key, 2^32 + token/64)
//	arrival(t) = wait(group)/64                      if t%64 == group%64
//	           = wait(group)/64 + wait(at(key, t))   otherwise
//
// So the first arrival in each group of 64 tokens is drawn first, and bounds the rest: a device can
// pass over a group whose best score cannot win. A device may work in float32, keeping u below 1.
// Rounding changes the result only when the two best tokens all but tie, or the winner lies on the edge of
// a filter; unlike a draw from running sums, that does not grow likelier with the vocabulary.
//
// Every filter keeps the tokens above some value. A device may find that value first. Or it may run
// the race without it, test the winner by the count and weight of the tokens above it, and if it fails, race those.
type Row struct {
	Index int        // which row of the buffer
	Mask  *mask.Mask // of this vocabulary; nil allows all of it. Padding is always blocked

	Adjustments []Adjustment // in ascending order of token, none twice; they never unblock a token
	Temperature float32      // finite and not negative; 0 is greedy
	MinP        float32      // 0 to 1; 0 is off
	TopK        int          // not negative; 0 is off
	TopP        float32      // 0 to 1; both 0 and 1 are off

	Seed     uint64
	Position uint64 // the draw's counter: the number of tokens that the sequence already has

	Logprobs     bool // fill Result.Logprob
	Alternatives int  // with Logprobs, how many of Result.Alternatives to fill: 0 to MaxAlternatives
	Removed      bool // fill Result.RemovedMass and Result.Blocked, which takes reading the whole row
}

// An Adjustment is the logit bias and the penalties of one token. Each operation rounds to float32, unfused:
//
//	x = logit + Bias
//	x = x / Repetition if x > 0, else x * Repetition
//	x = x - Penalty
type Adjustment struct {
	Token      int32
	Bias       float32 // finite, or -inf to ban the token
	Repetition float32 // finite and above 0; 1 for a token that is in neither the prompt nor the output
	Penalty    float32 // finite: frequency penalty × count + presence penalty, for a token in the output
}

// Check reports which of the row's sampling options is out of range, for a vocabulary of the given size.
func (r *Row) Check(vocabulary int) error {
	switch {
	case !within(r.Temperature, 0, math.MaxFloat32):
		return fmt.Errorf("temperature %v is not a finite number of at least 0", r.Temperature)
	case !within(r.MinP, 0, 1):
		return fmt.Errorf("min-p %v is not between 0 and 1", r.MinP)
	case !within(r.TopP, 0, 1):
		return fmt.Errorf("top-p %v is not between 0 and 1", r.TopP)
	case r.TopK < 0:
		return fmt.Errorf("top-k %d is negative", r.TopK)
	case r.Alternatives < 0 || r.Alternatives > MaxAlternatives:
		return fmt.Errorf("%d top logprobs is not between 0 and %d", r.Alternatives, MaxAlternatives)
	}
	previous := int32(-1)
	for _, a := range r.Adjustments {
		switch {
		case a.Token < 0 || int(a.Token) >= vocabulary:
			return fmt.Errorf("adjusted token %d is outside the vocabulary of %d", a.Token, vocabulary)
		case a.Token <= previous:
			return fmt.Errorf("adjusted token %d is out of order", a.Token)
		case !within(a.Bias, float32(math.Inf(-1)), math.MaxFloat32):
			return fmt.Errorf("logit bias %v of token %d is neither finite nor -inf", a.Bias, a.Token)
		case !within(a.Repetition, math.SmallestNonzeroFloat32, math.MaxFloat32):
			return fmt.Errorf("repetition penalty %v is not a finite number above 0", a.Repetition)
		case !within(a.Penalty, -math.MaxFloat32, math.MaxFloat32):
			return fmt.Errorf("penalty %v of token %d is not finite", a.Penalty, a.Token)
		}
		previous = a.Token
	}
	return nil
}

// within is false for NaN.
func within(x, low, high float32) bool { return x >= low && x <= high }

// A Result is the outcome of sampling one row. Fields that the row did not ask for are zero or empty.
type Result struct {
	Token int32 // -1 with Err
	Err   error // nil, ErrNotFinite, ErrNoToken or ErrNoMemory

	// Logprob is the token's log-softmax among the allowed tokens, before adjustments, temperature and
	// filters. That is what vLLM reports by default, since it masks before it samples.
	Logprob float32
	// Alternatives are the allowed tokens with the highest such logprobs, best first, the lowest token
	// first on a tie, and none at -inf. Sample reuses the slice's capacity.
	Alternatives []TokenLogprob

	// RemovedMass is the blocked tokens' share of the softmax of the raw logits over the whole vocabulary.
	RemovedMass float32
	// Blocked is the blocked token with the highest logit, the lowest on a tie, with its logprob in that
	// same softmax. It is token -1 and logprob 0 when no blocked token is above -inf.
	Blocked TokenLogprob
}

// A TokenLogprob is a token with the natural logarithm of its probability.
type TokenLogprob struct {
	Token   int32
	Logprob float32
}
