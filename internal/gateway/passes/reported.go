package passes

import (
	"context"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
)

// reportRules evaluates the report-only rules on what the turns have accepted. All has been decided by then, and the
// rules have a time of their own, outside the allowance's, so they cannot fail the request.
func (p *Plan) reportRules(ctx context.Context, turns []*turn, reviewer policy.Reviewer) (reported []neutral.Reported) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), policy.ReportTime)
	defer cancel()
	check := func(judged *target, value string, place neutral.Reported) {
		for _, f := range p.config.Reporter.Report(p.about(ctx, judged), judged.Entry, value, reviewer) {
			place.Rule = f.Rule
			place.Message = f.Redacted
			place.Undecided = f.Undecided
			if len(reported) < neutral.MaxReported {
				reported = append(reported, place)
			}
		}
	}
	for _, t := range turns {
		if !t.report.Outcome.IsValid() {
			continue
		}
		for i, call := range t.result.Calls {
			if !call.Opaque {
				check(p.tool(call.Name), call.Arguments, neutral.Reported{Choice: t.index, Call: new(i), Tool: call.Name})
			}
		}
		if t.result.Calls == nil && p.answer != nil {
			check(p.answer, p.answer.asJSON(t.result.text), neutral.Reported{Choice: t.index})
		}
	}
	return reported
}
