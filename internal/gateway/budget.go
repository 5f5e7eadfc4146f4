package gateway

import "slices"

const (
	budgetKey   = "logitgate_budget"
	forceClosed = "force_closed"
)

// checkBudget refuses a token budget beside tools. A call that the budget closed would pass every check,
// with arguments that the model never meant.
func checkBudget(body *value) error {
	xargs := get(body, "vllm_xargs")
	hasTools := slices.ContainsFunc([]string{"tools", "functions"}, func(key string) bool { return len(itemsOf(get(body, key))) > 0 })
	if !hasTools {
		return nil
	} else if err := unambiguous(xargs, budgetKey); err != nil {
		return err
	}
	budget := get(xargs, budgetKey)
	if n, isInteger := integerOf(budget); budget != nil && (!isInteger || n != 0) {
		return refuse(pointer(budget), "%s cannot go with tools, since a call that it closes is not safe to run", budgetKey)
	}
	return nil
}

// cutsCall reports whether a budget has closed a reply that may hold a call. The client cannot have asked for
// one, but whatever stands between the gateway and the engine can.
func (t *turn) cutsCall(r *reply) bool {
	return textOf(get(r.choice, "stop_reason")) == forceClosed && t.tools != nil && (r.calls != nil || markupAt(r.text) >= 0)
}
