// Package fleet is the client of `logitgate warm` and `logitgate pins`. It finds the sidecars behind some addresses,
// and calls the PinService of each. Package internal/sidecar/warm is the other end of those calls.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/transport/embedded"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// retryPause is the time between looks for a pod that is still starting.
	retryPause = 500 * time.Millisecond
	// connectTimeout gives up on an address whose pod has gone, which answers nothing at all.
	connectTimeout = 10 * time.Second
	// maxListBytes holds the longest list of pins.
	maxListBytes = 256 << 20
)

// A Fleet is the sidecars behind some addresses.
type Fleet struct {
	Addresses   []string // each passes CheckAddress
	DialOptions []grpc.DialOption
	Wait        bool // for a name to have MinPods addresses, and for each pod to answer
	MinPods     int  // a name with fewer addresses is a failure
	LookupHost  func(ctx context.Context, name string) ([]string, error)
}

// A Pod is one sidecar.
type Pod struct {
	Address string
	Err     error // if the address stands for pods that were not found

	network, endpoint string
	authority         string // the name that its certificate must have
	foundBy           string // the dns:/// name that led to it, if any
}

// CheckAddress reports why an address is none of unix:///PATH, HOST:PORT and dns:///NAME:PORT. It also takes "embedded".
func CheckAddress(address string) error {
	if address == embedded.Address {
		return nil
	}
	if path, ok := strings.CutPrefix(address, "unix:///"); ok && path != "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(address, "dns:///"))
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || host == "" || strings.Contains(host, "/") {
		return fmt.Errorf("%q is none of unix:///PATH, HOST:PORT and dns:///NAME:PORT", address)
	}
	return nil
}

// Pods returns each pod once, in the order of the addresses.
func (f *Fleet) Pods(ctx context.Context) (pods []Pod) {
	found := make([][]Pod, len(f.Addresses))
	var lookups sync.WaitGroup
	for i, address := range f.Addresses {
		lookups.Go(func() { found[i] = f.resolve(ctx, address) })
	}
	lookups.Wait()
	for _, pod := range slices.Concat(found...) {
		if !slices.ContainsFunc(pods, func(known Pod) bool { return known.Address == pod.Address }) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// resolve returns the pods of one address. If a name has too few, the last carries the error.
func (f *Fleet) resolve(ctx context.Context, address string) (pods []Pod) {
	if err := f.resolveEmbedded(ctx, &address); err != nil {
		return []Pod{{Address: address, Err: err}}
	}
	if path, ok := strings.CutPrefix(address, "unix://"); ok {
		return []Pod{{Address: address, network: "unix", endpoint: path, authority: "localhost"}}
	}
	authority, many := strings.CutPrefix(address, "dns:///")
	if !many {
		return []Pod{{Address: address, network: "tcp", endpoint: address, authority: address}}
	}
	name, port, _ := net.SplitHostPort(authority)
	hosts, err := f.lookUp(ctx, name)
	for _, host := range slices.Sorted(slices.Values(hosts)) {
		endpoint := net.JoinHostPort(host, port)
		pods = append(pods, Pod{Address: endpoint, network: "tcp", endpoint: endpoint, authority: authority, foundBy: name})
	}
	if err != nil {
		pods = append(pods, Pod{Address: address, Err: err})
	}
	return pods
}

func (f *Fleet) resolveEmbedded(ctx context.Context, address *string) error {
	if f.Wait {
		return embedded.Await(ctx, address)
	}
	return embedded.Resolve(address)
}

// lookUp returns the addresses that a name has, also when they are too few.
func (f *Fleet) lookUp(ctx context.Context, name string) (hosts []string, err error) {
	// Half of the time is left for warming the pods that did come.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	for {
		latest, failure := f.LookupHost(ctx, name)
		if err != nil && ctx.Err() != nil {
			return hosts, err // the previous try says more than one that the deadline cut off
		}
		hosts = latest
		err = failure
		if err == nil && len(hosts) < f.MinPods {
			err = fmt.Errorf("the name has %d of the %d addresses that it should", len(hosts), f.MinPods)
		}
		if err == nil || !f.Wait || !pause(ctx) {
			return hosts, err
		}
	}
}

// pause reports whether there is time for another try.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryPause):
		return true
	}
}

// Visit runs work on all pods at once, and returns the error of each. If the fleet waits, work starts afresh
// on a pod that is out of reach, since one that has restarted has lost its pins.
func (f *Fleet) Visit(ctx context.Context, pods []Pod, work func(index int, pins pb.PinServiceClient) error) []error {
	failures := make([]error, len(pods))
	var visits sync.WaitGroup
	for i, pod := range pods {
		failures[i] = pod.Err
		if pod.Err == nil {
			visits.Go(func() { failures[i] = f.visit(ctx, pod, func(pins pb.PinServiceClient) error { return work(i, pins) }) })
		}
	}
	visits.Wait()
	return failures
}

func (f *Fleet) visit(ctx context.Context, pod Pod, work func(pb.PinServiceClient) error) error {
	connection, err := grpc.NewClient("passthrough:///"+pod.authority, append([]grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, pod.network, pod.endpoint)
		}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: retryPause, Multiplier: 1, MaxDelay: retryPause}, MinConnectTimeout: connectTimeout,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxListBytes)),
	}, f.DialOptions...)...)
	if err != nil {
		return err
	}
	defer connection.Close()
	for {
		err := work(pb.NewPinServiceClient(connection))
		if status.Code(err) != codes.Unavailable || !f.Wait || !pause(ctx) {
			return explain(err)
		}
		if f.hasLeft(ctx, pod) {
			return fmt.Errorf("it is no longer an address of %s; run the command again", pod.foundBy)
		}
	}
}

// hasLeft reports whether a pod's name leads only to others, as after a rollout. To wait for it would be in vain.
func (f *Fleet) hasLeft(ctx context.Context, pod Pod) bool {
	if pod.foundBy == "" {
		return false
	}
	host, _, _ := net.SplitHostPort(pod.endpoint)
	hosts, err := f.LookupHost(ctx, pod.foundBy)
	return err == nil && !slices.Contains(hosts, host)
}

// explain turns a call's status into plain words.
func explain(err error) error {
	s, ok := status.FromError(err)
	switch {
	case err == nil || !ok:
		return err
	case s.Code() == codes.Unavailable:
		return fmt.Errorf("out of reach: %s", s.Message())
	case s.Code() == codes.DeadlineExceeded:
		return errors.New("--timeout has passed")
	}
	return errors.New(s.Message())
}
