package tracing

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// ReceiveCall is Receive for the metadata of a gRPC call.
func ReceiveCall(ctx context.Context) context.Context {
	header := http.Header{}
	for _, name := range []string{RequestIDHeader, "traceparent", "tracestate"} {
		for _, value := range metadata.ValueFromIncomingContext(ctx, name) {
			header.Add(name, value)
		}
	}
	return Receive(ctx, header)
}

// SendCall is Send as an interceptor of a gRPC client.
func SendCall(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	header := http.Header{}
	Send(ctx, header)
	for name := range header {
		ctx = metadata.AppendToOutgoingContext(ctx, name, header.Get(name))
	}
	return call(ctx, method, request, reply, conn, options...)
}
