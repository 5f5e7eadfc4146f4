package gateway

import (
	"context"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/passes"
	"logitgate/internal/observe/redact"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/spec/jsonvalue"
)

// This file tells the metrics, the log and the trace how a request has ended. None of them gets a message that a client
// or a model is shown, since that may quote the user's text.

// apiWords are the steps of a route, or of a pointer into a request, that a log may show. A client can choose the others.
var apiWords = strings.Fields(`
	v1 chat completions responses messages models embeddings tokenize detokenize batches files health count_tokens
	model input input_tokens instructions system prompt content role type name text n stream stream_options max_tokens
	tools functions function parameters input_schema strict tool_choice function_call tool_calls arguments allowed_tools
	response_format format json_schema schema output_config output_format parallel_tool_calls previous_response_id
	structured_outputs json regex choice grammar structural_tag guided_json guided_regex guided_choice guided_grammar
	vllm_xargs logitgate mode receipt none_of_these logitgate_budget logitgate_closed_objects`)

var index = regexp.MustCompile(`^\d{1,3}$`)

func isAPIWord(step string) bool { return slices.Contains(apiWords, step) || index.MatchString(step) }

// pluginCause finds the kind of failure, and the place in a refused spec, in an error of vLLM's plugin. What follows
// may quote the spec.
var pluginCause = regexp.MustCompile(
	`^logitgate: ((?:malformed|unsupported|unsatisfiable|too_large) at [^:]{1,200}|unavailable|failed|abstained):`)

// maxSearched is how much of a body that cannot be decoded is searched for its model.
const maxSearched = 1 << 20

// nameModel puts a model in all lines and spans from here on.
func (x *exchange) nameModel(name string) {
	if name == "" {
		return
	}
	model := neutral.LogName("model", name)
	x.span.Set(model)
	x.r = x.r.WithContext(tracing.With(x.r.Context(), model))
}

func modelOf(request *neutral.Request) string {
	if written := request.Raw.At("model"); written != nil && written.Folded && written.Kind == jsonvalue.String {
		return strings.Trim(written.Text, `"`) // a codec need not decode what it only passes on
	}
	return request.Raw.GetText("model")
}

// findModel is for a body that its codec has refused.
func findModel(body string) string {
	var found struct {
		Model string `json:"model"`
	}
	_ = json.UnmarshalRead(io.LimitReader(strings.NewReader(body), maxSearched), &found) // it keeps what precedes an error
	return found.Model
}

func (x *exchange) record(client context.Context, start time.Time) {
	if x.outcome == neutral.BackendError && client.Err() != nil {
		x.outcome = neutral.Cancelled
	}
	elapsed := time.Since(start)
	x.requests.WithLabelValues(x.mode, string(x.outcome)).Inc()
	x.seconds.WithLabelValues(x.mode).Observe(elapsed.Seconds())

	defer x.span.End()
	ctx := x.r.Context()
	level, message := x.severity()
	if !x.span.IsRecording() && !slog.Default().Enabled(ctx, level) {
		return
	}
	attrs := x.describe()
	x.span.Set(attrs...)
	if level > slog.LevelDebug {
		x.span.Fail(string(x.outcome))
	}
	slog.LogAttrs(ctx, level, message, append(attrs, slog.Duration("elapsed", elapsed))...)
}

// severity returns the level and the message of a request's line. A warning is for the operator to act on.
func (x *exchange) severity() (slog.Level, string) {
	const failed = "a request failed"
	switch {
	case x.outcome == neutral.BackendError || slices.Contains(ownFailures, x.outcome):
		return slog.LevelWarn, failed
	case x.outcome == neutral.OK || x.outcome == neutral.ForceClosed || x.outcome == neutral.Cancelled:
		return slog.LevelDebug, "request"
	case x.failure == nil && x.mode == passes.PassThroughMode && x.outcome != neutral.BadRequest:
		return slog.LevelDebug, "request" // free text that ends at its limit, say, is no failure
	}
	return slog.LevelInfo, failed
}

// describe returns the attributes that have a value.
func (x *exchange) describe() []slog.Attr {
	var attrs []slog.Attr
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("route", redact.Pointer(neutral.CutPointer(x.r.URL.Path), isAPIWord))
	add("mode", x.mode)
	add("outcome", string(x.outcome))
	if x.status != 0 {
		attrs = append(attrs, slog.Int("status", x.status))
	}
	if x.report != nil {
		attrs = append(attrs, slog.Int("passes", x.report.Passes))
	}
	if x.outcome == neutral.OK {
		return attrs
	}

	var diagnosis neutral.Diagnosis
	if e := x.failure; e != nil {
		diagnosis = diagnose(e)
		add("code", e.Code)
		add("at", redact.Pointer(e.At, isAPIWord))
	} else if x.report != nil {
		diagnosis = x.report.Diagnosis
	}
	if diagnosis.Tool == "" && diagnosis.Schema == "" && x.request != nil {
		diagnosis.Tool, diagnosis.Schema = subjectsOf(x.request)
	}
	return append(attrs, diagnosis.Attrs()...)
}

// diagnose adds to an error's diagnosis what can be told of the backend's own words.
func diagnose(e *neutral.Error) neutral.Diagnosis {
	diagnosis := e.Diagnosis
	if e.Upstream == nil {
		return diagnosis
	}
	if found := pluginCause.FindStringSubmatch(e.Upstream.Message); found != nil {
		diagnosis.Cause += "; its plugin says " + found[1]
	}
	return diagnosis
}

// subjectsOf names a request's tools and its schema, for a failure that belongs to no one of them.
func subjectsOf(request *neutral.Request) (tools, schema string) {
	var names []string
	for _, tool := range request.Tools {
		names = append(names, tool.Name)
	}
	if request.Answer != nil {
		schema = neutral.SchemaLabel(request.Answer)
	}
	return strings.Join(names, ","), schema
}
