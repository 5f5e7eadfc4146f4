package server

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/transport/access"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
)

func (s *service) AddVocabulary(ctx context.Context, request *pb.AddVocabularyRequest) (*pb.AddVocabularyResponse, error) {
	if !access.Local(ctx) {
		return nil, status.Error(codes.PermissionDenied,
			"only a peer on the Unix socket may add a vocabulary; for one on TCP, start the sidecar with --tokenizer")
	}
	name, err := s.Vocabularies.Add(ctx, request.Vocabulary)
	if err != nil {
		return nil, vocabularyStatus(err)
	}
	return &pb.AddVocabularyResponse{Name: name}, nil
}

// vocabularyStatus gives the registry's own errors their status, and leaves those of limits and contexts to admit.
func vocabularyStatus(err error) error {
	switch {
	case errors.Is(err, vocabularies.ErrUnknown):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, vocabularies.ErrNoDefault):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, vocabularies.ErrInvalid):
		return status.Error(codes.InvalidArgument, wire.Text(err.Error()))
	}
	return err
}
