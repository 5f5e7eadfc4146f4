// Package server offers the sidecar over gRPC, and its steps over a step channel too. It deals in connections
// and calls: who is let in, which compiles must wait, when the sidecar is ready, and how it drains. What a step does
// is in package session.
package server

import (
	"context"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"logitgate/internal/observe"
	"logitgate/internal/observe/panics"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/sidecar/lanes"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/receipts"
	"logitgate/internal/sidecar/session"
	"logitgate/internal/sidecar/vocabularies"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

const (
	// flowWindow is fixed because gRPC would otherwise size it with a ping beside nearly every step.
	flowWindow = 4 << 20
	// streamWindow is how much a call may send before its request is admitted.
	streamWindow = 256 << 10
	// handshakeTimeout drops a peer that connects and says nothing, for which gRPC would hold up a drain by two minutes.
	handshakeTimeout = 10 * time.Second
)

// Config is what a server is made of. The server closes none of it.
type Config struct {
	Version      string
	Vocabularies *vocabularies.Registry
	Device       sampler.Device
	HostDevice   sampler.Device // if not nil, it serves shared files beside a Device that is a GPU
	SharedFolder *os.Root       // holds the files that clients may register; opened by an absolute path
	DrainTimeout time.Duration  // how long open streams may go on once the server is told to stop

	// The rest is optional.
	Limits   limits.Limits
	Access   []grpc.ServerOption // from package access
	Observer *observe.Observer   // gets the metrics, and is told of readiness and faults
	// NoStepChannel keeps the steps of peers on a Unix socket on gRPC.
	NoStepChannel bool
	// Register adds other services, which share the listeners, the access rules and the limits.
	Register func(grpc.ServiceRegistrar)
	// Warm is given each vocabulary, while calls are already answered. The server is ready once its own is warm.
	// Without one it is ready at once, since the engine that will add one may be waiting for that.
	Warm vocabularies.Warmer
}

// A service is the state of one call of Serve.
type service struct {
	pb.UnimplementedLogitgateServiceServer
	Config
	sessions   *session.Pool
	receipts   *receipts.Service
	health     *health.Server
	metrics    compileMetrics
	rejections *limits.Rejections
	memory     *limits.MemoryGuard
	lanes      *lanes.Scheduler
	warms      *lanes.Gate

	draining chan struct{}   // closed when a drain begins
	stopped  context.Context // ends when a drain has run out of time
	stop     context.CancelFunc
	channels sync.WaitGroup // the listeners that still serve a step channel, or may
	workers  sync.WaitGroup // the goroutines that Serve waits for
}

func newService(config Config) *service {
	config.Limits = config.Limits.WithDefaults()
	if config.Observer == nil {
		config.Observer = &observe.Observer{Registry: prometheus.NewRegistry()}
	}
	registry := config.Observer.Registry
	factory := promauto.With(registry)
	s := &service{
		Config:     config,
		receipts:   receipts.New(registry),
		health:     health.NewServer(),
		metrics:    newCompileMetrics(factory),
		rejections: limits.NewRejections(registry),
		memory:     limits.NewMemoryGuard(config.Limits.MemoryBytes, config.Vocabularies.StoredBytes),
		warms:      lanes.NewGate(1, config.Limits.CompileQueue),
		draining:   make(chan struct{}),
	}
	s.stopped, s.stop = context.WithCancel(context.Background())
	s.lanes = lanes.New(s.Limits, s.memory, registry)
	s.sessions = session.NewPool(session.Config{
		Vocabularies: s.Vocabularies,
		Device:       s.Device, HostDevice: s.HostDevice, SharedFolder: s.SharedFolder,
		Limits: s.Limits, Memory: s.memory, Rejections: s.rejections,
		Registry: registry, OnReceipt: s.receipts.Add,
	})
	registerCacheReadings(factory, s.Vocabularies)
	registerMemoryReadings(factory, s.Vocabularies, s.memory)
	return s
}

// Serve answers calls until ctx ends, then drains. When it returns, the listeners are closed and no call is using
// the device. Peers on a Unix socket may register buffers, so such a listener must come from Listen.
func Serve(ctx context.Context, config Config, listeners ...net.Listener) error {
	s := newService(config)
	defer s.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	server := s.newServer()
	warmed := s.Vocabularies.Start(ctx, vocabularies.Host{Limits: s.Limits, Memory: s.memory, Scheduler: s.lanes, Warm: s.Warm})
	select {
	case <-warmed:
		s.setReady(true)
		warmed = nil
	default:
		s.setReady(false)
	}
	failures := make(chan error, len(listeners))
	for _, listener := range listeners {
		shared := s.share(listener)
		s.workers.Go(func() { failures <- server.Serve(shared) })
	}
	s.workers.Go(func() { s.memory.Watch(ctx) })

	defer s.drain(server)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failures:
			return err
		case <-warmed:
			s.setReady(ctx.Err() == nil)
			warmed = nil
		}
	}
}

func (s *service) newServer() *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(smallMessageBytes), // for health and reflection: messages.go reads the other requests
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(flowWindow),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(s.intercept),
	}, s.Access...)...)
	services := messageRegistrar{server, s}
	pb.RegisterLogitgateServiceServer(services, s)
	pb.RegisterReceiptServiceServer(services, s.receipts)
	if s.Register != nil {
		s.Register(services)
	}
	grpc_health_v1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	return server
}

func (s *service) setReady(ready bool) {
	state := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if ready {
		state = grpc_health_v1.HealthCheckResponse_SERVING
		slog.Info("ready")
	}
	s.Observer.SetReady(ready)
	s.health.SetServingStatus("", state)
	s.health.SetServingStatus(pb.LogitgateService_ServiceDesc.ServiceName, state)
}

// failDevice asks for a restart, since a CUDA error spoils the whole process's context.
func (s *service) failDevice(err error) {
	slog.Error("the device has failed; restart the sidecar", "error", err)
	s.Observer.Fail()
	s.health.Shutdown()
}

// intercept surrounds every call that is not a stream, in every service.
func (s *service) intercept(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (_ any, err error) {
	ctx = tracing.ReceiveCall(ctx)
	defer containPanic(ctx, &err)
	return s.admit(ctx, request, handle)
}

// containPanic, when deferred, turns a panic into the failure of one call.
func containPanic(ctx context.Context, err *error) {
	if cause := recover(); cause != nil {
		panics.LogContext(ctx, "a call panicked", cause)
		*err = status.Errorf(codes.Internal, "internal error: %v", cause)
	}
}
