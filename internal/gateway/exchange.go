package gateway

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/passes"
	"logitgate/internal/rules/policy"
)

// apis are the routes whose POST requests the gateway checks, each with its codec. Every other request is proxied.
var apis = map[string]func(http.ResponseWriter) neutral.Codec{
	chat.Path: chat.NewCodec,
}

// An exchange is one client request, with what the metrics will say of it.
type exchange struct {
	*Gateway
	w     http.ResponseWriter
	r     *http.Request
	codec neutral.Codec

	mode    string
	outcome neutral.Outcome
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// This outcome stands if the proxy aborts the handler, as it does when a response breaks off.
	x := &exchange{Gateway: g, w: w, r: r, mode: noMode, outcome: neutral.BackendError}
	defer x.record(time.Now())

	serve := x.serveAPI
	newCodec := apis[path.Clean(r.URL.Path)]
	if newCodec == nil || r.Method != http.MethodPost {
		serve = x.serveOther
		newCodec = chat.NewCodec // for its errors, whose form most clients know
	}
	x.codec = newCodec(w)

	if r.ContentLength > g.maxBody {
		x.fail(x.tooLarge())
	} else if err := serve(); err != nil {
		x.fail(err)
	}
}

func (x *exchange) fail(err error) {
	e := neutral.AsError(err)
	x.outcome = e.Outcome
	x.codec.Fail(e)
}

func (x *exchange) record(start time.Time) {
	if x.outcome == neutral.BackendError && x.r.Context().Err() != nil {
		x.outcome = neutral.Cancelled
	}
	elapsed := time.Since(start)
	x.requests.WithLabelValues(x.mode, string(x.outcome)).Inc()
	x.seconds.WithLabelValues(x.mode).Observe(elapsed.Seconds())
	slog.Debug("request", "mode", x.mode, "outcome", x.outcome, "elapsed", elapsed)
}

// serveAPI decodes a request, runs its passes, and encodes the response.
func (x *exchange) serveAPI() error {
	body, err := x.readBody()
	if err != nil {
		return err
	}
	request, err := x.codec.Decode(body)
	if err != nil {
		return err
	}
	// A request that will be relayed is planned too, since the policy may refuse it.
	plan, err := passes.NewPlan(&x.passes, request)
	if err != nil {
		return err
	}
	x.mode = plan.Mode()
	if request.Relay != nil {
		x.relay(request.Relay)
		return nil
	}

	response, failed := plan.Run(x.r.Context(), passes.Peers{
		Backend:  chat.NewBackend(x.client, x.r),
		Reviewer: policy.ChatReviewer{Backend: x.client.BaseURL, Authorization: x.r.Header.Get("Authorization")},
		Stream:   x.codec.Stream,
	})
	if failed != nil {
		return failed
	}
	x.codec.Finish(response)
	x.outcome = response.Report.Outcome
	return nil
}

// readBody reads a body that the gateway has to understand.
func (x *exchange) readBody() (string, error) {
	if x.isCompressed() {
		e := neutral.Refuse("", "the gateway cannot read a compressed request")
		e.Status = http.StatusUnsupportedMediaType
		e.Code = "unsupported_encoding"
		return "", e
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only on a closed connection, as the read will
	var text strings.Builder
	_, err := io.Copy(&text, http.MaxBytesReader(x.w, x.r.Body, x.maxBody))
	if isTooLarge(err) {
		return "", x.tooLarge()
	}
	if err != nil {
		return "", neutral.Refuse("", "the request's body broke off")
	}
	_ = control.SetReadDeadline(time.Time{})
	return text.String(), nil
}

func (x *exchange) isCompressed() bool {
	compresses := func(encoding string) bool { return !strings.EqualFold(encoding, "identity") }
	return slices.ContainsFunc(x.r.Header.Values("Content-Encoding"), compresses)
}

func isTooLarge(err error) bool {
	_, is := errors.AsType[*http.MaxBytesError](err)
	return is
}

func (x *exchange) tooLarge() error {
	e := neutral.Refuse("", "the request is larger than the limit of %d bytes", x.maxBody)
	e.Status = http.StatusRequestEntityTooLarge
	e.Code = "request_too_large"
	return e
}
