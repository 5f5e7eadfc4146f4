package gateway

import (
	"io"
	"maps"
	"net/http"
	"sync"

	"logitgate/internal/spec/jsonvalue"
)

// A stream is the client's one sequence of chunks, whatever passes lie behind it. It begins only when there is
// something to send, so that an earlier fault can still be an HTTP status.
type stream struct {
	w       http.ResponseWriter
	choices int

	mutex sync.Mutex // held by the turns' goroutines, in delta
	head  *value     // the members that every chunk has
}

func (s *stream) begun() bool { return s.head != nil }

func (s *stream) begin(r *reply) {
	if s.begun() {
		return
	}
	maps.Copy(s.w.Header(), r.header)
	s.w.Header().Set("Content-Type", streamType)
	s.w.Header().Set("Cache-Control", "no-cache")
	s.head = object("id", get(r.envelope, "id"), "object", "chat.completion.chunk", "created", get(r.envelope, "created"), "model", get(r.envelope, "model"))
	// OpenAI's client needs to meet the choices in order.
	for i := range s.choices {
		s.sendDelta(i, object("role", "assistant"))
	}
}

// delta sends a piece of text under a key of the message.
func (s *stream) delta(r *reply, choice int, key, text string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.begin(r)
	s.sendDelta(choice, object(key, text))
}

// finish sends all that was held back. No call leaves before every choice has been accepted.
func (s *stream) finish(turns []*turn, usage, report *value) {
	s.begin(turns[0].result)
	for i, t := range turns {
		choice := t.finalChoice("delta")
		if rest := get(choice, "delta"); len(rest.Members) > 0 {
			s.sendDelta(i, rest)
		}
		chunk := with(overlay(t.result.envelope, s.head), "choices", array(with(choice, "delta", object())))
		if i == len(turns)-1 {
			chunk = with(chunk, ownKey, report)
		}
		s.send(chunk)
	}
	if usage != nil && is(get(turns[0].body, "stream_options", "include_usage"), jsonvalue.True) {
		fingerprint := get(turns[0].result.envelope, "system_fingerprint")
		s.send(overlay(s.head, object("choices", array(), "usage", usage, "system_fingerprint", fingerprint)))
	}
	s.write(endOfStream)
}

func (s *stream) sendDelta(choice int, delta *value) {
	s.send(with(s.head, "choices", array(object("index", number(int64(choice)), "delta", delta, "logprobs", null, "finish_reason", null))))
}

func (s *stream) send(chunk *value) { s.write(compact(chunk)) }

// write drops errors: a client that has left ends the request's context, and so its passes.
func (s *stream) write(data string) {
	_, _ = io.WriteString(s.w, event(data))
	_ = http.NewResponseController(s.w).Flush()
}
