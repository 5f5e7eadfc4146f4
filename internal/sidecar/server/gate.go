package server

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"logitgate/grammar"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/spec/jsonvalue"
	pb "logitgate/proto/logitgate/v1"
)

// checkedValueWork is what the rules take for each JSON value: two trees, and the form that expressions read.
const checkedValueWork = 12

// admit handles a call when its turn has come. A compile gets its turn from the grammar cache, since a hit needs none.
func (s *service) admit(ctx context.Context, request any, handle grpc.UnaryHandler) (response any, err error) {
	switch request := request.(type) {
	case *pb.WarmRequest:
		response, err = s.warm(ctx, request, handle)
	case *pb.CheckRequest:
		work := checkedValueWork*jsonvalue.MostValues(request.Value) + 2*len(request.Value)/grammar.BytesPerCompileWork
		err = s.lanes.RunSized(ctx, int64(work), func(ctx context.Context) (err error) {
			response, err = handle(ctx, request)
			return err
		})
	default:
		response, err = handle(ctx, request)
	}
	if exceeded, ok := errors.AsType[*limits.Error](err); ok {
		return nil, s.reject(exceeded)
	}
	if err != nil && errors.Is(err, ctx.Err()) {
		return nil, status.FromContextError(err).Err()
	}
	return response, err
}

// warm handles a Warm call. The cache runs one at a time, so the others wait at a gate that bounds their number.
func (s *service) warm(ctx context.Context, request *pb.WarmRequest, handle grpc.UnaryHandler) (any, error) {
	if err := s.memory.Check(); err != nil {
		return nil, err
	}
	if err := s.warms.Enter(ctx); err != nil {
		return nil, err
	}
	defer s.warms.Leave()
	response, err := handle(ctx, request)
	return response, s.countExhausted(limits.Pins, err)
}
