package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
)

const (
	streamType  = "text/event-stream"
	endOfStream = "[DONE]"
)

func isStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), streamType)
}

func event(data string) string { return "data: " + data + "\n\n" }

// events reads server-sent events.
type events struct {
	reader *bufio.Reader
	limit  int64 // on one event
	buffer []byte
}

func newEvents(r io.Reader, limit int64) *events {
	return &events{reader: bufio.NewReader(r), limit: limit}
}

// next returns an event as it was written, and its data. The error is io.EOF after the last.
func (e *events) next() (raw, data string, err error) {
	e.buffer = e.buffer[:0]
	for !bytes.HasSuffix(e.buffer, []byte("\n\n")) && !bytes.HasSuffix(e.buffer, []byte("\n\r\n")) {
		part, err := e.reader.ReadSlice('\n')
		e.buffer = append(e.buffer, part...)
		if int64(len(e.buffer)) > e.limit {
			return "", "", replyTooLarge(e.limit)
		}
		if errors.Is(err, io.EOF) && len(e.buffer) > 0 {
			break
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", "", err
		}
	}
	raw = string(e.buffer)
	var lines []string
	for line := range strings.FieldsFuncSeq(strings.TrimPrefix(raw, "\ufeff"), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if rest, isData := strings.CutPrefix(line, "data:"); isData {
			lines = append(lines, rest)
		}
	}
	return raw, strings.TrimSpace(strings.Join(lines, "\n")), nil
}

func replyTooLarge(limit int64) *fault {
	return badGateway("the backend's reply is larger than the limit of %d bytes", limit)
}
