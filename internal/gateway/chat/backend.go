package chat

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/chatclient"
)

// A Backend makes the passes of one client's request.
type Backend struct {
	client    chatclient.Client
	allowance *allowance.Allowance
}

// NewBackend returns a backend that sends each pass with the query and the headers of the client's request.
func NewBackend(client chatclient.Client, request *http.Request, allowed *allowance.Allowance) Backend {
	client.Transport = allowed.Transport(client.Transport)
	client.Query = request.URL.RawQuery
	client.Header = endToEnd(request.Header)
	return Backend{client, allowed}
}

// A pass holds a connection, and lists of its own of the request's members, messages and tools.
const bytesPerPass, bytesPerMember, bytesPerMessage, bytesPerTool = 24 << 10, 64, 32, 512

func passBytes(pass *neutral.Pass) int64 {
	members, messages := len(pass.Request.Raw.AsMembers()), len(pass.Request.Messages)
	return int64(bytesPerPass + bytesPerMember*members + bytesPerMessage*messages + bytesPerTool*len(pass.Tools))
}

// hopHeaders belong to one connection or to one body, and so are not copied between a client and the backend.
var hopHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer",
	"Transfer-Encoding", "Upgrade", "Expect", "Accept-Encoding", "Content-Length", "Content-Md5", "Content-Digest", "Etag",
	"Idempotency-Key",       // would make a backend answer each pass as it did the first
	tracing.RequestIDHeader, // each side gets the gateway's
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
	bytes := passBytes(pass)
	if err := b.allowance.Take(bytes); err != nil {
		return err
	}
	defer b.allowance.Give(bytes)
	path := chatclient.ChatPath
	if pass.Prompt != nil {
		path = strings.TrimPrefix(CompletionsPath, "/v1")
	}
	response, err := b.client.PostFrom(ctx, path, guardedBody{ctx, encodePass(pass)})
	if err != nil {
		return backendError(err)
	}
	defer response.Body.Close()
	reply.Header = endToEnd(response.Header)

	decoder := newReplyDecoder(pass, reply, progress, b.client.MaxBody)
	if chatclient.IsStream(response) {
		err = b.readStream(response.Body.(*allowance.Reader), decoder)
	} else {
		err = b.readWhole(response, decoder)
	}
	if err != nil {
		return backendError(err)
	}
	decoder.finish()
	return nil
}

// A guardedBody fails its pass if it panics, since the client writes it in a goroutine of its own.
type guardedBody struct {
	ctx context.Context //nolint:containedctx // it lives as long as the pass
	io.WriterTo
}

func (g guardedBody) WriteTo(w io.Writer) (n int64, err error) {
	err = allowance.Guarded(g.ctx, func() (err error) {
		n, err = g.WriterTo.WriteTo(w)
		return err
	})
	return n, err
}

func (b Backend) readWhole(response *http.Response, decoder *replyDecoder) error {
	text, err := chatclient.ReadBody(response, b.client.MaxBody)
	if err != nil {
		return err
	}
	return decoder.take(text, wholeKey)
}

// readStream reads on to the very end, which lets the connection be used again.
func (b Backend) readStream(body *allowance.Reader, decoder *replyDecoder) error {
	events := chatclient.NewEventReader(body, b.client.MaxBody)
	for {
		event, err := events.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && event.IsChunk() {
			err = decoder.take(event.Data, chunkKey)
		}
		if err == nil {
			err = body.Keep(decoder.kept)
			decoder.kept = 0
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
	message := chatclient.ErrorIn(refused.Body).GetText("message")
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
