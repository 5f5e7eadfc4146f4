package chat

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/chatclient"
)

// A Watcher follows the response to a relayed request. The response passes byte for byte, and is read only for its
// outcome, and for calls that nobody has asked for.
type Watcher struct {
	AllowCalls      bool
	AllowUnreadable bool  // a reply that is not JSON passes, although it could hold a call
	MaxBody         int64 // the limit on a reply, or on one event
	Allowance       *allowance.Allowance

	outcome   neutral.Outcome // of the first choice that did not end well; empty until one has ended
	hasOutput bool
	refused   bool
}

// Outcome returns how the response ended, once it has been read.
func (w *Watcher) Outcome() neutral.Outcome {
	if w.outcome == "" {
		return neutral.BackendError
	}
	return w.outcome
}

// Watch takes a response with status 200, and replaces its body with one that yields only what has been looked at.
// If it returns an error, the client must get that in place of the response.
func (w *Watcher) Watch(response *http.Response) error {
	body := w.Allowance.Reader(response.Body)
	response.Body = body
	if chatclient.IsStream(response) {
		events := chatclient.NewEventReader(response.Body, w.MaxBody)
		response.Body = &watchedStream{body: body, watcher: w, events: events}
		response.Header.Del("Content-Length") // an error may take the place of the rest
		return nil
	}
	text, err := chatclient.ReadBody(response, w.MaxBody)
	if err != nil {
		return backendError(err)
	}
	_ = response.Body.Close() // it has been read to its end
	response.Body = io.NopCloser(strings.NewReader(text))
	return w.inspect(text, wholeKey)
}

// inspect takes note of a completion or a chunk, whose choices have the model's output under key.
func (w *Watcher) inspect(text, key string) error {
	part, err := jsonvalue.Parse(text)
	if err != nil && !w.AllowUnreadable {
		return errNotJSON()
	}
	if part.At("error") != nil {
		w.outcome = neutral.BackendError
	}
	for _, choice := range part.At("choices").AsItems() {
		message := choice.At(key)
		calls := len(message.At("tool_calls").AsItems()) > 0 || message.At("function_call") != nil
		if calls && !w.AllowCalls {
			return neutral.Reject(neutral.Invalid, "the model called a tool, but the request declares none")
		}
		w.hasOutput = w.hasOutput || calls || !isBlank(message.GetText("content")) || message.At("audio") != nil
		w.refused = w.refused || message.GetText("refusal") != ""

		ends := key == wholeKey || choice.GetText("finish_reason") != ""
		if ends && (w.outcome == "" || w.outcome == neutral.OK) {
			w.outcome = w.outcomeOf(choice)
		}
	}
	return nil
}

func (w *Watcher) outcomeOf(choice *jsonvalue.Value) neutral.Outcome {
	switch outcome := decodeFinish(choice.GetText("finish_reason")).Outcome(w.refused); {
	case outcome != neutral.OK:
		return outcome
	case !w.hasOutput:
		return neutral.Empty
	case isForceClosed(choice):
		return neutral.ForceClosed
	}
	return neutral.OK
}

// A watchedStream yields a stream's events, each once it has been inspected.
type watchedStream struct {
	body    *allowance.Reader
	watcher *Watcher
	events  *chatclient.EventReader

	pending string // what has not been read of the current event
	err     error  // follows that
}

func (s *watchedStream) Close() error { return s.body.Close() }

func (s *watchedStream) Read(p []byte) (int, error) {
	for s.pending == "" && s.err == nil {
		s.pending, s.err = s.next()
	}
	if s.pending == "" {
		return 0, s.err
	}
	n := copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

// next returns the next event. In place of one that must not pass it returns an error event, which is the last.
func (s *watchedStream) next() (string, error) {
	_ = s.body.Keep(0) // the last event has been passed on, and giving back cannot fail
	next, err := s.events.Next()
	if err == nil && next.IsChunk() {
		err = s.watcher.inspect(next.Data, chunkKey)
	}
	if err == nil {
		return next.Raw, nil
	}
	if e, is := errors.AsType[*neutral.Error](backendError(err)); is {
		s.watcher.outcome = e.Outcome
		return wire.EventText("", EncodeError(e).Compact()), io.EOF
	}
	return "", err
}
