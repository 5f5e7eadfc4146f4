package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

// DefaultAddress is where a sidecar listens unless it is told otherwise.
const DefaultAddress = "unix:///tmp/logitgate.sock"

// resolve is a variable so that tests need no name server.
var resolve = net.ResolveTCPAddr

// ServerFlags say where a sidecar listens, and what it asks of callers on TCP.
type ServerFlags struct {
	Listen []string `placeholder:"ADDRESS" help:"unix:///PATH or HOST:PORT; may be repeated (default: unix:///tmp/logitgate.sock)."`

	TLSCert     string `name:"tls-cert" placeholder:"FILE" help:"Serve TCP with TLS, under this certificate."`
	TLSKey      string `name:"tls-key" placeholder:"FILE" help:"The key of --tls-cert."`
	TLSClientCA string `name:"tls-client-ca" placeholder:"FILE" help:"Callers on TCP need a certificate from this authority."`
	TokenFile   string `placeholder:"FILE" help:"Callers on TCP need one of the tokens in this file, which has one on each line."`

	AllowUnauthenticated bool `help:"Serve TCP beyond loopback with neither a token nor client certificates."`
}

// Addresses returns what to listen on. Any error is a wrong call. Names come back resolved, so that the address
// which was judged is the one that is bound.
func (f ServerFlags) Addresses() ([]net.Addr, error) {
	if (f.TLSCert == "") != (f.TLSKey == "") {
		return nil, errHalfAPair
	}
	if f.TLSClientCA != "" && f.TLSCert == "" {
		return nil, errors.New("--tls-client-ca needs --tls-cert and --tls-key")
	}
	listen := f.Listen
	if len(listen) == 0 {
		listen = []string{DefaultAddress}
	}
	var addresses []net.Addr
	for i, text := range listen {
		if slices.Contains(listen[:i], text) {
			return nil, fmt.Errorf("--listen has %s twice", text)
		}
		address, err := f.address(text)
		if err != nil {
			return nil, fmt.Errorf("--listen: %w", err)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

func (f ServerFlags) address(text string) (net.Addr, error) {
	network, endpoint, err := Split(text)
	if err != nil {
		return nil, err
	}
	if network == "unix" {
		return &net.UnixAddr{Net: network, Name: endpoint}, nil
	}
	address, err := resolve(network, endpoint)
	if err != nil {
		return nil, err
	}
	if !address.IP.IsLoopback() && f.TokenFile == "" && f.TLSClientCA == "" && !f.AllowUnauthenticated {
		return nil, fmt.Errorf("%s can be reached from other machines: give --token-file, or --tls-client-ca with "+
			"--tls-cert and --tls-key, or --allow-unauthenticated; or listen on 127.0.0.1 or unix:///PATH", text)
	}
	return address, nil
}

// ServerOptions returns what makes a gRPC server hold its callers on TCP to the flags.
func (f ServerFlags) ServerOptions() ([]grpc.ServerOption, error) {
	var options []grpc.ServerOption
	if f.TLSCert != "" {
		config, err := rereading(f.readTLS)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.Creds(tcpOnly{credentials.NewTLS(&tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return config(), nil },
		})}))
	}
	if f.TokenFile != "" {
		tokens, err := rereading(func() ([]string, error) { return readTokens(f.TokenFile) })
		if err != nil {
			return nil, err
		}
		// An interceptor would run only after a stranger's whole message had been read into memory.
		options = append(options, grpc.InTapHandle(func(ctx context.Context, call *tap.Info) (context.Context, error) {
			if Local(ctx) {
				return ctx, nil
			}
			return ctx, checkToken(call.Header.Get("authorization"), tokens())
		}))
	}
	return options, nil
}

func (f ServerFlags) readTLS() (*tls.Config, error) {
	pair, err := readKeyPair(f.TLSCert, f.TLSKey)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}}
	if f.TLSClientCA != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs, err = readAuthorities("--tls-client-ca", f.TLSClientCA)
	}
	return config, err
}

func checkToken(headers, tokens []string) error {
	if len(headers) != 1 {
		return status.Error(codes.Unauthenticated,
			`the sidecar needs a token: give --token-file, or the header "authorization: Bearer TOKEN"`)
	}
	scheme, given, _ := strings.Cut(headers[0], " ")
	// Digests have one length, so the time tells nothing of a token's.
	digest, matches := sha256.Sum256([]byte(given)), 0
	for _, token := range tokens {
		wanted := sha256.Sum256([]byte(token))
		matches |= subtle.ConstantTimeCompare(digest[:], wanted[:])
	}
	if matches == 0 || !strings.EqualFold(scheme, "Bearer") {
		return status.Error(codes.Unauthenticated, "the bearer token is not one of those in the sidecar's --token-file")
	}
	return nil
}
