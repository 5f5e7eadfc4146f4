package sampler

import (
	"fmt"
	"math"

	"logitgate/mask"
)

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
