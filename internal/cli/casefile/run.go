package casefile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/mask"
	"logitgate/vocab"
)

// Stores says what the compiler knows when a case starts.
type Stores string

// The states in which a case can find the compiler's stores.
const (
	SharedStores Stores = "shared" // what earlier cases left
	EmptyStores  Stores = "empty"  // nothing
	WarmedStores Stores = "warmed" // what earlier cases left, and what logitgate warm computes from the grammar alone
)

// A Runner runs cases, one at a time, through real masks.
type Runner struct {
	vocabulary *vocab.Vocabulary
	stores     Stores
	compiler   *grammar.Compiler
	dense      []uint32          // the latest mask, with a bit for each token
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
	tokenized, err := r.tokenizeCase(c)
	if err != nil {
		return Result{Outcome: Refused, Detail: err.Error()}
	}
	if r.compiler == nil || r.stores == EmptyStores {
		r.compiler = grammar.NewCompiler(r.vocabulary, 0)
	}
	if r.stores == WarmedStores {
		return r.runWarmed(tokenized)
	}
	return r.run(tokenized, r.compile)
}

// compile is the cache's Compile with no cache. A refused grammar may have notes too.
func (r *Runner) compile(spec grammar.Spec) (grammarcache.Entry, error) {
	source, err := grammar.Parse(spec)
	if err != nil {
		return grammarcache.Entry{}, err
	}
	g, err := r.compiler.Compile(source)
	if err != nil {
		return grammarcache.Entry{Notes: source.Notes()}, err
	}
	return grammarcache.Entry{Grammar: g, Notes: slices.Concat(source.Notes(), g.Notes())}, nil
}

// runWarmed first does what logitgate warm has a sidecar do, with the default budgets. That sees none of the tests.
func (r *Runner) runWarmed(c tokenizedCase) Result {
	cache, err := grammarcache.New(r.compiler, grammarcache.Budgets{})
	if err != nil {
		return Result{Outcome: Refused, Detail: err.Error()}
	}
	defer cache.Close()

	key := grammarcache.PinKey{Name: "case", Origin: grammarcache.Warmed}
	began := time.Now()
	_, err = cache.Warm(context.Background(), key, c.Spec)
	warming := time.Since(began)
	if _, refused := errors.AsType[*grammar.Error](err); refused {
		return r.run(c, r.compile) // to report the refusal with its notes
	}
	if err != nil {
		return Result{Outcome: Refused, Detail: fmt.Sprintf("warm-up: %v", err)}
	}
	defer cache.Release(key)

	result := r.run(c, cache.Compile)
	result.Warming = warming
	return result
}

func (r *Runner) run(c tokenizedCase, compile func(grammar.Spec) (grammarcache.Entry, error)) Result {
	began := time.Now()
	entry, err := compile(c.Spec)
	if err == nil {
		err = r.fill(entry.Grammar.StartAfter(c.prompt))
	}
	result := Result{FirstMask: time.Since(began), Notes: entry.Notes}
	if err != nil {
		if c.expects(err) {
			result.Detail = "unsatisfiable"
		} else {
			result.worsen(Refused, "%v", err)
		}
		return result
	}

	walks := make([]walk, len(c.Tests))
	for i, test := range c.Tests {
		w, err := r.feed(entry.Grammar.StartAfter(c.prompt), c.tokens[i])
		switch {
		case err != nil:
			result.worsen(Refused, "test %d: %v", i, err)
		case w.accepted && !test.Valid:
			result.worsen(AcceptsInvalid, "test %d: accepted %#q", i, tail(test.Text))
		case !w.accepted && test.Valid:
			result.worsen(RejectsValid, "test %d: %s", i, r.rejection(w))
		}
		walks[i] = w
		result.Steps = append(result.Steps, w.steps...)
	}
	result.FirstVisits = firstVisits(walks)
	return result
}

// expects reports whether a refusal is the right answer to a case: its grammar allows no text, and no test is valid.
func (c *Case) expects(err error) bool {
	refusal, ok := errors.AsType[*grammar.Error](err)
	return ok && refusal.Cause == grammar.Unsatisfiable && !slices.ContainsFunc(c.Tests, func(t Test) bool { return t.Valid })
}
