package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/client"
	"logitgate/internal/testkit/hostile"
	pb "logitgate/proto/logitgate/v1"
)

// maxMessageMiB has room for the longest sequence, and for the longest spec.
const maxMessageMiB = 20

// briefSteps keeps a hostile client from making its period much longer than the others.
const briefSteps = 8

// A hostileClient asks for too much, and must be told so.
type hostileClient struct {
	name string
	try  func(*attempt) error
	want func(error) bool
}

// ofShapes returns a client for each shape.
func ofShapes(shapes []hostile.Shape, try func(*attempt, hostile.Case) error, want func(error) bool) (clients []hostileClient) {
	for _, shape := range shapes {
		clients = append(clients, hostileClient{shape.Name, func(a *attempt) error { return try(a, shape.Case(a.serial)) }, want})
	}
	return clients
}

func tooLarge(err error) bool {
	refusal, ok := errors.AsType[*client.Refusal](err)
	return ok && refusal.Cause == pb.RefusalCause_REFUSAL_CAUSE_TOO_LARGE
}

func failsWith(code pb.ErrorCode) func(error) bool {
	return func(err error) bool {
		failure, ok := errors.AsType[*client.Error](err)
		return ok && failure.Code == code
	}
}

func exhausted(err error) bool { return status.Code(err) == codes.ResourceExhausted }

var (
	pastLimit      = failsWith(pb.ErrorCode_ERROR_CODE_RESOURCE_EXHAUSTED)
	pastWorkBudget = failsWith(pb.ErrorCode_ERROR_CODE_WORK_BUDGET)
	evicted        = failsWith(pb.ErrorCode_ERROR_CODE_UNKNOWN_GRAMMAR)
	// At the limit on nesting, masks leave out the tokens that go deeper.
	tooDeep = failsWith(pb.ErrorCode_ERROR_CODE_TOKEN_NOT_ALLOWED)
)

// servedOrTooCostly accepts any answer but one that blames something other than the request's cost.
func servedOrTooCostly(err error) bool {
	return err == nil || tooLarge(err) || exhausted(err) || pastLimit(err) || pastWorkBudget(err) || tooDeep(err)
}

var (
	costlyFollowers = ofShapes(hostile.Steps, (*attempt).follow, servedOrTooCostly)
	hostileClients  = slices.Concat(ofShapes(hostile.TooLarge, (*attempt).compile, tooLarge), costlyFollowers, pastLimits)
)

// pastLimits lists the clients that need no costly spec.
var pastLimits = []hostileClient{
	{"long message", func(a *attempt) error {
		return a.compile(hostile.Case{Spec: client.Regex(strings.Repeat("a", maxMessageMiB<<20))})
	}, exhausted},
	{"long sequence", func(a *attempt) error {
		return a.masks(a.start(nil, make([]int32, a.limits.MaxSequenceTokens+1)))
	}, pastLimit},
	{"large batch", func(a *attempt) error {
		sequence := a.start(nil, nil)
		sequence.Draft(make([]int32, a.limits.MaxBatch)...)
		return a.masks(sequence)
	}, pastLimit},
	{"many buffers", func(a *attempt) (err error) {
		for i := uint32(0); i <= a.limits.MaxBuffers && err == nil; i++ {
			_, err = newLogits(a.ctx, a.stream, 1, a.model.Size(), false)
		}
		return err
	}, pastLimit},
	{"NaN logits", func(a *attempt) error {
		l, err := newLogits(a.ctx, a.stream, 1, a.model.Size(), false)
		if err != nil {
			return err
		}
		copy(l.rows[0], slices.Repeat([]uint16{0xFFFF}, a.model.Size()))
		return firstError(a.stream.Sample(a.ctx, l.Buffer, a.start(nil, nil)))
	}, failsWith(pb.ErrorCode_ERROR_CODE_BAD_LOGITS)},
}

// beHostile makes the attempts with the numbers from first up to end, each on a connection of its own.
func (s *soak) beHostile(ctx context.Context, first, end int) error {
	for serial := first; serial < end; serial++ {
		if err := s.attempt(ctx, hostileClients[serial%len(hostileClients)], serial, briefSteps); err != nil {
			return err
		}
		s.tally.hostile.Add(1)
	}
	return nil
}

func (s *soak) attempt(ctx context.Context, h hostileClient, serial, maxSteps int) error {
	a := &attempt{ctx: ctx, model: s.model, serial: serial, maxSteps: maxSteps}
	if err := a.run(s.sidecar.address(), h.try); !h.want(err) {
		return fmt.Errorf("%w to the hostile client with %s: %.500v", errWrong, h.name, err)
	}
	return nil
}

// An attempt is one hostile client's connection.
type attempt struct {
	ctx      context.Context
	model    *model
	serial   int // sets its spec apart from those that the sidecar has cached
	maxSteps int // of an output that it follows
	client   *client.Client
	stream   *client.Stream
	limits   *pb.Limits
}

func (a *attempt) run(address string, try func(*attempt) error) (err error) {
	a.client, err = client.Dial(a.ctx, address, "")
	if err != nil {
		return err
	}
	defer a.client.Close()
	a.stream, err = a.client.Open(a.ctx)
	if err != nil {
		return err
	}
	defer a.stream.Close()
	a.limits = a.client.Info().Limits
	return try(a)
}

func (a *attempt) compile(c hostile.Case) error {
	_, err := a.client.Compile(a.ctx, c.Spec)
	return err
}

func (a *attempt) start(grammar *client.Grammar, tokens []int32) *client.Sequence {
	sequence := a.stream.Start(grammar, client.Options{})
	sequence.Append(tokens...)
	return sequence
}

// follow asks for the masks along a case's output. No limit excuses a failure of an honest case.
func (a *attempt) follow(c hostile.Case) error {
	grammar, compileErr := a.client.Compile(a.ctx, c.Spec)
	tokens, encodeErr := a.model.Encode(c.Output)
	err := errors.Join(compileErr, encodeErr)
	if err != nil {
		return err
	}
	sequence := a.stream.Start(grammar, client.Options{MaxTokens: uint32(c.MaxTokens)})
	for step := 0; err == nil && len(tokens) > 0 && step < a.maxSteps; step++ {
		var next []int32
		next, tokens = c.Next(tokens)
		sequence.Append(next...)
		err = a.masks(sequence)
		for evicted(err) { // the small cache can lose a grammar as often as the client compiles it again
			err = a.masks(sequence)
		}
	}
	if err != nil && c.Honest {
		return fmt.Errorf("it is honest, and must be served: %v", err)
	}
	return err
}

func (a *attempt) masks(sequence *client.Sequence) error {
	return firstError(a.stream.Masks(a.ctx, sequence))
}

func firstError(results []client.Result, err error) error {
	if err != nil {
		return err
	}
	return results[0].Err
}
