package grammar

import (
	"context"
	"errors"
	"fmt"

	"logitgate/grammar/internal/store/work"
)

const (
	// MaxCompileWork is the most work that one spec may take, from reading its text to having its grammar. Work is
	// counted, not timed, so a busy machine refuses nothing more. This much takes up to about 4 s of one core.
	MaxCompileWork = 16_000_000
	// BytesPerCompileWork is about the most memory that a compile holds for each unit of its work.
	BytesPerCompileWork = work.BytesPerUnit
)

// A CompileTrace follows the work of the calls of ParseContext and CompileContext that have it in their context.
// Its functions get the work of one spec so far: a compile counts on from where its parse ended. Either may be nil.
type CompileTrace struct {
	// Admit is called every few milliseconds, with the total that the call is about to reach. If it returns an
	// error, the call stops and returns that.
	Admit func(work int64) error
	// Done is called when a call ends, also if it fails.
	Done func(work int64)
}

type traceKey struct{}

// WithCompileTrace returns a context that has the trace, in place of any earlier one.
func WithCompileTrace(ctx context.Context, trace CompileTrace) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

func traceOf(ctx context.Context) CompileTrace {
	trace, _ := ctx.Value(traceKey{}).(CompileTrace)
	return trace
}

// admit asks a context and its trace whether the work may reach a total.
func admit(ctx context.Context, total int64) error {
	ask := traceOf(ctx).Admit
	if ask == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return ask(total)
}

// counted runs one stage of a spec, which has cost spent so far. It returns the stage's own error as an *Error,
// and that of the context or its trace as it is.
func counted(ctx context.Context, spent int64, stage func(*work.Compile) error) (err error) {
	meter := work.NewCompile(spent, func(total int64) error {
		if total > MaxCompileWork {
			return &Error{Cause: TooLarge, Message: fmt.Sprintf("the spec takes more than %d steps to compile", MaxCompileWork)}
		}
		return admit(ctx, total)
	})
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case work.Stopped:
			err = failure.Err
		default:
			panic(failure)
		}
		if done := traceOf(ctx).Done; done != nil {
			done(meter.Spent())
		}
	}()
	meter.Spend(1) // so that nothing is done for a caller that has left
	if err := stage(meter); err != nil {
		return publicError(err)
	}
	return nil
}

// explained adds what the source's notes say to a refusal. Any other error comes back as it is.
func (s *Source) explained(err error) error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return withLikelyCause(refused, s.notes)
	}
	return err
}
