// Package rulesservice offers a policy's rules over gRPC.
package rulesservice

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/sidecar/lanes"
	pb "logitgate/proto/logitgate/v1"
)

// Register adds RulesService to a server. With a nil policy, each call says that none is loaded.
func Register(server grpc.ServiceRegistrar, p *policy.Policy) {
	pb.RegisterRulesServiceServer(server, &service{policy: p})
}

type service struct {
	pb.UnimplementedRulesServiceServer
	policy *policy.Policy
}

func (s *service) Check(ctx context.Context, request *pb.CheckRequest) (*pb.CheckResponse, error) {
	if s.policy == nil {
		return nil, status.Error(codes.FailedPrecondition, "no policy is loaded: start the sidecar with --policy FILE")
	}
	var entry *policy.Entry
	var err error
	switch subject := request.Subject.(type) {
	case *pb.CheckRequest_Tool:
		entry, err = s.policy.Tool(subject.Tool)
	case *pb.CheckRequest_Schema:
		entry, err = s.policy.Schema(subject.Schema)
	default:
		return nil, status.Error(codes.InvalidArgument, "the request names neither a tool nor a schema")
	}
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	if _, problems := validate.Parse(request.Value); problems != nil {
		return nil, status.Error(codes.InvalidArgument, problems[0].String())
	}

	failures := entry.Check(ctx, request.Value, idleReviewer{})
	if ctx.Err() != nil {
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	response := &pb.CheckResponse{Passed: len(failures) == 0}
	for _, f := range failures {
		failure := &pb.RuleFailure{Rule: f.Rule, Message: f.Message, Retry: f.Retry, Undecided: f.Undecided}
		response.Failures = append(response.Failures, failure)
	}
	return response, nil
}

// An idleReviewer gives up the call's turn before it asks a model, since the call only waits from then on.
type idleReviewer struct{ policy.ChatReviewer }

func (r idleReviewer) Review(ctx context.Context, question policy.Question) (policy.Verdict, error) {
	lanes.Idle(ctx)
	return r.ChatReviewer.Review(ctx, question)
}
