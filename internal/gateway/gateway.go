// Package gateway is an OpenAI-compatible proxy that holds a backend's tool calls and answers to their schemas
// and to a policy's rules. It never runs a tool.
//
// A chat request with tools or a schema is read into a request. Each of its choices is a turn, which makes one
// or more passes over the backend, judges each reply, and hands the accepted one to an output.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
	pb "logitgate/proto/logitgate/v1"
)

const (
	chatPath = "/v1/chat/completions"

	// A client that trickles its request must not hold a connection for ever.
	headerTimeout, bodyTimeout = 10 * time.Second, time.Minute
	// clientIdle is longer than the minute after which load balancers drop an idle connection.
	clientIdle = 2 * time.Minute
	// backendIdle is under the five seconds of uvicorn, so no request is sent on a connection that vLLM is closing.
	backendIdle = 4 * time.Second
	// idleConnections is the largest batch that an engine runs by default.
	idleConnections = 1024
	dialTimeout     = 10 * time.Second
)

// A Config says what a gateway stands in front of, and how it treats requests.
type Config struct {
	Backend         string           // the engine's URL, with or without /v1
	Format          *jsonvalue.Value // the model's tool-call format, to send one grammar; nil for two passes
	InlineReasoning bool             // the backend leaves reasoning in the content
	Policy          *policy.Policy   // or nil
	MaxBody         int64            // bytes of a request, and of what is held of a reply

	Receipts pb.ReceiptServiceClient // the backend's sidecar, or nil
}

// A Gateway is an HTTP handler, and the collector of its metrics.
type Gateway struct {
	*metrics
	config    Config
	markers   []string // that begin a call
	backend   *url.URL
	transport *http.Transport
}

var _ prometheus.Collector = (*Gateway)(nil)

// New checks a configuration. It does not contact the backend.
func New(config Config) (*Gateway, error) {
	backend, err := url.Parse(strings.TrimSuffix(strings.TrimRight(config.Backend, "/"), "/v1"))
	if err != nil || backend.Scheme != "http" && backend.Scheme != "https" || backend.Host == "" {
		return nil, errors.New("the backend is not a URL such as http://localhost:8000")
	}
	if backend.User != nil || backend.RawQuery != "" {
		return nil, errors.New("the backend's URL cannot have a user or a query")
	}
	if config.MaxBody <= 0 {
		return nil, errors.New("the limit on bodies must be positive")
	}
	if config.Format != nil {
		if _, err := config.printTag(with(object(), "tools", array())); err != nil {
			return nil, fmt.Errorf("the format: %w", err)
		}
	}
	return &Gateway{metrics: newMetrics(), config: config, markers: markersOf(config.Format), backend: backend, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     backendIdle,
		DisableCompression:  true,
	}}, nil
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

// An exchange is one client request, with what the metrics will say of it.
type exchange struct {
	*Gateway
	w       http.ResponseWriter
	r       *http.Request
	mode    string
	outcome outcome
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The outcome stands if the proxy aborts the handler, as it does when a response breaks off.
	x := &exchange{Gateway: g, w: w, r: r, mode: noMode, outcome: backendError}
	defer x.record(time.Now())

	var err error
	switch {
	case r.ContentLength > g.config.MaxBody:
		err = x.tooLarge()
	case r.Method == http.MethodPost && path.Clean(r.URL.Path) == chatPath:
		err = x.chat()
	default:
		err = x.passThrough()
	}
	if err != nil {
		f := faultOf(err)
		x.outcome = f.outcome
		f.write(w)
	}
}

func (x *exchange) record(start time.Time) {
	if x.outcome == backendError && x.r.Context().Err() != nil {
		x.outcome = cancelled
	}
	elapsed := time.Since(start)
	x.requests.WithLabelValues(x.mode, string(x.outcome)).Inc()
	x.seconds.WithLabelValues(x.mode).Observe(elapsed.Seconds())
	slog.Debug("request", "mode", x.mode, "outcome", x.outcome, "elapsed", elapsed)
}

func (x *exchange) chat() error {
	text, err := x.readBody()
	if err != nil {
		return err
	}
	body, err := parseObject(text)
	if err != nil {
		return err
	}
	q, err := readRequest(body, x.config.Policy)
	if err != nil {
		return err
	}
	if q.receipt != nil && x.config.Receipts == nil {
		return refuse("/"+ownKey+"/receipt", "receipts need a gateway that was started with --sidecar")
	}
	if q.isChecked() {
		x.mode = q.mode()
		return x.complete(q)
	}
	if q.body != body {
		text = compact(q.body)
	}
	// Without a policy, a client may get calls of what it has declared in a form of its own.
	x.relay(text, q.policy == nil && (q.unread != nil || declaresTools(body)))
	return nil
}

// readBody reads a body that the gateway has to understand.
func (x *exchange) readBody() (string, error) {
	if x.isCompressed() {
		return "", refuse("", "the gateway cannot read a compressed request").as(http.StatusUnsupportedMediaType, "unsupported_encoding")
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only on a closed connection, as the read will
	var text strings.Builder
	if _, err := io.Copy(&text, http.MaxBytesReader(x.w, x.r.Body, x.config.MaxBody)); isTooLarge(err) {
		return "", x.tooLarge()
	} else if err != nil {
		return "", refuse("", "the request's body broke off")
	}
	_ = control.SetReadDeadline(time.Time{})
	return text.String(), nil
}

func isTooLarge(err error) bool {
	_, is := errors.AsType[*http.MaxBytesError](err)
	return is
}

func (x *exchange) tooLarge() *fault {
	return refuse("", "the request is larger than the limit of %d bytes", x.config.MaxBody).as(http.StatusRequestEntityTooLarge, "request_too_large")
}
