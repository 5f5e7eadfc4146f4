package client_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"logitgate/client"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
	"logitgate/internal/transport/access"
	"logitgate/internal/transport/access/accesstest"
)

func TestOverTCP(t *testing.T) {
	ctx, tokens := t.Context(), filepath.Join(t.TempDir(), "token")
	must(0, os.WriteFile(tokens, []byte("sesame\n"), 0o600))
	cert, key := accesstest.Identity(t)
	sidecar := servertest.Start(server.Config{
		Access: must(access.ServerFlags{TLSCert: cert, TLSKey: key, TokenFile: tokens}.ServerOptions()),
		Limits: limits.Limits{MessageBytes: 1000},
	}, grammarcache.Budgets{})
	defer sidecar.Stop()

	tls := grpc.WithTransportCredentials(must(credentials.NewClientTLSFromFile(cert, "")))
	if _, err := client.Dial(ctx, sidecar.TCPAddress, "", tls, client.WithToken("wrong")); status.Code(err) != codes.Unauthenticated {
		t.Errorf("a wrong token gives %v", err)
	}
	c := must(client.Dial(ctx, sidecar.TCPAddress, "", tls, client.WithToken("sesame")))
	defer c.Close()
	stream := must(c.Open(ctx))
	defer stream.Close()
	sequence := stream.Start(must(c.Compile(ctx, client.Regex("a+"))), client.Options{})
	sequence.Append('a')
	if got := must(stream.Masks(ctx, sequence))[0]; got.Err != nil || !got.Accepting {
		t.Errorf("got %+v", got)
	}
	if _, err := stream.NewSharedBuffer(ctx, client.Layout{}); err == nil || !strings.Contains(err.Error(), "over TCP") {
		t.Errorf("a buffer gives %v", err)
	}

	_, compileErr := c.Compile(ctx, client.Regex(strings.Repeat("a", 1000)))
	sequence.Append(make([]int32, 1000)...)
	_, stepErr := stream.Masks(ctx, sequence)
	for _, err := range []error{compileErr, stepErr} {
		if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "--max-message-mib") {
			t.Errorf("a large request gives %v", err)
		}
	}
}
