package gateway

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

const completionsPath = "/v1/completions"

// completes is a line of a backend's /v1/completions, which streams its text a byte at a time.
func completes(text, finish string) line {
	return line{serve: func(w http.ResponseWriter, request *http.Request) { writeCompletion(w, request, text, finish) }}
}

func writeCompletion(w http.ResponseWriter, request *http.Request, text, finish string) {
	if request.URL.Path != completionsPath {
		http.NotFound(w, request)
		return
	}
	head := constant(`{"id":"c","object":"text_completion","usage":{"prompt_tokens":10,"completion_tokens":5}}`)
	choice := func(text string) *value {
		return object("index", number(0), "text", text, "logprobs", object("tokens", array(quoted(text))))
	}
	if request.URL.RawQuery != "stream=true" {
		fmt.Fprint(w, head.With("choices", array(choice(text).With("finish_reason", quoted(finish)))).Compact())
		return
	}
	w.Header().Set("Content-Type", streamType)
	for _, piece := range strings.Split(text, "") {
		fmt.Fprint(w, event(head.With("choices", array(choice(piece))).Compact()))
	}
	fmt.Fprint(w, event(head.With("choices", array(object("text", "", "finish_reason", finish))).Compact()), event(endOfStream))
}

// complete returns the response, and the text of each choice.
func (r *rig) complete(members string, stream bool) (got result, texts []string) {
	r.Helper()
	got = r.post(fmt.Sprint(completionsPath, "?stream=", stream), fmt.Sprintf(`{"model":"m","stream":%t,%s}`, stream, members))
	for _, part := range got.parts {
		for _, choice := range part.At("choices").AsItems() {
			same(r.T, "object", part.GetText("object"), "text_completion")
			holds(r.T, "choice", choice.Compact(), `"text":`, `!"message"`, `!"delta"`, `!"role"`)
			index, _ := choice.At("index").AsInteger()
			if int(index) == len(texts) {
				texts = append(texts, "")
			}
			texts[index] += choice.GetText("text")
		}
	}
	return got, texts
}

func TestCompletionsAreChecked(t *testing.T) {
	for _, c := range []struct {
		setUp
		members, reply, finish string
		outcome                outcome
		text, sent             string
	}{
		{setUp{}, `"guided_choice":["a","b"]`, "b", "stop", neutral.OK, "b", `"structured_outputs":{"choice":["a","b"]}`},
		{setUp{}, `"guided_regex":"a+"`, "aa", "stop", neutral.OK, "aa", `"structured_outputs":{"regex":"a+"}`},
		{setUp{}, `"guided_grammar":"root ::= \"a\""`, "a", "stop", neutral.OK, "a", `"structured_outputs":{"grammar":`},
		{setUp{}, `"guided_json":` + shape, one, "stop", neutral.OK, one, `"response_format":{"type":"json_schema"`},
		{setUp{}, `"structured_outputs":{"json":` + shape + `}`, one, "stop", neutral.OK, one, `"structured_outputs":{"json":` + shape},
		{setUp{}, `"structured_outputs":{}`, "Any.", "stop", neutral.OK, "Any.", "!structured_outputs"},
		{setUp{}, schema, one, "stop", neutral.OK, one, schema},
		{setUp{}, schema, "{", "length", neutral.Truncated, "{", schema},
		{setUp{}, schema + inMode("soft"), "```json\n" + one + "\n```", "stop", neutral.OK, one, "!schema"},
		{setUp{}, `"guided_choice":["a","b"]`, "c", "stop", neutral.Invalid, "", "choice"},
		{ruled, schema, one, "stop", neutral.OK, one, schema},
		{ruled, schema, `{"n":4711}`, "stop", neutral.RuleFailed, "", schema},
		{ruled, schema, `{"n":4711`, "length", neutral.Truncated, "", schema},
	} {
		eachWay(t, c.members, func(t *testing.T, stream bool) {
			r := start(t, c.setUp, completes(c.reply, c.finish))
			got, texts := r.complete(`"prompt":"Pick.",`+c.members, stream)
			same(t, "outcome", outcome(got.report.GetText("outcome")), c.outcome)
			same(t, "has an error", got.problem != nil, c.outcome == neutral.Invalid || c.outcome == neutral.RuleFailed)
			if !stream || c.outcome != neutral.Invalid { // an answer without rules is streamed as it comes
				same(t, "text", strings.Join(texts, ""), c.text)
			}
			holds(t, "response", got.wire, "!4711", `!"4","7"`)
			same(t, "passes", len(r.sent()), 1)
			holds(t, "pass", r.sent()[0], `"prompt":"Pick."`, c.sent, "!guided_", "!messages")
		})
	}
}

func TestCompletionsKeepTheirLogprobs(t *testing.T) {
	got, _ := start(t, setUp{}, completes("ab", "stop")).complete(`"prompt":"p","guided_regex":"ab","logprobs":1`, true)
	holds(t, "response", got.wire, `"logprobs":{"tokens":["a","b"]}`)
}

func TestEachPromptHasItsChoices(t *testing.T) {
	for members, want := range map[string][]string{
		`"prompt":["a","b"],"n":2`:                {`"a"`, `"a"`, `"b"`, `"b"`},
		`"prompt":[ [1,2], [3] ]`:                 {"[1,2]", "[3]"},
		`"prompt":[1,2],"n":2`:                    {"[1,2]", "[1,2]"},
		`"prompt":"","prompt_embeds":["AA","BB"]`: {`"AA"`, `"BB"`},
	} {
		eachWay(t, members, func(t *testing.T, stream bool) {
			r := start(t, setUp{})
			r.backend.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				text, _ := io.ReadAll(request.Body)
				prompt := constant(string(text)).Without("model", "stream", "stream_options", "structured_outputs", "regex")
				same(t, "members of a pass", len(prompt.Members), 1)
				writeCompletion(w, request, prompt.Members[0].Value.Compact(), "stop")
			})
			got, texts := r.complete(members+`,"guided_regex":".*","stream_options":{"include_usage":true}`, stream)
			same(t, "texts", slices.Equal(texts, want), true)
			same(t, "tokens", got.tokens, fmt.Sprint(10*len(want), " ", 5*len(want)))
		})
	}
}

func TestWrongCompletions(t *testing.T) {
	const guided = `"guided_regex":"a",`
	many := jsonvalue.NewStrings(slices.Repeat([]string{"p"}, 513)...).Compact()
	for members, param := range map[string]string{
		guided + `"prompt":"p","echo":true`:                            "/echo",
		guided + `"prompt":"p","n":2,"best_of":3`:                      "/best_of",
		guided + `"prompt":"p","n":0`:                                  "/n",
		guided + `"prompt":"p","prompt_embeds":"AA"`:                   "/prompt_embeds",
		guided + `"n":2,"prompt":` + many:                              "/prompt",
		guided + `"seed":1`:                                            "/prompt",
		guided + `"prompt":"p"` + inMode("think-first"):                "/guided_regex",
		`"prompt":"p","guided_regex":"("`:                              "/guided_regex",
		`"prompt":"p",` + tools:                                        "/tools",
		`"prompt":"p","response_format":{"type":"structural_tag"}`:     "/response_format",
		`"prompt":"p","sampling_params":{"json_schema":` + shape + `}`: "/sampling_params/json_schema",
	} {
		got, _ := start(t, setUp{}).complete(members, false)
		same(t, members, fmt.Sprint(got.StatusCode, " ", got.problem.GetText("param")), "400 "+param)
	}
}

func TestPlainCompletionsAreUntouched(t *testing.T) {
	const request = `{ "prompt": ["a", "b"], "echo": true, "n": 200, "response_format": {"type": "text"} }`
	r := start(t, ruled, completes("ab", "stop"))
	holds(t, "response", r.post(completionsPath, request).wire, `"text":"ab"`, "!"+neutral.OwnKey)
	same(t, "request", r.sent()[0], request)
}
