package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/client"
	"logitgate/internal/transport/access"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/vocab"
)

// Doctor checks a running sidecar, and that an engine goes through it.
type Doctor struct {
	Address   string        `required:"" placeholder:"ADDRESS" help:"The sidecar's unix:///PATH or HOST:PORT."`
	Tokenizer string        `placeholder:"T" help:"The model's tokenizer.json, folder or Hugging Face name, to compare with the sidecar's."`
	Device    string        `enum:"auto,cpu,cuda" default:"auto" help:"The device that the sidecar must serve: cpu, cuda, or auto for any."`
	Engine    string        `placeholder:"URL" help:"The base URL of a running vLLM, such as http://localhost:8000/v1."`
	APIKey    string        `name:"api-key" placeholder:"KEY" help:"The engine's API key, if it has one."`
	Timeout   time.Duration `default:"30s" env:"LOGITGATE_COMMAND_TIMEOUT" help:"How long each check may take."`

	Access access.ClientFlags `embed:"" group:"Access over TCP"`
}

// Run runs the command.
func (d *Doctor) Run() error { return d.run(os.Stdout, os.Stderr) }

func (d *Doctor) run(out, _ io.Writer) error {
	if _, _, err := access.Split(d.Address); err != nil {
		return fmt.Errorf("%w: --address: %w", ErrUsage, err)
	}
	credentials, err := d.Access.DialOptions()
	if err != nil {
		return err
	}
	// Package client would wait for a sidecar to come up, and compile a grammar that is missing. A bare stub does neither.
	conn, err := grpc.NewClient(d.Address, credentials...)
	if err != nil {
		return err
	}
	defer conn.Close()
	stub := pb.NewLogitgateServiceClient(conn)
	var sidecar *client.Client
	defer func() {
		if sidecar != nil {
			_ = sidecar.Close() // the findings stand either way
		}
	}()
	checks := []struct {
		name, lacks string
		run         func(context.Context) (string, error)
	}{
		{"socket", "", func(ctx context.Context) (_ string, err error) {
			sidecar, err = d.connect(ctx, stub, credentials)
			if err != nil {
				return "", err
			}
			return fmt.Sprintf("logitgate %s answers at %s", sidecar.Info().Version, d.Address), nil
		}},
		{"device", "", func(ctx context.Context) (string, error) { return d.checkDevice(ctx, sidecar) }},
		{"vocabulary", lacking(d.Tokenizer, "--tokenizer"), func(context.Context) (string, error) { return d.checkVocabulary(sidecar) }},
		{"engine", lacking(d.Engine, "--engine"), func(ctx context.Context) (string, error) { return d.checkEngine(ctx, stub) }},
	}

	var findings error
	for i, check := range checks {
		if i > 0 && sidecar == nil {
			break
		}
		verdict, detail := "skipped", "give "+check.lacks
		if check.lacks == "" {
			ctx, cancel := context.WithTimeout(context.Background(), d.Timeout)
			verdict = "ok"
			detail, err = check.run(ctx)
			if err != nil {
				verdict, detail, findings = "FAILED", err.Error(), ErrFindings
			}
			cancel()
		}
		if _, err := fmt.Fprintf(out, "%-8s%-12s%s\n", verdict, check.name, detail); err != nil {
			return err
		}
	}
	return findings
}

// lacking returns the flag's name if it has no value.
func lacking(value, flag string) string {
	if value == "" {
		return flag
	}
	return ""
}

func (d *Doctor) connect(ctx context.Context, stub pb.LogitgateServiceClient, credentials []grpc.DialOption) (*client.Client, error) {
	_, err := stub.Info(ctx, &pb.InfoRequest{})
	if err == nil {
		return client.Dial(ctx, d.Address, "", credentials...)
	}
	cause := status.Convert(err).Message()
	switch {
	case status.Code(err) == codes.Unauthenticated:
		return nil, errors.New(cause)
	case strings.HasPrefix(d.Address, "unix:"):
		return nil, fmt.Errorf("%s: start logitgate serve with this --listen, under this user or group", cause)
	}
	return nil, fmt.Errorf("%s: start logitgate serve with this --listen, and match its TLS with --tls-ca, --tls-cert and --tls-key", cause)
}

func (d *Doctor) checkDevice(ctx context.Context, sidecar *client.Client) (string, error) {
	info := sidecar.Info()
	serves := "the sidecar serves " + strings.Join(info.Devices, " and ")
	if info.GpuUuid != "" {
		serves += " (" + info.GpuUuid + ")"
	}
	if d.Device != "auto" && !slices.Contains(info.Devices, d.Device) {
		return "", fmt.Errorf("%s: start it with --device %s", serves, d.Device)
	}
	if info.Remote {
		return serves + ", and only masks over TCP", nil
	}
	if !slices.Contains(info.Devices, "cpu") || d.Device == "cuda" {
		return serves, nil
	}
	if err := maskSharedRow(ctx, sidecar); err != nil {
		return "", fmt.Errorf("cannot share logits through %s: %w", info.SharedFolder, err)
	}
	return serves + ", and masked logits in " + info.SharedFolder, nil
}

func maskSharedRow(ctx context.Context, sidecar *client.Client) (err error) {
	digit, err := sidecar.Compile(ctx, client.Regex("[0-9]"))
	if err != nil {
		return err
	}
	stream, err := sidecar.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stream.Close()) }()
	logits, err := stream.NewSharedBuffer(ctx, client.Layout{Rows: 1, Width: sidecar.Info().VocabularySize, Type: client.Float32})
	if err != nil {
		return err
	}
	results, err := stream.Mask(ctx, logits, stream.Start(digit, client.Options{}))
	if err != nil {
		return err
	}
	if !slices.Contains(logits.Floats(0), float32(math.Inf(-1))) {
		return errors.New("the sidecar's writes do not show here")
	}
	return results[0].Err
}

func (d *Doctor) checkVocabulary(sidecar *client.Client) (string, error) {
	vocabulary, err := vocab.Load(d.Tokenizer)
	if err != nil {
		return "", err
	}
	if vocabulary.Fingerprint() != sidecar.Info().VocabularyFingerprint {
		return "", fmt.Errorf("%w: start it with --tokenizer %s", client.ErrVocabularyMismatch, d.Tokenizer)
	}
	return fmt.Sprintf("the sidecar has the %d tokens of %s", vocabulary.Size(), d.Tokenizer), nil
}
