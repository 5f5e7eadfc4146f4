// Package doctor checks a running sidecar, and that an engine goes through it. Each failure says how to mend it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/client"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/vocab"
)

// A Sidecar is a connection to the sidecar that is being checked. Each Check method returns what it found to be well,
// or an error.
type Sidecar struct {
	address string
	client  *client.Client
	// Package client would wait for a sidecar to come up, and compile a grammar that is missing. A bare stub does neither.
	conn *grpc.ClientConn
	stub pb.LogitgateServiceClient
}

// Connect fails at once if no sidecar answers at the address.
func Connect(ctx context.Context, address string, credentials []grpc.DialOption) (*Sidecar, error) {
	conn, err := grpc.NewClient(address, credentials...)
	if err != nil {
		return nil, err
	}
	s := &Sidecar{address: address, conn: conn, stub: pb.NewLogitgateServiceClient(conn)}
	if _, err := s.stub.Info(ctx, &pb.InfoRequest{}); err != nil {
		return nil, errors.Join(withAdvice(err, address), conn.Close())
	}
	s.client, err = client.Dial(ctx, address, "", credentials...)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

// withAdvice explains the failure of the first call to an address.
func withAdvice(err error, address string) error {
	const start = "start logitgate serve with this --listen"
	cause := status.Convert(err).Message()
	switch {
	case status.Code(err) == codes.Unauthenticated:
		return errors.New(cause)
	case strings.HasPrefix(address, "unix:"):
		return fmt.Errorf("%s: %s, under this user or group", cause, start)
	}
	return fmt.Errorf("%s: %s, and match its TLS with --tls-ca, --tls-cert and --tls-key", cause, start)
}

// Close closes the connection.
func (s *Sidecar) Close() error { return errors.Join(s.client.Close(), s.conn.Close()) }

// Version returns the sidecar's release.
func (s *Sidecar) Version() string { return s.client.Info().Version }

// vocabularies returns the names of the sidecar's. An earlier release has one, with no name.
func (s *Sidecar) vocabularies() []string {
	info := s.client.Info()
	if len(info.Vocabularies) == 0 && info.VocabularySize > 0 {
		return []string{""}
	}
	return info.Vocabularies
}

func (s *Sidecar) clientFor(ctx context.Context, vocabulary string) (*client.Client, error) {
	if vocabulary == "" {
		return s.client, nil
	}
	return s.client.UseVocabulary(ctx, vocabulary)
}

// CheckDevice checks that the sidecar serves a device, which is "auto" for any. Where logits would be shared through
// a folder, it shares some.
func (s *Sidecar) CheckDevice(ctx context.Context, device string) (string, error) {
	info := s.client.Info()
	serves := "the sidecar serves " + strings.Join(info.Devices, " and ")
	if info.GpuUuid != "" {
		serves += " (" + info.GpuUuid + ")"
	}
	if device != "auto" && !slices.Contains(info.Devices, device) {
		return "", fmt.Errorf("%s: start it with --device %s", serves, device)
	}
	if info.Remote {
		return serves + ", and only masks over TCP", nil
	}
	if !slices.Contains(info.Devices, "cpu") || device == "cuda" {
		return serves, nil
	}
	if len(s.vocabularies()) == 0 {
		return serves + ", and has no vocabulary yet to mask logits with", nil
	}
	if err := s.maskSharedRow(ctx); err != nil {
		return "", fmt.Errorf("cannot share logits through %s: %w", info.SharedFolder, err)
	}
	return serves + ", and masked logits in " + info.SharedFolder, nil
}

func (s *Sidecar) maskSharedRow(ctx context.Context) (err error) {
	c, err := s.clientFor(ctx, s.vocabularies()[0])
	if err != nil {
		return err
	}
	digit, err := c.Compile(ctx, client.Regex("[0-9]"))
	if err != nil {
		return err
	}
	stream, err := c.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stream.Close()) }()
	logits, err := stream.NewSharedBuffer(ctx, client.Layout{Rows: 1, Width: c.Info().VocabularySize, Type: client.Float32})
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

// CheckVocabulary checks that the sidecar has a tokenizer's vocabulary, among any others.
func (s *Sidecar) CheckVocabulary(ctx context.Context, tokenizer string) (string, error) {
	vocabulary, err := vocab.Load(tokenizer)
	if err != nil {
		return "", err
	}
	if len(s.vocabularies()) == 0 {
		return "", fmt.Errorf("the sidecar has no vocabulary yet: start the engine, or serve with --tokenizer %s", tokenizer)
	}
	for _, name := range s.vocabularies() {
		info, err := s.stub.Info(ctx, &pb.InfoRequest{Vocabulary: name})
		if err != nil {
			return "", err
		}
		if info.VocabularyFingerprint == vocabulary.Fingerprint() || info.TextFingerprint == vocabulary.TextFingerprint() {
			return fmt.Sprintf("the sidecar has the %d tokens of %s", vocabulary.Size(), tokenizer), nil
		}
	}
	return "", fmt.Errorf("%w: start that model's engine, or serve with --tokenizer %s",
		client.ErrVocabularyMismatch, tokenizer)
}
