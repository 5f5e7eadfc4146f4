package passes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"logitgate/grammar"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/observe/redact"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/spec/refusal"
)

// This file says for logs and spans what the passes do, and why they fail.

var purposeNames = [...]string{
	thinking: "thinking", choosing: "choosing", callingAgain: "calling_again", answering: "answering", writingInput: "writing_input",
}

// subject returns a diagnosis that names a target.
func (p *Plan) subject(t *target) neutral.Diagnosis {
	if t.tool != nil {
		return neutral.Diagnosis{Tool: t.name()}
	}
	return neutral.Diagnosis{Schema: neutral.SchemaLabel(p.request.Answer)}
}

// about returns a context whose lines and spans name a target.
func (p *Plan) about(ctx context.Context, t *target) context.Context {
	return tracing.With(ctx, p.subject(t).Attrs()...)
}

// forbid returns the error of a policy's refusal, which holds only names and modes.
func forbid(at string, why error) *neutral.Error {
	return neutral.Forbid(at, "%s", redact.Safe(why.Error()))
}

// refusedSpec adds to the error of a target whose spec does not compile. The compiler's own words may quote the spec,
// which an application can have filled with its user's text.
func (p *Plan) refusedSpec(t *target, e *neutral.Error, why error) *neutral.Error {
	e.Diagnosis = p.subject(t)
	e.Diagnosis.Cause = "the spec is refused"
	refused, is := errors.AsType[*grammar.Error](why)
	if inner, isInner := errors.AsType[*refusal.Error](why); isInner {
		refused = &grammar.Error{Cause: grammar.Cause(inner.Cause), Pointer: inner.Pointer, Line: inner.Line, Column: inner.Column}
	} else if !is {
		return e
	}
	e.Diagnosis.Pointer = refused.Pointer
	e.Diagnosis.Cause += ": " + refused.Cause.String()
	if refused.Line > 0 {
		e.Diagnosis.Cause += fmt.Sprintf(" at line %d, column %d", refused.Line, refused.Column)
	}
	return e
}

// diagnose returns what a log says of a failure of an attempt.
func (t *turn) diagnose(f failure) neutral.Diagnosis {
	var d neutral.Diagnosis
	judged := cmp.Or(t.tool(f.Tool), t.answer)
	if judged != nil {
		d = t.subject(judged)
		d.Pointer = judged.schema.RedactPointer(f.Pointer)
	}
	d.Rule = f.Rule
	d.Cause = cmp.Or(f.Redacted, f.Code, string(f.Cause))
	return d
}

// logFailures tells of each failure of an attempt, whether or not a retry follows.
func (t *turn) logFailures(ctx context.Context, failed failures) {
	if !slog.Default().Enabled(ctx, slog.LevelDebug) {
		return
	}
	for _, f := range failed {
		slog.LogAttrs(ctx, slog.LevelDebug, "an attempt failed", append(t.position(), t.diagnose(f).Attrs()...)...)
	}
}

// position tells the latest pass from the others of its request.
func (t *turn) position() []slog.Attr {
	return []slog.Attr{slog.Int("choice", t.index), slog.Int("pass", t.report.Passes)}
}

// send has the backend make a pass, in a span.
func (t *turn) send(ctx context.Context, p purpose, pass *neutral.Pass, reply *neutral.Reply, take func(neutral.Piece)) error {
	ctx, span := tracing.StartCalling(ctx, "pass", append(t.position(), slog.String("purpose", purposeNames[p]))...)
	defer span.End()
	if retries := t.report.Retries; retries != nil {
		span.Set(slog.String("retry_cause", string(retries[len(retries)-1].Cause)))
	}
	if id := tracing.RequestID(ctx); id != "" && t.index > 0 {
		// The choices run side by side, and some engines refuse an id that is in use.
		ctx = tracing.WithRequestID(ctx, fmt.Sprintf("%.*s.%d", tracing.MaxRequestID-len(".127"), id, t.index))
	}
	pass.IsLater = t.index > 0 || t.report.Passes > 1
	t.hasSentBack = t.hasSentBack || pass.Added != nil
	err := t.peers.Backend.Generate(ctx, pass, reply, take)
	span.Set(slog.Int64("input_tokens", reply.Usage.InputTokens), slog.Int64("output_tokens", reply.Usage.OutputTokens))
	if err != nil {
		span.Fail(neutral.AsError(err).Diagnosis.Cause)
	}
	return err
}
