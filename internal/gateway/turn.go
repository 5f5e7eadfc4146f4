package gateway

import (
	"context"
	"slices"
	"strings"

	"logitgate/internal/rules/policy"
)

// A turn makes one choice of a completion. Only its own goroutine uses it until it has run.
type turn struct {
	*exchange
	*request
	index int
	out   *stream // nil unless the client streams

	notes   []*value // messages after the client's: reasoning, drafts and failed attempts, with their responses
	drafted bool     // tools in mode draft-first are now masked

	streamed map[string]*strings.Builder // all that the client has been sent, by its key in a message
	sent     int                         // bytes of the last reply's text that have been streamed
	held     []thought                   // reasoning that the client has not been sent
	holding  bool                        // a retry could repeat what has been streamed

	receiptID string // of the last pass

	usage  *value
	report report
	result *reply
}

// run makes the turn's result, and readies it for the client.
func (t *turn) run(ctx context.Context) error {
	if err := t.generate(ctx); err != nil {
		return err
	}
	t.withholdUnseen()
	t.attachReceipt(ctx)
	return nil
}

// generate makes passes until a reply is accepted, or has an outcome that no retry would change.
func (t *turn) generate(ctx context.Context) error {
	if slices.ContainsFunc(t.targets(), func(t *target) bool { return t.mode == policy.ThinkFirst }) {
		if err := t.thinkFirst(ctx); err != nil || t.result != nil {
			return err
		}
	}
	for p, retries := choosing, 0; ; {
		heldBefore := len(t.held)
		r, err := t.ask(ctx, p)
		if err != nil {
			return t.orAbstention(ctx, err)
		}
		if t.cutsCall(r) {
			r.finish = "length"
		}
		t.recoverCalls(r)
		if next, follows := t.followUp(p, r); follows {
			p = next
			continue
		}
		if end := ending(r.finish, r.refusal.Len() > 0); end != ok {
			t.stopShort(r, end)
			return nil
		}
		repairs, found := t.judge(ctx, p, r)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if found == nil {
			t.accept(r, repairs)
			return nil
		}
		t.countFailures(found)
		retries++
		if !found.allow(retries) || t.answerBegun() {
			t.report.Failures = found
			t.withholdReceipt()
			return rejection(found)
		}
		t.retries.WithLabelValues(string(found.cause())).Inc()
		t.report.Retries = append(t.report.Retries, retry{t.index, found.cause(), found.rules()})
		t.notes = append(t.notes, feedback(r, found)...)
		t.drafted = true
		t.held = t.held[:heldBefore] // the reasoning of a failed attempt goes with it
		t.holding = len(t.streamed) > 0
		if p == recalling {
			p = choosing
		}
	}
}

// answerBegun reports whether the start of an answer has been streamed. Unlike free text, nothing else can follow it.
func (t *turn) answerBegun() bool {
	return t.sent > 0 && t.answer != nil && t.answer.mode != policy.Off
}

// thinkFirst ends the turn only if the model refuses. Reasoning that the limit cuts short is still of use.
func (t *turn) thinkFirst(ctx context.Context) error {
	r, err := t.ask(ctx, thinking)
	if err != nil {
		return t.orAbstention(ctx, err)
	}
	if ending(r.finish, r.refusal.Len() > 0) == refusal {
		r.text = ""
		t.stopShort(r, refusal)
		return nil
	}
	thought := r.text
	if at := markupAt(thought, t.markers); at >= 0 {
		thought = thought[:at]
	}
	for _, key := range reasoningKeys {
		if blank(thought) {
			thought = joinThoughts(r.thoughts, key)
		}
	}
	if !blank(thought) {
		t.notes = aboutText(thought, afterThinking)
	}
	return nil
}

// followUp returns the masked pass that a reply leads to, if the reply is a draft or the choice not to call.
func (t *turn) followUp(p pass, r *reply) (next pass, follows bool) {
	end := ending(r.finish, r.refusal.Len() > 0)
	switch isDraft := func(c *call) bool { tool := t.tool(c.name); return tool != nil && tool.mode == policy.DraftFirst }; {
	case p != choosing || end == refusal || t.answerBegun():
		return p, false
	case r.calls != nil:
		if t.drafted || end != ok || !t.calls(p) || !slices.ContainsFunc(r.calls, isDraft) {
			return p, false
		}
		t.notes = append(t.notes, aboutCalls(r, func(*call) string { return afterDraftCall })...)
		t.drafted = true
		return recalling, true
	case t.answers(p) && !t.declines(p, r.text) || t.choice == "required" || t.hasMarkup(r):
		return p, false
	case end == truncated && blank(r.text) && t.calls(p):
		return p, false // it was cut off before it chose
	}
	if t.answer.mode == policy.DraftFirst && !blank(r.text) {
		t.notes = append(t.notes, aboutText(r.text, afterDraft)...)
	}
	return answering, true
}

// ask makes a pass. Reasoning is handed on as it comes, and so is text that nothing can change or stop.
func (t *turn) ask(ctx context.Context, p pass) (*reply, error) {
	body, err := t.compose(p)
	if err != nil {
		return nil, err
	}
	t.report.Passes++
	response, err := t.post(ctx, t.withReceipt(body))
	if err != nil {
		return nil, err
	}
	r := &reply{header: endToEnd(response.Header)}
	if t.config.InlineReasoning {
		r.splitter = &splitter{}
	}
	var valve valve
	if t.watchesMarkup() {
		valve.markers = t.markers
	}
	live := t.streamsText(p)
	handedOn := 0
	progress := func() {
		if p == thinking {
			r.think(reasoningKeys[0], valve.release(r.content.String()))
		}
		for _, thought := range r.thoughts[handedOn:] {
			t.reason(r, thought)
		}
		handedOn = len(r.thoughts)
		if live && (t.sent > 0 || t.canBegin(p, r.content.String())) {
			t.send(r, "content", valve.release(r.content.String()))
			t.sent = valve.sent
		}
	}
	t.sent = 0
	err = t.receive(response, r, progress)
	t.usage = sum(t.usage, r.usage)
	if err != nil {
		return nil, err
	}
	if ending(r.finish, false) == backendError {
		return nil, badGateway("the backend's reply ended before the model had finished")
	}
	r.close()
	if p == thinking && markupAt(r.text, t.markers) < 0 {
		valve.markers = nil // what looked like the start of a marker was not one
	}
	progress()
	if t.notes != nil {
		r.envelope = without(r.envelope, promptKeys...)
	}
	return r, nil
}

// canBegin reports whether the start of a text shows that it is for the client.
func (t *turn) canBegin(p pass, text string) bool {
	_, mayBeCall := t.opensBareCall(text)
	return !mayBeCall && !t.declines(p, text)
}

// stopShort ends with a truncation or a refusal. Nothing in it has been checked, so the calls are withheld, and
// so is text that a rule governs.
func (t *turn) stopShort(r *reply, end outcome) {
	text := r.text
	if t.answer != nil && t.answer.HasRules() {
		text = ""
	} else if at := t.callAt(text); at >= 0 {
		text = text[:at]
	}
	if r.calls != nil || text != r.text {
		r.dropTokens()
	}
	r.text = text
	r.calls = nil
	if r.finish == "tool_calls" {
		r.finish = "stop"
	}
	t.result = r
	t.report.Outcome = end
}

func (t *turn) accept(r *reply, repairs []repair) {
	for _, repair := range repairs {
		t.repairs.WithLabelValues(string(repair.Kind)).Inc()
	}
	t.result = r
	t.report.Outcome = ok
	t.report.Repairs = repairs
	if r.calls == nil && t.answer == nil && blank(r.text) {
		t.report.Outcome = empty
	} else if isForceClosed(r.choice) {
		t.report.Outcome = forceClosed
	}
}
