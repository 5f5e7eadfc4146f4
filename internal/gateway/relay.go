package gateway

import (
	"io"
	"net/http"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// relay forwards a chat request that has nothing to enforce. Its response passes byte for byte, and is read only
// for its outcome, and for calls that nobody has asked for.
func (x *exchange) relay(body string, takesCalls bool) {
	x.mode = passThroughMode
	x.replaceBody(body)
	x.r.URL.Path = chatPath
	x.r.URL.RawPath = ""
	x.r.Header.Del("Accept-Encoding")
	x.r.Header.Del("Upgrade")
	x.proxy(func(response *http.Response) (*outcome, error) {
		w := &watcher{guarded: x.config.Policy != nil, takesCalls: takesCalls, outcome: backendError, body: response.Body}
		if isStream(response) {
			w.events, response.Body = newEvents(response.Body, x.config.MaxBody), w
			response.Header.Del("Content-Length")
			return &w.outcome, nil
		}
		text, err := x.readReply(response)
		if err == nil {
			_ = response.Body.Close()
			response.Body, err = io.NopCloser(strings.NewReader(text)), w.look(text, "message")
		}
		return &w.outcome, err
	})
}

// A watcher follows a relayed response. As a reader it yields a stream's events, each once it has been looked at.
type watcher struct {
	guarded    bool // there is a policy, so what cannot be read does not pass
	takesCalls bool

	outcome outcome // of the first choice that did not end well, once one has ended
	ended   bool
	said    bool
	refused bool

	body   io.Closer
	events *events
	unread string
	err    error
}

func (w *watcher) Close() error { return w.body.Close() }

func (w *watcher) Read(p []byte) (int, error) {
	for w.unread == "" && w.err == nil {
		var data string
		w.unread, data, w.err = w.events.next()
		if w.err == nil && data != "" && data != endOfStream {
			w.err = w.look(data, "delta")
		}
		if f, is := w.err.(*fault); is {
			w.unread = event(compact(f.json()))
			w.outcome = f.outcome
			w.err = io.EOF
		}
	}
	if w.unread == "" {
		return 0, w.err
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// look takes note of a completion or a chunk, in whose choices the named member holds the text.
func (w *watcher) look(text, member string) error {
	v, err := jsonvalue.Parse(text)
	if err != nil && w.guarded {
		return badGateway("the backend's reply is not JSON")
	}
	if get(v, "error") != nil {
		w.outcome = backendError
		w.ended = true
	}
	for _, choice := range itemsOf(get(v, "choices")) {
		message := get(choice, member)
		calls := len(itemsOf(get(message, "tool_calls"))) > 0 || get(message, "function_call") != nil
		if calls && !w.takesCalls {
			return rejection(failures{{Cause: invalid, Message: "the model called a tool, but the request declares none"}})
		}
		w.said = w.said || calls || !blank(textOf(get(message, "content"))) || get(message, "audio") != nil
		w.refused = w.refused || textOf(get(message, "refusal")) != ""
		if finish := textOf(get(choice, "finish_reason")); (finish != "" || member == "message") && (!w.ended || w.outcome == ok) {
			w.ended = true
			w.outcome = ending(finish, w.refused)
			if w.outcome == ok && !w.said {
				w.outcome = empty
			} else if w.outcome == ok && isForceClosed(choice) {
				w.outcome = forceClosed
			}
		}
	}
	return nil
}
