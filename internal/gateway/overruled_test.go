package gateway

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/observe/observetest"
	pb "logitgate/proto/logitgate/v1"
)

const rowsTool = `"tools":[{"type":"function","function":{"name":"rows","parameters":{"type":"object","properties":{` +
	`"limit":{"type":"integer","maximum":1000},"name":{"type":"string"},"ids":{"type":"array","items":{"maximum":9}}}}}}]`

// fieldsByPass is a sidecar that has a receipt with these fields for each pass of a rig, and none for further ones.
type fieldsByPass struct {
	*rig
	fields [][]*pb.Field
}

func (s fieldsByPass) GetReceipts(_ context.Context, r *pb.GetReceiptsRequest, _ ...grpc.CallOption) (*pb.GetReceiptsResponse, error) {
	pass := slices.IndexFunc(s.sent(), func(body string) bool {
		return constant(body).At("vllm_xargs").GetText("logitgate_receipt") == r.RequestId
	})
	if pass < 0 || pass >= len(s.fields) {
		return nil, status.Error(codes.NotFound, "none")
	}
	return &pb.GetReceiptsResponse{Receipts: []*pb.Receipt{{Fields: s.fields[pass]}}}, nil
}

func lost(mass float32, document uint32, path, text, wanted string) []*pb.Field {
	return []*pb.Field{{Document: document, Path: path, Text: text, Wanted: wanted, Value: &pb.Removed{Mass: mass}}}
}

func TestOverruledArguments(t *testing.T) {
	const (
		cutCall, wholeCall = `rows {"limit":500}`, `rows {"limit":1000}`
		retried            = `"retries":[{"choice":0,"cause":"overruled","overruled":[{"tool":"rows","pointer":"/limit"}]}]`
		reported           = `"tool":"rows","cause":"overruled","pointer":"/limit"`
		unwatched          = "an overruled argument would not be seen"
	)
	cut, whole := calls(cutCall), calls(wholeCall)
	cutField := lost(0.99, 0, "/arguments/limit", "500", "5000")
	policyWith := func(entry string) setUp { return setUp{policy: "{version: 1, tools: {rows: " + entry + "}}"} }
	watched := []string{`"logitgate_flagged_only":1`, `"logitgate_receipt_optional":1`}
	told := []string{`{\"limit\":5000}`, "/limit: you began to write 5000, which is not allowed: must be at most 1000"}
	refusal := raw(http.StatusBadRequest, "application/json", `{"error":{"message":"logitgate: receipts need our masks in the worker"}}`)
	otherRefusal := raw(http.StatusBadRequest, "application/json", `{"error":{"message":"logitgate: unsupported at #/not: why"}}`)
	unknownMember := raw(http.StatusBadRequest, "application/json", `{"message":"Unsupported parameter: vllm_xargs"}`)
	noReason := raw(http.StatusUnprocessableEntity, "text/plain", "no")

	for _, c := range []struct {
		scene
		fields [][]*pb.Field
	}{
		{scene{name: "retried with the cause", script: []line{cut, whole}, calls: []string{wholeCall},
			passes: [][]string{watched, told}, wire: []string{retried, "!receipts", "!" + unwatched}}, [][]*pb.Field{cutField, nil}},
		{scene{name: "every time", script: []line{cut, cut, cut}, outcome: neutral.Overruled, rejected: true,
			wire: []string{reported, "began to write 5000"}}, [][]*pb.Field{cutField, cutField, cutField}},
		{scene{name: "under rules", setUp: policyWith(`{retries: 0, rules: [{name: r, expression: "true", message: m}]}`),
			script: []line{cut}, outcome: neutral.Overruled, rejected: true, wire: []string{reported, "!5000"}}, [][]*pb.Field{cutField}},
		{scene{name: "only reported", setUp: policyWith("{on_overruled: report}"), script: []line{cut},
			outcome: neutral.Overruled, calls: []string{cutCall}, wire: []string{reported}}, [][]*pb.Field{cutField}},
		{scene{name: "reported, and against a rule", script: []line{cut}, outcome: neutral.RuleFailed, rejected: true,
			setUp: policyWith(`{on_overruled: report, retries: 0, rules: [{name: r, expression: "false", message: m}]}`)},
			[][]*pb.Field{cutField}},
		{scene{name: "ignored", setUp: policyWith("{on_overruled: ignore}"), script: []line{cut}, calls: []string{cutCall},
			passes: [][]string{{"!logitgate_receipt"}}, wire: []string{"!" + unwatched}}, nil},
		{scene{name: "no mask", setUp: policyWith("{mode: soft}"), script: []line{cut}, calls: []string{cutCall},
			passes: [][]string{{"!logitgate_receipt"}}, wire: []string{"!" + unwatched}}, nil},
		{scene{name: "in a joint grammar", setUp: setUp{format: "hermes"}, script: []line{cut, whole}, calls: []string{wholeCall},
			wire: []string{retried}}, [][]*pb.Field{cutField, nil}},
		{scene{name: "little was removed", script: []line{cut}, calls: []string{cutCall}},
			[][]*pb.Field{lost(0.1, 0, "/arguments/limit", "500", "5000")}},
		{scene{name: "arguments by themselves", script: []line{cut, whole}, calls: []string{wholeCall}, wire: []string{retried}},
			[][]*pb.Field{lost(0.99, 0, "/limit", "500", "5000"), nil}},
		{scene{name: "a list of calls", script: []line{cut, whole}, calls: []string{wholeCall}, wire: []string{retried}},
			[][]*pb.Field{lost(0.99, 0, "/0/parameters/limit", "500", ""), nil}},
		{scene{name: "the second call", script: []line{calls(cutCall, cutCall), whole}, calls: []string{wholeCall},
			passes: [][]string{nil, {`"content":"This call was not run, because another one was not accepted. Make it again if it is still ` +
				`needed.","tool_call_id":"call0"`}}}, [][]*pb.Field{lost(0.99, 1, "/arguments/limit", "500", "5000"), nil}},
		{scene{name: "an item", script: []line{calls(`rows {"ids":[3,1]}`), whole}, calls: []string{wholeCall},
			passes: [][]string{nil, {"[3,12]", "must be at most 9"}}, wire: []string{`"pointer":"/ids/1"`}},
			[][]*pb.Field{lost(0.99, 0, "/arguments/ids/1", "1", "12"), nil}},
		{scene{name: "an item too many", script: []line{calls(`rows {"ids":[3,1]}`), whole}, calls: []string{wholeCall},
			passes: [][]string{nil, {"/ids: you began another item"}}}, [][]*pb.Field{lost(0.99, 0, "/arguments/ids", "", ""), nil}},
		{scene{name: "the tool's name", script: []line{calls(`rows {"name":"a"}`)}, calls: []string{`rows {"name":"a"}`}},
			[][]*pb.Field{lost(0.99, 0, "/name", `"rows"`, `"query`)}},
		{scene{name: "free text", script: []line{says("Seven.")}, text: "Seven.", wire: []string{"!" + unwatched}}, nil},
		{scene{name: "the sidecar has no receipt", script: []line{cut}, calls: []string{cutCall}, wire: []string{unwatched}}, nil},
		{scene{name: "the backend refuses receipts", script: []line{refusal, cut}, calls: []string{cutCall},
			passes: [][]string{watched, {"!logitgate_receipt"}}, wire: []string{unwatched}}, nil},
		{scene{name: "the backend takes no unknown members", script: []line{unknownMember, cut}, calls: []string{cutCall},
			passes: [][]string{watched, {"!vllm_xargs"}}, wire: []string{unwatched}}, nil},
		{scene{name: "the backend gives no reason", script: []line{noReason, cut}, calls: []string{cutCall}, wire: []string{unwatched}}, nil},
		{scene{name: "the client's own receipt", request: `,"vllm_xargs":{"logitgate_receipt":"mine"}`,
			script: []line{cut}, setUp: policyWith("{retries: 0}"), outcome: neutral.Overruled, rejected: true,
			passes: [][]string{{`"vllm_xargs":{"logitgate_receipt":"mine"}`}}}, [][]*pb.Field{cutField}},
	} {
		eachAPI(t, c.name, rowsTool+c.request, func(t *testing.T, api dialect, stream bool) {
			r := start(t, c.setUp, c.script...)
			r.gateway.passes.Receipts = fieldsByPass{r, c.fields}
			got := r.ask(api, rowsTool+c.request, stream)
			c.checkResponse(t, got, stream)
			c.checkPasses(t, r.sent())
			same(t, "unwatched", fmt.Sprint(testutil.ToFloat64(r.gateway.unwatched)), fmt.Sprint(min(1, strings.Count(got.wire, unwatched))))
		})
	}

	r := start(t, setUp{}, otherRefusal)
	r.gateway.passes.Receipts = fieldsByPass{rig: r}
	same(t, "the status of another refusal", r.chat(rowsTool, false).StatusCode, http.StatusBadRequest)
}

func TestAnOverruledArgumentThatIsOnlyReportedIsWatchedAsAnyOther(t *testing.T) {
	const policy = `
version: 1
tools:
  rows:
    on_overruled: report
    rules: [{name: few, expression: value.limit < 100, message: Fewer., on_failure: report}]`
	seen := observetest.Watch(t)
	r := start(t, setUp{policy: policy}, calls(`rows {"limit":500}`))
	r.gateway.passes.Receipts = fieldsByPass{r, [][]*pb.Field{lost(0.99, 0, "/arguments/limit", "500", "5000")}}
	holds(t, "report", r.chat(rowsTool, false).report.Compact(), `"outcome":"overruled"`, `"rule":"few"`)
	r.front.Close()
	holds(t, "log", seen.Log(), `tool=rows pointer=/limit cause="the model wanted a value`, "!began to write")
}
