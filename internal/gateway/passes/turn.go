package passes

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
)

// A turn makes one choice of a response. Only its own goroutine uses it until it has run.
type turn struct {
	*Plan
	peers     Peers
	streaming *sync.Mutex // shared by a request's turns, and held while one streams a piece
	index     int         // of the choice

	added       []neutral.Message // after the client's: reasoning, drafts and failed attempts, with their responses
	hasSentBack bool              // a pass has shown the backend some of the model's output
	drafted     bool              // tools in mode draft-first are masked from here on

	streamed      [neutral.Channels]strings.Builder // all that the client has been sent
	sentOfAttempt int                               // bytes of the latest attempt's text that have been streamed
	heldReasoning []neutral.Piece                   // not sent so far
	mayRepeat     bool                              // a retry follows something streamed, so its output is held to the end

	receipt *neutral.ReceiptRequest // of the latest pass, or nil

	usage  neutral.Usage
	report neutral.Report
	result *attempt
}

// run makes the turn's result, and readies it for the client.
func (t *turn) run(ctx context.Context) error {
	if slices.ContainsFunc(t.targets(), func(t *target) bool { return t.mode == policy.ThinkFirst }) {
		if err := t.thinkFirst(ctx); err != nil {
			return err
		}
	}
	if t.result == nil {
		if err := t.generate(ctx); err != nil {
			return err
		}
	}
	t.withholdUnchecked()
	t.attachReceipt(ctx)
	return nil
}

// thinkFirst lets the model reason freely, and adds that to the conversation. It gives the turn a result only if the
// model refuses. Reasoning that the limit cuts short is still of use.
func (t *turn) thinkFirst(ctx context.Context) error {
	a, err := t.ask(ctx, thinking)
	if err != nil {
		return t.orAbstention(ctx, err)
	}
	if a.Outcome() == neutral.Refusal {
		a.text = ""
		t.stopShort(a)
		return nil
	}
	thought := a.text
	if at := indexAny(thought, t.config.CallSigns); at >= 0 {
		thought = thought[:at]
	}
	// A reasoning model may have put it all in its own reasoning.
	for _, channel := range reasoningChannels {
		if isBlank(thought) {
			thought = joinPieces(a.reasoning, channel)
		}
	}
	if !isBlank(thought) {
		t.added = respondToText(thought, afterThinking)
	}
	return nil
}

// generate makes passes until an attempt is accepted, or has an outcome that no retry would change.
func (t *turn) generate(ctx context.Context) error {
	purpose := choosing
	for {
		heldBefore := len(t.heldReasoning)
		a, err := t.ask(ctx, purpose)
		if err != nil {
			return t.orAbstention(ctx, err)
		}
		if t.budgetCutsCall(a) {
			a.Finish = neutral.Finish{Reason: neutral.CutOff}
		}
		t.recoverCalls(a)

		if next, follows := t.followUp(purpose, a); follows {
			purpose = next
			continue
		}
		if a.Outcome() != neutral.OK {
			t.stopShort(a)
			return nil
		}
		t.readOverruled(ctx, purpose, a)
		masked, err := t.maskInputs(ctx, purpose, a)
		if err != nil {
			return err
		}
		var repairs []neutral.Repair
		var failed failures
		err = t.allowance.Work(func() (err error) {
			repairs, failed, err = t.judge(ctx, purpose, a)
			return cmp.Or(ctx.Err(), err)
		})
		if err != nil {
			return err
		}
		if failed == nil {
			t.accept(a, append(masked, repairs...))
			return nil
		}

		t.countRuleFailures(failed)
		t.logFailures(ctx, failed)
		if !failed.allowRetry(len(t.report.Retries)+1) || t.answerBegun() {
			t.withholdReceipt()
			return t.reject(failed)
		}
		t.heldReasoning = t.heldReasoning[:heldBefore] // the reasoning of a failed attempt goes with it
		t.prepareRetry(a, failed)
		if purpose == callingAgain {
			purpose = choosing // the model may give up the call
		}
	}
}

// budgetCutsCall reports whether a token budget has closed an attempt that may hold a call. The client cannot have
// asked for one, but whatever stands between the gateway and the engine can.
func (t *turn) budgetCutsCall(a *attempt) bool {
	return a.ForceClosed && t.tools != nil && (a.Calls != nil || indexAny(a.text, t.config.CallSigns) >= 0)
}

// followUp returns the masked pass that an attempt leads to, if the attempt is a draft or the choice not to call.
// It adds a draft to the conversation.
func (t *turn) followUp(p purpose, a *attempt) (next purpose, follows bool) {
	if p != choosing || a.Outcome() == neutral.Refusal || t.answerBegun() {
		return p, false
	}
	if a.Calls != nil {
		if t.drafted || a.Outcome() != neutral.OK || !t.offersCalls(p) || !slices.ContainsFunc(a.Calls, t.isDraft) {
			return p, false
		}
		t.added = append(t.added, respondToCalls(a, func(*neutral.Call) string { return afterDraftCall })...)
		t.drafted = true
		return callingAgain, true
	}

	isAnswer := t.yieldsAnswer(p) && !t.declines(p, a.text)
	isFailedCall := t.callMode == neutral.MustCall || t.hasCallInText(a)
	cutBeforeChoosing := a.Outcome() == neutral.Truncated && isBlank(a.text) && t.offersCalls(p)
	if isAnswer || isFailedCall || cutBeforeChoosing {
		return p, false
	}
	if t.answer.mode == policy.DraftFirst && !isBlank(a.text) {
		t.added = append(t.added, respondToText(a.text, afterDraft)...)
	}
	return answering, true
}

// isDraft reports whether a call is of a tool in mode draft-first.
func (t *turn) isDraft(call *neutral.Call) bool {
	tool := t.tool(call.Name)
	return tool != nil && tool.mode == policy.DraftFirst
}

// prepareRetry tells the model why its attempt failed.
func (t *turn) prepareRetry(a *attempt, failed failures) {
	t.config.Retries.WithLabelValues(string(failed.cause())).Inc()
	retry := neutral.Retry{Choice: t.index, Cause: failed.cause(), Rules: failed.rules(), Overruled: failed.overruled()}
	t.report.Retries = append(t.report.Retries, retry)
	t.added = append(t.added, feedback(a, failed)...)
	t.drafted = true
	t.mayRepeat = t.hasStreamed()
}

// accept ends the turn with an attempt that has passed every check.
func (t *turn) accept(a *attempt, repairs []neutral.Repair) {
	for _, repair := range repairs {
		t.config.Repairs.WithLabelValues(string(repair.Kind)).Inc()
	}
	t.result = a
	t.report.Repairs = repairs
	switch {
	case a.Calls == nil && t.answer == nil && isBlank(a.text):
		t.report.Outcome = neutral.Empty
	case a.ForceClosed:
		t.report.Outcome = neutral.ForceClosed
	default:
		t.report.Outcome = neutral.OK
	}
	t.reportOverruled(a)
}

// stopShort ends the turn with a truncation or a refusal. Nothing in it has been checked, so the calls are withheld,
// and so is text that a rule governs or that may have left an enum.
func (t *turn) stopShort(a *attempt) {
	text := a.text
	if t.answer != nil && t.answer.HasRules() || t.answer.hasWayOut() {
		text = ""
	} else if at := t.callAt(text); at >= 0 {
		text = text[:at]
	}
	if a.Calls != nil || text != a.text {
		a.Extras.DropTokens()
	}
	t.report.Outcome = a.Outcome()
	a.text = text
	a.Calls = nil
	if a.Finish.Reason == neutral.Called {
		a.Finish = neutral.Finish{Reason: neutral.Stopped}
	}
	t.result = a
}

// reject ends the turn with an error. Nothing of the model's output is passed on.
func (t *turn) reject(failed failures) error {
	t.reportFailures(failed)
	e := neutral.Reject(failed.cause(), failed.forClient())
	if failed.cause() == neutral.TooCostly {
		e = neutral.GiveUp("the model's output takes too much work to check: %s", failed.forClient())
	}
	decisive := slices.IndexFunc(failed, func(f failure) bool { return f.Cause == e.Outcome })
	e.Diagnosis = t.diagnose(failed[max(decisive, 0)])
	return e
}

func (t *turn) reportFailures(failed failures) {
	for _, f := range failed {
		reported := f.Failure
		reported.Choice = t.index
		t.report.Failures = append(t.report.Failures, reported)
	}
}
