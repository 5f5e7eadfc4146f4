package access

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
)

// Nothing here binds or dials: Addresses only judges.
func TestAddresses(t *testing.T) {
	resolve = func(network, address string) (*net.TCPAddr, error) {
		if known, ok := map[string]string{"near.test:1": "127.0.0.1:1", "far.test:1": "192.0.2.1:1"}[address]; ok {
			return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(known)), nil
		}
		return net.ResolveTCPAddr(network, address)
	}
	t.Cleanup(func() { resolve = net.ResolveTCPAddr })

	expect := func(f ServerFlags, listen, want string) {
		t.Helper()
		f.Listen = strings.Fields(listen)
		if addresses, err := f.Addresses(); !strings.Contains(fmt.Sprint(addresses, err), want) {
			t.Errorf("%+v gives %v, %v; want %q", f, addresses, err, want)
		}
	}
	tls := ServerFlags{TLSCert: "c", TLSKey: "k"}
	for _, beyond := range []string{":1", "0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[2001:db8::1]:1", "far.test:1", "unix:///s 127.0.0.1:1 :2"} {
		expect(ServerFlags{}, beyond, "--allow-unauthenticated")
		expect(tls, beyond, "--allow-unauthenticated") // TLS alone lets anyone in
		for _, f := range []ServerFlags{{TokenFile: "t"}, {TLSCert: "c", TLSKey: "k", TLSClientCA: "a"}, {AllowUnauthenticated: true}} {
			expect(f, beyond, "] <nil>")
		}
	}
	expect(ServerFlags{}, "", "[/tmp/logitgate.sock] <nil>")
	expect(ServerFlags{}, "unix:///s near.test:1 127.0.0.2:1 [::1]:1", "[/s 127.0.0.1:1 127.0.0.2:1 [::1]:1] <nil>")
	for _, wrong := range []string{"localhost", "unix://relative", "unix://a:1", "/s", "tcp://a:1", "a:http", "a:65536"} {
		expect(ServerFlags{}, wrong, "neither unix:///PATH nor HOST:PORT")
	}
	expect(ServerFlags{}, "unix:///"+strings.Repeat("x", 200), "longer than")
	expect(ServerFlags{}, "unix:///s unix:///s", "twice")
	expect(ServerFlags{TLSCert: "c"}, "", "go together")
	expect(ServerFlags{TLSClientCA: "a"}, ":1", "needs --tls-cert")
}
