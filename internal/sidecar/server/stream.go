package server

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"runtime"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/transport/access"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

// A stream is what one Step call owns. Apart from its shift, only the goroutine that serves it uses it.
type stream struct {
	service *service
	shift   shift
	batch   *batch.Batch
	buffers buffers
	table   clientTable
	counted holdings // its part in the service's totals

	// Memory that each step reuses.
	request  batch.Request
	response pb.StepResponse
}

type holdings struct{ sequences, buffers, slots int }

func (s *service) newStream(local bool) *stream {
	st := &stream{
		service: s,
		batch:   batch.New(s.Vocabulary, s.Grammars.Lookup),
		table:   newClientTable(s.Vocabulary.Size()),
		buffers: buffers{
			local: local, device: s.Device, hostDevice: cmp.Or(s.HostDevice, s.Device),
			folder: s.SharedFolder, vocabulary: s.Vocabulary, byID: map[uint32]*buffer{},
		},
	}
	st.batch.Admit = st.admitSequence
	st.batch.OnForceClosed = st.service.metrics.forceClosed.Inc
	st.batch.OnReceipt = s.receipts.Add
	st.batch.Links = &s.links
	return st
}

// A stepCall carries a stream's messages, over gRPC or a step channel.
type stepCall interface {
	Recv() (*pb.StepRequest, error)
	Send(*pb.StepResponse) error
}

func (s *service) Step(call pb.LogitgateService_StepServer) error {
	return s.serveSteps(call, access.Local(call.Context()))
}

// serveSteps serves the stream in another goroutine, because a drain can interrupt Recv only by returning from here.
func (s *service) serveSteps(call stepCall, local bool) error {
	if err := s.memory.check(); err != nil {
		return s.reject(err)
	}
	if s.streams.Add(1) > int64(s.Limits.Streams) {
		s.streams.Add(-1)
		return s.reject(streamsLimit.exceeded("the sidecar serves its limit of %d streams", s.Limits.Streams))
	}
	st, ended := s.newStream(local), make(chan error, 1)
	s.workers.Go(func() { ended <- st.serve(call) })
	select {
	case err := <-ended:
		return err
	case <-s.draining:
	}
	for !st.shift.endIfIdle(s.DrainTimeout) {
		select {
		case err := <-ended:
			return err
		case <-time.After(drainPoll):
		}
	}
	return status.Error(codes.Unavailable, "the sidecar is stopping")
}

func (st *stream) serve(call stepCall) (err error) {
	slog.Debug("a stream opened", "local", st.buffers.local)
	defer func() { slog.Debug("a stream ended", "code", status.Code(err).String()) }()
	defer containPanic(&err)
	defer st.close()
	for {
		request, err := call.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return st.service.metrics.countExhausted(messageLimit, err)
		}
		if err := st.answer(call, request); err != nil {
			return err
		}
	}
}

func (st *stream) answer(call stepCall, request *pb.StepRequest) error {
	st.shift.mu.Lock()
	defer st.shift.mu.Unlock()
	if st.shift.over {
		return status.Error(codes.Unavailable, "the sidecar is stopping")
	}
	response, err := st.step(request)
	switch {
	case errors.Is(err, sampler.ErrDeviceFault):
		st.service.failDevice(err)
		return status.Error(codes.Unavailable, err.Error())
	case errors.Is(err, sampler.ErrBufferFault):
		slog.Warn("a shared file shrank, which ends its stream")
		return status.Error(codes.FailedPrecondition, err.Error())
	case err != nil:
		st.service.metrics.countLimit(err)
		response = &pb.StepResponse{Error: encodeError(err)}
	}
	st.count(holdings{st.batch.Len(), len(st.buffers.byID), st.table.held})
	st.shift.lastStep, st.shift.holding = time.Now(), st.batch.Len() > 0
	if err := call.Send(response); err != nil {
		return err
	}
	if len(response.Tokens) > 0 {
		runtime.Gosched() // gRPC only queues the response: let it leave first
		st.batch.Prepare()
	}
	return nil
}

// count brings the service's totals up to date. Most steps change none, and so write nothing that streams share.
func (st *stream) count(now holdings) {
	if now == st.counted {
		return
	}
	st.countSequences(now.sequences)
	st.service.metrics.buffers.Add(float64(now.buffers - st.counted.buffers))
	st.service.metrics.slotsHeld.Add(float64(now.slots - st.counted.slots))
	st.counted = now
}

func (st *stream) close() {
	defer st.service.streams.Add(-1)
	defer st.count(holdings{})
	st.buffers.releaseAll()
	st.batch.Close()
}
