package gateway

import "slices"

const budgetKey = "logitgate_budget"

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
