package policy

import (
	"math"
	"strconv"
	"time"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
)

// maxExactDouble is where doubles stop having fractions.
const maxExactDouble = 1 << 52

// variables returns what an expression can refer to.
func variables(v *jsonvalue.Value, name string, now time.Time) map[string]any {
	return map[string]any{"value": celValue(v), "name": name, "now": now.UTC()}
}

// celValue converts a JSON value for CEL.
func celValue(v *jsonvalue.Value) ref.Val {
	switch v.Kind {
	case jsonvalue.Null:
		return types.NullValue
	case jsonvalue.Number:
		return celNumber(v.Text)
	case jsonvalue.String:
		return types.String(v.Text)
	case jsonvalue.Array:
		items := make([]ref.Val, len(v.Items))
		for i, item := range v.Items {
			items[i] = celValue(item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case jsonvalue.Object:
		members := make(map[ref.Val]ref.Val, len(v.Members))
		for _, member := range v.Members {
			members[types.String(member.Name)] = celValue(member.Value)
		}
		return object{types.NewRefValMap(types.DefaultTypeAdapter, members), spellingsOf(v)}
	}
	return types.Bool(v.Kind == jsonvalue.True)
}

// celNumber goes by a number's value and not its spelling, and keeps integers of 64 bits exact.
func celNumber(text string) ref.Val {
	exact, _ := decimal.Parse(text) // validate.Parse has checked it
	if n, ok := exact.Int64(); ok {
		return types.Int(n)
	}
	if n, err := strconv.ParseUint(exact.String(), 10, 64); err == nil {
		return types.Uint(n)
	}
	f, _ := strconv.ParseFloat(text, 64)
	if f == math.Trunc(f) && math.Abs(f) < maxExactDouble {
		// Rounding would take 100.00000000000000001 back within a limit of 100.
		f = math.Nextafter(f, math.Inf(exact.Cmp(decimal.FromInt(int64(f)))))
	}
	return types.Double(f)
}

// oneKindOfNumber gives arithmetic JSON's numbers. In plain CEL, price * 1.1 would fail for a price of 3, and
// total / 2 would round down for a total of 3.
func oneKindOfNumber(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || arithmetic[call.Function()] == nil {
		return step, nil
	}
	operator := call.Function()
	return interpreter.NewCall(call.ID(), operator, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		a, b := args[0], args[1]
		if needsDoubles(operator, a, b) {
			a = a.ConvertToType(types.DoubleType)
			b = b.ConvertToType(types.DoubleType)
		}
		if operator == operators.Divide && b.Equal(types.IntZero) == types.True {
			return types.NewErr("division by zero")
		}
		return arithmetic[operator](a, b)
	}), nil
}

// needsDoubles reports whether two operands are numbers of different types, or their quotient has a fraction.
func needsDoubles(operator string, a, b ref.Val) bool {
	if !isNumber(a) || !isNumber(b) {
		return false
	}
	return a.Type() != b.Type() || operator == operators.Divide && !divides(b, a)
}

var arithmetic = map[string]func(a, b ref.Val) ref.Val{
	operators.Add:      operation(traits.Adder.Add),
	operators.Subtract: operation(traits.Subtractor.Subtract),
	operators.Multiply: operation(traits.Multiplier.Multiply),
	operators.Divide:   operation(traits.Divider.Divide),
}

// operation turns the method of one of CEL's traits into a function of any two values.
func operation[Trait any](method func(Trait, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if operand, ok := a.(Trait); ok {
			return method(operand, b)
		}
		return types.MaybeNoSuchOverloadErr(a)
	}
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.UintType || v.Type() == types.DoubleType
}

func divides(divisor, n ref.Val) bool {
	return operation(traits.Modder.Modulo)(n, divisor).Equal(types.IntZero) == types.True
}
