package access_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
	"logitgate/internal/transport/access"
	"logitgate/internal/transport/access/accesstest"
	pb "logitgate/proto/logitgate/v1"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func start(t *testing.T, flags access.ServerFlags) *servertest.Sidecar {
	options, err := flags.ServerOptions()
	check(t, err)
	sidecar := servertest.Start(server.Config{Access: options}, grammarcache.Budgets{})
	t.Cleanup(sidecar.Stop)
	return sidecar
}

func dial(t *testing.T, address string, flags access.ClientFlags) *grpc.ClientConn {
	options, err := flags.DialOptions()
	check(t, err)
	conn, err := grpc.NewClient(address, options...)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// expect makes a plain call and a step, on a new connection.
func expect(t *testing.T, address string, flags access.ClientFlags, want codes.Code) {
	t.Helper()
	sidecar := pb.NewLogitgateServiceClient(dial(t, address, flags))
	_, infoErr := sidecar.Info(t.Context(), &pb.InfoRequest{})
	stream, stepErr := sidecar.Step(t.Context())
	if stepErr == nil {
		_ = stream.Send(&pb.StepRequest{}) // Recv tells why a stream has ended
		_, stepErr = stream.Recv()
	}
	if status.Code(infoErr) != want || status.Code(stepErr) != want {
		t.Errorf("%s with %+v: got %v and %v, want %v", address, flags, infoErr, stepErr, want)
	}
}

func token(t *testing.T, content string) access.ClientFlags {
	return access.ClientFlags{TokenFile: file(t, content)}
}

func TestTokens(t *testing.T) {
	s := start(t, access.ServerFlags{TokenFile: file(t, "\uFEFF\r\nsesame \r\n\r\nsecond\r\n")})
	for _, good := range []string{"sesame", "sesame\n", "\uFEFFsesame\r\n", "second\nunknown"} {
		expect(t, s.TCPAddress, token(t, good), codes.OK)
	}
	for _, wrong := range []access.ClientFlags{{}, token(t, "sesam"), token(t, "sesame2"), token(t, "SESAME")} {
		expect(t, s.TCPAddress, wrong, codes.Unauthenticated)
		expect(t, s.Address, wrong, codes.OK)
	}
	_, err := grpc_health_v1.NewHealthClient(dial(t, s.TCPAddress, access.ClientFlags{})).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	if status.Code(err) != codes.Unauthenticated {
		t.Errorf("a health check without a token gives %v", err)
	}
}

func TestUnusableFilesAreRefused(t *testing.T) {
	cert, key := accesstest.Identity(t)
	_, otherKey := accesstest.Identity(t)
	for want, flags := range map[string]access.ServerFlags{
		"holds no token":     {TokenFile: file(t, "\uFEFF \r\n")},
		"line 2":             {TokenFile: file(t, "a\nsesame street")},
		"line 1":             {TokenFile: file(t, "s\x00")},
		"more than":          {TokenFile: file(t, strings.Repeat("a", 5<<20))},
		"--token-file: open": {TokenFile: filepath.Join(t.TempDir(), "missing")},
		"does not match":     {TLSCert: cert, TLSKey: otherKey},
		"no PEM certificate": {TLSCert: cert, TLSKey: key, TLSClientCA: key},
	} {
		if _, err := flags.ServerOptions(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMutualTLS(t *testing.T) {
	cert, key := accesstest.Identity(t)
	clientCert, clientKey := accesstest.Identity(t)
	s := start(t, access.ServerFlags{TLSCert: cert, TLSKey: key, TLSClientCA: clientCert})
	for flags, want := range map[access.ClientFlags]codes.Code{
		{TLSCA: cert, TLSCert: clientCert, TLSKey: clientKey}:                                 codes.OK,
		{TLSCA: cert, TLSCert: clientCert, TLSKey: clientKey, TLSServerName: accesstest.Name}: codes.OK,
		{TLSCA: cert, TLSCert: clientCert, TLSKey: clientKey, TLSServerName: "other.test"}:    codes.Unavailable,
		{TLSCA: clientCert, TLSCert: clientCert, TLSKey: clientKey}:                           codes.Unavailable,
		{TLSCA: cert, TLSCert: cert, TLSKey: key}:                                             codes.Unavailable,
		{TLSCA: cert}: codes.Unavailable,
		{}:            codes.Unavailable,
	} {
		expect(t, s.TCPAddress, flags, want)
		expect(t, s.Address, flags, codes.OK)
	}
}

func TestSecretsRotate(t *testing.T) {
	cert, key := accesstest.Identity(t)
	newCert, newKey := accesstest.Identity(t)
	tokens := file(t, "old")
	s := start(t, access.ServerFlags{TLSCert: cert, TLSKey: key, TokenFile: tokens})
	oldCA, err := os.ReadFile(cert)
	check(t, err)
	caller := access.ClientFlags{TLSCA: file(t, "\uFEFF"+strings.ReplaceAll(string(oldCA), "\n", "\r\n")), TokenFile: file(t, "old")}

	// Half way through, neither the pair nor the token file is usable.
	check(t, os.Rename(newKey, key))
	check(t, os.Truncate(tokens, 0))
	expect(t, s.TCPAddress, caller, codes.OK)
	expect(t, s.TCPAddress, access.ClientFlags{TLSCA: caller.TLSCA}, codes.Unauthenticated)

	check(t, os.Rename(newCert, cert))
	check(t, os.WriteFile(tokens, []byte("new"), 0o600))
	expect(t, s.TCPAddress, caller, codes.Unavailable)
	caller.TLSCA = cert
	expect(t, s.TCPAddress, caller, codes.Unauthenticated)
	caller.TokenFile = tokens
	expect(t, s.TCPAddress, caller, codes.OK)
}
