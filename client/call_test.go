package client_test

import (
	"context"
	"errors"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/client"
	"logitgate/grammarcache"
)

// stepsOverGRPC takes a step at the address, and reports whether gRPC carried it.
func stepsOverGRPC(t *testing.T, address string, options ...grpc.DialOption) (called bool) {
	watch := grpc.WithStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn,
		method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		called = true
		return open(ctx, desc, conn, method, options...)
	})
	c := must(client.Dial(t.Context(), address, "", append(options, watch)...))
	defer c.Close()
	stream := must(c.Open(t.Context()))
	defer stream.Close()
	must(stream.Masks(t.Context(), stream.Start(nil, client.Options{})))
	return called
}

func TestTheStepChannelIsTakenWhereItCanBe(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	if got := stepsOverGRPC(t, f.sidecar.Address); got != noStepChannel {
		t.Errorf("over gRPC on the socket: %v", got)
	}
	if !stepsOverGRPC(t, f.sidecar.TCPAddress) {
		t.Error("not over gRPC on TCP")
	}
	detour := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", f.sidecar.Address[len("unix://"):])
	})
	if !stepsOverGRPC(t, f.sidecar.Address+".absent", detour) {
		t.Error("not over gRPC where only gRPC reaches the sidecar")
	}
}

func TestAStreamEndsWithItsSidecarOrItsClient(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	other := must(client.Dial(t.Context(), f.sidecar.Address, ""))
	orphan := must(other.Open(t.Context()))
	must(0, other.Close())
	if _, err := orphan.Masks(t.Context()); !errors.Is(err, client.ErrDiscarded) {
		t.Errorf("after Close: %v", err)
	}
	f.sidecar.Stop()
	if _, err := f.stream.Masks(t.Context()); !errors.Is(err, client.ErrDiscarded) || status.Code(err) != codes.Unavailable {
		t.Errorf("after Stop: %v", err)
	}
}
