package gateway

import "fmt"

// functionsAsTools returns the body of a request with the older functions, for passes that declare them as tools.
// vLLM ignores functions, and chat templates know only tool calls. The older form has one call to a message.
func (q *request) functionsAsTools() *value {
	messages := array()
	var lastID string
	for i, m := range itemsOf(get(q.body, "messages")) {
		if made := get(m, "function_call"); made != nil {
			lastID = fmt.Sprintf("call%05d", i) // Mistral's templates take only nine letters and digits
			asTool := object("id", lastID, "type", "function", "function", made)
			m = with(without(m, "function_call"), "tool_calls", array(asTool))
		} else if textOf(get(m, "role")) == "function" {
			m = overlay(m, object("role", "tool", "tool_call_id", lastID))
		}
		messages.Items = append(messages.Items, m)
	}
	return overlay(without(q.body, "functions"), object("messages", messages, "parallel_tool_calls", no))
}
