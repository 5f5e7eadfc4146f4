package gateway

import (
	"crypto/rand"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/messages"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/passes"
	"logitgate/internal/gateway/responses"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/rules/policy"
)

// apis are the routes whose POST requests the gateway checks, each with its codec. Every other request is proxied.
var apis = map[string]func(http.ResponseWriter) neutral.Codec{
	chat.Path:            chat.NewCodec,
	chat.CompletionsPath: chat.NewCompletionsCodec,
	messages.Path:        messages.NewCodec,
	responses.Path:       responses.NewCodec,
}

// An exchange is one client request, with what the metrics and the log will say of it.
type exchange struct {
	*Gateway
	w     http.ResponseWriter
	r     *http.Request
	codec neutral.Codec
	span  tracing.Span

	allowance *allowance.Allowance
	isReading atomic.Bool // the body

	mode    string
	outcome neutral.Outcome
	status  int              // of an error, or of a proxied response
	request *neutral.Request // nil unless it has been decoded
	report  *neutral.Report  // nil unless it has had passes
	failure *neutral.Error   // or nil
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// This outcome stands if the proxy aborts the handler, as it does when a response breaks off.
	x := &exchange{Gateway: g, w: w, r: r, mode: noMode, outcome: neutral.BackendError}
	ctx := tracing.Receive(r.Context(), r.Header)
	if tracing.RequestID(ctx) == "" {
		ctx = tracing.WithRequestID(ctx, rand.Text())
	}
	w.Header().Set(tracing.RequestIDHeader, tracing.RequestID(ctx))
	ctx, x.span = tracing.StartServing(ctx, "request")
	defer x.record(r.Context(), time.Now())
	ctx, allowed := g.limits.Begin(ctx, x.interrupt)
	defer allowed.End()
	x.allowance = allowed
	x.r = r.WithContext(ctx)

	serve := x.serveAPI
	newCodec := apis[path.Clean(r.URL.Path)]
	if newCodec == nil || r.Method != http.MethodPost {
		serve = x.serveOther
		newCodec = chat.NewCodec // for its errors, whose form most clients know
	}
	if messages.Owns(r.URL.Path) {
		newCodec = messages.NewCodec
		messages.TranslateKey(r.Header)
	}
	x.codec = newCodec(w)

	if r.ContentLength > g.maxBody {
		x.fail(x.tooLarge())
	} else if err := allowed.Take(headBytes(r)); err != nil {
		x.fail(err)
	} else if err := allowance.Guarded(ctx, serve); err != nil {
		x.fail(err)
	}
}

// headBytes returns the memory that a request holds apart from its body.
func headBytes(r *http.Request) int64 {
	bytes := bytesPerRequest + len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			bytes += bytesPerHeader + len(name) + len(value)
		}
	}
	return int64(bytes)
}

// interrupt keeps a slow client from holding on to memory that its request has to give up.
func (x *exchange) interrupt() {
	x.hurryWrites()
	if x.isReading.Load() {
		_ = http.NewResponseController(x.w).SetReadDeadline(time.Now()) // fails only on a closed connection
	}
}

func (x *exchange) hurryWrites() {
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(evictionGrace)) // as above
}

func (x *exchange) fail(err error) {
	e := x.allowance.Explain(err)
	if e.Outcome == neutral.Overloaded {
		x.w.Header().Set("Retry-After", "1")
		x.hurryWrites() // the request may have used up its first grace in stopping
	}
	x.outcome = e.Outcome
	x.status = e.Status
	x.report = e.Report
	x.failure = e
	x.codec.Fail(e)
}

// serveAPI decodes a request, runs its passes, and encodes the response.
func (x *exchange) serveAPI() error {
	body, err := x.readBody()
	if err != nil {
		return err
	}
	var request *neutral.Request
	var plan *passes.Plan
	err = x.allowance.Work(func() (err error) {
		request, err = x.codec.Decode(body, x.admitValues)
		if err != nil {
			x.nameModel(findModel(body))
			return err
		}
		x.request = request
		x.nameModel(modelOf(request))
		// A request that is known to have no tools is spared this search.
		if request.Relay == nil || request.Relay.MayCall {
			if err := guard.CheckBudget(body); err != nil {
				return err
			}
		}
		request.MayGoUnchecked = x.unchecked.has(path.Clean(x.r.URL.Path))
		// A request that will be relayed is planned too, since the policy may refuse it.
		plan, err = passes.NewPlan(x.r.Context(), &x.passes, request, x.allowance)
		return err
	})
	if err != nil {
		return x.passIfListed(body, err)
	}
	x.mode = plan.Mode()
	if request.Relay != nil {
		x.relay(request.Relay)
		return nil
	}

	response, failed := plan.Run(x.r.Context(), passes.Peers{
		Backend:  chat.NewBackend(x.client, x.r, x.allowance),
		Reviewer: policy.ChatReviewer{Backend: x.client.BaseURL, Authorization: x.r.Header.Get("Authorization")},
		Stream:   x.codec.Stream,
	})
	if failed != nil {
		return failed
	}
	x.codec.Finish(response)
	x.outcome = response.Report.Outcome
	x.report = response.Report
	return nil
}
