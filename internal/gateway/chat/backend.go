package chat

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/chatclient"
)

// A Backend makes the passes of one client's request.
type Backend struct{ client chatclient.Client }

// NewBackend returns a backend that sends each pass with the query and the headers of the client's request.
func NewBackend(client chatclient.Client, request *http.Request) Backend {
	client.Query = request.URL.RawQuery
	client.Header = endToEnd(request.Header)
	return Backend{client}
}

// hopHeaders belong to one connection or to one body, and so are not copied between a client and the backend.
var hopHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer",
	"Transfer-Encoding", "Upgrade", "Expect", "Accept-Encoding", "Content-Length", "Content-Md5", "Content-Digest", "Etag",
	"Idempotency-Key", // would make a backend answer each pass as it did the first
}

// endToEnd returns a copy of a header without hopHeaders, and without those that its Connection names.
func endToEnd(header http.Header) http.Header {
	kept := header.Clone()
	for name := range strings.SplitSeq(strings.Join(header.Values("Connection"), ","), ",") {
		kept.Del(strings.TrimSpace(name))
	}
	for _, name := range hopHeaders {
		kept.Del(name)
	}
	return kept
}

// Generate implements neutral.Backend.
func (b Backend) Generate(ctx context.Context, pass *neutral.Pass, reply *neutral.Reply, progress func(neutral.Piece)) error {
	response, err := b.client.Post(ctx, encodePass(pass).Compact())
	if err != nil {
		return backendError(err)
	}
	defer response.Body.Close()
	reply.Header = endToEnd(response.Header)

	decoder := newReplyDecoder(pass, reply, progress, b.client.MaxBody)
	if chatclient.IsStream(response) {
		err = b.readStream(response, decoder)
	} else {
		err = b.readWhole(response, decoder)
	}
	if err != nil {
		return backendError(err)
	}
	decoder.finish()
	return nil
}

func (b Backend) readWhole(response *http.Response, decoder *replyDecoder) error {
	text, err := chatclient.ReadBody(response, b.client.MaxBody)
	if err != nil {
		return err
	}
	return decoder.take(text, wholeKey)
}

// readStream reads on to the very end, which lets the connection be used again.
func (b Backend) readStream(response *http.Response, decoder *replyDecoder) error {
	events := chatclient.NewEventReader(response.Body, b.client.MaxBody)
	for {
		event, err := events.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && event.IsChunk() {
			err = decoder.take(event.Data, chunkKey)
		}
		if err != nil {
			return err
		}
	}
}

// backendError turns the errors of chatclient into a *neutral.Error, and leaves any other as it is.
func backendError(err error) error {
	if tooLarge, is := errors.AsType[*chatclient.TooLargeError](err); is {
		return neutral.BadGateway("%v", tooLarge)
	}
	refused, is := errors.AsType[*chatclient.StatusError](err)
	if !is {
		return err
	}
	e := neutral.BadGateway("%v", refused)
	if refused.Status < http.StatusBadRequest {
		return e // a client would follow a redirect past the gateway
	}
	body, _ := jsonvalue.Parse(refused.Body) // any other body has no message
	message := body.At("error").GetText("message")
	e.Status = refused.Status
	e.Outcome = neutral.OutcomeOfStatus(refused.Status)
	e.Upstream = &neutral.Upstream{Header: endToEnd(refused.Header), Body: refused.Body, Message: message}
	return e
}

// embeddedError takes the member "error" of a text that came with status 200.
func embeddedError(text string, member *jsonvalue.Value) error {
	e := neutral.BadGateway("the backend failed: %s", member.Compact())
	e.Upstream = &neutral.Upstream{Body: text, Message: member.GetText("message")}
	// A stream's status is 200 already, so vLLM gives the error's own as its code. Clients would retry a 502.
	if code, _ := member.At("code").AsInteger(); code >= http.StatusBadRequest && code < 600 {
		e.Status = int(code)
		e.Outcome = neutral.OutcomeOfStatus(e.Status)
	}
	return e
}
