package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// ownHeaders belong to one connection or to one body, and so are not copied between a client and the backend.
var ownHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer",
	"Transfer-Encoding", "Upgrade", "Expect", "Accept-Encoding", "Content-Length", "Content-Md5", "Content-Digest", "Etag",
	"Idempotency-Key", // would make a backend answer each pass as it did the first
}

func endToEnd(header http.Header) http.Header {
	kept := header.Clone()
	for name := range strings.SplitSeq(strings.Join(header.Values("Connection"), ","), ",") {
		kept.Del(strings.TrimSpace(name))
	}
	for _, name := range ownHeaders {
		kept.Del(name)
	}
	return kept
}

// post sends a pass with the client's headers. Any status but 200 is a fault that holds the backend's response.
func (x *exchange) post(ctx context.Context, body *value) (*http.Response, error) {
	url := *x.backend
	url.Path = url.Path + chatPath
	url.RawPath = ""
	url.RawQuery = x.r.URL.RawQuery
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url.String(), strings.NewReader(compact(body)))
	if err != nil {
		return nil, err
	}
	request.Header = endToEnd(x.r.Header)
	request.Header.Set("Content-Type", "application/json")
	response, err := x.transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	f := badGateway("the backend answered with status %d", response.StatusCode)
	if response.StatusCode < http.StatusBadRequest {
		return nil, f // a client would follow a redirect past the gateway
	}
	f.outcome, f.status, f.header = blame(response.StatusCode), response.StatusCode, endToEnd(response.Header)
	f.body, err = x.readReply(response)
	if err != nil {
		return nil, err
	}
	return nil, f
}

func (x *exchange) readReply(response *http.Response) (string, error) {
	var text strings.Builder
	n, err := io.Copy(&text, io.LimitReader(response.Body, x.config.MaxBody+1))
	if n > x.config.MaxBody {
		return "", replyTooLarge(x.config.MaxBody)
	}
	return text.String(), err
}

// receive reads a response into a reply, whole or streamed, and calls progress after each part.
func (x *exchange) receive(response *http.Response, r *reply, progress func()) error {
	defer response.Body.Close()
	take := func(text, member string) error {
		v, err := jsonvalue.Parse(text)
		if err != nil {
			return badGateway("the backend's reply is not JSON")
		}
		if get(v, "error") != nil {
			f := badGateway("the backend failed: %s", compact(get(v, "error")))
			f.body = text
			// A stream's status is 200 already, so vLLM gives the error's own as its code. Clients would retry a 502.
			if code, _ := integerOf(get(v, "error", "code")); code >= http.StatusBadRequest && code < 600 {
				f.status = int(code)
				f.outcome = blame(f.status)
			}
			return f
		}
		if err := r.add(v, member); err != nil {
			return badGateway("the backend's reply %v", err)
		}
		if r.size > x.config.MaxBody {
			return replyTooLarge(x.config.MaxBody)
		}
		progress()
		return nil
	}
	if !isStream(response) {
		text, err := x.readReply(response)
		if err != nil {
			return err
		}
		return take(text, "message")
	}
	// Reading on to the end lets the connection be used again.
	for events := newEvents(response.Body, x.config.MaxBody); ; {
		_, data, err := events.next()
		if err == nil && data != "" && data != endOfStream {
			err = take(data, "delta")
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading the backend's stream: %w", err)
		}
	}
}
