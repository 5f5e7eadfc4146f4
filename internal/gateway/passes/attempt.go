package passes

import (
	"context"
	"strings"

	"logitgate/internal/gateway/neutral"
	pb "logitgate/proto/logitgate/v1"
)

// An attempt is what the model wrote in one pass.
type attempt struct {
	neutral.Reply
	text      string // its content, which repairs change
	reasoning []neutral.Piece

	overruled []*pb.Field // of its receipt
	tolerated failures    // its overruled arguments that the policy only reports
	unwatched string      // why its calls have no receipt, if they need one
}

// ask makes a pass. Reasoning is handed on as it comes, and so is text that nothing can change or stop.
func (t *turn) ask(ctx context.Context, p purpose) (*attempt, error) {
	pass, err := t.nextPass(p)
	if err != nil {
		return nil, err
	}
	pass.Receipt = t.requestReceipt(p)
	t.sampleReceipt(p, pass)
	t.receipt = pass.Receipt
	t.report.Passes++
	t.sentOfAttempt = 0

	r := &reader{turn: t, purpose: p, attempt: new(attempt), streamsText: t.streamsText(p)}
	if t.watchesForCalls() {
		r.holdback.signs = t.config.CallSigns
	}
	err = t.send(ctx, p, pass, &r.attempt.Reply, r.take)
	if mayRefuseReceipt(pass, err) && r.content.Len() == 0 && r.attempt.reasoning == nil {
		pass.Receipt = nil
		t.receipt = nil
		*r.attempt = attempt{}
		err = t.send(ctx, p, pass, &r.attempt.Reply, r.take)
	}
	t.usage.Add(r.attempt.Usage)
	if err != nil {
		return nil, err
	}
	if r.attempt.Finish.Reason == neutral.Failed {
		return nil, neutral.BadGateway("the backend's reply ended before the model had finished")
	}
	r.finish()
	return r.attempt, nil
}

// A situation is all that compose reads of a turn. Turns in one situation share the schemas and the prompt of their passes.
type situation struct {
	purpose           purpose
	drafted, hasAdded bool
}

// nextPass returns the pass of the turn's situation, with the turn's own messages and seed.
func (t *turn) nextPass(p purpose) (*neutral.Pass, error) {
	var pass neutral.Pass
	err := t.allowance.Work(func() error {
		at := situation{p, t.drafted, t.added != nil}
		if t.composed[at] == nil {
			shared, err := t.composeAdmitted(p)
			if err != nil {
				return err
			}
			t.composed[at] = shared
		}
		pass = *t.composed[at]
		return nil
	})
	pass.Added = t.added
	if t.request.Prompts != nil {
		pass.Prompt = t.request.Prompts[t.index]
	}
	if seed := t.request.Seed; seed != nil {
		pass.Seed = new(*seed + int64(t.index)) // or every choice would be the same
	}
	return &pass, err
}

// composeAdmitted takes the memory for a joint grammar first, which holds all schemas once more.
func (t *turn) composeAdmitted(p purpose) (*neutral.Pass, error) {
	if t.usesJoint() && t.offersCalls(p) {
		if err := t.allowance.Take(t.schemaBytes); err != nil {
			return nil, err
		}
	}
	return t.compose(p)
}

// A reader puts an attempt together from its pieces, and hands on what the client can have at once.
type reader struct {
	turn        *turn
	purpose     purpose
	attempt     *attempt
	streamsText bool

	splitter splitter // used if reasoning is inline
	content  strings.Builder
	holdback holdback
}

func (r *reader) take(piece neutral.Piece) {
	if piece.Channel != neutral.Content {
		r.addReasoning(piece)
		return
	}
	r.addContent(piece.Text, false)
	r.release()
}

// finish is called after the last piece.
func (r *reader) finish() {
	r.addContent("", true)
	r.attempt.text = r.content.String()
	if r.purpose == thinking && indexAny(r.attempt.text, r.turn.config.CallSigns) < 0 {
		r.holdback.signs = nil // what looked like the start of a call was not one
	}
	r.release()
}

func (r *reader) addReasoning(piece neutral.Piece) {
	if piece.Text != "" {
		r.attempt.reasoning = append(r.attempt.reasoning, piece)
		r.turn.handOnReasoning(r.attempt, piece)
	}
}

func (r *reader) addContent(text string, isLast bool) {
	if r.turn.config.InlineReasoning {
		var reasoning string
		reasoning, text = r.splitter.split(text, isLast)
		r.addReasoning(neutral.Piece{Channel: neutral.Reasoning, Text: reasoning})
	}
	r.content.WriteString(text)
}

// release hands on as much of the content as is safe.
func (r *reader) release() {
	t, content := r.turn, r.content.String()
	switch {
	case r.purpose == thinking:
		// To the client, all that this pass writes is reasoning.
		r.addReasoning(neutral.Piece{Channel: neutral.Reasoning, Text: r.holdback.release(content)})
	case r.streamsText && (t.sentOfAttempt > 0 || t.isForClient(r.purpose, content)):
		t.stream(r.attempt, neutral.Piece{Channel: neutral.Content, Text: r.holdback.release(content)})
		t.sentOfAttempt = r.holdback.released
	}
}

// isForClient reports whether the start of a text shows that it is neither a call nor prose that will be replaced.
func (t *turn) isForClient(p purpose, text string) bool {
	_, mayBeCall := t.opensBareCall(text)
	return !mayBeCall && !t.declines(p, text)
}
