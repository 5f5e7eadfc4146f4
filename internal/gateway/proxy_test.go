package gateway

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/passes"
)

// routes are the three ways through the gateway: the proxy, the relay and a turn.
var routes = []struct{ path, members, mode string }{
	{"/invocations", `"user":"u"`, passes.PassThroughMode},
	{chatPath, `"user":"u"`, passes.PassThroughMode},
	{chatPath, tools, "strict"},
}

func streamed(members string) io.Reader {
	return strings.NewReader("{" + question + `,"stream":true,` + members + "}")
}

// stalls sends a first word, and the rest only when it is told to. It reports whether it was cancelled instead.
func stalls(resume <-chan struct{}, cancelled chan<- bool) line {
	return line{serve: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", streamType)
		fmt.Fprint(w, chunk(`{"content":"{\"n\":1,\"first\":"}`, ""))
		_ = http.NewResponseController(w).Flush()
		select {
		case <-resume:
			fmt.Fprint(w, chunk(`{"content":"\"last\"}"}`, `"stop"`), event(endOfStream))
			cancelled <- false
		case <-r.Context().Done():
			cancelled <- true
		}
	}}
}

func awaitFirst(t *testing.T, response *http.Response) {
	t.Helper()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), "first") {
			return
		}
	}
	t.Fatal("the stream ended before its first word")
}

func TestHeadersAreKept(t *testing.T) {
	for _, route := range routes {
		r := start(t, setUp{}, line{serve: func(w http.ResponseWriter, request *http.Request) {
			h := request.Header
			same(t, "request", fmt.Sprint(request.URL, h["Authorization"], h["X-Forwarded-For"], h["X-Own"], h["X-Hop"]), route.path+"?a=1;b [Bearer k] [client] [1 2] []")
			w.Header().Set("X-Request-Id", "r1")
			says("Hello.").write(w, nil, 1)
		}})
		got := r.post(route.path+"?a=1;b", "{"+question+","+route.members+"}",
			"Authorization", "Bearer k", "X-Forwarded-For", "client", "X-Own", "1", "X-Own", "2", "Connection", "X-Hop", "X-Hop", "1",
			"X-Request-Id", "mine")
		same(t, "response", got.Header.Get("X-Request-Id")+" "+got.text, "mine Hello.")
		same(t, "counted", r.counted(route.mode, neutral.OK), 1)
	}
}

func TestPlainChatIsUntouched(t *testing.T) {
	const request = "{ \"messages\": [],\r\n \"tools\": [], \"x\": \"\\u0041\" }"
	for reply, want := range map[string]outcome{
		`{ "choices": [{"message": {"content": "\u0041"}, "finish_reason": "stop"}] }`: neutral.OK,
		`{"choices":[{"message":{"content":"a"},"finish_reason":"length"}]}`:           neutral.Truncated,
		`{"choices":[{"message":{"refusal":"No."},"finish_reason":"stop"}]}`:           neutral.Refusal,
		`{"choices":[{"message":{"content":" "},"finish_reason":"stop"}]}`:             neutral.Empty,
		": ping\r\n\r\n" + chunk(`{"content":"a"}`, "") + chunk("{}", `"stop"`):        neutral.OK,
		": ping\n\n" + chunk(`{"content":"a"}`, ""):                                    neutral.BackendError,
	} {
		r := start(t, ruled, raw(200, map[byte]string{'{': "application/json", ':': streamType}[reply[0]], reply))
		same(t, "response", r.post(chatPath, request).wire, reply)
		same(t, "request", r.sent()[0], request)
		same(t, reply, r.counted(passes.PassThroughMode, want), 1)
	}
}

func TestUsersJSONIsKept(t *testing.T) {
	const (
		members   = `"z":123456789012345678901234567890,"a":{"y":1.10,"x":[1e400,"\ud800"]}`
		arguments = `{ "note": "\u00e9", "days": 123456789012345678901234567890 }`
		call      = `{"id":"i","function":{"name":"query","arguments":%s},"extra":{"signature":"s"}}`
	)
	reply := fmt.Sprintf(`{"id":"c","big":1.50,"choices":[{"message":{"own":[1],"tool_calls":[`+call+`]},"stop_reason":7}]}`, quoted(arguments).Compact())
	eachWay(t, "call", func(t *testing.T, stream bool) {
		r := start(t, setUp{}, raw(200, "application/json", reply))
		got := r.chat(members+","+tools, stream)
		holds(t, "request", r.sent()[0], "{"+question+","+members+`,"tools":`)
		same(t, "calls", strings.Join(got.calls, ""), "query "+arguments)
		holds(t, "response", got.wire, `"big":1.50`, `"own":[1]`, `"extra":{"signature":"s"}`, `"stop_reason":7`)
	})
}

func TestTextStreamsAsItComes(t *testing.T) {
	for _, route := range append(routes, struct{ path, members, mode string }{chatPath, `"response_format":{"type":"json_object"}`, "strict"}) {
		resume, cancelled := make(chan struct{}), make(chan bool, 1)
		r := start(t, ruled, stalls(resume, cancelled))
		response := r.open(http.MethodPost, route.path, streamed(route.members))
		awaitFirst(t, response)
		close(resume)
		holds(t, "the rest", r.read(response).wire, "last", endOfStream)
	}
}

func TestOneOrdinaryStream(t *testing.T) {
	r := start(t, setUp{}, line{reasoning: "Hm.", text: "One."}, says(one))
	got := r.read(r.open(http.MethodPost, chatPath, streamed(both)))
	for _, part := range got.parts {
		same(t, "chunk", part.At("id").AsString()+" "+part.At("object").AsString(), "pass1 chat.completion.chunk")
	}
	same(t, "roles", strings.Count(got.wire, `"role"`), 1)
	same(t, "finish", got.finish, "stop")
	same(t, "usage that nobody asked for", got.usage, nil)
}

func TestCallsInOddStreams(t *testing.T) {
	part := func(call string) string { return chunk(`{"tool_calls":[`+call+`]}`, "") }
	for name, stream := range map[string]string{
		"interleaved": part(`{"index":0,"function":{"name":"qu"}}`) + part(`{"index":1,"function":{"name":"ping"}}`) +
			part(`{"index":0,"function":{"name":"ery","arguments":"{\"days\":7}"}}`),
		"no index": part(`{"id":"a","function":{"name":"query","arguments":"{\"days\""}}`) + part(`{"function":{"name":"query","arguments":":7}"}}`) +
			part(`{"id":"b","function":{"name":"ping"}}`),
	} {
		stream = strings.ReplaceAll(stream+chunk("{}", `"tool_calls"`), "\n", "\r\n")
		got := start(t, setUp{}, raw(200, streamType, stream)).chat(tools, true)
		same(t, name, strings.Join(got.calls, ";"), week+";ping {}")
	}
}

func TestADisconnectCancelsTheBackend(t *testing.T) {
	for _, route := range routes {
		wasCancelled := make(chan bool, 1)
		r := start(t, setUp{}, stalls(nil, wasCancelled))
		response := r.open(http.MethodPost, route.path, streamed(route.members))
		awaitFirst(t, response)
		response.Body.Close()
		same(t, "cancelled", <-wasCancelled, true)
		same(t, "counted", r.counted(route.mode, neutral.Cancelled), 1)

		ctx, leave := context.WithCancel(t.Context())
		r = start(t, setUp{}, line{serve: func(_ http.ResponseWriter, request *http.Request) {
			leave()
			<-request.Context().Done()
		}})
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.front.URL+route.path, streamed(route.members))
		if _, err := r.front.Client().Do(request); err == nil {
			t.Error("the request was answered")
		}
		leave()
		same(t, "counted before any response", r.counted(route.mode, neutral.Cancelled), 1)
	}
}

func TestBackendErrorsPassThrough(t *testing.T) {
	busy := line{serve: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3")
		http.Error(w, "busy", http.StatusTooManyRequests)
	}}
	for _, route := range routes {
		r := start(t, setUp{}, busy)
		got := r.read(r.open(http.MethodPost, route.path, streamed(route.members)))
		same(t, "response", fmt.Sprint(got.StatusCode, " ", got.Header.Get("Retry-After"), " ", got.wire), "429 3 busy\n")
		same(t, "counted", r.counted(route.mode, neutral.BackendError), 1)

		for status, want := range map[int]outcome{400: neutral.BadRequest, 404: neutral.BadRequest, 503: neutral.BackendError} {
			r = start(t, setUp{}, raw(status, "text/plain", "no"))
			same(t, "status", r.open(http.MethodPost, route.path, streamed(route.members)).StatusCode, status)
			same(t, fmt.Sprint("counted ", status), r.counted(route.mode, want), 1)
		}

		r = start(t, setUp{})
		r.backend.Close()
		got = r.read(r.open(http.MethodPost, route.path, streamed(route.members)))
		same(t, "status", got.StatusCode, http.StatusBadGateway)
		holds(t, "response", got.wire, "cannot be reached", "!127.")
	}
	const theirs = `{"error":{"message":"too long","code":400}}`
	for _, failure := range []line{raw(400, "application/json", theirs), raw(200, streamType, event(theirs))} {
		got := start(t, setUp{}, line{reasoning: "Hm.", text: "One."}, failure).chat(both, true)
		same(t, "the end of a stream that had begun", strings.HasSuffix(got.wire, event(theirs)), true)
	}
}

func TestAnErrorEventKeepsItsStatus(t *testing.T) {
	r := start(t, setUp{}, raw(200, streamType, event(`{"error":{"message":"too long","code":400}}`)))
	same(t, "status", r.chat(schema, true).StatusCode, http.StatusBadRequest)
	same(t, "counted", r.counted("strict", neutral.BadRequest), 1)
}

func TestBrokenRepliesAreNoAnswers(t *testing.T) {
	call := chunk(`{"tool_calls":[{"function":{"name":"ping"}}]}`, "")
	for name, reply := range map[string]line{
		"not JSON":           raw(200, "text/html", "<html>"),
		"no choice":          raw(200, "application/json", `{"choices":[]}`),
		"two choices":        raw(200, "application/json", `{"choices":[{"message":{}},{"message":{}}]}`),
		"odd content":        raw(200, "application/json", `{"choices":[{"message":{"content":[1]}}]}`),
		"redirect":           raw(307, "text/plain", ""),
		"no finish":          raw(200, streamType, call+event(endOfStream)),
		"failed":             raw(200, streamType, call+chunk("{}", `"error"`)),
		"cut off":            {serve: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		"too large":          raw(200, "application/json", strings.Repeat(" ", testLimit)+`{"choices":[{"message":{}}]}`),
		"too large an event": raw(200, streamType, ":"+strings.Repeat(" ", testLimit)+"\n\n"+chunk("{}", `"stop"`)),
		"too long a stream":  calls(`query {"days":1,"note":"` + strings.Repeat("a", testLimit) + `"}`),
		"too many calls":     calls(strings.Split(strings.Repeat("ping;", neutral.MaxCalls)+"ping", ";")...),
	} {
		eachAPI(t, name, tools, func(t *testing.T, api dialect, stream bool) {
			r := start(t, setUp{}, reply)
			same(t, "status", r.ask(api, tools, stream).StatusCode, http.StatusBadGateway)
			same(t, "counted", r.counted("strict", neutral.BackendError), 1)
		})
	}
}

func TestLargeRequestsAreRefused(t *testing.T) {
	large := "{" + question + strings.Repeat(" ", testLimit) + "}"
	for _, s := range []setUp{{}, ruled} {
		for _, route := range routes[:2] {
			r := start(t, s)
			same(t, "with a length", r.post(route.path, large).StatusCode, http.StatusRequestEntityTooLarge)
			same(t, "chunked", r.open(http.MethodPost, route.path, io.MultiReader(strings.NewReader(large))).StatusCode, http.StatusRequestEntityTooLarge)
		}
	}
}

func TestDraining(t *testing.T) {
	for drain, finishes := range map[time.Duration]bool{time.Hour: true, 0: false} {
		resume, wasCancelled, served := make(chan struct{}), make(chan bool, 1), make(chan error)
		r := start(t, setUp{}, stalls(resume, wasCancelled))
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		closing := &announcing{Listener: listener, closed: make(chan struct{}, 2)}
		ctx, stop := context.WithCancel(t.Context())
		go func() { served <- r.gateway.Serve(ctx, closing, drain) }()
		r.front.URL = "http://" + listener.Addr().String()
		response := r.open(http.MethodPost, chatPath, streamed(tools))
		awaitFirst(t, response)
		stop()
		if <-closing.closed; finishes {
			close(resume)
			holds(t, "the rest", r.read(response).wire, endOfStream)
		}
		same(t, "cancelled", <-wasCancelled, !finishes)
		same(t, "error", <-served, nil)
	}
}

type announcing struct {
	net.Listener
	closed chan struct{}
}

func (a *announcing) Close() error {
	a.closed <- struct{}{}
	return a.Listener.Close()
}
