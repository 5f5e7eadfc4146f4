package passes

import (
	"context"
	"strings"

	"logitgate/internal/gateway/neutral"
)

// An attempt is what the model wrote in one pass.
type attempt struct {
	neutral.Reply
	text      string // its content, which repairs change
	reasoning []neutral.Piece
}

// ask makes a pass. Reasoning is handed on as it comes, and so is text that nothing can change or stop.
func (t *turn) ask(ctx context.Context, p purpose) (*attempt, error) {
	pass, err := t.compose(p)
	if err != nil {
		return nil, err
	}
	pass.Receipt = t.requestReceipt()
	t.report.Passes++
	t.sentOfAttempt = 0

	r := &reader{turn: t, purpose: p, attempt: new(attempt), streamsText: t.streamsText(p)}
	if t.watchesForCalls() {
		r.holdback.signs = t.config.CallSigns
	}
	err = t.peers.Backend.Generate(ctx, pass, &r.attempt.Reply, r.take)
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
