package policy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
)

const (
	// maxCost is Kubernetes' bound on one expression: about a tenth of a second.
	maxCost = 1_000_000
	// expressionTime is for all the expressions on one value. It stops what the cost counts too low.
	expressionTime = 2 * time.Second
)

// environment is what an expression can use. The libraries' versions are fixed, so that a stored policy keeps its
// meaning.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("value", cel.DynType),
		cel.Variable("name", cel.StringType),
		cel.Variable("now", cel.TimestampType),
		cel.Function("daysBetween",
			cel.Overload("days_between", []*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.BinaryBinding(daysBetween))),
		cel.Function("pathWithin",
			cel.Overload("path_within", []*cel.Type{cel.StringType, cel.StringType}, cel.BoolType, cel.BinaryBinding(pathWithin))),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		cel.EnableErrorOnBadPresenceTest(true), // or has() would find no key in arguments that come as a string
		ext.Strings(ext.StringsVersion(5)),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)
})

// An expressionError says why an expression does not compile.
type expressionError struct {
	line    int // of the expression, from 1
	message string
}

func compileExpression(source string) (cel.Program, *expressionError) {
	env, err := environment()
	if err != nil {
		return nil, &expressionError{1, err.Error()}
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, &expressionError{max(first.Location.Line(), 1), first.Message}
	}
	result := ast.OutputType()
	if result.IsExactType(cel.DynType) {
		return nil, &expressionError{1, "the expression may not give true or false; for a flag, write == true after it"}
	}
	if !result.IsExactType(cel.BoolType) {
		return nil, &expressionError{1, fmt.Sprintf("the expression gives %s, and must give true or false", result)}
	}
	program, err := env.Program(ast, cel.CostLimit(maxCost), cel.InterruptCheckFrequency(1), cel.CustomDecoratorV2(oneKindOfNumber))
	if err != nil {
		return nil, &expressionError{1, err.Error()}
	}
	return program, nil
}

// checkExpressions evaluates them all, so that the model can mend every failure in one retry.
func (e *Entry) checkExpressions(ctx context.Context, variables map[string]any) (failures Failures) {
	ctx, cancel := context.WithTimeout(ctx, expressionTime)
	defer cancel()
	for _, r := range e.rules {
		if r.program == nil {
			continue
		}
		if failure := r.checkExpression(ctx, variables); failure != nil {
			failures = append(failures, *failure)
		}
	}
	return failures
}

// checkExpression returns nil if the value passes.
func (r *rule) checkExpression(ctx context.Context, variables map[string]any) *Failure {
	return r.traced(ctx, func(ctx context.Context) *Failure {
		switch passed, err := evaluate(ctx, r.program, variables); {
		case err != nil:
			return new(r.unevaluated(err))
		case !passed:
			return new(r.failure())
		}
		return nil
	})
}

var (
	errTime = errors.New("it ran out of time")
	errCost = errors.New("it passed the cost limit")
)

// unevaluated returns the failure of an expression that gave an error.
func (r *rule) unevaluated(err error) Failure {
	f := r.undecided(err.Error())
	if errors.Is(err, errTime) || errors.Is(err, errCost) {
		f.TooCostly = true
		f.Retry = false
		f.Redacted = f.Message // the cause quotes nothing
	}
	return f
}

func evaluate(ctx context.Context, program cel.Program, variables map[string]any) (bool, error) {
	if ctx.Err() != nil {
		return false, errTime
	}
	result, _, err := program.ContextEval(ctx, variables)
	cancelled, isCancelled := errors.AsType[interpreter.EvalCancelledError](err)
	if isCancelled && cancelled.Cause == interpreter.CostLimitExceeded {
		return false, errCost
	}
	if err != nil && ctx.Err() != nil {
		return false, errTime
	}
	return result == types.True, err
}
