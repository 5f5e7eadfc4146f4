package passes

import (
	"cmp"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// A failure is one reason why an attempt was not accepted: what the client is told, and what only the turn needs.
type failure struct {
	neutral.Failure
	call       *neutral.Call // nil if it is about the whole attempt
	maxRetries int           // how many the turn may have in all
	detail     string        // what the model is told, if that could quote a value which the client must not see

	wanted *jsonvalue.Value // in place of an overruled argument, if that is known
}

// failures are those of one attempt.
type failures []failure

// allowRetry reports whether every failure permits a turn's nth retry.
func (failed failures) allowRetry(n int) bool {
	return !slices.ContainsFunc(failed, func(f failure) bool { return f.maxRetries < n })
}

// cause returns the outcome that stands for them all.
func (failed failures) cause() neutral.Outcome {
	if slices.ContainsFunc(failed, func(f failure) bool { return f.Cause == neutral.TooCostly }) {
		return neutral.TooCostly
	}
	if failed.rules() != nil {
		return neutral.RuleFailed
	}
	return failed[0].Cause
}

// rules returns the name of each rule that failed, once.
func (failed failures) rules() (names []string) {
	for _, f := range failed {
		if f.Cause == neutral.RuleFailed && !slices.Contains(names, f.Rule) {
			names = append(names, f.Rule)
		}
	}
	return names
}

// overruled returns the arguments that were overruled.
func (failed failures) overruled() (arguments []neutral.Argument) {
	for _, f := range failed {
		if f.Cause == neutral.Overruled {
			arguments = append(arguments, neutral.Argument{Tool: f.Tool, Pointer: f.Pointer})
		}
	}
	return arguments
}

// of returns those that concern a call.
func (failed failures) of(call *neutral.Call) failures {
	return slices.DeleteFunc(slices.Clone(failed), func(f failure) bool { return f.call != nil && f.call != call })
}

func (failed failures) forClient() string {
	return failed.lines(func(f failure) string { return f.Message })
}

func (failed failures) forModel() string {
	return failed.lines(func(f failure) string { return cmp.Or(f.detail, f.Message) })
}

func (failed failures) lines(message func(failure) string) string {
	lines := make([]string, len(failed))
	for i, f := range failed {
		lines[i] = validate.Problem{Pointer: f.Pointer, Message: message(f)}.String()
	}
	return strings.Join(lines, "\n")
}
