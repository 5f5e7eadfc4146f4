package casefile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"logitgate/grammar"
	"logitgate/mask"
	"logitgate/vocab"
)

// An Outcome is the verdict on a case. Of those that apply, the greatest is reported.
type Outcome int

// The outcomes, from best to worst.
const (
	Pass Outcome = iota
	Refused
	RejectsValid
	AcceptsInvalid
)

func (o Outcome) String() string {
	return [...]string{"pass", "refused", "rejects_valid", "accepts_invalid"}[o]
}

// A Result is what running a case showed.
type Result struct {
	Outcome Outcome
	Detail  string
	Notes   []grammar.Note

	FirstMask time.Duration   // from the grammar's text to its first dense mask, or to its refusal
	Steps     []time.Duration // for each token of the tests, up to one that is masked
}

// worsen records an outcome, unless an earlier one is as bad.
func (r *Result) worsen(outcome Outcome, format string, args ...any) {
	if outcome > r.Outcome {
		r.Outcome, r.Detail = outcome, fmt.Sprintf(format, args...)
	}
}

// Stores says what the compiler knows when a case starts.
type Stores string

// The states in which a case can find the compiler's stores.
const (
	SharedStores Stores = "shared" // what earlier cases left
	EmptyStores  Stores = "empty"  // nothing
	WarmedStores Stores = "warmed" // the case itself, run once before
)

// A Runner runs cases, one at a time, through real masks.
type Runner struct {
	vocabulary *vocab.Vocabulary
	stores     Stores
	compiler   *grammar.Compiler
	dense      []uint32
	spellings  map[int32][]int32 // of the markers met so far, in ordinary tokens
}

// NewRunner returns a Runner for a vocabulary.
func NewRunner(v *vocab.Vocabulary, stores Stores) *Runner {
	return &Runner{vocabulary: v, stores: stores, dense: make([]uint32, mask.Words(v.Size())), spellings: map[int32][]int32{}}
}

// Run compiles a case's grammar and tries each of its tests.
func (r *Runner) Run(c Case) Result {
	if c.Err != nil {
		return Result{Outcome: Refused, Detail: c.Err.Error()}
	}
	prompt, err := r.tokenize(c.Prompt)
	if err != nil {
		return Result{Outcome: Refused, Detail: fmt.Sprintf("prompt: %v", err)}
	}
	tokens := make([][]int32, len(c.Tests))
	for i, test := range c.Tests {
		tokens[i], err = r.tokenize(test.Text)
		if err != nil {
			return Result{Outcome: Refused, Detail: fmt.Sprintf("test %d: %v", i, err)}
		}
	}
	if r.compiler == nil || r.stores == EmptyStores {
		r.compiler = grammar.NewCompiler(r.vocabulary, 0)
	}
	result, g := r.run(c, prompt, tokens, nil)
	if r.stores == WarmedStores && g != nil {
		result, _ = r.run(c, prompt, tokens, g)
	}
	return result
}

// run runs a case on the grammar g, which it compiles if that is nil.
func (r *Runner) run(c Case, prompt []int32, tokens [][]int32, g *grammar.Grammar) (Result, *grammar.Grammar) {
	var result Result
	start := time.Now()
	source, err := grammar.Parse(c.Spec)
	if err == nil && g == nil {
		g, err = r.compiler.Compile(source)
	}
	if err == nil {
		err = r.fill(g.StartAfter(prompt))
	}
	result.FirstMask = time.Since(start)

	if source != nil {
		result.Notes = source.Notes()
	}
	if err != nil {
		result.Outcome, result.Detail = Refused, err.Error()
		refusal, ok := errors.AsType[*grammar.Error](err)
		if ok && refusal.Cause == grammar.Unsatisfiable && !slices.ContainsFunc(c.Tests, func(t Test) bool { return t.Valid }) {
			result.Outcome = Pass
			result.Detail = "unsatisfiable"
		}
		return result, nil
	}

	for i, test := range c.Tests {
		fed, taken, accepted, err := r.feed(g.StartAfter(prompt), tokens[i], &result.Steps)
		switch {
		case err != nil:
			result.worsen(Refused, "test %d: %v", i, err)
		case accepted && !test.Valid:
			result.worsen(AcceptsInvalid, "test %d: accepted %#q", i, tail(test.Text))
		case !accepted && test.Valid:
			result.worsen(RejectsValid, "test %d: %s", i, r.rejection(fed, taken))
		}
	}
	return result, g
}

// feed takes tokens for as long as the masks allow, and adds the time of each to steps. It returns the tokens
// with the markers that it had to spell, how many it took, and whether it could then stop.
func (r *Runner) feed(m grammar.Matcher, tokens []int32, steps *[]time.Duration) (fed []int32, taken int, accepted bool, err error) {
	*steps = slices.Grow(*steps, len(tokens))
	// time.Since reads only the monotonic clock, and one reading both ends a step and starts the next.
	start := time.Now()
	before := time.Since(start)
	for i := 0; i < len(tokens); i++ {
		next := m
		allowed := false
		err := r.fill(m)
		if err == nil {
			next, allowed, err = r.take(m, tokens[i])
		}
		if !allowed && err == nil && r.spellings[tokens[i]] != nil {
			tokens = slices.Concat(tokens[:i], r.spellings[tokens[i]], tokens[i+1:])
			next, allowed, err = r.take(m, tokens[i])
		}
		now := time.Since(start)
		*steps, before, m = append(*steps, now-before), now, next
		if !allowed || err != nil {
			return tokens, i, false, err
		}
	}
	err = r.fill(m)
	return tokens, len(tokens), err == nil && slices.ContainsFunc(r.vocabulary.Stops(), r.allows), err
}

// take takes a token that is in the dense mask. One that would end the output is not part of its text.
func (r *Runner) take(m grammar.Matcher, token int32) (next grammar.Matcher, allowed bool, err error) {
	if !r.allows(token) {
		return m, false, nil
	}
	next, err = m.Advance(token)
	return next, !next.Finished(), err
}

func (r *Runner) fill(m grammar.Matcher) error {
	allowed, err := m.Mask()
	if err == nil {
		allowed.Fill(r.dense)
	}
	return err
}

func (r *Runner) allows(token int32) bool { return r.dense[token/32]>>(token%32)&1 != 0 }

// rejection says where a text was rejected, after so many tokens.
func (r *Runner) rejection(tokens []int32, taken int) string {
	var text strings.Builder
	for _, token := range tokens[:taken] {
		text.Write(r.vocabulary.Bytes(token))
	}
	if taken == len(tokens) {
		return fmt.Sprintf("cannot stop after %#q", tail(text.String()))
	}
	return fmt.Sprintf("%#q is masked after %#q", r.vocabulary.Bytes(tokens[taken]), tail(text.String()))
}

// tail returns as much of the end of a text as fits in a one-line message.
func tail(text string) string {
	const length = 60
	if len(text) <= length {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-length:], "")
}
