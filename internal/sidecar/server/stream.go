package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/session"
	"logitgate/internal/transport/access"
	"logitgate/internal/transport/memory"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// stallGrace is how long a peer has to finish sending a request whose memory others are waiting for.
const stallGrace = 2 * time.Second

var errStopping = status.Error(codes.Unavailable, "the sidecar is stopping")

// A stepCall carries a stream's messages, over gRPC or a step channel.
type stepCall interface {
	messageSource
	Send(*pb.StepResponse) error
}

// A grpcCall is a Step call whose requests we read ourselves.
type grpcCall struct {
	*grpcSource
	pb.LogitgateService_StepServer
}

// A stream joins one call to its session. Only the goroutine that serves it uses the two.
type stream struct {
	service *service
	call    stepCall
	session *session.Session
	stalled chan error // gets the stream's end, if it is stuck in reading a request that was evicted

	// A drain reads what follows, to learn whether the stream is at work.
	mu           sync.Mutex // held from a request's arrival until its response is queued
	lastStep     time.Time
	hasSequences bool
	ended        bool // by the drain or a stall, so that it must not be answered
}

func (s *service) Step(call pb.LogitgateService_StepServer) error {
	source, err := s.newGRPCSource(call.Context())
	if err != nil {
		return err
	}
	return s.serveSteps(grpcCall{source, call}, access.Local(call.Context()))
}

// serveSteps serves the stream in another goroutine, because a drain can interrupt a read only by returning from here.
func (s *service) serveSteps(call stepCall, local bool) error {
	opened, exceeded := s.sessions.Open(local)
	if exceeded != nil {
		return s.reject(exceeded)
	}
	slog.Debug("a stream opened", "local", local)
	st := &stream{service: s, call: call, session: opened, stalled: make(chan error, 1)}
	ended := make(chan error, 1)
	s.workers.Go(func() { ended <- st.serve() })
	select {
	case err := <-ended:
		return err
	case err := <-st.stalled:
		return err
	case <-s.draining:
	}

	// Engines keep their stream open for as long as they run, so a drain that waited for each to be closed would always
	// take its whole timeout.
	for !st.endIfIdle(s.DrainTimeout) {
		select {
		case err := <-ended:
			return err
		case <-time.After(drainPoll):
		}
	}
	return errStopping
}

// endIfIdle ends a stream that is between steps, and has no sequence or has been silent for that long.
func (st *stream) endIfIdle(silence time.Duration) bool {
	if !st.mu.TryLock() {
		return false
	}
	defer st.mu.Unlock()
	st.ended = st.ended || !st.hasSequences || time.Since(st.lastStep) > silence
	return st.ended
}

func (st *stream) serve() (err error) {
	defer func() { slog.Debug("a stream ended", "code", status.Code(err).String()) }()
	defer containPanic(context.Background(), &err)
	defer st.session.Close()
	for {
		size, err := st.call.NextSize()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return st.service.countExhausted(limits.Message, err)
		}
		if err := st.serveRequest(size); err != nil {
			return err
		}
	}
}

// serveRequest reads a request and answers it. One for which there is no memory fails its step, and not its stream.
func (st *stream) serveRequest(size int) error {
	ctx, claim := st.service.openMessage(st.service.stopped, size)
	if claim != nil {
		defer claim.Close()
		defer st.session.DropRequest()
	}
	request := new(pb.StepRequest)
	err := st.receive(ctx, claim, size, request)
	if errors.Is(err, memory.ErrFull) {
		return st.answer(nil, limits.Memory.Exceeded("%v", err))
	}
	if err != nil {
		return err
	}
	return st.answer(request, nil)
}

func (st *stream) receive(ctx context.Context, claim *memory.Claim, size int, request *pb.StepRequest) error {
	if err := admitBody(ctx, claim, size); err != nil {
		return cmp.Or(st.call.SkipBody(size), err)
	}
	if claim != nil {
		received := make(chan struct{})
		defer close(received)
		defer context.AfterFunc(ctx, func() { st.endIfStalled(received, context.Cause(ctx)) })()
	}
	body, err := st.call.ReadBody(size)
	if err != nil {
		return err
	}
	return decodeBody(ctx, claim, body, request)
}

// endIfStalled keeps a peer that stops in the middle of a request from holding its memory for good.
func (st *stream) endIfStalled(received <-chan struct{}, cause error) {
	select {
	case <-received:
		return
	case <-time.After(stallGrace):
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if !st.ended {
		st.ended = true
		st.stalled <- st.service.reject(limits.Memory.Exceeded("the request has stalled: %v", cause))
	}
}

// answer takes one step, or tells why its request was refused. Its error ends the stream.
func (st *stream) answer(request *pb.StepRequest, refusal *limits.Error) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.ended {
		return errStopping
	}
	if refusal != nil {
		return st.call.Send(st.session.Refuse(refusal))
	}
	st.service.lanes.StepBegins()
	defer st.service.lanes.StepEnds()
	response, err := st.session.Step(request)
	if errors.Is(err, sampler.ErrDeviceFault) {
		st.service.failDevice(err)
		return status.Error(codes.Unavailable, err.Error())
	}
	if err != nil {
		slog.Warn("a shared file shrank, which ends its stream")
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	st.lastStep = time.Now()
	st.hasSequences = st.session.HasSequences()
	if err := st.call.Send(response); err != nil {
		return err
	}
	if len(response.Tokens) > 0 {
		runtime.Gosched() // gRPC only queues the response: let it leave first
		st.session.Prepare()
	}
	return nil
}
