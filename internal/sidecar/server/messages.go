package server

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"logitgate/internal/sidecar/limits"
	"logitgate/internal/transport/memory"
	"logitgate/internal/transport/wire"
)

// A request's memory is claimed twice: from its length, before it is read, and from its fields, before it is decoded.

const (
	// smallMessageBytes is the longest request that needs no claim, so that an ordinary step takes no shared lock.
	smallMessageBytes = 16 << 10
	// pieceBytes is how much of a request gRPC is asked for at a time, and so may hold beside our copy.
	pieceBytes = 1 << 20
)

// A messageSource gives the length of each request before its bytes.
type messageSource interface {
	// NextSize waits for the next request. It refuses one that is too large.
	NextSize() (int, error)
	// ReadBody returns that request, in memory that the next may reuse.
	ReadBody(size int) ([]byte, error)
	// SkipBody passes over it instead.
	SkipBody(size int) error
}

// openMessage returns a request's claim, which is nil for a small one, and a context that ends if that is evicted.
func (s *service) openMessage(ctx context.Context, size int) (context.Context, *memory.Claim) {
	if size <= smallMessageBytes {
		return ctx, nil
	}
	return s.memory.Ledger.Begin(ctx, limits.ForMessages)
}

// admitBody claims room for a request of this size, and for as much again once it is decoded.
func admitBody(ctx context.Context, claim *memory.Claim, size int) error {
	if claim == nil {
		return nil
	}
	return claim.Grow(ctx, 2*int64(size))
}

// decodeBody leaves the claim that admitBody has grown at the size of the decoded message.
func decodeBody(ctx context.Context, claim *memory.Claim, body []byte, message proto.Message) error {
	if claim != nil {
		decoded := wire.DecodedBytes(body, message.ProtoReflect().Descriptor())
		if err := claim.Grow(ctx, max(decoded-int64(len(body)), 0)); err != nil {
			return err
		}
		defer claim.Shrink(int64(len(body)))
	}
	if err := proto.Unmarshal(body, message); err != nil {
		return status.Errorf(codes.Internal, "a request holds no message: %v", err)
	}
	return nil
}

// A messageRegistrar registers services so that the requests of their unary calls are admitted before they are read.
type messageRegistrar struct {
	grpc.ServiceRegistrar
	service *service
}

func (r messageRegistrar) RegisterService(original *grpc.ServiceDesc, implementation any) {
	described := *original
	described.Methods = nil
	for _, method := range original.Methods {
		method.Handler = r.service.admitting(method.Handler)
		described.Methods = append(described.Methods, method)
	}
	r.ServiceRegistrar.RegisterService(&described, implementation)
}

// admitting wraps the handler of a unary call. The request's claim lasts until that returns.
func (s *service) admitting(handle grpc.MethodHandler) grpc.MethodHandler {
	return func(server any, ctx context.Context, _ func(any) error, next grpc.UnaryServerInterceptor) (any, error) {
		source, err := s.newGRPCSource(ctx)
		if err != nil {
			return nil, err
		}
		size, err := source.NextSize()
		if errors.Is(err, io.EOF) {
			return nil, status.Error(codes.Internal, "the call has no request")
		}
		if err != nil {
			return nil, s.countExhausted(limits.Message, err)
		}
		ctx, claim := s.openMessage(ctx, size)
		if claim != nil {
			defer claim.Close()
		}

		var refusal error
		response, err := handle(server, ctx, func(request any) error {
			refusal = source.receive(ctx, claim, size, request.(proto.Message))
			return refusal
		}, next)
		if evicted := context.Cause(ctx); err != nil && errors.Is(evicted, memory.ErrFull) {
			refusal = evicted
		}
		if errors.Is(refusal, memory.ErrFull) {
			return nil, s.reject(limits.Memory.Exceeded("%v", refusal))
		}
		return response, err
	}
}

// A grpcSource reads a call's requests in place of gRPC, which would read each whole before we learn its length.
type grpcSource struct {
	stream   rawStream
	maxBytes int
	header   [5]byte // a flag for compression, and the length
	small    []byte  // reused by small requests
}

// rawStream is the part of gRPC's own stream that its reader of messages uses. gRPC does not promise these methods, but
// every call would fail in the tests without them.
type rawStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

func (s *service) newGRPCSource(ctx context.Context) (*grpcSource, error) {
	stream, ok := grpc.ServerTransportStreamFromContext(ctx).(rawStream)
	if !ok {
		return nil, status.Error(codes.Internal, "this release of gRPC does not let a request's length be read first")
	}
	return &grpcSource{stream: stream, maxBytes: s.Limits.MessageBytes}, nil
}

func (g *grpcSource) NextSize() (int, error) {
	if err := g.stream.ReadMessageHeader(g.header[:]); err != nil {
		if errors.Is(err, io.EOF) {
			return 0, io.EOF
		}
		return 0, brokenCall(err)
	}
	if g.header[0] != 0 {
		return 0, status.Error(codes.Unimplemented, "the sidecar takes no compressed requests")
	}
	size := int(binary.BigEndian.Uint32(g.header[1:]))
	if size > g.maxBytes {
		return 0, status.Errorf(codes.ResourceExhausted, "received message larger than max (%d vs. %d)", size, g.maxBytes)
	}
	return size, nil
}

func (g *grpcSource) ReadBody(size int) ([]byte, error) {
	body := g.small
	if size > cap(body) {
		body = make([]byte, size)
	}
	if size <= smallMessageBytes {
		g.small = body
	}
	body = body[:size]
	return body, g.eachPiece(size, func(offset int, piece mem.BufferSlice) { piece.CopyTo(body[offset:]) })
}

func (g *grpcSource) SkipBody(size int) error {
	return g.eachPiece(size, func(int, mem.BufferSlice) {})
}

func (g *grpcSource) eachPiece(size int, use func(offset int, piece mem.BufferSlice)) error {
	for offset := 0; offset < size; offset += pieceBytes {
		piece, err := g.stream.Read(min(size-offset, pieceBytes))
		if err != nil {
			return brokenCall(err)
		}
		use(offset, piece)
		piece.Free()
	}
	return nil
}

// receive reads the request of a unary call. A peer that stalls cannot hold on to a claim that is evicted.
func (g *grpcSource) receive(ctx context.Context, claim *memory.Claim, size int, request proto.Message) error {
	if err := admitBody(ctx, claim, size); err != nil {
		return err
	}
	var body []byte
	read := make(chan error, 1)
	readBody := func() {
		var err error
		body, err = g.ReadBody(size)
		read <- err
	}
	if claim == nil {
		readBody()
	} else {
		go readBody() // it ends with the call
	}
	select {
	case err := <-read:
		if err != nil {
			return err
		}
		return decodeBody(ctx, claim, body, request)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func brokenCall(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	return status.Errorf(codes.Unavailable, "the request broke off: %v", err)
}
