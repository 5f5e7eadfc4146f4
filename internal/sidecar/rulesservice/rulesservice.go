// Package rulesservice offers a policy's rules over gRPC.
package rulesservice

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/observe/tracing"
	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/sidecar/lanes"
	pb "logitgate/proto/logitgate/v1"
)

// maxLoggedName bounds what a caller can put in the log.
const maxLoggedName = 128

// Register adds RulesService to a server. With a nil policy, each call says that none is loaded.
func Register(server grpc.ServiceRegistrar, p *policy.Policy, registry prometheus.Registerer) {
	results := promauto.With(registry).NewCounterVec(
		prometheus.CounterOpts{Name: "logitgate_reported_rules_total", Help: "Results of report-only rules."},
		[]string{"rule", "result"})
	pb.RegisterRulesServiceServer(server, &service{policy: p, reporter: policy.NewReporter(p, results)})
}

type service struct {
	pb.UnimplementedRulesServiceServer
	policy   *policy.Policy
	reporter *policy.Reporter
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
		ctx = tracing.With(ctx, slog.String("tool", validate.Shorten(subject.Tool, maxLoggedName)))
	case *pb.CheckRequest_Schema:
		entry, err = s.policy.Schema(subject.Schema)
		ctx = tracing.With(ctx, slog.String("schema", validate.Shorten(subject.Schema, maxLoggedName)))
	default:
		return nil, status.Error(codes.InvalidArgument, "the request names neither a tool nor a schema")
	}
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	if _, problems := validate.Parse(request.Value); problems != nil {
		return nil, status.Error(codes.InvalidArgument, problems[0].String())
	}

	ctx, span := tracing.StartServing(ctx, "check")
	defer span.End()
	failures := entry.Check(ctx, request.Value, idleReviewer{})
	if ctx.Err() != nil {
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	for _, f := range failures {
		slog.InfoContext(ctx, "a rule failed", "rule", f.Rule, "cause", f.Cause())
	}
	if failures != nil {
		return &pb.CheckResponse{Failures: encode(failures)}, nil
	}
	ctx, cancel := reportContext(ctx)
	defer cancel()
	reported := s.reporter.Report(ctx, entry, request.Value, policy.ChatReviewer{})
	return &pb.CheckResponse{Passed: true, Reported: encode(reported)}, nil
}

// reportContext ends well before the caller's deadline, so that a report-only rule does not make a call miss that.
func reportContext(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := policy.ReportTime
	if deadline, has := ctx.Deadline(); has {
		limit = min(limit, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, limit)
}

func encode(failures policy.Failures) (encoded []*pb.RuleFailure) {
	for _, f := range failures {
		encoded = append(encoded, &pb.RuleFailure{Rule: f.Rule, Message: f.Message, Retry: f.Retry, Undecided: f.Undecided})
	}
	return encoded
}

// An idleReviewer gives up the call's turn before it asks a model, since the call only waits from then on.
type idleReviewer struct{ policy.ChatReviewer }

func (r idleReviewer) Review(ctx context.Context, question policy.Question) (policy.Verdict, error) {
	lanes.Idle(ctx)
	return r.ChatReviewer.Review(ctx, question)
}
