// Package access decides who may reach a sidecar, and gives the commands what they need to be let in.
//
// A Unix socket is guarded by its file's mode alone. TLS and tokens apply to TCP, on both sides, so one set of flags
// or variables serves any mix of addresses.
package access

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
)

// Split returns the network of an address, "unix" or "tcp", and its path or HOST:PORT.
func Split(address string) (network, endpoint string, err error) {
	if path, ok := strings.CutPrefix(address, "unix://"); ok && filepath.IsAbs(path) {
		if limit := len(syscall.RawSockaddrUnix{}.Path) - 1; len(path) > limit {
			return "", "", fmt.Errorf("socket path %s is longer than the system's limit of %d bytes", path, limit)
		}
		return "unix", path, nil
	}
	if host, port, err := net.SplitHostPort(address); err == nil && !strings.Contains(host, "/") {
		if _, err := strconv.ParseUint(port, 10, 16); err == nil {
			return "tcp", address, nil
		}
	}
	return "", "", fmt.Errorf("address %q is neither unix:///PATH nor HOST:PORT", address)
}

// Local reports whether a call came through a Unix socket. Loopback does not count: any user can reach that.
func Local(ctx context.Context) bool {
	caller, ok := peer.FromContext(ctx)
	return ok && isUnix(caller.LocalAddr)
}

func isUnix(address net.Addr) bool { return address != nil && address.Network() == "unix" }

// tcpOnly is TLS that leaves Unix sockets alone.
type tcpOnly struct {
	credentials.TransportCredentials
}

func (c tcpOnly) on(conn net.Conn) credentials.TransportCredentials {
	if isUnix(conn.LocalAddr()) {
		return insecure.NewCredentials()
	}
	return c.TransportCredentials
}

func (c tcpOnly) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c.on(conn).ClientHandshake(ctx, authority, conn)
}

func (c tcpOnly) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c.on(conn).ServerHandshake(conn)
}

func (c tcpOnly) Clone() credentials.TransportCredentials {
	return tcpOnly{c.TransportCredentials.Clone()}
}
