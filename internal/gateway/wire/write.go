package wire

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strings"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/chatclient"
)

// A Writer writes one response. Writing returns no error: a client that has left ends the request's context.
type Writer struct {
	W     http.ResponseWriter
	begun bool
}

// Whole writes a response in JSON, with the backend's header, which may be nil.
func (w *Writer) Whole(status int, header http.Header, body *jsonvalue.Value) {
	maps.Copy(w.W.Header(), header)
	w.W.Header().Set("Content-Type", "application/json")
	w.W.WriteHeader(status)
	_, _ = body.WriteTo(w.W)
}

// Begin begins a stream, with the backend's header. A codec does so only when it has something to send, so that an
// earlier error can still be an HTTP status.
func (w *Writer) Begin(header http.Header) {
	w.begun = true
	maps.Copy(w.W.Header(), header)
	w.W.Header().Set("Content-Type", chatclient.StreamType)
	w.W.Header().Set("Cache-Control", "no-cache")
}

// Begun reports whether a stream has begun.
func (w *Writer) Begun() bool { return w.begun }

// Event sends an event at once. Its name may be empty.
func (w *Writer) Event(name, data string) {
	_, _ = io.WriteString(w.W, EventText(name, data))
	_ = http.NewResponseController(w.W).Flush()
}

// LargeEvent is Event for JSON that repeats parts of the request. It holds no copy of them, and puts them on one line.
func (w *Writer) LargeEvent(name string, data *jsonvalue.Value) {
	_, _ = io.WriteString(w.W, strings.TrimRight(EventText(name, ""), "\n"))
	_, _ = data.WriteTo(oneLine{w.W})
	_, _ = io.WriteString(w.W, "\n\n")
	_ = http.NewResponseController(w.W).Flush()
}

// oneLine writes JSON with a blank for each line break, which a folded value keeps and an event cannot have.
type oneLine struct{ to io.Writer }

func (o oneLine) Write(text []byte) (int, error) {
	if bytes.ContainsAny(text, "\r\n") {
		return lineBreaks.WriteString(o.to, string(text))
	}
	return o.to.Write(text)
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// EventText spells an event whose data is one line.
func EventText(name, data string) string {
	if name == "" {
		return "data: " + data + "\n\n"
	}
	return "event: " + name + "\ndata: " + data + "\n\n"
}
