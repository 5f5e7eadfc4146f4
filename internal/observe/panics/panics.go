// Package panics logs a recovered panic without the users' text that it may carry.
package panics

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
)

// maxFrames reaches from a panic to its cause, and keeps a deep recursion's record short.
const maxFrames = 48

// Log records a panic, from the deferred function that recovered it. A panic's value may quote a spec or an output,
// so only the runtime's own messages are kept, and the stack has none of the arguments that debug.Stack prints.
func Log(message string, cause any, attrs ...any) {
	LogContext(context.Background(), message, cause, attrs...)
}

// LogContext is Log for a panic in the work on one request.
func LogContext(ctx context.Context, message string, cause any, attrs ...any) {
	description := fmt.Sprintf("a value of type %T", cause)
	if err, ok := cause.(runtime.Error); ok {
		description = err.Error()
	}
	callers := make([]uintptr, maxFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	var stack []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		stack = append(stack, fmt.Sprintf("%s:%d", frame.Function, frame.Line))
	}
	slog.ErrorContext(ctx, message, append(attrs, "cause", description, "stack", stack)...)
}
