package passes

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
)

// This file decides what the client gets, and when. What has been streamed cannot be taken back. So once a pass has
// streamed text, that of a later pass is held to the end, and the client gets only what is new in it.

// withheldRefusal stands for the words of a refusal that no rule has seen. Clients know a refusal by its text.
const withheldRefusal = "The model refused."

const withheldError = "the backend failed on a later pass, whose prompt is longer by the model's earlier output; " +
	"its words are withheld, since they may quote that"

var reasoningChannels = []neutral.Channel{neutral.Reasoning, neutral.AltReasoning}

// stream sends a piece of an attempt to the client.
func (t *turn) stream(from *attempt, piece neutral.Piece) {
	if piece.Text == "" {
		return
	}
	t.streamed[piece.Channel].WriteString(piece.Text)
	t.streaming.Lock()
	defer t.streaming.Unlock()
	t.peers.Stream(t.index, piece, &from.Reply)
}

func (t *turn) hasStreamed() bool {
	for channel := range neutral.Channels {
		if t.streamed[channel].Len() > 0 {
			return true
		}
	}
	return false
}

// answerBegun reports whether the start of an answer has been streamed. Unlike free text, nothing else can follow it.
func (t *turn) answerBegun() bool { return t.sentOfAttempt > 0 && t.answer.isEnforced() }

// streamsText reports whether the text of a pass that is about to begin goes out as it comes.
func (t *turn) streamsText(p purpose) bool {
	mayChange := t.answer != nil && (t.answer.mode == policy.Soft || t.answer.HasRules() || t.answer.hasWayOut())
	mayRepeat := t.mayRepeat || t.streamed[neutral.Content].Len() > 0
	return t.request.Stream && t.yieldsAnswer(p) && !mayChange && !mayRepeat
}

// handOnReasoning streams a piece of reasoning, or holds it to the end.
func (t *turn) handOnReasoning(from *attempt, piece neutral.Piece) {
	switch {
	case t.request.OmitReasoning:
	case t.request.Stream && !t.hasRules && !t.mayRepeat:
		t.stream(from, piece)
	default:
		t.heldReasoning = append(t.heldReasoning, piece)
	}
}

// withholdUnchecked leaves in a turn's result only what its rules have seen. Reasoning or a refusal can quote a value
// that failed, or hold one that was never checked. A reply's extras can spell that, and calls that the
// backend's parser has left out.
func (t *turn) withholdUnchecked() {
	if !t.hasRules {
		return
	}
	if len(t.heldReasoning) > 0 && (t.hidesReasoning || t.report.Retries != nil) {
		t.heldReasoning = nil
		t.report.Withhold("reasoning")
	}
	if t.result.Refusal != "" {
		t.result.Refusal = withheldRefusal
		t.report.Withhold("refusal")
	}
	withheld := t.result.Extras.KeepOnly(t.result.text)
	t.report.Withhold(withheld...)
}

// withholdQuotes takes the backend's words out of a turn's error, if they could quote an attempt or a draft that was sent
// back to it. A backend that is only busy has not read those, and our plugin never sees them.
func (t *turn) withholdQuotes(err error) error {
	e, is := errors.AsType[*neutral.Error](err)
	if !is || e.Upstream == nil || !t.hasRules || !t.hasSentBack {
		return err
	}
	isBusy := e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable
	if !isBusy && !strings.HasPrefix(e.Upstream.Message, pluginPrefix) {
		e.Upstream = nil
		e.Message = withheldError
		t.report.Withhold("error")
	}
	return e
}

// unsent returns what the client still needs of the result's reasoning and text.
func (t *turn) unsent() []neutral.Piece {
	var pieces []neutral.Piece
	for _, channel := range reasoningChannels {
		rest := continuation(t.streamed[channel].String(), joinPieces(t.heldReasoning, channel))
		pieces = append(pieces, neutral.Piece{Channel: channel, Text: rest})
	}
	pieces = append(pieces, neutral.Piece{Channel: neutral.Content, Text: t.unsentContent()})
	return slices.DeleteFunc(pieces, func(piece neutral.Piece) bool { return piece.Text == "" })
}

func (t *turn) unsentContent() string {
	text, earlier := t.result.text, t.streamed[neutral.Content].String()
	switch {
	case t.sentOfAttempt > 0:
		return text[min(t.sentOfAttempt, len(text)):]
	case earlier != "" && t.result.Calls != nil:
		return "" // an earlier attempt has announced the calls
	}
	return continuation(earlier, text)
}

// joinPieces returns the text on one channel.
func joinPieces(pieces []neutral.Piece, channel neutral.Channel) string {
	var text strings.Builder
	for _, piece := range pieces {
		if piece.Channel == channel {
			text.WriteString(piece.Text)
		}
	}
	return text.String()
}

// continuation returns a text without the start that repeats an earlier one, so that it can follow that.
// After "Sure. I will look.", the text "Sure. I cannot." gives "\n\nI cannot.".
func continuation(earlier, text string) string {
	if rest, repeats := strings.CutPrefix(text, earlier); repeats {
		return rest
	}
	said := map[string]bool{}
	for _, sentence := range sentences(earlier) {
		said[strings.TrimSpace(sentence)] = true
	}
	written := sentences(text)
	firstNew := slices.IndexFunc(written, func(sentence string) bool {
		return !isBlank(sentence) && !said[strings.TrimSpace(sentence)]
	})
	if firstNew < 0 {
		return ""
	}
	rest := strings.TrimLeft(strings.Join(written[firstNew:], ""), blanks)
	if endsInBlank := strings.TrimRight(earlier, blanks) != earlier; endsInBlank {
		return rest
	}
	return "\n\n" + rest
}

var sentenceEnd = regexp.MustCompile(`[.!?]\s|[。！？\n]`)

// sentences cuts a text after each line, and after each full stop or the like.
func sentences(text string) (cut []string) {
	start := 0
	for _, end := range sentenceEnd.FindAllStringIndex(text, -1) {
		cut = append(cut, text[start:end[1]])
		start = end[1]
	}
	return append(cut, text[start:])
}
