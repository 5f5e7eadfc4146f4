package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/constraint"
	"logitgate/internal/gateway/passes"
	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/toolformat"
	"logitgate/internal/transport/chatclient"
	"logitgate/internal/transport/memory"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// A client that trickles its request must not hold a connection for ever.
	headerTimeout, bodyTimeout = 10 * time.Second, time.Minute
	// clientIdle is longer than the minute after which load balancers drop an idle connection.
	clientIdle = 2 * time.Minute
	// backendIdle is under the five seconds of uvicorn, so no request is sent on a connection that vLLM is closing.
	backendIdle = 4 * time.Second
	// idleConnections is the largest batch that an engine runs by default.
	idleConnections = 1024
	dialTimeout     = 10 * time.Second

	// evictionGrace is how long a request that has to give up its memory may still write to its client.
	evictionGrace = time.Second
	// defaultWorkTime is a thousand times what an ordinary request takes.
	defaultWorkTime = 5 * time.Second

	// maxCacheBytes holds some thousands of ordinary tools, and as much again holds their automata.
	maxCacheBytes = 64 << 20
	// Of a limit on memory, each of those two has one part in cacheShare. What the requests leave is for garbage.
	cacheShare, requestShare = 16, 0.4
	// minMemory leaves room for the program itself.
	minMemory = 64 << 20
	// bytesPerRequest is for its goroutine and its buffers, and bytesPerHeader for an entry in a map of headers.
	bytesPerRequest, bytesPerHeader = 16 << 10, 128
)

// A Config says what a gateway stands in front of, and how it treats requests.
type Config struct {
	Backend         string           // the engine's URL, with or without /v1
	Format          *jsonvalue.Value // the model's tool-call format, to send one grammar; nil for two passes
	InlineReasoning bool             // the backend leaves reasoning in the content
	Policy          *policy.Policy   // or nil
	MaxBody         int64            // bytes of a request, and of what is held of a reply
	MaxMemory       int64            // bytes of the process, or 0 for no limit
	WorkTime        time.Duration    // of the gateway's own, for one request; 0 for the default

	// UncheckedRoutes are the paths on which tools and schemas that cannot be checked pass, and are not refused.
	// One that ends in * stands for all that begin as it does.
	UncheckedRoutes []string

	Receipts     pb.ReceiptServiceClient // the backend's sidecar, or nil
	ReceiptShare float64                 // of requests, from 0 to 1, that get receipts for that sidecar's metrics
}

// A Gateway is an HTTP handler, and the collector of its metrics.
type Gateway struct {
	*metrics
	passes    passes.Config
	unchecked routeList
	maxBody   int64
	limits    allowance.Limits
	backend   *url.URL // without /v1
	transport *http.Transport
	client    chatclient.Client // of that backend, over that transport
}

var _ prometheus.Collector = (*Gateway)(nil)

// New checks a configuration. It does not contact the backend.
func New(config Config) (*Gateway, error) {
	backend, err := parseBackend(config.Backend)
	if err != nil {
		return nil, err
	}
	if config.MaxBody <= 0 {
		return nil, errors.New("the limit on bodies must be positive")
	}
	if config.MaxMemory != 0 && config.MaxMemory < minMemory {
		return nil, fmt.Errorf("the gateway needs %d MiB of memory, and the limit is %d", minMemory>>20, config.MaxMemory>>20)
	}
	unchecked, err := newRouteList(config.UncheckedRoutes)
	if err != nil {
		return nil, err
	}
	var joint *constraint.Joint
	if config.Format != nil {
		joint, err = constraint.NewJoint(config.Format, config.InlineReasoning)
		if err != nil {
			return nil, fmt.Errorf("the format: %w", err)
		}
	}
	schemas, err := validate.NewCache(min(maxCacheBytes, cmp.Or(config.MaxMemory/cacheShare, maxCacheBytes)))
	if err != nil {
		return nil, err
	}

	ledger := memory.NewLedger(int64(requestShare * float64(config.MaxMemory)))
	g := &Gateway{metrics: newMetrics(ledger), unchecked: unchecked, maxBody: config.MaxBody, backend: backend}
	g.limits = allowance.Limits{Ledger: ledger, Clock: new(allowance.Clock), WorkTime: cmp.Or(config.WorkTime, defaultWorkTime)}
	g.transport = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     backendIdle,
		DisableCompression:  true,
	}
	base := url.URL{Scheme: backend.Scheme, Host: backend.Host, Path: backend.Path + "/v1"}
	g.client = chatclient.Client{BaseURL: base.String(), Transport: g.transport, MaxBody: config.MaxBody}
	g.passes = passes.Config{
		Policy:          config.Policy,
		Reporter:        policy.NewReporter(config.Policy, g.reportedRules),
		Schemas:         schemas,
		Joint:           joint,
		CallSigns:       toolformat.SignsWith(config.Format),
		InlineReasoning: config.InlineReasoning,
		Receipts:        config.Receipts,
		ReceiptShare:    config.ReceiptShare,
		Retries:         g.retries,
		Repairs:         g.repairs,
		RuleFailures:    g.ruleFailures,
		Unwatched:       g.unwatched,
	}
	return g, nil
}

func parseBackend(written string) (*url.URL, error) {
	backend, err := url.Parse(chatclient.ServerURL(written))
	if err != nil || backend.Scheme != "http" && backend.Scheme != "https" || backend.Host == "" {
		return nil, errors.New("the backend is not a URL such as http://localhost:8000")
	}
	if backend.User != nil || backend.RawQuery != "" {
		return nil, errors.New("the backend's URL cannot have a user or a query")
	}
	return backend, nil
}

// Serve serves until ctx ends. It then gives open requests the drain time to finish, and cancels the rest.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener, drain time.Duration) error {
	defer g.transport.CloseIdleConnections()
	server := &http.Server{Handler: g, ReadHeaderTimeout: headerTimeout, IdleTimeout: clientIdle}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	if server.Shutdown(draining) != nil {
		slog.Warn("cancelling the requests that outlasted the drain")
	}
	return server.Close()
}
