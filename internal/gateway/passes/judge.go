package passes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/observe/redact"
	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// judge returns why a finished attempt cannot go to the client. It repairs the attempt where a mode allows that.
func (t *turn) judge(ctx context.Context, p purpose, a *attempt) ([]neutral.Repair, failures, error) {
	if misused := t.misuse(p, a); misused != nil {
		return nil, failures{{Failure: *misused, maxRetries: t.mostRetries()}}, nil
	}
	switch {
	case a.Calls != nil:
		return t.judgeCalls(ctx, a)
	case t.answer != nil:
		return t.judgeAnswer(ctx, a)
	}
	return nil, nil, nil // free text
}

// misuse says how an attempt goes against the request's tools and its choice among them, if it does.
func (t *turn) misuse(p purpose, a *attempt) *neutral.Failure {
	invalid := func(format string, args ...any) *neutral.Failure {
		message := fmt.Sprintf(format, args...)
		return &neutral.Failure{Cause: neutral.Invalid, Message: message, Redacted: redact.Sprintf(format, args...)}
	}
	// In valid JSON the sign of a call is data, and text beside calls is dropped. A pattern could allow a whole call.
	textIsHarmless := t.answer.isEnforced() && (a.Calls != nil || t.yieldsAnswer(p) && t.answer.written != nil)
	leaksCall := t.hasCallInText(a) && !textIsHarmless
	switch {
	case (a.Calls != nil || leaksCall) && !t.offersCalls(p):
		return invalid("no tool may be called here")
	case a.Calls != nil && t.answerBegun():
		return invalid("a tool was called after the answer had begun")
	case leaksCall:
		return invalid("the text holds a tool call that could not be read")
	case a.Calls == nil && !t.yieldsAnswer(p):
		return &neutral.Failure{Cause: neutral.Invalid, Code: neutral.CodeCallRequired, Message: "a tool must be called"}
	case len(a.Calls) > 1 && t.request.SingleCall:
		return invalid("only one tool may be called")
	}
	for _, call := range a.Calls {
		called := t.tool(call.Name)
		if called == nil || called.tool.Opaque != call.Opaque {
			return invalid("there is no tool named %.128q", call.Name)
		}
		if t.named != nil && called != t.named {
			return invalid("only the tool %.128q may be called", t.named.name())
		}
	}
	return nil
}

// mostRetries is the bound for a failure that belongs to no one target.
func (p *Plan) mostRetries() (most int) {
	for _, t := range p.targets() {
		most = max(most, t.Retries)
	}
	return most
}

func (t *turn) judgeCalls(ctx context.Context, a *attempt) (repairs []neutral.Repair, failed failures, err error) {
	if t.answer != nil && (t.answer.isEnforced() || t.answer.HasRules()) {
		a.text = "" // a client would take it for the answer
	}
	overruled := t.overruledArguments(ctx, a)
	for i, call := range a.Calls {
		tool := t.tool(call.Name)
		checked, abstentions := tool.check(ctx, call.Arguments)
		if abstentions != nil {
			return nil, abstentions, nil
		}
		call.Arguments = checked.Text
		if tool.tool.Input != nil && checked.Problems == nil {
			checked.Problems, err = t.checkInput(ctx, tool, call)
			if err != nil {
				return nil, nil, err
			}
		}
		for _, repair := range t.reportRepairs(tool, checked.Repairs) {
			repair.Call = new(i)
			repairs = append(repairs, repair)
		}
		if own := overruled.of(call); tool.OnOverruled == policy.ReportOverruled {
			a.tolerated = append(a.tolerated, own...)
		} else if len(own) > 0 && checked.Problems == nil {
			failed = append(failed, own...)
			continue // its rules would judge a value that nobody meant
		}
		for _, f := range t.failuresOf(ctx, tool, call.Arguments, checked.Problems) {
			f.call = call
			failed = append(failed, f)
		}
	}
	return repairs, failed, nil
}

func (t *turn) judgeAnswer(ctx context.Context, a *attempt) ([]neutral.Repair, failures, error) {
	answer, wasBlank := t.answer, isBlank(a.text)
	checked, abstentions := answer.check(ctx, a.text)
	if abstentions != nil {
		return nil, abstentions, nil
	}
	a.text = checked.Text
	if answer.language != nil {
		var err error
		checked.Problems, err = t.checkLanguage(ctx, answer.language, a.text)
		if err != nil {
			return nil, nil, err
		}
	}
	// A pattern may allow an empty answer.
	if wasBlank && (checked.Problems != nil || !answer.isEnforced()) {
		empty := neutral.Failure{Cause: neutral.Empty, Message: "the answer is empty"}
		return nil, failures{{Failure: empty, maxRetries: answer.Retries}}, nil
	}
	return t.reportRepairs(answer, checked.Repairs), t.failuresOf(ctx, answer, answer.asJSON(a.text), checked.Problems), nil
}

// asJSON returns the text of an answer as its rules read it.
func (t *target) asJSON(text string) string {
	if t.written == nil {
		return jsonvalue.NewString(text).Compact()
	}
	return text
}

// checkLanguage holds a text to a grammar, with memory that it takes only for that time.
func (t *turn) checkLanguage(ctx context.Context, language *validate.Language, text string) (validate.Problems, error) {
	var taken int64
	defer func() { t.allowance.Give(taken) }()
	return language.Validate(ctx, text, func(bytes int64) error {
		err := t.allowance.Take(bytes)
		if err == nil {
			taken += bytes
		}
		return err
	})
}

// checkSchema holds a text to a target's schema, and in mode soft mends what it can. A mask is no proof: the backend
// may have ignored or misread it.
func (t *target) checkSchema(ctx context.Context, text string) validate.Result {
	if t.schema == nil {
		return validate.Result{Text: text}
	}
	if t.mode != policy.Soft {
		return validate.Result{Text: text, Problems: t.schema.Validate(ctx, text)}
	}

	// Some models write their arguments as a string of JSON, which a Hermes parser then quotes again.
	var unquoted []validate.Repair
	parsed, _ := validate.Parse(text)
	if t.tool != nil && strings.HasPrefix(strings.TrimLeft(parsed.AsString(), blanks), "{") {
		text = parsed.Text
		unquoted = []validate.Repair{{Kind: validate.CallMarkup}}
	}
	result := t.schema.Receive(ctx, text, validate.Hints{Tool: t.name(), Aliases: t.Aliases})
	result.Repairs = slices.Concat(unquoted, result.Repairs)
	return result
}

func (t *turn) reportRepairs(mended *target, made []validate.Repair) (repairs []neutral.Repair) {
	for _, repair := range made {
		repairs = append(repairs, neutral.Repair{Choice: t.index, Tool: mended.name(), Kind: repair.Kind, Pointer: repair.Pointer})
	}
	return repairs
}

// failuresOf returns a value's problems with its schema, or if it has none, the rules that it fails.
func (t *turn) failuresOf(ctx context.Context, judged *target, value string, problems validate.Problems) (failed failures) {
	for _, problem := range problems {
		invalid := neutral.Failure{Tool: judged.name(), Cause: neutral.Invalid, Pointer: problem.Pointer, Message: problem.Message}
		invalid.Redacted = problem.Redacted
		f := failure{Failure: invalid, maxRetries: judged.Retries}
		if problem.Undecided {
			f.Cause = neutral.TooCostly
			f.Undecided = true
			f.maxRetries = 0 // the model is not at fault
		}
		failed = append(failed, f)
	}
	if failed != nil {
		return failed
	}
	for _, broken := range judged.Check(t.about(ctx, judged), value, t.peers.Reviewer) {
		f := failure{detail: broken.Message}
		f.Failure = neutral.Failure{
			Tool: judged.name(), Cause: neutral.RuleFailed, Rule: broken.Rule, Message: broken.Redacted, Undecided: broken.Undecided,
		}
		f.Redacted = broken.Cause()
		if broken.Unreviewed {
			f.Code = neutral.CodeUnreviewed
		}
		if broken.TooCostly {
			f.Cause = neutral.TooCostly
		}
		if broken.Retry {
			f.maxRetries = judged.Retries
		}
		failed = append(failed, f)
	}
	return failed
}

func (t *turn) countRuleFailures(failed failures) {
	for _, f := range failed {
		if f.Rule != "" {
			t.config.RuleFailures.WithLabelValues(f.Rule).Inc()
		}
	}
}
