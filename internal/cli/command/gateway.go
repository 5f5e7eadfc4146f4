package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"logitgate/internal/cli/fleet"
	"logitgate/internal/cli/input"
	"logitgate/internal/gateway"
	"logitgate/internal/observe"
	"logitgate/internal/observe/otlp"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/access"
	"logitgate/internal/transport/embedded"
	pb "logitgate/proto/logitgate/v1"
)

// defaultFormat is the one that most open models write.
const defaultFormat = "hermes"

// Gateway runs an OpenAI-compatible gateway in front of an engine.
type Gateway struct {
	Backend      string        `required:"" placeholder:"URL" help:"The engine, such as http://localhost:8000."`
	Listen       string        `required:"" placeholder:"HOST:PORT" help:"The address to serve on, over plain HTTP."`
	Joint        string        `enum:"grammar,two-pass," default:"" placeholder:"METHOD" help:"How tools and a response schema work together: grammar, for a backend that takes structural tags, or two-pass, for any (default: grammar if --format is given, else two-pass)."`
	Format       string        `placeholder:"NAME" help:"The model's tool-call format for --joint grammar: a built-in name, or a JSON or YAML file (default: hermes)."`
	Reasoning    string        `enum:"backend,inline" default:"backend" help:"Whether the backend parses a model's reasoning, or leaves it inline in the content."`
	Policy       string        `placeholder:"FILE" help:"Modes and rules for tools and response schemas."`
	MaxBody      uint16        `name:"max-body-mib" default:"32" help:"The largest request, and the most that is held of a reply."`
	MaxMemoryMiB *int          `name:"max-memory-mib" placeholder:"MIB" help:"Memory of the process (default: the container's limit)."`
	WorkTimeout  time.Duration `default:"5s" help:"The most processor time for the gateway's own work on one request: compiles, checks, repairs and rules."`
	DrainTimeout time.Duration `default:"25s" help:"How long open requests may go on after SIGTERM."`

	UncheckedRoutes []string `name:"unchecked-route" placeholder:"PATH" help:"A route on which tools and schemas that the gateway cannot check pass, and are not refused. It may end in *, and the flag may be repeated."`

	Sidecar       string             `placeholder:"A" help:"The backend's sidecar, as unix:///PATH or HOST:PORT, whose receipts show overruled arguments, and are attached on request."`
	SidecarAccess access.ClientFlags `embed:"" prefix:"sidecar-"`
	ReceiptShare  float64            `placeholder:"SHARE" help:"The share of requests, from 0 to 1, that get receipts for the sidecar's metrics alone. Needs --sidecar."`

	observe.Flags `embed:""`
}

// Run serves until SIGTERM or SIGINT, then drains. A second signal ends the process at once.
func (g *Gateway) Run() error {
	if _, _, err := net.SplitHostPort(g.Listen); err != nil {
		return fmt.Errorf("%w: --listen needs HOST:PORT: %w", ErrUsage, err)
	}
	if g.WorkTimeout <= 0 || g.MaxMemoryMiB != nil && *g.MaxMemoryMiB <= 0 {
		return fmt.Errorf("%w: --work-timeout and --max-memory-mib must be positive", ErrUsage)
	}
	if isShare := g.ReceiptShare >= 0 && g.ReceiptShare <= 1; !isShare || g.ReceiptShare > 0 && g.Sidecar == "" {
		return fmt.Errorf("%w: --receipt-share must be from 0 to 1, and needs --sidecar", ErrUsage)
	}
	config, err := g.config()
	if err != nil {
		return err
	}
	config.ReceiptShare = g.ReceiptShare
	config.WorkTime = g.WorkTimeout
	config.UncheckedRoutes = g.UncheckedRoutes
	config.MaxMemory = LimitFlags{MaxMemoryMiB: g.MaxMemoryMiB}.limitMemory()
	if g.Sidecar != "" {
		conn, err := g.dialSidecar()
		if err != nil {
			return fmt.Errorf("%w: --sidecar: %w", ErrUsage, err)
		}
		defer conn.Close()
		config.Receipts = pb.NewReceiptServiceClient(conn)
	}
	handler, err := gateway.New(config)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}

	running, exit := context.WithCancel(context.Background())
	defer exit()
	observer, err := g.Start(running)
	if err != nil {
		return err
	}
	observer.Registry.MustRegister(handler)
	stopSpans, err := otlp.Start(running, "logitgate-gateway")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}
	defer stopSpans()

	ctx, stop := signal.NotifyContext(running, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	listener, err := net.Listen("tcp", g.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	observer.SetReady(true)
	defer context.AfterFunc(ctx, func() {
		stop()
		observer.SetReady(false)
		slog.Info("draining", "timeout", g.DrainTimeout)
	})()
	slog.Info("serving", "address", listener.Addr().String(), "backend", g.Backend,
		"joint", g.Joint, "format", g.Format, "policy", g.Policy)
	return handler.Serve(ctx, listener, g.DrainTimeout)
}

// dialSidecar connects on first use, so the sidecar may start later.
func (g *Gateway) dialSidecar() (*grpc.ClientConn, error) {
	if g.Sidecar == embedded.Address {
		return nil, errors.New("an embedded sidecar's address changes with each start of its engine: " +
			"start the engine with LOGITGATE_LISTEN=unix:///PATH, and give that")
	}
	options, err := g.SidecarAccess.DialOptions()
	if err := cmp.Or(fleet.CheckAddress(g.Sidecar), err); err != nil {
		return nil, err
	}
	options = append(options, grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(int(g.MaxBody)*mebibyte)))
	options = append(options, grpc.WithChainUnaryInterceptor(tracing.SendCall))
	return grpc.NewClient(g.Sidecar, options...)
}

// config also fills in the defaults that depend on other flags.
func (g *Gateway) config() (config gateway.Config, err error) {
	config = gateway.Config{Backend: g.Backend, InlineReasoning: g.Reasoning == "inline", MaxBody: int64(g.MaxBody) * mebibyte}
	if g.Joint == "two-pass" || g.Joint == "" && g.Format == "" {
		g.Joint = "two-pass"
		g.Format = ""
	} else {
		g.Joint = "grammar"
		g.Format = cmp.Or(g.Format, defaultFormat)
		config.Format = jsonvalue.NewString(g.Format)
	}
	if slices.Contains(input.DocumentExtensions, filepath.Ext(g.Format)) {
		config.Format, err = input.ReadDocument(g.Format)
		if err != nil {
			return config, fmt.Errorf("%w: --format: %w", ErrUsage, err)
		}
	}
	if g.Policy != "" {
		config.Policy, err = policy.Load(g.Policy)
	}
	return config, err
}
