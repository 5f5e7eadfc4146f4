package server

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/sidecar/limits"
)

// reject counts the error, and returns it as the status of a call.
func (s *service) reject(err *limits.Error) error {
	s.rejections.Count(err.Kind)
	return status.Error(codes.ResourceExhausted, err.Error())
}

// countExhausted passes on a call's error, and counts it against the one limit that can have caused it.
func (s *service) countExhausted(kind limits.Kind, err error) error {
	if status.Code(err) == codes.ResourceExhausted {
		s.rejections.Count(kind)
	}
	return err
}
