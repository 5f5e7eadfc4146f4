package chatclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"logitgate/internal/spec/textfile"
)

const (
	// StreamType is the content type of server-sent events.
	StreamType = "text/event-stream"
	// EndOfStream is the data of the event that ends a streamed completion.
	EndOfStream = "[DONE]"
)

// IsStream reports whether a response consists of server-sent events.
func IsStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), StreamType)
}

// An Event is one server-sent event.
type Event struct {
	Raw  string // as it was written, with the empty line that ends it
	Data string // its lines of data, joined
}

// IsChunk reports whether the event holds a part of the reply, unlike a comment or the end of the stream.
func (e Event) IsChunk() bool { return e.Data != "" && e.Data != EndOfStream }

// An EventReader reads server-sent events.
type EventReader struct {
	reader *bufio.Reader
	limit  int64
	buffer []byte
}

// NewEventReader returns a reader to which an event of more than limit bytes is a *TooLargeError.
func NewEventReader(r io.Reader, limit int64) *EventReader {
	return &EventReader{reader: bufio.NewReader(r), limit: limit}
}

// Next returns the next event. The error is io.EOF after the last.
func (e *EventReader) Next() (Event, error) {
	e.buffer = e.buffer[:0]
	for !endsInEmptyLine(e.buffer) {
		part, err := e.reader.ReadSlice('\n')
		e.buffer = append(e.buffer, part...)
		if int64(len(e.buffer)) > e.limit {
			return Event{}, &TooLargeError{Limit: e.limit}
		}
		if errors.Is(err, io.EOF) && len(e.buffer) > 0 {
			break // the last event may lack its empty line
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return Event{}, err
		}
	}
	raw := string(e.buffer)
	return Event{Raw: raw, Data: dataOf(raw)}, nil
}

func endsInEmptyLine(text []byte) bool {
	return bytes.HasSuffix(text, []byte("\n\n")) || bytes.HasSuffix(text, []byte("\n\r\n"))
}

func dataOf(event string) string {
	event = textfile.TrimMark(event) // the standard lets a stream begin with a byte-order mark
	var lines []string
	for line := range strings.FieldsFuncSeq(event, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if rest, isData := strings.CutPrefix(line, "data:"); isData {
			lines = append(lines, rest)
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
