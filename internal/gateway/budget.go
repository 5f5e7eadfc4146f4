package gateway

import (
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

const (
	xargsKey  = "vllm_xargs"
	budgetKey = "logitgate_budget"

	budgetBesideTools = budgetKey + " cannot go with tools, since a call that it closes is not safe to run"
)

var (
	// optionKeys hold the plugin's options: in a request of any API, and in vLLM's own sampling parameters.
	optionKeys = []string{xargsKey, "extra_args"}
	// toolListKeys declare tools in some API.
	toolListKeys = []string{"tools", "functions", "mcp_servers"}
	// dataKeys hold a user's own JSON, in which any key may stand for something else.
	dataKeys = []string{"schema", "json", "guided_json", "json_schema", "metadata"}
)

// checkBudget refuses a token budget beside tools, in the body of any route. A call that the budget closed would
// pass every check, with arguments that the model never meant.
func checkBudget(body *value) error {
	options := findMember(body, func(m jsonvalue.Member) bool { return slices.Contains(optionKeys, m.Name) && setsBudget(m.Value) })
	if options != nil && declaresTools(body) {
		return refuse(pointer(options)+"/"+budgetKey, budgetBesideTools)
	}
	return nil
}

// checkBudgetInText is for a body that is not JSON. A backend may read it all the same, as Python does one with NaN.
func checkBudgetInText(text string) error {
	hasKey := func(key string) bool { return strings.Contains(text, `"`+key+`"`) }
	if hasKey(budgetKey) && slices.ContainsFunc(toolListKeys, hasKey) {
		return refuse("", "the request is not JSON, and "+budgetBesideTools)
	}
	return nil
}

// setsBudget counts any value but a plain 0, since a backend may read it as 1.
func setsBudget(options *value) bool {
	budget := get(options, budgetKey)
	if budget == nil {
		return false
	}
	on, isFlag := flagOf(budget)
	return on || !isFlag || options.Repeats
}

func declaresTools(body *value) bool {
	return findMember(body, func(m jsonvalue.Member) bool { return slices.Contains(toolListKeys, m.Name) && len(m.Value.Items) > 0 }) != nil
}

// findMember searches every depth, since batches, messages and a template's arguments can hold tools and options.
func findMember(v *value, matches func(jsonvalue.Member) bool) *value {
	for _, m := range v.Members {
		if matches(m) {
			return m.Value
		}
		if slices.Contains(dataKeys, m.Name) {
			continue
		}
		if found := findMember(m.Value, matches); found != nil {
			return found
		}
	}
	for _, item := range v.Items {
		if found := findMember(item, matches); found != nil {
			return found
		}
	}
	return nil
}

// isForceClosed reports whether a budget has closed the output of a choice.
func isForceClosed(choice *value) bool { return textOf(get(choice, "stop_reason")) == "force_closed" }

// cutsCall reports whether a budget has closed a reply that may hold a call. The client cannot have asked for
// one, but whatever stands between the gateway and the engine can.
func (t *turn) cutsCall(r *reply) bool {
	return isForceClosed(r.choice) && t.tools != nil && (r.calls != nil || markupAt(r.text, t.markers) >= 0)
}
