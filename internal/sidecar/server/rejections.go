package server

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/sidecar/limits"
)

// reject counts the error, and returns it as the status of a call.
func (s *service) reject(err *limits.Error) error {
	s.rejections.Count(err.Kind)
	return status.Error(codes.ResourceExhausted, err.Error())
}

// countExhausted passes on a call's error, and counts it against the one limit that can have caused it.
func (s *service) countExhausted(kind limits.Kind, err error) error {
	if status.Code(err) == codes.ResourceExhausted {
		s.rejections.Count(kind)
	}
	return err
}

// A sizeCounter registers services so that their oversized requests are counted. gRPC refuses those by itself,
// from their headers, where no interceptor sees it.
type sizeCounter struct {
	grpc.ServiceRegistrar
	service *service
}

func (c sizeCounter) RegisterService(original *grpc.ServiceDesc, implementation any) {
	described := *original
	described.Methods = slices.Clone(described.Methods)
	for i, method := range original.Methods {
		described.Methods[i].Handler = func(
			server any, ctx context.Context, read func(any) error, next grpc.UnaryServerInterceptor,
		) (any, error) {
			counted := func(request any) error { return c.service.countExhausted(limits.Message, read(request)) }
			return method.Handler(server, ctx, counted, next)
		}
	}
	c.ServiceRegistrar.RegisterService(&described, implementation)
}
