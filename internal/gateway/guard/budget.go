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
	// optionKeys hold the plugin's options: in a request to vLLM, in its sampling parameters, and in SGLang.
	optionKeys = []string{"vllm_xargs", "extra_args", "custom_params"}
	// toolListKeys declare tools in some API.
	toolListKeys = []string{"tools", "functions", "mcp_servers"}
	// dataKeys hold a user's own JSON, in which any key may stand for something else.
	dataKeys = []string{"schema", "json", "guided_json", "json_schema", "metadata"}
)

// CheckBudget refuses a token budget beside tools. A call that the budget closed would pass every check, with
// arguments that the model never meant.
func CheckBudget(text string) error {
	if !strings.Contains(text, budgetKey) && !strings.Contains(text, `\u`) {
		return nil // the key has no other spelling, and this is far quicker than a walk
	}
	at, err := findMember(text, dataKeys, func(c *jsonvalue.Cursor) bool {
		return c.Name(0) == budgetKey && slices.Contains(optionKeys, c.Name(1)) && setsBudget(c.Small())
	})
	if err != nil {
		return checkBudgetInText(text)
	}
	if at != "" && declaresTools(text) {
		return neutral.Refuse(at, budgetBesideTools)
	}
	return nil
}

// checkBudgetInText is for a body that is not JSON. A backend may read it all the same, as Python does one with NaN.
func checkBudgetInText(text string) error {
	hasKey := func(key string) bool { return strings.Contains(text, `"`+key+`"`) }
	if hasKey(budgetKey) && slices.ContainsFunc(toolListKeys, hasKey) {
		return neutral.Refuse("", "the request is not JSON, and "+budgetBesideTools)
	}
	return nil
}

// setsBudget counts any value but a plain 0, since a backend may read it as 1.
func setsBudget(budget *jsonvalue.Value) bool {
	if budget == nil {
		return true
	}
	on, isFlag := ReadFlag(budget)
	return on || !isFlag && budget.Kind != jsonvalue.Null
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

// declaresTools reports whether a body has a list of tools at any depth.
func declaresTools(text string) bool {
	at, _ := findMember(text, dataKeys, func(c *jsonvalue.Cursor) bool {
		return c.Kind() == jsonvalue.Array && slices.Contains(toolListKeys, c.Name(0)) && Constrains("", c.Small())
	})
	return at != ""
}
