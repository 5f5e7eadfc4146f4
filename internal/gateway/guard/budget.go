package guard

import (
	"slices"
	"strconv"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

const (
	budgetKey         = "logitgate_budget"
	budgetBesideTools = budgetKey + " cannot go with tools, since a call that it closes is not safe to run"
)

var (
	// optionKeys hold the plugin's options: in a request of any API, and in vLLM's own sampling parameters.
	optionKeys = []string{"vllm_xargs", "extra_args"}
	// toolListKeys declare tools in some API.
	toolListKeys = []string{"tools", "functions", "mcp_servers"}
	// dataKeys hold a user's own JSON, in which any key may stand for something else.
	dataKeys = []string{"schema", "json", "guided_json", "json_schema", "metadata"}
)

// CheckBudget refuses a token budget beside tools. A call that the budget closed would pass every check, with
// arguments that the model never meant.
func CheckBudget(body *jsonvalue.Value) error {
	options := findMember(body, func(m jsonvalue.Member) bool {
		return slices.Contains(optionKeys, m.Name) && setsBudget(m.Value)
	})
	if options != nil && DeclaresTools(body) {
		return neutral.Refuse(neutral.Pointer(options)+"/"+budgetKey, budgetBesideTools)
	}
	return nil
}

// CheckBudgetInText is for a body that is not JSON. A backend may read it all the same, as Python does one with NaN.
func CheckBudgetInText(text string) error {
	hasKey := func(key string) bool { return strings.Contains(text, `"`+key+`"`) }
	if hasKey(budgetKey) && slices.ContainsFunc(toolListKeys, hasKey) {
		return neutral.Refuse("", "the request is not JSON, and "+budgetBesideTools)
	}
	return nil
}

// setsBudget counts any value but a plain 0, since a backend may read it as 1.
func setsBudget(options *jsonvalue.Value) bool {
	budget := options.At(budgetKey)
	if budget == nil {
		return false
	}
	on, isFlag := ReadFlag(budget)
	return on || !isFlag || options.Repeats
}

// ReadFlag reads an option of the plugin, which is 0 or 1 in any spelling that Python takes for equal.
func ReadFlag(v *jsonvalue.Value) (on, isFlag bool) {
	switch v.Kind {
	case jsonvalue.True, jsonvalue.False:
		return v.Kind == jsonvalue.True, true
	case jsonvalue.Number:
		n, _ := strconv.ParseFloat(v.Text, 64)
		return n == 1, n == 0 || n == 1
	}
	return false, false
}

// DeclaresTools reports whether a body has a list of tools at any depth.
func DeclaresTools(body *jsonvalue.Value) bool {
	list := findMember(body, func(m jsonvalue.Member) bool {
		return slices.Contains(toolListKeys, m.Name) && len(m.Value.Items) > 0
	})
	return list != nil
}

// findMember searches every depth, since batches, messages and a template's arguments can hold tools and options.
func findMember(v *jsonvalue.Value, matches func(jsonvalue.Member) bool) *jsonvalue.Value {
	for _, member := range v.Members {
		if matches(member) {
			return member.Value
		}
		if slices.Contains(dataKeys, member.Name) {
			continue
		}
		if found := findMember(member.Value, matches); found != nil {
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
