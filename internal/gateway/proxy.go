package gateway

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// forwardingHeaders are those that a ReverseProxy would drop.
var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

// passThrough serves every route but chat completions.
func (x *exchange) passThrough() error {
	x.mode = passThroughMode
	check := x.guard
	if x.config.Policy == nil {
		check = x.screen
	}
	if err := check(); err != nil {
		return err
	}
	x.proxy(nil)
	return nil
}

// screen is all that stands before another route where there is no policy. It refuses a budget beside tools, and
// keeps a guided field from being ignored.
func (x *exchange) screen() error {
	if x.isMultipart() || x.isCompressed() {
		x.r.Body = http.MaxBytesReader(x.w, x.r.Body, x.config.MaxBody)
		return nil
	}
	text, err := x.readBody()
	if err != nil {
		return err
	}
	x.replaceBody(text)
	body, err := jsonvalue.Parse(strings.TrimPrefix(text, "\ufeff"))
	if err != nil {
		return checkBudgetInText(text)
	}
	if err := checkBudget(body); err != nil || !hasGuidedKey(body) {
		return err
	}
	kind, constraint, err := findAnswer(body)
	if err != nil || constraint != get(body, "guided_"+kind) {
		return err
	}
	// The field stays, for a backend that knows nothing else. No check here would tell if it were ignored.
	x.replaceBody(compact(with(body, "structured_outputs", with(get(body, "structured_outputs"), kind, constraint))))
	return nil
}

func (x *exchange) isMultipart() bool {
	return strings.HasPrefix(fold(x.r.Header.Get("Content-Type")), "multipart/")
}

func (x *exchange) isCompressed() bool {
	return slices.ContainsFunc(x.r.Header.Values("Content-Encoding"), func(encoding string) bool { return !strings.EqualFold(encoding, "identity") })
}

// replaceBody puts back a body that has been read.
func (x *exchange) replaceBody(text string) {
	x.r.Body = io.NopCloser(strings.NewReader(text))
	x.r.ContentLength = int64(len(text))
	x.r.TransferEncoding = nil
}

// proxy forwards the request, and copies the response as it comes. A watcher may look at a 200 first, and
// returns where its outcome will be.
func (x *exchange) proxy(watch func(*http.Response) (*outcome, error)) {
	result := new(ok)
	(&httputil.ReverseProxy{
		Transport: x.transport,
		ErrorLog:  slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(x.backend)
			p.Out.URL.RawQuery = p.In.URL.RawQuery
			for _, name := range forwardingHeaders {
				if values := p.In.Header[name]; values != nil {
					p.Out.Header[name] = values
				}
			}
		},
		ModifyResponse: func(response *http.Response) (err error) {
			if response.StatusCode >= http.StatusBadRequest {
				*result = blame(response.StatusCode)
			} else if watch != nil && response.StatusCode == http.StatusOK {
				result, err = watch(response)
			}
			return err
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if isTooLarge(err) {
				err = x.tooLarge()
			}
			f := faultOf(err)
			result = &f.outcome
			f.write(w)
		},
	}).ServeHTTP(x.w, x.r)
	x.outcome = *result
}
