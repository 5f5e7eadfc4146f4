// Package passes asks a backend for a reply until it has one that follows the request's schemas and the policy's
// rules. It works on the types of package neutral, and names no field of any API.
//
// # Terms
//
//   - A target is a tool or the answer: something that has a schema, a mode and rules.
//   - A plan is a request whose targets have been looked up in the policy, and whose schemas are compiled.
//   - A turn makes one of the choices that the client asked for. The turns of a request run side by side.
//   - A pass is one request to the backend. Its purpose says what it is for: thinking, choosing, calling again
//     or answering.
//   - An attempt is what the model wrote in one pass.
//
// # A turn
//
// A request has the tool query and a schema for the answer, both in mode strict. Config.Joint can put both in one
// grammar. Without that, the first pass (choosing) offers the tool and leaves the text free. The model writes
// "About seven.": it has chosen not to call. That text is dropped, and followUp leads to a second pass (answering), with
// no tools and a mask for the schema. It gives {"days": 700}, which judge holds to the schema, since a backend may ignore
// a mask, and then to the rules. Say that a rule allows at most 30 days. The attempt and the rule's message are added to
// the conversation, and the pass is made again. It gives {"days": 7}, which is accepted.
//
// What has been streamed cannot be taken back. So calls, and any text that a rule governs or a repair may change, are
// held until they are accepted. Other text goes out as it comes.
//
// The files follow those steps: plan.go, turn.go, compose.go, attempt.go, judge.go and output.go. With a sidecar,
// overruled.go also fails a valid call whose value the mask has changed. wayout.go lets the model leave an enum.
package passes

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/constraint"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	pb "logitgate/proto/logitgate/v1"
)

// concurrentTurns keeps one request with many choices from filling the backend's batch.
const concurrentTurns = 16

// A Config is what the passes of all requests share.
type Config struct {
	Policy          *policy.Policy // or nil
	Reporter        *policy.Reporter
	Schemas         *validate.Cache
	Joint           *constraint.Joint       // nil to take two passes for tools with an answer
	CallSigns       []string                // show that a text holds a call
	InlineReasoning bool                    // the backend leaves reasoning in the content
	Receipts        pb.ReceiptServiceClient // the backend's sidecar, or nil
	ReceiptShare    float64                 // of requests, that get receipts for the sidecar's metrics

	// Each counter has one label: the cause, the kind of repair, and the rule.
	Retries, Repairs, RuleFailures *prometheus.CounterVec
	Unwatched                      prometheus.Counter // choices whose calls had no receipt
}

// Peers are what the passes of one request talk to.
type Peers struct {
	Backend  neutral.Backend
	Reviewer policy.Reviewer
	// Stream sends a piece to the client, if the request asks for a stream. No two calls overlap.
	Stream func(choice int, piece neutral.Piece, from *neutral.Reply)
}

// An awaitedReviewer keeps a review from counting as the gateway's own work.
type awaitedReviewer struct {
	policy.Reviewer
	allowance *allowance.Allowance
}

func (r awaitedReviewer) Review(ctx context.Context, question policy.Question) (verdict policy.Verdict, err error) {
	r.allowance.Wait(func() { verdict, err = r.Reviewer.Review(ctx, question) })
	return verdict, err
}

// Run makes the request's choices. Each has its own passes and retries, so each request to the backend asks for one.
// If any choice fails, the request does, and the error holds the report.
func (p *Plan) Run(ctx context.Context, peers Peers) (*neutral.Response, *neutral.Error) {
	reviewer := peers.Reviewer
	peers.Reviewer = awaitedReviewer{peers.Reviewer, p.allowance}
	var streaming sync.Mutex
	turns := make([]*turn, p.request.Choices)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentTurns)
	for i := range turns {
		turns[i] = &turn{Plan: p, peers: peers, streaming: &streaming, index: i}
		group.Go(func() error {
			return allowance.Guarded(ctx, func() error { return turns[i].withholdQuotes(turns[i].run(ctx)) })
		})
	}
	err := group.Wait()

	report := &neutral.Report{Outcome: neutral.OK, Mode: p.Mode(), Notes: p.notes}
	var usage neutral.Usage
	for _, t := range turns {
		report.Add(t.report)
		usage.Add(t.usage)
	}
	if err != nil {
		failed := p.allowance.Explain(err)
		report.Outcome = failed.Outcome
		report.Repairs = nil // they are of output that the client does not get
		failed.Report = report
		failed.Usage = usage
		return nil, failed
	}

	report.Reported = p.reportRules(ctx, turns, reviewer)
	response := &neutral.Response{Usage: usage, Report: report}
	for _, t := range turns {
		response.Choices = append(response.Choices, neutral.Choice{Reply: &t.result.Reply, Unsent: t.unsent()})
	}
	return response, nil
}
