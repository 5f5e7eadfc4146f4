package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "logitgate/proto/logitgate/v1"
)

// These messages of the protocol are used as they are too.
type (
	// A Vocabulary is a model's tokens, stop tokens and chat template.
	Vocabulary = pb.Vocabulary
	// An AddedToken is one that a tokenizer lists apart from its model.
	AddedToken = pb.AddedToken
)

// maxAdds bounds a call's attempts when the sidecar evicts a vocabulary as fast as it is added.
const maxAdds = 3

// ErrNoVocabulary means that the client has added none, and the sidecar has no default.
var ErrNoVocabulary = errors.New("the sidecar has no default vocabulary: add one, or start it with --tokenizer")

// AddVocabulary returns a client for a model's vocabulary, which it sends unless the sidecar has it. That client sends it
// again after a restart or an eviction. It shares the connection, so closing either closes both. Over TCP, only a
// vocabulary that a local peer has added can be used.
func (c *Client) AddVocabulary(ctx context.Context, vocabulary *Vocabulary) (*Client, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(vocabulary)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	return c.forVocabulary(ctx, hex.EncodeToString(sum[:]), &pb.AddVocabularyRequest{Vocabulary: data})
}

// UseVocabulary is AddVocabulary for one of Info.Vocabularies. Its client cannot send that again.
func (c *Client) UseVocabulary(ctx context.Context, name string) (*Client, error) {
	return c.forVocabulary(ctx, name, nil)
}

func (c *Client) forVocabulary(ctx context.Context, name string, upload *pb.AddVocabularyRequest) (_ *Client, err error) {
	other := *c
	other.vocabulary = name
	other.upload = upload
	other.info, err = other.identify(ctx, "")
	if err != nil {
		return nil, err
	}
	if len(other.info.Vocabularies) == 0 { // it has ignored the name
		return nil, errors.New("this release of the sidecar serves only the vocabulary of its --tokenizer")
	}
	return &other, nil
}

// withVocabulary makes a call, and adds the client's vocabulary whenever the sidecar does not know that.
func (c *Client) withVocabulary(ctx context.Context, call func() error) error {
	for adds := 0; ; adds++ {
		err := call()
		if c.upload == nil || adds == maxAdds || !isUnknownVocabulary(err) {
			return err
		}
		if _, err := c.service.AddVocabulary(ctx, c.upload, grpc.WaitForReady(true)); err != nil {
			return explainSize(err, c.upload, c.info)
		}
	}
}

func isUnknownVocabulary(err error) bool {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code == pb.ErrorCode_ERROR_CODE_UNKNOWN_VOCABULARY
	}
	return status.Code(err) == codes.NotFound
}

// settleVocabulary names the stream's vocabulary, which the sidecar then keeps for as long as the stream is open.
func (s *Stream) settleVocabulary(ctx context.Context) error {
	if s.client.vocabulary == "" {
		return nil
	}
	return s.client.withVocabulary(ctx, func() error {
		_, err := s.roundTrip(ctx, &pb.StepRequest{Vocabulary: s.client.vocabulary})
		return err
	})
}
