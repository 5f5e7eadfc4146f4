// Package client talks to a logitgate sidecar.
//
// Dial once, Compile each spec, and Open one Stream for each engine loop. Start a Sequence for each
// request, and at each engine step make one call for the whole batch: Sample, Mask or Masks.
package client

import (
	"context"
	"errors"
	"fmt"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"logitgate/internal/transport/access"
	pb "logitgate/proto/logitgate/v1"
)

// These messages of the protocol are used as they are. Their fields are described there.
type (
	// Info describes a sidecar.
	Info = pb.InfoResponse
	// A Spec says which outputs are valid.
	Spec = pb.Spec
	// Think is the field of a Spec that lets the model reason freely before the spec applies.
	Think = pb.Think
	// A Note tells the author of a spec what they may not expect.
	Note = pb.Note
	// Sampling holds the options of Stream.Sample.
	Sampling = pb.Sampling
	// A Report tells what the model wanted at one position.
	Report = pb.Report
)

// flowWindow lets the masks of a large batch arrive without a pause. A fixed window also spares
// each step the pings with which gRPC would size it.
const flowWindow = 16 << 20

// ErrVocabularyMismatch means that the sidecar serves another model's tokens.
var ErrVocabularyMismatch = errors.New("the sidecar serves another vocabulary")

// A Refusal says why a spec cannot be enforced.
type Refusal struct {
	Cause   pb.RefusalCause
	Pointer string // the JSON pointer of the place in the spec
	Message string
	// Line and Column give the place in a spec that is not JSON, from 1. Otherwise they are 0.
	Line, Column int
}

func (r *Refusal) Error() string {
	if r.Line > 0 {
		return fmt.Sprintf("spec refused at line %d, column %d: %s", r.Line, r.Column, r.Message)
	}
	return fmt.Sprintf("spec refused at %q: %s", r.Pointer, r.Message)
}

// An Error is the sidecar's objection to one row or one step. The stream goes on.
type Error struct {
	Code    pb.ErrorCode
	Message string
}

func (e *Error) Error() string { return e.Message }

// A Client is a connection to one sidecar. It is safe for concurrent use.
type Client struct {
	conn    *grpc.ClientConn
	service pb.LogitgateServiceClient
	info    *Info

	vocabulary string                   // its name, or empty for the sidecar's default
	upload     *pb.AddVocabularyRequest // nil unless the client has added it

	closed context.Context // ends the step channels, which conn does not know of
	close  context.CancelFunc
}

// Dial connects to the sidecar at unix:///PATH or HOST:PORT, and waits for it to
// listen until ctx ends. The fingerprint is that of the model's vocabulary, from package vocab.
// If it is empty, the client takes the vocabulary that the sidecar has now. To send the model's own, leave it empty and call
// AddVocabulary.
//
// Over TCP, the options may have WithToken, and grpc.WithTransportCredentials for TLS.
func Dial(ctx context.Context, address, fingerprint string, options ...grpc.DialOption) (*Client, error) {
	conn, err := grpc.NewClient(address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(flowWindow),
		grpc.WithStaticConnWindowSize(flowWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	c := &Client{conn: conn, service: pb.NewLogitgateServiceClient(conn)}
	c.info, err = c.identify(ctx, fingerprint)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", address, err), conn.Close())
	}
	c.closed, c.close = context.WithCancel(context.Background())
	return c, nil
}

// WithToken is the option of Dial for a sidecar that has --token-file. Without TLS, the token travels in the clear.
func WithToken(token string) grpc.DialOption { return grpc.WithPerRPCCredentials(access.Bearer(token)) }

// explainSize adds what gRPC cannot know to its refusal of a request that is too large.
func explainSize(err error, request proto.Message, info *Info) error {
	if status.Code(err) != codes.ResourceExhausted {
		return err
	}
	size, most := proto.Size(request), int(info.Limits.GetMaxMessageBytes())
	if size > most {
		return status.Errorf(codes.ResourceExhausted, "a request may have %d bytes, not %d (--max-message-mib)", most, size)
	}
	return err
}

// identify waits for the sidecar, and checks its vocabulary unless the fingerprint is empty.
func (c *Client) identify(ctx context.Context, fingerprint string) (*Info, error) {
	var info *Info
	err := c.withVocabulary(ctx, func() (err error) {
		info, err = c.service.Info(ctx, &pb.InfoRequest{Vocabulary: c.vocabulary}, grpc.WaitForReady(true))
		return err
	})
	if err != nil {
		return nil, err
	}
	if fingerprint != "" && info.VocabularySize == 0 {
		return nil, ErrNoVocabulary
	}
	if fingerprint != "" && info.VocabularyFingerprint != fingerprint {
		return nil, fmt.Errorf("%w: its fingerprint is %s, not %s; start it with this model's --tokenizer",
			ErrVocabularyMismatch, info.VocabularyFingerprint, fingerprint)
	}
	return info, nil
}

// Info describes the sidecar as Dial found it. The caller must not change it.
func (c *Client) Info() *Info { return c.info }

// Close ends the connection, and every call in progress on it.
func (c *Client) Close() error {
	c.close()
	return c.conn.Close()
}

// A Grammar is a compiled spec. It stays good when the sidecar evicts it or restarts: a stream then
// compiles it again.
type Grammar struct {
	ID    string
	Notes []*Note

	request *pb.CompileRequest
}

// Compile returns the grammar of a spec. A spec that cannot be enforced gives a *Refusal.
func (c *Client) Compile(ctx context.Context, spec *Spec) (*Grammar, error) {
	return c.compile(ctx, &pb.CompileRequest{Spec: proto.CloneOf(spec)})
}

// Pin is Compile for a grammar that the sidecar must never evict.
func (c *Client) Pin(ctx context.Context, spec *Spec) (*Grammar, error) {
	return c.compile(ctx, &pb.CompileRequest{Spec: proto.CloneOf(spec), Pin: true})
}

func (c *Client) compile(ctx context.Context, request *pb.CompileRequest) (*Grammar, error) {
	var response *pb.CompileResponse
	err := c.withVocabulary(ctx, func() (err error) {
		response, err = c.service.Compile(ctx, &pb.CompileRequest{Spec: request.Spec, Pin: request.Pin, Vocabulary: c.vocabulary})
		return err
	})
	if err != nil {
		return nil, explainSize(err, request, c.info)
	}
	if r := response.Refusal; r != nil {
		return nil, &Refusal{Cause: r.Cause, Pointer: r.Pointer, Message: r.Message, Line: int(r.Line), Column: int(r.Column)}
	}
	return &Grammar{ID: response.GrammarId, Notes: response.Notes, request: request}, nil
}
