package command

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"

	"logitgate/internal/cli/input"
	"logitgate/internal/observe"
	"logitgate/internal/observe/otlp"
	"logitgate/internal/rules/policy"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/rulesservice"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/sidecar/warm"
	"logitgate/internal/transport/access"
	"logitgate/python/release"
	"logitgate/vocab"
)

// Serve runs the sidecar.
type Serve struct {
	Tokenizer    *string       `placeholder:"T" help:"A tokenizer.json, a model folder or a Hugging Face model name, for clients that add no vocabulary of their own."`
	Device       string        `enum:"auto,cpu,cuda" default:"auto" help:"Where the logits lie: cpu, cuda, or auto for the cpu and, once a CUDA buffer is registered, the GPU too."`
	GPU          uint8         `name:"gpu" default:"0" help:"Which of the visible GPUs to use."`
	SharedFolder string        `placeholder:"DIR" help:"The folder for logits files shared with the engine (default: /dev/shm/logitgate-UID)."`
	Policy       string        `placeholder:"FILE" help:"A policy whose rules RulesService checks."`
	DrainTimeout time.Duration `default:"10s" help:"How long open streams may go on after SIGTERM."`

	NoStepChannel bool `help:"Keep steps on gRPC, even for clients on the Unix socket."`

	Embedded  string `hidden:"" env:"-" placeholder:"DIR" help:"The folder of the engine that has started this sidecar."`
	embedding *embedding

	Access     access.ServerFlags `embed:"" group:"Access"`
	Warm       string             `group:"Warm-up" placeholder:"DIR" help:"Pin the grammars in this folder for each vocabulary, and follow its changes. Readiness waits for those of --tokenizer."`
	ViaGateway bool               `group:"Warm-up" help:"Pin each schema of --warm as the gateway passes it on, for requests that come through one."`
	Options    OptionFlags        `embed:"" group:"Warm-up"`
	Limits     LimitFlags         `embed:"" group:"Limits"`
	Observe    observe.Flags      `embed:"" group:"Metrics and logs"`
}

// Run serves until SIGTERM or SIGINT, then drains. A second signal ends the process at once.
func (s *Serve) Run() error {
	if s.Embedded != "" {
		if err := s.embed(); err != nil {
			return err
		}
	}
	addresses, err := s.Access.Addresses()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}
	probing, stopProbes := context.WithCancel(context.Background())
	defer stopProbes()
	config := server.Config{Version: Version(), DrainTimeout: s.DrainTimeout, NoStepChannel: s.NoStepChannel}
	config.Observer, err = s.Observe.Start(probing)
	if err != nil {
		return err
	}
	describe(config.Observer)
	stopSpans, err := otlp.Start(probing, "logitgate-sidecar")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}
	defer stopSpans()
	go limits.CollectEarly(probing)

	// What is quick to find wrong comes before the vocabulary, which may have to be downloaded.
	config.Access, err = s.Access.ServerOptions()
	if err != nil {
		return err
	}
	var rules *policy.Policy
	if s.Policy != "" {
		rules, err = policy.Load(s.Policy)
		if err != nil {
			return fmt.Errorf("--policy: %w", err)
		}
	}
	return s.load(&config, func() error { return s.serve(config, addresses, rules) })
}

// load fills the config with what must be closed, and keeps that open while use runs.
func (s *Serve) load(config *server.Config, use func() error) (err error) {
	memory := s.Limits.limitMemory()
	config.Limits = s.Limits.limits(memory)
	config.SharedFolder, err = s.openSharedFolder()
	if err != nil {
		return fmt.Errorf("--shared-folder: %w", err)
	}
	defer func() { err = errors.Join(err, config.SharedFolder.Close()) }()
	config.Device, config.HostDevice, err = s.openDevices()
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, config.Device.Close())
		if config.HostDevice != nil {
			err = errors.Join(err, config.HostDevice.Close())
		}
	}()
	var own *vocab.Vocabulary
	if s.Tokenizer != nil {
		own, err = loadVocabulary(*s.Tokenizer)
		if err != nil {
			return err
		}
	}
	budgets := s.Limits.budgets(memory)
	config.Vocabularies, err = vocabularies.New(own, budgets)
	if err != nil {
		return err
	}
	defer config.Vocabularies.Close()
	if err := limits.CheckMemory(memory, budgets.Total()); err != nil {
		return err
	}
	return use()
}

func (s *Serve) serve(config server.Config, addresses []net.Addr, rules *policy.Policy) error {
	folder, err := s.warmFolder()
	if err != nil {
		return err
	}
	warmer := warm.New(warm.Config{Device: config.Device, Folder: folder, Budget: s.Limits.budgets(config.Limits.MemoryBytes).Pins})
	config.Warm = warmer.Keep
	promauto.With(config.Observer.Registry).NewGaugeFunc(
		prometheus.GaugeOpts{Name: "logitgate_warm_failures", Help: "Pins and files of --warm that a vocabulary lacks."},
		func() float64 { return float64(warmer.Failures()) })
	config.Register = func(services grpc.ServiceRegistrar) {
		warmer.Register(services)
		rulesservice.Register(services, rules, config.Observer.Registry)
	}

	ctx, stop := s.lifetime()
	defer stop()
	defer context.AfterFunc(ctx, stop)() // so that a second signal has its usual effect
	listeners, err := s.listen(ctx, addresses)
	if err != nil {
		return err
	}
	slog.Info("loaded", "version", config.Version, "device", config.Device.Name(), "vocabularies", len(config.Vocabularies.Names()),
		"shared_folder", config.SharedFolder.Name(), "memory_limit_mib", config.Limits.MemoryBytes/mebibyte)
	for _, listener := range listeners {
		slog.Info("serving", "network", listener.Addr().Network(), "address", listener.Addr().String())
	}
	return server.Serve(ctx, config, listeners...)
}

// describe adds the metrics that must be there even while the vocabulary loads.
func describe(observer *observe.Observer) {
	f := promauto.With(observer.Registry)
	f.NewGauge(prometheus.GaugeOpts{
		Name: "logitgate_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": Version()},
	}).Set(1)
	f.NewGaugeFunc(prometheus.GaugeOpts{Name: "logitgate_ready", Help: "1 while /readyz passes."}, func() float64 {
		if observer.Ready() {
			return 1
		}
		return 0
	})
}

// Version returns the name of this release.
func Version() string { return "v" + release.Version }

// followInterval is short beside the minute that a kubelet may take to update a ConfigMap.
const followInterval = 2 * time.Second

// warmFolder returns what reads --warm, or nil if that is not given.
func (s *Serve) warmFolder() (func() warm.Folder, error) {
	options, err := s.Options.options()
	if err != nil || s.Warm == "" {
		return nil, err
	}
	if _, err := input.NamesUnder(s.Warm, input.SpecExtensions); err != nil {
		return nil, fmt.Errorf("--warm: %w", err)
	}
	return func() warm.Folder {
		folder := input.NewWatcher(s.Warm, options, s.ViaGateway)
		return warm.Folder{List: folder.List, Read: folder.Version, Parse: folder.Specs, Interval: followInterval}
	}, nil
}
