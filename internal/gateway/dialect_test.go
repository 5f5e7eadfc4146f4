package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/transport/chatclient"
)

// A dialect is a client of one API. Cases are written once, as chat requests, and played in every dialect.
type dialect struct {
	name, path string
	// write returns a chat request in this API, or nil if the API cannot say it.
	write func(chat *value) *value
	// read returns what a client makes of a response, and fails the test if the response is not well formed.
	read func(*rig, *http.Response) result
}

var (
	chatDialect = dialect{"chat", chatPath, writeChat, (*rig).read}
	dialects    = []dialect{
		chatDialect,
		responsesDialect,
		messagesDialect,
	}
)

func writeChat(chat *value) *value {
	if chat.At("stream") == nil {
		return chat
	}
	return chat.With("stream_options", constant(`{"include_usage":true}`))
}

// request returns the question with more members of a chat request, or nil.
func (d dialect) request(members string, stream bool) *value {
	if stream {
		members += `,"stream":true`
	}
	return d.write(constant("{" + question + "," + members + "}"))
}

func (r *rig) ask(api dialect, members string, stream bool) result {
	r.Helper()
	return api.read(r, r.open(http.MethodPost, api.path, strings.NewReader(api.request(members, stream).Compact())))
}

// eachAPI runs a test in each dialect that can say a request, whole and streamed.
func eachAPI(t *testing.T, name, members string, test func(t *testing.T, api dialect, stream bool)) {
	for _, api := range dialects {
		if api.request(members, false) != nil {
			eachWay(t, name+"/"+api.name, func(t *testing.T, stream bool) { test(t, api, stream) })
		}
	}
}

// A scene is a request, the backend's replies, and what must come of them in every API, streamed or not.
type scene struct {
	setUp
	name, request string
	script        []line
	chatOnly      bool // other APIs can say the request, and treat it otherwise

	outcome         outcome // ok by default
	rejected        bool
	text, reasoning string
	streamedText    string // if it differs
	streamedThought string // likewise, of the reasoning
	refusal         string
	calls           []string
	finish          string     // in chat's words; not checked if empty
	tokens          string     // of the input and of the output, such as "10 5"; likewise
	passes          [][]string // what each pass's body holds
	wire            []string   // what the response holds
	chatWire        []string   // and what it also holds in chat
}

func play(t *testing.T, scenes []scene) {
	for _, api := range dialects {
		playIn(t, api, scenes)
	}
}

func playIn(t *testing.T, api dialect, scenes []scene) {
	isChat := api.path == chatPath
	for _, s := range scenes {
		if s.chatOnly && !isChat || api.request(s.request, false) == nil {
			continue
		}
		eachWay(t, s.name+"/"+api.name, func(t *testing.T, stream bool) {
			r := start(t, s.setUp, s.script...)
			got := r.ask(api, s.request, stream)
			s.checkResponse(t, got, stream)
			if isChat {
				holds(t, "response", got.wire, s.chatWire...)
			}
			s.checkPasses(t, r.sent())
			same(t, "requests counted", r.counted(got.report.GetText("mode"), cmp.Or(s.outcome, neutral.OK)), 1)
			if t.Failed() {
				t.Log(got.wire)
			}
		})
	}
}

func (s scene) checkResponse(t *testing.T, got result, stream bool) {
	text, reasoning := s.text, s.reasoning
	if stream {
		reasoning = cmp.Or(s.streamedThought, reasoning)
		text = cmp.Or(s.streamedText, text)
	}
	same(t, "outcome", outcome(got.report.GetText("outcome")), cmp.Or(s.outcome, neutral.OK))
	same(t, "text", got.text, text)
	same(t, "reasoning", got.reasoning, reasoning)
	same(t, "calls", fmt.Sprint(got.calls), fmt.Sprint(s.calls))
	same(t, "has an error", got.problem != nil, s.rejected)
	same(t, "has a finish reason", got.finish != "", !s.rejected)
	same(t, "ends as a stream does", got.ended, stream && !s.rejected)
	same(t, "refusal", got.refusal, cmp.Or(s.refusal, got.refusal))
	same(t, "finish", got.finish, cmp.Or(s.finish, got.finish))
	same(t, "tokens", got.tokens, cmp.Or(s.tokens, got.tokens))
	if s.rejected && !chatclient.IsStream(got.Response) {
		same(t, "status", got.StatusCode, http.StatusUnprocessableEntity)
	}
	holds(t, "response", got.wire, s.wire...)
}

func (s scene) checkPasses(t *testing.T, sent []string) {
	same(t, "passes", len(sent), len(s.script))
	for i, body := range sent {
		holds(t, fmt.Sprint("pass ", i), body, `!"logitgate"`)
		if i < len(s.passes) {
			holds(t, fmt.Sprint("pass ", i), untitled(body), s.passes[i]...)
		}
	}
}

// tokensOf returns two counts of a usage, as a scene has them.
func tokensOf(usage *value, input, output string) string {
	in, _ := usage.At(input).AsInteger()
	out, _ := usage.At(output).AsInteger()
	return fmt.Sprint(in, " ", out)
}
