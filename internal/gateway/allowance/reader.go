package allowance

import (
	"io"
	"net/http"

	"logitgate/internal/spec/jsonvalue"
)

// A reply is held in a buffer that grows, decoded, checked, and written out again. Each of its values is in a tree,
// and so is each value in its strings, which hold answers and arguments.
const bytesPerReplyByte, bytesPerReplyValue = 8, 200

// ReplyBytes returns how much memory a part of a reply may come to need.
func ReplyBytes(text string) int64 {
	return int64(bytesPerReplyByte*len(text) + bytesPerReplyValue*jsonvalue.Separators(text))
}

// A Reader admits a backend's reply as it is read.
type Reader struct {
	io.ReadCloser
	allowance *Allowance

	loose, latest int64 // taken and not kept: in all, and by the latest read
}

// Reader returns a body that fails once the request has no room for more of it.
func (a *Allowance) Reader(body io.ReadCloser) *Reader {
	return &Reader{ReadCloser: body, allowance: a}
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	bytes := ReplyBytes(string(p[:n]))
	if refused := r.allowance.Take(bytes); refused != nil {
		return 0, refused
	}
	r.loose += bytes
	r.latest = bytes
	return n, err
}

// Keep is called after each event of a stream, with the bytes that stay in use. It gives back what else the reads have
// taken, except for the latest, which may hold further events.
func (r *Reader) Keep(bytes int64) error {
	change := bytes - (r.loose - r.latest)
	r.loose = r.latest
	if change > 0 {
		return r.allowance.Take(change)
	}
	r.allowance.Give(-change)
	return nil
}

// Transport returns a transport each of whose responses has a *Reader as its body.
func (a *Allowance) Transport(next http.RoundTripper) http.RoundTripper { return transport{next, a} }

type transport struct {
	next      http.RoundTripper
	allowance *Allowance
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = t.allowance.Reader(response.Body)
	}
	return response, err
}
