package access

import (
	"context"
	"crypto/tls"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

var errHalfAPair = errors.New("--tls-cert and --tls-key go together")

// ClientFlags are to be embedded in a command that calls a sidecar. Any of the TLS flags turns TLS on.
type ClientFlags struct {
	TokenFile string `placeholder:"FILE" help:"Holds the token for a sidecar on TCP."`

	TLSCA   string `name:"tls-ca" placeholder:"FILE" help:"The authority of the sidecar's certificate (default: the system's)."`
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"A certificate to show to a sidecar that asks for one."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"The key of that certificate."`

	TLSServerName string `name:"tls-server-name" placeholder:"NAME" help:"The sidecar's certified name (default: its host)."`
}

// Validate finds a wrong call. Kong calls it.
func (f ClientFlags) Validate() error {
	if (f.TLSCert == "") != (f.TLSKey == "") {
		return errHalfAPair
	}
	return nil
}

// DialOptions returns the credentials for grpc.NewClient or client.Dial. They suit any address.
func (f ClientFlags) DialOptions() ([]grpc.DialOption, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	transport, err := f.transport()
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	if f.TLSServerName != "" {
		options = append(options, grpc.WithAuthority(f.TLSServerName))
	}
	if f.TokenFile != "" {
		tokens, err := readTokens(f.TokenFile)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.WithPerRPCCredentials(Bearer(tokens[0])))
	}
	return options, nil
}

func (f ClientFlags) transport() (_ credentials.TransportCredentials, err error) {
	if f.TLSCA == "" && f.TLSCert == "" && f.TLSServerName == "" {
		return insecure.NewCredentials(), nil
	}
	config := &tls.Config{}
	if f.TLSCA != "" {
		config.RootCAs, err = readAuthorities("--tls-ca", f.TLSCA)
		if err != nil {
			return nil, err
		}
	}
	if f.TLSCert != "" {
		pair, err := readKeyPair(f.TLSCert, f.TLSKey)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return tcpOnly{credentials.NewTLS(config)}, nil
}

// A Bearer is a token that goes with every call.
type Bearer string

// GetRequestMetadata implements credentials.PerRPCCredentials.
func (b Bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because a service mesh may be what encrypts the connection.
func (Bearer) RequireTransportSecurity() bool { return false }
