package gateway

import (
	"context"
	"net/http"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/transport/chatclient"
	pb "logitgate/proto/logitgate/v1"
)

// A scriptedSidecar has a receipt with this ending, if any, for the last pass of a rig.
type scriptedSidecar struct {
	*rig
	ending pb.Ending
}

func (s scriptedSidecar) GetReceipts(_ context.Context, r *pb.GetReceiptsRequest, _ ...grpc.CallOption) (*pb.GetReceiptsResponse, error) {
	sent := s.sent()
	if s.ending == 0 || r.RequestId != constant(sent[len(sent)-1]).At("vllm_xargs", "logitgate_receipt").AsString() {
		return nil, status.Error(codes.NotFound, "none")
	}
	return &pb.GetReceiptsResponse{Receipts: []*pb.Receipt{{
		Ending: s.ending, Fields: []*pb.Field{{Path: "/n", Text: "12", Flagged: true}},
		Spans: []*pb.Span{{Text: "12", Value: &pb.Removed{Mass: 0.5, BlockedText: "12."}}},
	}}}, nil
}

func TestReceipts(t *testing.T) {
	const abstain = `{"threshold":0.3,"abstain":true}`
	answer, broken := says(`{"n":12}`), raw(http.StatusInternalServerError, "application/json", `{"error":{"message":"internal"}}`)
	for _, c := range []struct {
		name, policy, ask string
		script            []line
		ending            pb.Ending
		status            int
		wire, sent        []string
	}{
		{"after a retry", rules, "true", []line{says(`{"n":200}`), answer}, pb.Ending_ENDING_FINISHED, 200,
			[]string{`"receipts":[{"choice":0,"receipt":{"ending":"ENDING_FINISHED"`}, []string{`"own":1`, `"logitgate_schema_name":"count"`, "!abstain"}},
		{"not asked for", "", "false", []line{answer}, pb.Ending_ENDING_FINISHED, 200, []string{"!receipts"}, []string{"!logitgate_"}},
		{"missing", "", "true", []line{answer}, 0, 200, []string{`"missing":"the sidecar has none`}, nil},
		{"withheld text", rules, "true", []line{{text: `{"n":12`, finish: "length"}}, pb.Ending_ENDING_CUT_SHORT, 200, []string{"ENDING_CUT_SHORT", "!12"}, nil},
		{"cut short", "", "true", []line{{text: `{"n":`, finish: "length"}}, pb.Ending_ENDING_CUT_SHORT, 200, []string{"ENDING_CUT_SHORT", `"text":"12"`}, nil},
		{"rejected", rules, "true", slices.Repeat([]line{says(`{"n":200}`)}, 9), pb.Ending_ENDING_FINISHED, 422,
			[]string{`"missing":"the output was not accepted"`}, nil},
		{"abstained", "", abstain, []line{broken}, pb.Ending_ENDING_ABSTAINED, 422,
			[]string{`"code":"abstained"`, `"pointer":"/n"`, "ENDING_ABSTAINED"}, []string{`"logitgate_threshold":0.3,"logitgate_abstain":1`}},
		{"abstained under rules", rules, abstain, []line{broken}, pb.Ending_ENDING_ABSTAINED, 422, []string{"ENDING_ABSTAINED", "!12"}, nil},
		{"another failure", "", abstain, []line{broken}, pb.Ending_ENDING_FAILED, 500, []string{"!abstained"}, nil},
		{"no threshold", "", `{"abstain":true}`, nil, 0, 400, []string{"needs a threshold"}, nil},
		{"a large threshold", "", `{"threshold":1e99}`, nil, 0, 400, []string{"below 1"}, nil},
		{"a wrong shape", "", `{"limit":1}`, nil, 0, 400, []string{`"param":"/logitgate/receipt"`}, nil},
	} {
		eachAPI(t, c.name, schema, func(t *testing.T, api dialect, stream bool) {
			r := start(t, setUp{policy: c.policy}, c.script...)
			r.gateway.passes.Receipts = scriptedSidecar{r, c.ending}
			got := r.ask(api, schema+`,"vllm_xargs":{"own":1},"logitgate":{"receipt":`+c.ask+`}`, stream)
			same(t, "status", got.StatusCode, c.status)
			holds(t, "response", got.wire, c.wire...)
			for _, body := range r.sent() {
				holds(t, "pass", body, c.sent...)
			}
		})
	}
	r := start(t, setUp{policy: rules}, calls("ping {}"))
	r.gateway.passes.Receipts = scriptedSidecar{r, pb.Ending_ENDING_FINISHED}
	holds(t, "beside a tool with rules", r.chat(tools+`,"logitgate":{"receipt":true}`, false).wire, `"flagged":true`, "!12")
	r = start(t, setUp{}, line{text: "<tool_call>{", finish: "length"})
	r.gateway.passes.Receipts = scriptedSidecar{r, pb.Ending_ENDING_CUT_SHORT}
	holds(t, "a call that is cut short", r.chat(tools+`,"logitgate":{"receipt":true}`, false).wire, "ENDING_CUT_SHORT", "!12")
	holds(t, "with no sidecar", start(t, setUp{}).chat(schema+`,"logitgate":{"receipt":true}`, false).wire, "--sidecar")
}

func TestThePluginsAbstention(t *testing.T) {
	const (
		theirs  = `{"error":{"message":"logitgate: abstained at /n, where the model wanted 2191","type":"BadRequestError","code":400}}`
		abstain = `,"logitgate":{"receipt":{"threshold":0.3,"abstain":true}}`
		direct  = `,"vllm_xargs":{"logitgate_receipt":"mine","logitgate_threshold":0.3,"logitgate_abstain":1}`
	)
	for form, reply := range map[string]line{
		"a status":        raw(http.StatusBadRequest, "application/json", theirs),
		"an event":        raw(200, streamType, event(theirs)),
		"after the start": raw(200, streamType, chunk(`{"content":"{"}`, "")+event(theirs)+event(endOfStream)),
	} {
		for _, c := range []struct {
			name, policy, ask string
			ending            pb.Ending
			wire              []string
		}{
			{"a receipt", "", abstain, pb.Ending_ENDING_ABSTAINED, []string{`"pointer":"/n"`, "ENDING_ABSTAINED"}},
			{"a lost receipt", "", abstain, 0, []string{`"missing":"the sidecar has none`, "abstained at /n"}},
			{"no receipt", "", direct, 0, []string{"abstained at /n", "!receipts"}},
			{"under rules", rules, direct, 0, []string{"!2191"}},
		} {
			eachAPI(t, form+"/"+c.name, schema, func(t *testing.T, api dialect, stream bool) {
				r := start(t, setUp{policy: c.policy}, reply)
				r.gateway.passes.Receipts = scriptedSidecar{r, c.ending}
				got := r.ask(api, schema+c.ask, stream)
				if !chatclient.IsStream(got.Response) {
					same(t, "status", got.StatusCode, http.StatusUnprocessableEntity)
				}
				same(t, "code", got.problem.At("code").AsString(), "abstained")
				holds(t, "response", got.wire, c.wire...)
				same(t, "ends as a good stream does", got.ended, false)
				same(t, "passes", len(r.sent()), 1)
				same(t, "counted", r.counted("strict", neutral.Abstained), 1)
			})
		}
	}
}
