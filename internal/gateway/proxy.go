package gateway

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"

	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/observe/tracing"
)

// forwardingHeaders are those that a ReverseProxy would drop.
var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

// relay forwards a request that has nothing to check.
func (x *exchange) relay(request *neutral.Relay) {
	x.replaceBody(request.Body)
	x.r.URL.Path = request.Path
	x.r.URL.RawPath = ""
	x.r.Header.Del("Upgrade")
	if request.Path != chat.Path {
		x.proxy(nil)
		return
	}
	x.r.Header.Del("Accept-Encoding") // the watcher must be able to read the response

	// The plan has refused a request that may call, unless its route is listed as unchecked.
	x.proxy(&chat.Watcher{
		AllowCalls: request.MayCall, AllowUnreadable: !x.passes.Policy.Guards(), MaxBody: x.maxBody, Allowance: x.allowance,
	})
}

// replaceBody puts back a body that has been read.
func (x *exchange) replaceBody(text string) {
	x.r.Body = io.NopCloser(strings.NewReader(text))
	x.r.ContentLength = int64(len(text))
	x.r.TransferEncoding = nil
}

// proxy forwards the request, and copies the response as it comes. A watcher, if there is one, follows a response
// with status 200.
func (x *exchange) proxy(watcher *chat.Watcher) {
	var status int
	id := tracing.RequestID(x.r.Context())
	failed := false
	forwarder := &httputil.ReverseProxy{
		Transport:  x.transport,
		BufferPool: &copyBuffers,
		ErrorLog:   slog.NewLogLogger(slog.With("request_id", id).Handler(), slog.LevelDebug),
		Rewrite:    x.addressToBackend,
		ModifyResponse: func(response *http.Response) error {
			status = response.StatusCode
			x.status = status
			response.Header.Del(tracing.RequestIDHeader)
			x.w.Header().Set(tracing.RequestIDHeader, id) // an informational response has cleared the header
			if watcher != nil && status == http.StatusOK {
				return watcher.Watch(response)
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if isTooLarge(err) {
				err = x.tooLarge()
			}
			failed = true
			x.w.Header().Set(tracing.RequestIDHeader, id) // as above
			x.fail(err)
		},
	}
	forwarder.ServeHTTP(x.w, x.r)

	switch {
	case failed:
	case status >= http.StatusBadRequest:
		x.outcome = neutral.OutcomeOfStatus(status)
	case watcher != nil && status == http.StatusOK:
		x.outcome = watcher.Outcome()
	default:
		x.outcome = neutral.OK
	}
}

func (g *Gateway) addressToBackend(p *httputil.ProxyRequest) {
	p.SetURL(g.backend)
	p.Out.URL.RawQuery = p.In.URL.RawQuery // a ReverseProxy drops what it cannot parse of it
	tracing.Send(p.In.Context(), p.Out.Header)
	for _, name := range forwardingHeaders {
		if values := p.In.Header[name]; values != nil {
			p.Out.Header[name] = values
		}
	}
}
