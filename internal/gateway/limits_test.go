package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

func zeros(n int) string { return "[" + strings.Repeat("0,", n) + "0]" }

func withSchema(keywords string) string {
	return `"tools":[{"type":"function","function":{"name":"f","parameters":{"properties":{"a":{` + keywords + `}}}}}]`
}

// roomy lifts the rig's limit on bodies.
func (r *rig) roomy() *rig {
	r.gateway.maxBody = 32 << 20
	r.gateway.client.MaxBody = 32 << 20
	return r
}

func (r *rig) failsWith(got result, status int, code string) {
	r.Helper()
	same(r.T, "status", got.StatusCode, status)
	same(r.T, "code", got.problem.GetText("code"), code)
}

func (r *rig) holdsNothing() {
	r.Helper()
	r.front.Close()
	same(r.T, "bytes held", r.gateway.limits.Ledger.Held(allowance.Use), 0)
}

// Sixteen choices together allocate little more than the body itself.
func TestABodyIsNeitherATreeNorCopied(t *testing.T) {
	long := zeros(1 << 20)
	const answer = `"n":16,"logitgate":{"mode":"soft"},"response_format":{"type":"json_schema","json_schema":{"schema":{"type":"integer"}}}`
	for name, members := range map[string]string{
		"a member":        question + `,"x":` + long,
		"a message":       `"messages":[{"role":"user","content":` + long + `}]`,
		"a text":          `"messages":[{"role":"user","content":"` + strings.Repeat(`a\n`, len(long)/3) + `"}]`,
		"a tool's schema": question + "," + withSchema(`"default":`+long),
	} {
		t.Run(name, func(t *testing.T) {
			backend := serve(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				if n, _ := io.Copy(io.Discard, request.Body); n < int64(len(long)) {
					t.Errorf("a pass has %d bytes", n)
				}
				says("1").write(w, nil, 1)
			}))
			g, err := New(Config{Backend: backend.URL, MaxBody: 32 << 20})
			if err != nil {
				t.Fatal(err)
			}
			defer g.transport.CloseIdleConnections()
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, chatPath, strings.NewReader("{"+members+","+answer+"}"))
			response := httptest.NewRecorder()
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			g.ServeHTTP(response, request)
			runtime.ReadMemStats(&after)
			holds(t, "response", response.Body.String(), `"outcome":"ok"`, `"passes":16`)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(4*len(long)) {
				t.Errorf("%d bytes were allocated for a body of %d", allocated, len(long))
			}
		})
	}
}

func TestWhatCanNeverFitIsRefused(t *testing.T) {
	r := start(t, setUp{}, says("["+zeros(20_000)+"]"), says("Hi.")).roomy()
	r.failsWith(r.chat(withSchema(`"enum":`+zeros(jsonvalue.MaxUnfolded)), false), http.StatusRequestEntityTooLarge, "request_too_large")
	r.gateway.limits.Ledger.SetCapacity(1 << 20)
	long := "{" + question + `,"x":` + zeros(1<<20) + "}"
	for _, got := range []result{
		r.post(chatPath, long),
		r.read(r.open(http.MethodPost, "/v1/completions", io.MultiReader(strings.NewReader(long)))), // of no declared length
		r.chat(withSchema(`"enum":`+zeros(2000)), false),
		r.chat(tools, false), // for its reply
	} {
		r.failsWith(got, http.StatusRequestEntityTooLarge, "request_too_large")
	}
	same(t, "a small request", r.chat(tools, false).text, "Hi.")
	r.holdsNothing()
}

// hangs is a backend that tells when it has a request, and holds that until it is cancelled.
func hangs(arrived chan<- struct{}) line {
	return line{serve: func(_ http.ResponseWriter, request *http.Request) {
		close(arrived)
		<-request.Context().Done()
	}}
}

func TestTheCostliestRequestGivesWay(t *testing.T) {
	arrived := make(chan struct{})
	r := start(t, setUp{}, hangs(arrived), says("Hi."), says("Hi.")).roomy()
	r.gateway.limits.Ledger.SetCapacity(4 << 20)
	padded := func(bytes int) string { return tools + `,"x":` + zeros(bytes/2) }
	first := make(chan result)
	go func() { first <- r.chat(padded(1400<<10), false) }()
	<-arrived

	larger := r.chat(padded(1600<<10), false)
	r.failsWith(larger, http.StatusServiceUnavailable, "overloaded")
	same(t, "Retry-After", larger.Header.Get("Retry-After"), "1")
	same(t, "a small request", r.chat(tools, false).text, "Hi.")
	same(t, "a smaller request", r.chat(padded(800<<10), false).text, "Hi.")
	r.failsWith(<-first, http.StatusServiceUnavailable, "overloaded")
	r.holdsNothing()
}

func TestALongStreamHoldsOnlyItsText(t *testing.T) {
	text := strings.Repeat("abc", 5000) // as many chunks, which would be admitted as 10 MB
	r := start(t, setUp{}, says(text), says(text))
	r.gateway.limits.Ledger.SetCapacity(1 << 20)
	same(t, "checked", r.chat(tools, true).text, text)
	same(t, "relayed", r.chat(`"x":1`, true).text, text)
	r.holdsNothing()
}

func TestRunningOutIsNotRetried(t *testing.T) {
	const costlyRule = "version: 1\ndefaults: {rules: [{name: r, message: No., expression: 'value.all(a, value.all(b, a == b))'}]}"
	const list = `"guided_json":{"type":"array"}`
	for name, c := range map[string]struct {
		setUp
		request, reply string
	}{
		"validation": {request: `"guided_json":{"items":{"multipleOf":7}}`, reply: "[" + strings.Repeat("7e900,", 10_000) + "7]"},
		"a rule":     {setUp: setUp{policy: costlyRule}, request: list, reply: zeros(1000)},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, c.setUp, says(c.reply))
			r.gateway.limits.WorkTime = time.Hour
			r.failsWith(r.chat(c.request, false), http.StatusUnprocessableEntity, "too_costly")
			same(t, "passes", len(r.sent()), 1)
			same(t, "counted", r.counted("strict", neutral.TooCostly), 1)
		})
	}
	r := start(t, setUp{})
	r.gateway.limits.WorkTime = 0
	r.failsWith(r.chat(tools, false), http.StatusUnprocessableEntity, "too_costly")
}

const panicsPath = "/test/panics"

func init() {
	apis[panicsPath] = func(w http.ResponseWriter) neutral.Codec { return panickingCodec{linesCodec{w}} }
}

// A panickingCodec panics in the handler's goroutine, or for a stream in that of a choice.
type panickingCodec struct{ linesCodec }

func (panickingCodec) Stream(int, neutral.Piece, *neutral.Reply) { panic("in a choice") }
func (panickingCodec) Finish(*neutral.Response)                  { panic("in the handler") }

func TestAPanicFailsOneRequest(t *testing.T) {
	r := start(t, setUp{}, says("Hi."), says("Hi."), says("Hi."))
	for _, body := range []string{`{"live":true}`, `{}`} {
		same(t, body, r.post(panicsPath, body).wire, "error 500 internal_error \n")
	}
	same(t, "the next request", r.chat(tools, false).text, "Hi.")
	r.holdsNothing()
}

func TestWorkStopsWithItsClientOrItsTime(t *testing.T) {
	limits := start(t, setUp{}).gateway.limits
	client, leave := context.WithCancel(t.Context())
	ctx, allowed := limits.Begin(client, func() {})
	err := allowed.Work(func() error { leave(); <-ctx.Done(); return nil })
	same(t, "the client has left", errors.Is(err, context.Canceled), true)

	limits.WorkTime = time.Millisecond
	ctx, allowed = limits.Begin(t.Context(), func() {})
	err = allowed.Work(func() error {
		for ctx.Err() == nil {
			runtime.Gosched()
		}
		return nil
	})
	same(t, "outcome", allowed.Explain(err).Outcome, neutral.TooCostly)
	same(t, "later work", allowed.Work(func() error { return errors.New("it ran") }), err)
}
