// Package server offers the sidecar over gRPC.
package server

import (
	"context"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"logitgate/grammarcache"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
	"logitgate/vocab"
)

const (
	// maxMessageBytes lets one request replay about 20 million tokens after a restart.
	maxMessageBytes = 64 << 20
	// maxStreams is far more engine loops than share one sidecar, and bounds what leaked streams can hold.
	maxStreams = 256
	// maxBuffers bounds the descriptors and mappings of one stream. An engine needs one or two.
	maxBuffers = 16
	// maxSlots is several full batches. It keeps a patch's offset within 32 bits up to 4 million tokens.
	maxSlots = 4 * batch.MaxPositions
	// flowWindow is fixed because gRPC would otherwise size it with a ping beside nearly every step.
	flowWindow = 4 << 20
)

// Config is what a server is made of. The server closes none of it.
type Config struct {
	Version      string
	Vocabulary   *vocab.Vocabulary
	Grammars     *grammarcache.Cache
	Device       sampler.Device
	HostDevice   sampler.Device // if not nil, it serves shared files beside a Device that is a GPU
	SharedFolder *os.Root       // holds the files that clients may register; opened by an absolute path
	DrainTimeout time.Duration  // how long open streams may go on once the server is told to stop
}

type service struct {
	pb.UnimplementedLogitgateServiceServer
	Config
	health  *health.Server
	streams atomic.Int64
}

// Serve answers calls until ctx ends, then drains. When it returns, no call is using the device.
// Peers may register buffers, so the listener must come from Listen.
func Serve(ctx context.Context, listener *net.UnixListener, config Config) error {
	s := &service{Config: config, health: health.NewServer()}
	s.health.SetServingStatus(pb.LogitgateService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)

	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.StaticStreamWindowSize(flowWindow),
		grpc.StaticConnWindowSize(flowWindow),
		grpc.WaitForHandlers(true))
	pb.RegisterLogitgateServiceServer(server, s)
	grpc_health_v1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	defer server.Stop()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.health.Shutdown()
	defer time.AfterFunc(config.DrainTimeout, server.Stop).Stop()
	server.GracefulStop()
	return nil
}

func (s *service) Info(context.Context, *pb.InfoRequest) (*pb.InfoResponse, error) {
	var devices []string
	for _, device := range []sampler.Device{s.Device, s.HostDevice} {
		if device != nil {
			kind, _, _ := strings.Cut(device.Name(), " ")
			devices = append(devices, kind)
		}
	}
	return &pb.InfoResponse{
		Version:               s.Version,
		VocabularyFingerprint: s.Vocabulary.Fingerprint(),
		VocabularySize:        uint32(s.Vocabulary.Size()),
		StopTokens:            s.Vocabulary.Stops(),
		Device:                devices[0],
		Devices:               devices,
		SharedFolder:          s.SharedFolder.Name(),
		Limits: &pb.Limits{
			MaxMessageBytes:   maxMessageBytes,
			MaxBatch:          batch.MaxPositions,
			MaxSequences:      batch.MaxSequences,
			MaxSequenceTokens: batch.MaxTokens,
			MaxBuffers:        maxBuffers,
			MaxSlots:          maxSlots,
		},
	}, nil
}

// containPanic, when deferred, turns a panic into the failure of one call.
func containPanic(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("a call panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = status.Errorf(codes.Internal, "internal error: %v", cause)
	}
}
