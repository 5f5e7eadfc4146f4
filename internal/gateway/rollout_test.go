package gateway

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"logitgate/internal/observe/observetest"
)

const reportOnly = `
version: 1
tools:
  query:
    rules:
      - {name: month, expression: value.days <= 30, message: At most 30 days., on_failure: report}
      - {name: noted, expression: value.note != "", message: Add a note., on_failure: report}
schemas:
  count:
    rules: [{name: small, expression: value.n < 100, message: Under 100., on_failure: report}]
`

// unstable matches what differs between two runs of one request, and the report that is meant to.
var unstable = regexp.MustCompile(`,"reported":\[.*?\]|[A-Z2-7]{26}|"(created|completed)_at":\d+`)

func TestAReportOnlyRuleChangesNothing(t *testing.T) {
	for _, c := range []struct {
		name, request string
		reply         line
		reported      []string
	}{
		{"a call", tools, line{calls: []string{`query {"days":90}`}, reasoning: "Ninety.", text: "Wait."}, []string{
			`{"choice":0,"call":0,"tool":"query","rule":"month","message":"At most 30 days."}`, `"undecided":true`,
		}},
		{"an answer", schema, line{text: `{"n":500}`, reasoning: "Many."}, []string{`[{"choice":0,"rule":"small","message":"Under 100."}]`}},
		{"an answer that passes", schema, says(`{"n":5}`), []string{"!reported"}},
		{"an answer cut short", schema, line{text: `{"n":50`, finish: "length"}, []string{"!reported"}},
		{"a refusal", schema, line{refusal: "No."}, []string{"!reported"}},
		{"an unlisted tool", tools, calls("ping {}"), []string{"!reported"}},
	} {
		eachAPI(t, c.name, c.request, func(t *testing.T, api dialect, stream bool) {
			bare, trying := start(t, setUp{}, c.reply), start(t, setUp{policy: reportOnly}, c.reply)
			want, got := bare.ask(api, c.request, stream), trying.ask(api, c.request, stream)
			same(t, "response", unstable.ReplaceAllString(got.wire, ""), unstable.ReplaceAllString(want.wire, ""))
			same(t, "passes", fmt.Sprint(trying.sent()), fmt.Sprint(bare.sent()))
			holds(t, "report", got.report.Compact(), c.reported...)
		})
	}
}

func TestAPolicyThatOnlyReportsRefusesNothingMore(t *testing.T) {
	for policy, want := range map[string]int{"": 200, reportOnly: 200, reportOnly + "defaults: {retries: 1}": 502, rules: 502} {
		r := start(t, setUp{policy: policy}, raw(200, "text/plain", "not JSON"))
		same(t, policy, r.post(chatPath, "{"+question+"}").StatusCode, want)
	}
}

func TestAReportOnlyReviewIsNotWaitedFor(t *testing.T) {
	seen := observetest.Watch(t)
	answered := make(chan struct{})
	verdict := line{serve: func(w http.ResponseWriter, _ *http.Request) {
		<-answered
		says(`{"reason":"`+marked+`","approved":false}`).write(w, nil, 2)
	}}
	r := start(t, setUp{policy: `
version: 1
defaults:
  rules: [{name: kind, review: {instructions: Be kind., model: judge}, message: Unkind., on_failure: report}]`},
		says(`{"n":1}`), verdict)
	got := r.post(chatPath, "{"+question+","+schema+"}", "X-Request-Id", "r1")
	close(answered)
	same(t, "answer", got.text, `{"n":1}`)
	for testutil.ToFloat64(r.gateway.reportedRules.WithLabelValues("kind", "failed")) == 0 {
		if testutil.ToFloat64(r.gateway.reportedRules.WithLabelValues("kind", "undecided")) > 0 {
			t.Fatal(seen.Log())
		}
		time.Sleep(time.Millisecond)
	}
	holds(t, "log", seen.Log(), `msg="a report-only rule failed" request_id=r1 model=m schema=count rule=kind`, "!"+marked)
}

func TestSampledReceiptsChangeNothing(t *testing.T) {
	const optional = `"logitgate_receipt_optional":1`
	answer := says(`{"n":1}`)
	refusal := raw(400, "application/json", `{"error":{"message":"logitgate: receipts need our masks in the worker"}}`)
	for _, c := range []struct {
		name, request string
		share         float64
		script        []line
		sent          []string
	}{
		{"an answer", schema, 1, []line{answer}, []string{`"logitgate_schema_name":"count"`, `"logitgate_receipt":""`, optional}},
		{"an odd name", strings.Replace(schema, "count", "a b", 1), 1, []line{answer}, []string{`"logitgate_schema_name":"unnamed"`}},
		{"tools", tools, 1, []line{answer}, []string{`"logitgate_schema_name":"mixed"`, "!flagged_only", optional}},
		{"an engine that refuses", schema, 1, []line{refusal, answer}, []string{optional}},
		{"no mask", schema + inMode("soft"), 1, []line{answer}, []string{"!logitgate_"}},
		{"no share", schema, 0, []line{answer}, []string{"!logitgate_"}},
	} {
		eachWay(t, c.name, func(t *testing.T, stream bool) {
			r := start(t, setUp{}, c.script...)
			r.gateway.passes.Receipts = scriptedSidecar{rig: r}
			r.gateway.passes.ReceiptShare = c.share
			got := r.chat(c.request, stream)
			same(t, "answer", got.text, answer.text)
			holds(t, "response", got.wire, `"outcome":"ok"`, "!receipt")
			holds(t, "pass", r.sent()[0], append(c.sent, "!abstain")...)
		})
	}
}
