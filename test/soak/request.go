package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"logitgate/client"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// maxRamble is the most tokens for which the model puts off closing: past two of the sidecar's pages.
	maxRamble = 150
	// maxSteps is when a request is given up. The model may never hit on the text that a pattern waits for.
	maxSteps = 600
	// maxRollback is how many tokens a usual rollback takes back, to draft them again.
	maxRollback = 3
)

// errWrong marks a wrong answer, which no kill excuses.
var errWrong = errors.New("wrong answer")

// A request is one output in progress.
type request struct {
	spec     *spec
	grammar  *client.Grammar
	options  client.Options
	sequence *client.Sequence

	ramble        int // the steps before the model begins to close the output
	steps         int // so far
	drafts        []int32
	allowedDrafts int  // how many of the drafts the sidecar has allowed before
	replayed      bool // it has outlived a sidecar
	ended         bool // it has finished, or been given up
}

// admit returns a fork of a live request, or a request under the next spec that the sidecar takes.
func (e *engine) admit(ctx context.Context) (*request, error) {
	r := &request{ramble: e.random.IntN(maxRamble), options: client.Options{Sampling: e.sampling(), Forced: e.oneIn(8)}}
	if len(e.requests) > 0 && e.oneIn(8) {
		parent := e.requests[e.random.IntN(len(e.requests))]
		r.spec = parent.spec
		r.grammar = parent.grammar
		r.sequence = parent.sequence.Fork(r.options.Sampling)
		e.tally.forks.Add(1)
		return r, nil
	}
	for r.grammar == nil {
		var err error
		r.spec, err = e.specs.next(e.random)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errWrong, err)
		}
		r.grammar, err = e.client.Compile(ctx, r.spec.Spec)
		if _, refused := errors.AsType[*client.Refusal](err); refused && r.spec.fromCorpus {
			e.tally.refused.Add(1)
		} else if err != nil {
			return nil, fmt.Errorf("compiling %s: %w", r.spec.name, err)
		}
	}
	e.tally.grammars.Store(r.grammar.ID, true)
	r.sequence = e.stream.Start(r.grammar, r.options)
	return r, nil
}

// sampling draws the settings of a request.
func (e *engine) sampling() *client.Sampling {
	choices := []*client.Sampling{
		{}, {}, {TopP: 0.95}, {TopK: 50}, {MinP: 0.001}, {Logprobs: new(uint32(3)), ReportBlocked: true},
		{RepetitionPenalty: 1.05, PresencePenalty: 0.2, LogitBias: map[int32]float32{0: -1}},
	}
	s := choices[e.random.IntN(len(choices))]
	s.Seed = new(e.random.Uint64())
	return s
}

// replay moves a request to the engine's new stream.
func (e *engine) replay(r *request) {
	e.startAgain(r)
	if !r.ended && !r.replayed && len(r.sequence.Tokens()) > 0 {
		r.replayed = true
		e.tally.replayed.Add(1)
	}
}

// startAgain gives a request a new sequence with the same tokens, which reaches the sidecar with its next step.
func (e *engine) startAgain(r *request) {
	tokens := r.sequence.Tokens()
	r.sequence = e.stream.Start(r.grammar, r.options)
	r.sequence.Append(tokens...)
}

func (e *engine) distributionOf(r *request) *distribution {
	if r.steps < r.ramble {
		return e.model.rambling
	}
	return e.model.closing
}

// speculate now and then rolls a request back, or drafts its next tokens, or both.
func (e *engine) speculate(r *request) {
	r.drafts = r.drafts[:0]
	r.allowedDrafts = 0
	switch tokens := r.sequence.Tokens(); {
	case len(tokens) > 0 && e.oneIn(300):
		// A rollback to anywhere.
		r.sequence.Truncate(e.random.IntN(len(tokens)))
		e.tally.rollbacks.Add(1)
	case len(tokens) >= maxRollback && e.oneIn(30):
		// A short rollback, whose tokens become drafts that the sidecar must accept.
		keep := len(tokens) - 1 - e.random.IntN(maxRollback)
		r.drafts = append(r.drafts, tokens[keep:]...)
		r.allowedDrafts = len(tokens) - keep
		r.sequence.Truncate(keep)
		e.tally.rollbacks.Add(1)
	}
	if e.oneIn(20) {
		// Guesses, which are mostly wrong.
		for range 1 + e.random.IntN(maxRollback) {
			r.drafts = append(r.drafts, e.distributionOf(r).guess(e.random))
		}
		r.drafts = slices.DeleteFunc(r.drafts, e.model.isStop)
	}
	r.sequence.Draft(r.drafts...)
}

// advance takes the accepted drafts and the token after them, and judges an output that this finishes.
func (e *engine) advance(r *request, result client.Result, token int32) error {
	r.steps++
	failure, _ := errors.AsType[*client.Error](result.Err)
	switch {
	case failure != nil && failure.Code == pb.ErrorCode_ERROR_CODE_UNKNOWN_GRAMMAR:
		// The client gave up compiling it again, and will try at the next step.
		r.sequence.Append(r.drafts[:r.allowedDrafts]...)
		e.tally.evicted.Add(1)
	case result.Err != nil:
		return result.Err
	case result.AcceptedDrafts < r.allowedDrafts:
		return fmt.Errorf("only %d of the drafts %v are accepted, and %d were before",
			result.AcceptedDrafts, r.drafts, r.allowedDrafts)
	case token < 0:
		return errors.New("no token is allowed")
	default:
		r.sequence.Append(r.drafts[:result.AcceptedDrafts]...)
		e.tally.drafts.Add(int64(result.AcceptedDrafts))
		e.tally.tokens.Add(int64(1 + result.AcceptedDrafts - r.allowedDrafts))
		if e.model.isStop(token) {
			return e.finish(r)
		}
		r.sequence.Append(token)
	}
	if r.steps == maxSteps {
		r.ended = true
		e.tally.givenUp.Add(1)
	}
	return nil
}

func (e *engine) finish(r *request) error {
	r.ended = true
	if err := r.spec.validate(e.model.text(r.sequence.Tokens())); err != nil {
		return fmt.Errorf("the output is invalid: %w", err)
	}
	e.tally.finished.Add(1)
	e.tally.kinds.Store(r.spec.kind, true)
	if r.replayed {
		e.tally.replayedAndFinished.Add(1)
	}
	return nil
}

// releaseIfEnded is called between rounds, so the sidecar holds all of an engine's sequences after each.
func (r *request) releaseIfEnded() bool {
	if r.ended {
		r.sequence.Release()
	}
	return r.ended
}
