package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/rules/validate"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
)

// maxLoggedPointer keeps a spec's long keys out of the log.
const maxLoggedPointer = 300

func (s *service) Compile(ctx context.Context, request *pb.CompileRequest) (*pb.CompileResponse, error) {
	began := time.Now()
	spec, err := wire.DecodeSpec(request.Spec)
	if err != nil {
		return nil, err
	}
	served, err := s.Vocabularies.Use(request.Vocabulary)
	if err != nil {
		return nil, vocabularyStatus(err)
	}
	defer s.Vocabularies.Release(served)
	ctx = tracing.With(ctx, slog.String("kind", kindLabels[spec.Kind]))
	ctx, span := tracing.StartServing(ctx, "compile")
	defer span.End()
	compile := served.Grammars.CompileContext
	if request.Pin {
		compile = served.Grammars.PinContext
	}
	entry, err := compile(ctx, spec)
	s.metrics.seconds[spec.Kind].Observe(time.Since(began).Seconds())
	if refusal, ok := errors.AsType[*grammar.Error](err); ok {
		encoded := wire.EncodeRefusal(refusal)
		s.metrics.refusals[encoded.Cause].Inc()
		tellRefusal(ctx, span, refusal)
		return &pb.CompileResponse{Refusal: encoded}, nil
	}
	if err != nil {
		span.Fail("the compile was stopped")
		slog.InfoContext(ctx, "a compile was stopped", "cause", err)
	}
	if errors.Is(err, grammarcache.ErrPinBudget) {
		return nil, limits.Pins.Exceeded("%v", err)
	}
	if err != nil {
		return nil, err // of a limit or of the context
	}

	span.Set(slog.String("grammar", entry.ID))
	slog.DebugContext(ctx, "a spec was compiled", "grammar", entry.ID, "took", time.Since(began))
	response := &pb.CompileResponse{GrammarId: entry.ID}
	for _, note := range entry.Notes {
		response.Notes = append(response.Notes, &pb.Note{Pointer: wire.Text(note.Pointer), Message: wire.Text(note.Message)})
	}
	return response, nil
}

// tellRefusal leaves out the refusal's message, which may quote a text that an application has put in its spec.
func tellRefusal(ctx context.Context, span tracing.Span, refusal *grammar.Error) {
	attrs := []slog.Attr{slog.String("cause", refusal.Cause.String())}
	if refusal.Line > 0 {
		attrs = append(attrs, slog.Int("line", refusal.Line), slog.Int("column", refusal.Column))
	} else {
		attrs = append(attrs, slog.String("pointer", validate.Shorten(refusal.Pointer, maxLoggedPointer)))
	}
	span.Set(attrs...)
	span.Fail("the spec was refused")
	slog.LogAttrs(ctx, slog.LevelInfo, "a spec was refused", attrs...)
}
