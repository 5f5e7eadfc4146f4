package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
)

// judge returns why a finished reply cannot go to the client. It repairs the reply where a mode allows that.
func (t *turn) judge(ctx context.Context, p pass, r *reply) (repairs []repair, found failures) {
	if message := t.misuse(p, r); message != "" {
		f := failure{Choice: t.index, Cause: invalid, Message: message, retries: t.mostRetries()}
		if message == callRequired {
			f.Code = CodeCallRequired
		}
		return nil, failures{f}
	}
	if r.calls == nil {
		if t.answer == nil {
			return nil, nil
		}
		return t.judgeAnswer(ctx, r)
	}
	if t.answer != nil && (t.answer.mode != policy.Off || t.answer.HasRules()) {
		r.text = "" // a client would take it for the answer
	}
	for i, c := range r.calls {
		tool := t.tool(c.name)
		var mended []repair
		var problems validate.Problems
		c.arguments, mended, problems = t.admit(tool, c.arguments)
		for _, repair := range mended {
			repair.Call = new(i)
			repairs = append(repairs, repair)
		}
		for _, f := range t.verdict(ctx, tool, c.arguments, problems) {
			f.call = c
			found = append(found, f)
		}
	}
	return repairs, found
}

const callRequired = "a tool must be called"

// misuse says how a reply goes against the request's tools and its choice among them, if it does.
func (t *turn) misuse(p pass, r *reply) string {
	// In valid JSON a marker is data, and text beside calls is dropped. A pattern could allow a whole call.
	checked := t.answer != nil && t.answer.mode != policy.Off && (t.answers(p) && t.answer.schemaText != nil || r.calls != nil)
	switch {
	case r.calls != nil && !t.calls(p):
		return "no tool may be called here"
	case r.calls != nil && t.answerBegun():
		return "a tool was called after the answer had begun"
	case t.hasMarkup(r) && !checked && t.calls(p):
		return "the text holds a tool call that could not be read"
	case t.hasMarkup(r) && !checked:
		return "no tool may be called here"
	case r.calls == nil && !t.answers(p):
		return callRequired
	case len(r.calls) > 1 && !t.parallel:
		return "only one tool may be called"
	}
	for _, c := range r.calls {
		if tool := t.tool(c.name); tool == nil || tool.opaque != c.custom {
			return fmt.Sprintf("there is no tool named %.128q", c.name)
		}
		if t.named != "" && c.name != t.named {
			return fmt.Sprintf("only the tool %.128q may be called", t.named)
		}
	}
	return ""
}

func (t *turn) judgeAnswer(ctx context.Context, r *reply) (repairs []repair, found failures) {
	a, wasBlank := t.answer, blank(r.text)
	var problems validate.Problems
	r.text, repairs, problems = t.admit(&a.target, r.text)
	if a.language != nil {
		problems = a.mismatch(r.text)
	}
	if wasBlank && (problems != nil || a.mode == policy.Off) {
		return nil, failures{{Choice: t.index, Cause: empty, Message: "the answer is empty", retries: a.Retries}}
	}
	subject := r.text
	if a.schemaText == nil {
		subject = compact(quoted(r.text)) // rules read JSON
	}
	return repairs, t.verdict(ctx, &a.target, subject, problems)
}

// admit holds a text to its schema. A mask is no proof: the backend may have ignored or misread it.
func (t *turn) admit(target *target, text string) (string, []repair, validate.Problems) {
	if target.schema == nil {
		return text, nil, nil
	}
	if target.mode != policy.Soft {
		return text, nil, target.schema.Validate(text)
	}
	var repairs []repair
	// Some models write their arguments as a string of JSON, which a Hermes parser then quotes again.
	if v, _ := validate.Parse(text); target.tool != "" && strings.HasPrefix(strings.TrimLeft(textOf(v), blanks), "{") {
		text = v.Text
		repairs = []repair{{Choice: t.index, Tool: target.tool, Kind: validate.CallMarkup}}
	}
	result := target.schema.Receive(text, validate.Hints{Tool: target.tool, Aliases: target.Aliases})
	for _, r := range result.Repairs {
		repairs = append(repairs, repair{Choice: t.index, Tool: target.tool, Kind: r.Kind, Pointer: r.Pointer})
	}
	return result.Text, repairs, result.Problems
}

// verdict returns a text's problems as failures, or if it has none, the rules that it fails.
func (t *turn) verdict(ctx context.Context, target *target, text string, problems validate.Problems) (found failures) {
	for _, p := range problems {
		found = append(found, failure{Choice: t.index, Tool: target.tool, Cause: invalid, Pointer: p.Pointer, Message: p.Message, retries: target.Retries})
	}
	if found != nil {
		return found
	}
	reviewer := policy.ChatReviewer{Backend: t.backend.String(), Authorization: t.r.Header.Get("Authorization")}
	for _, broken := range target.Check(ctx, text, reviewer) {
		f := failure{Choice: t.index, Tool: target.tool, Cause: ruleFailed, Rule: broken.Rule, Message: broken.Redacted, Undecided: broken.Undecided}
		f.detail = broken.Message
		if broken.Unreviewed {
			f.Code = CodeUnreviewed
		}
		if broken.Retry {
			f.retries = target.Retries
		}
		found = append(found, f)
	}
	return found
}

func (t *turn) countFailures(found failures) {
	for _, f := range found {
		if f.Cause == ruleFailed {
			t.ruleFailures.WithLabelValues(f.Rule).Inc()
		}
	}
}

// mostRetries is the bound for a failure that belongs to no one tool.
func (t *turn) mostRetries() int {
	return slices.MaxFunc(t.targets(), func(a, b *target) int { return cmp.Compare(a.Retries, b.Retries) }).Retries
}
