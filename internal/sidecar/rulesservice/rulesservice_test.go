package rulesservice_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"logitgate/internal/rules/policy"
	"logitgate/internal/sidecar/rulesservice"
	pb "logitgate/proto/logitgate/v1"
)

const rules = `
version: 1
unlisted_schemas: allow
tools:
  pay:
    rules: [{name: small, expression: value.amount <= 100, message: Too much.}]
schemas:
  "":
    rules: [{name: polite, expression: value.startsWith("Dear"), message: Be polite., on_failure: error}]
`

func connect(t *testing.T, p *policy.Policy, registry prometheus.Registerer) pb.RulesServiceClient {
	t.Helper()
	listener, server := bufconn.Listen(1<<16), grpc.NewServer()
	rulesservice.Register(server, p, registry)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	connection, err := grpc.NewClient("passthrough:///test", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { connection.Close() })
	return pb.NewRulesServiceClient(connection)
}

func call(tool, value string) *pb.CheckRequest {
	return &pb.CheckRequest{Subject: &pb.CheckRequest_Tool{Tool: tool}, Value: value}
}

func failed(f *pb.RuleFailure) *pb.CheckResponse {
	return &pb.CheckResponse{Failures: []*pb.RuleFailure{f}}
}

func TestCheck(t *testing.T) {
	p, err := policy.Parse("rules.yaml", rules)
	if err != nil {
		t.Fatal(err)
	}
	client := connect(t, p, nil)
	for request, want := range map[*pb.CheckRequest]*pb.CheckResponse{
		call("pay", `{"amount": 100}`):   {Passed: true},
		call("pay", `{"amount": 100.5}`): failed(&pb.RuleFailure{Rule: "small", Message: "Too much.", Retry: true}),
		call("pay", `{}`): failed(&pb.RuleFailure{
			Rule: "small", Message: "Too much. (The rule could not be checked: no such key: amount.)", Retry: true, Undecided: true,
		}),
		{Subject: &pb.CheckRequest_Schema{}, Value: `"Hi"`}:                failed(&pb.RuleFailure{Rule: "polite", Message: "Be polite."}),
		{Subject: &pb.CheckRequest_Schema{Schema: "other"}, Value: `"Hi"`}: {Passed: true},
	} {
		if got, err := client.Check(t.Context(), request); err != nil || !proto.Equal(got, want) {
			t.Errorf("%v: got %v, %v", request, got, err)
		}
	}
	for request, want := range map[*pb.CheckRequest]codes.Code{
		{Value: "{}"}:      codes.InvalidArgument,
		call("pay", ""):    codes.InvalidArgument,
		call("pay2", `{}`): codes.NotFound,
		call("pay", `{"amount": 500, "amount": 1}`): codes.InvalidArgument,
	} {
		if _, err := client.Check(t.Context(), request); status.Code(err) != want {
			t.Errorf("%v: got %v, want %v", request, err, want)
		}
	}
}

func TestNoPolicy(t *testing.T) {
	if _, err := connect(t, nil, nil).Check(t.Context(), call("pay", "{}")); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("got %v", err)
	}
}

func TestAReportOnlyRuleFailsNothing(t *testing.T) {
	p, err := policy.Parse("policy.yaml", `
version: 1
tools:
  pay:
    rules: [{name: small, expression: value.amount <= 100, message: Too much., on_failure: report}]`)
	if err != nil {
		t.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	client := connect(t, p, registry)
	for request, want := range map[*pb.CheckRequest]*pb.CheckResponse{
		call("pay", `{"amount": 1}`):   {Passed: true},
		call("pay", `{"amount": 101}`): {Passed: true, Reported: []*pb.RuleFailure{{Rule: "small", Message: "Too much."}}},
		call("unlisted", `{}`):         {Passed: true},
	} {
		if got, err := client.Check(t.Context(), request); err != nil || !proto.Equal(got, want) {
			t.Errorf("%v gives %v and %v", request, got, err)
		}
	}
	const counted = `# HELP logitgate_reported_rules_total Results of report-only rules.
# TYPE logitgate_reported_rules_total counter
logitgate_reported_rules_total{result="failed",rule="small"} 1
logitgate_reported_rules_total{result="passed",rule="small"} 1
logitgate_reported_rules_total{result="skipped",rule="small"} 0
logitgate_reported_rules_total{result="undecided",rule="small"} 0
`
	if err := testutil.GatherAndCompare(registry, strings.NewReader(counted)); err != nil {
		t.Error(err)
	}
}
