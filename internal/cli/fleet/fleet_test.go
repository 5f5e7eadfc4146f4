package fleet

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	pb "logitgate/proto/logitgate/v1"
)

// neverAnswering visits a name whose pods are all out of reach, and whose addresses change after a minute.
func neverAnswering(ctx context.Context, before, after []string) []error {
	change := time.Now().Add(time.Minute)
	fleet := Fleet{
		Addresses: []string{"dns:///sidecars.test:7400"}, Wait: true, MinPods: 2,
		DialOptions: []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())},
		LookupHost: func(context.Context, string) ([]string, error) {
			if time.Now().Before(change) {
				return before, nil
			}
			return after, nil
		},
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	return fleet.Visit(ctx, fleet.Pods(ctx), func(int, pb.PinServiceClient) error { return status.Error(codes.Unavailable, "down") })
}

func TestAPodThatLeavesItsNameIsNotAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := neverAnswering(t.Context(), []string{"127.0.0.2", "127.0.0.3"}, []string{"127.0.0.3", "127.0.0.4"})
		if len(failures) != 2 || !strings.Contains(failures[0].Error(), "no longer") || !strings.Contains(failures[1].Error(), "out of reach") {
			t.Errorf("got %v", failures)
		}
	})
}

func TestWaitingFindsAPodThatComesLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := neverAnswering(t.Context(), []string{"127.0.0.2"}, []string{"127.0.0.2", "127.0.0.3"})
		if len(failures) != 2 || !strings.Contains(failures[1].Error(), "out of reach") {
			t.Errorf("got %v", failures)
		}
	})
}
