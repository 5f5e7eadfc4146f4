package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"logitgate/client"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// sharedRows hold all of a stream's sequences with their drafts, nearly always.
	sharedRows = sequencesPerStream + 32
	// fewRows are for the emulated GPU, which is slow. They hold any one sequence with its drafts.
	fewRows = 1 + 2*maxRollback
	// roundsPerBuffer is how often an engine replaces its buffer, on average.
	roundsPerBuffer = 200
)

// An engine is a serving loop that keeps one stream full. It replays its requests when the sidecar is killed.
type engine struct {
	*soak
	random   *rand.Rand
	onGPU    bool
	rows     int // of its logits
	requests []*request

	client *client.Client
	stream *client.Stream
	logits *logits
}

func newEngine(s *soak, index int) *engine {
	e := &engine{soak: s, random: rand.New(rand.NewPCG(s.seed, uint64(index))), onGPU: index < cudaStreams, rows: sharedRows}
	if e.onGPU {
		e.rows = fewRows
	}
	return e
}

func (e *engine) oneIn(n int) bool { return e.random.IntN(n) == 0 }

// run returns only with an error. Losing the stream is one, unless the sidecar was killed.
func (e *engine) run(ctx context.Context) (err error) {
	e.client, err = client.Dial(ctx, e.sidecar.address(), e.model.Fingerprint())
	if err != nil {
		return err
	}
	defer e.client.Close()
	for {
		generation := e.sidecar.generation()
		err := e.serve(ctx)
		if errors.Is(err, errWrong) || ctx.Err() != nil {
			return err
		}
		if e.sidecar.generation() == generation { // it was not killed
			return err
		}
	}
}

// serve opens a stream, replays the requests on it, and steps them until that fails.
func (e *engine) serve(ctx context.Context) (err error) {
	if err := e.open(ctx); err != nil {
		return err
	}
	e.logits = &logits{}
	defer func() { err = errors.Join(err, e.stream.Close(), e.logits.gpu.free()) }()
	for err == nil {
		e.stepping.RLock()
		err = e.round(ctx)
		e.stepping.RUnlock()
	}
	return err
}

func (e *engine) open(ctx context.Context) (err error) {
	e.stepping.RLock()
	defer e.stepping.RUnlock()
	e.stream, err = e.client.Open(ctx)
	if err != nil {
		return err
	}
	for _, r := range e.requests {
		e.replay(r)
	}
	return nil
}

// round gives each request a step. Those that the action's buffer has no room for get masks only.
func (e *engine) round(ctx context.Context) error {
	if e.logits.Buffer == nil || e.oneIn(roundsPerBuffer) {
		if err := e.replaceLogits(ctx); err != nil {
			return err
		}
	}
	e.requests = slices.DeleteFunc(e.requests, (*request).releaseIfEnded)
	for len(e.requests) < sequencesPerStream {
		r, err := e.admit(ctx)
		if err != nil {
			return err
		}
		e.requests = append(e.requests, r)
	}
	e.random.Shuffle(len(e.requests), func(i, j int) { e.requests[i], e.requests[j] = e.requests[j], e.requests[i] })

	action := []pb.Action{pb.Action_ACTION_SAMPLE, pb.Action_ACTION_MASK, pb.Action_ACTION_MASKS_ONLY}[e.random.IntN(3)]
	// A request takes a row of logits for each draft, and one for the token after them.
	fitting, positions := 0, 0
	for _, r := range e.requests {
		e.speculate(r)
		positions += 1 + len(r.drafts)
		if positions <= len(e.logits.rows) && action != pb.Action_ACTION_MASKS_ONLY {
			fitting++
		}
	}
	if err := e.step(ctx, action, e.requests[:fitting]); err != nil {
		return err
	}
	return e.step(ctx, pb.Action_ACTION_MASKS_ONLY, e.requests[fitting:])
}

func (e *engine) replaceLogits(ctx context.Context) error {
	fresh, err := newLogits(ctx, e.stream, e.rows, len(e.model.closing.logits), e.onGPU)
	if err != nil {
		return err
	}
	old := e.logits
	e.logits = fresh
	if old.Buffer == nil {
		return nil
	}
	return errors.Join(old.Release(ctx), old.gpu.free())
}

// step has the sidecar do an action for some requests, and gives each its next token.
func (e *engine) step(ctx context.Context, action pb.Action, requests []*request) error {
	if len(requests) == 0 {
		return nil
	}
	results, err := e.call(ctx, action, requests)
	if err != nil {
		return err
	}
	e.tally.rows[action].Add(int64(len(requests)))
	if e.onGPU && action != pb.Action_ACTION_MASKS_ONLY {
		e.tally.gpuRows.Add(int64(len(requests)))
	}
	firstRow := 0
	for i, r := range requests {
		result := results[i]
		token := e.nextToken(action, r, result, firstRow)
		firstRow += 1 + len(r.drafts)
		if err := e.advance(r, result, token); err != nil {
			return fmt.Errorf("%w in %v: %.1000s\nspec: %s\noutput: %.2000q",
				errWrong, action, err.Error(), r.spec.name, e.model.text(r.sequence.Tokens()))
		}
	}
	return nil
}

// nextToken returns the token that follows a request's accepted drafts, or noToken. Its logits begin at firstRow.
func (e *engine) nextToken(action pb.Action, r *request, result client.Result, firstRow int) int32 {
	accepted := result.AcceptedDrafts
	switch {
	case result.Err != nil:
		return noToken
	case action == pb.Action_ACTION_SAMPLE:
		// Sampling has appended a token. It is taken back, so that advance treats every action alike.
		token := result.Tokens[accepted]
		r.sequence.Truncate(len(r.sequence.Tokens()) - 1)
		return token
	case action == pb.Action_ACTION_MASK:
		return e.distributionOf(r).draw(e.random, e.logits.rows[firstRow+accepted])
	}
	return e.distributionOf(r).draw(e.random, bitMask(result.Masks[accepted]))
}

// call writes the model's logits, if the action needs them, and makes one call to the sidecar.
func (e *engine) call(ctx context.Context, action pb.Action, requests []*request) ([]client.Result, error) {
	sequences := make([]*client.Sequence, len(requests))
	for i, r := range requests {
		sequences[i] = r.sequence
	}
	if action == pb.Action_ACTION_MASKS_ONLY {
		return e.stream.Masks(ctx, sequences...)
	}
	rows := e.logits.rows
	for _, r := range requests {
		for range 1 + len(r.drafts) {
			copy(rows[0], e.distributionOf(r).logits)
			rows = rows[1:]
		}
	}
	if action == pb.Action_ACTION_MASK {
		return e.stream.Mask(ctx, e.logits.Buffer, sequences...)
	}
	return e.stream.Sample(ctx, e.logits.Buffer, sequences...)
}
