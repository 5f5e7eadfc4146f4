package gateway

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/responses"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/chatclient"
)

var responsesDialect = dialect{"responses", responses.Path, writeResponses, readResponses}

func writeResponses(chat *value) *value {
	body := object()
	for _, member := range chat.Members {
		name, written := member.Name, member.Value
		switch name {
		case "messages":
			name = "input"
		case "max_tokens", "max_completion_tokens":
			name = "max_output_tokens"
		case "tools":
			written = flatList(written, "function")
		case "tool_choice":
			written = flat(flat(written, "function"), "allowed_tools")
			if list := written.At("tools"); list != nil {
				written = written.With("tools", flatList(list, "function"))
			}
		case "response_format":
			name = "text"
			written = object("format", flat(written, "json_schema"))
		case "n", "functions", "function_call", "grammar":
			return nil
		}
		body.Set(name, written)
	}
	// Chat leaves these unchecked.
	if text := body.Compact(); strings.Contains(text, `"custom":`) || strings.Contains(text, "structural_tag") {
		return nil
	}
	return body
}

// flat turns {"type": kind, kind: {…}} into {"type": kind, …}.
func flat(v *value, kind string) *value {
	if v.At(kind) == nil {
		return v
	}
	return object("type", kind).WithAll(v.Without(kind)).WithAll(v.At(kind))
}

func flatList(list *value, kind string) *value {
	flattened := array()
	for _, item := range list.Items {
		flattened.Items = append(flattened.Items, flat(item, kind))
	}
	return flattened
}

func readResponses(r *rig, response *http.Response) result {
	r.Helper()
	wire, err := io.ReadAll(response.Body)
	if err != nil {
		r.Fatal(err)
	}
	got := result{Response: response, wire: string(wire)}
	body, _ := jsonvalue.Parse(got.wire) // the backend's error may be anything
	got.problem = body.At("error")
	if chatclient.IsStream(response) {
		body = followEvents(r, &got)
	}
	got.report = cmp.Or(body.At(neutral.OwnKey), got.problem.At(neutral.OwnKey))
	got.usage = body.At("usage")
	got.tokens = tokensOf(got.usage, "input_tokens", "output_tokens")

	for _, item := range body.At("output").AsItems() {
		switch kind := item.GetText("type"); kind {
		case "function_call", "custom_tool_call":
			got.calls = append(got.calls, item.GetText("name")+" "+textOfItem(item))
		case "reasoning":
			got.reasoning += textOfItem(item)
		default:
			part := item.At("content").Items[0]
			got.text += part.GetText("text")
			got.refusal += part.GetText("refusal")
		}
	}
	got.finish = map[string]string{"max_output_tokens": "length", "content_filter": "content_filter"}[body.At("incomplete_details").GetText("reason")]
	same(r.T, "incomplete", body.GetText("status") == "incomplete", got.finish != "")
	if body.GetText("status") == "completed" {
		got.finish = map[bool]string{false: "stop", true: "tool_calls"}[got.calls != nil]
	}
	return got
}

func textOfItem(item *value) (text string) {
	for _, part := range item.At("content").AsItems() {
		text += part.GetText("text") + part.GetText("refusal")
	}
	return text + item.GetText("arguments") + item.GetText("input")
}

// followEvents returns the last response of a stream, once it has seen that the events before build just that.
func followEvents(r *rig, got *result) *value {
	t := r.T
	var (
		names, texts []string // for each item: its events without repeats, and its deltas joined
		items        []*value
		last         *value
		outer        string // the events that belong to no item
	)
	for i, text := range strings.Split(strings.TrimSuffix(got.wire, "\n\n"), "\n\n") {
		name, data, _ := strings.Cut(strings.TrimPrefix(text, "event: "), "\ndata: ")
		e := constant(data)
		got.parts = append(got.parts, e)
		same(t, "type", e.GetText("type"), name)
		same(t, "sequence number", e.At("sequence_number").Text, fmt.Sprint(i))
		name = strings.TrimPrefix(name, "response.") + " "

		index, isOfItem := e.At("output_index").AsInteger()
		if !isOfItem {
			outer += name
			got.problem = cmp.Or(e.At("error"), got.problem)
			if response := e.At("response"); response != nil {
				same(t, "id", response.GetText("id"), cmp.Or(last, response).GetText("id"))
				last = response
			}
			continue
		}
		same(t, "the events around an item's", outer, "created in_progress ")
		if name == "output_item.added " {
			same(t, "a new index", int(index), len(items))
			same(t, "a new item's text", textOfItem(e.At("item")), "")
			items = append(items, e.At("item"))
			names = append(names, "")
			texts = append(texts, "")
		}
		same(t, "item id", cmp.Or(e.At("item_id"), e.At("item", "id")).AsString(), items[index].GetText("id"))
		items[index] = cmp.Or(e.At("item"), items[index])
		texts[index] += e.GetText("delta")
		if whole := cmp.Or(e.At("text"), e.At("refusal"), e.At("arguments"), e.At("input")); whole != nil {
			same(t, "the text of "+name, whole.Text, texts[index])
		}
		if !strings.HasSuffix(name, ".delta ") || !strings.HasSuffix(names[index], name) {
			names[index] += name
		}
	}

	for i, item := range items {
		same(t, "the deltas", texts[i], textOfItem(item))
		same(t, "the events of an item", names[i], eventsOfItem(item))
	}
	same(t, "the output", last.At("output").Compact(), array(items...).Compact())
	ending := last.GetText("status")
	got.ended = ending != "failed"
	if !got.ended {
		ending = "error failed"
	}
	same(t, "the events of the response", outer, "created in_progress "+ending+" ")
	return last
}

func eventsOfItem(item *value) string {
	kind := map[string]string{"function_call": "function_call_arguments", "custom_tool_call": "custom_tool_call_input"}[item.GetText("type")]
	if kind != "" {
		return "output_item.added " + kind + ".delta " + kind + ".done output_item.done "
	}
	kind = item.At("content").Items[0].GetText("type")
	delta := kind + ".delta "
	if textOfItem(item) == "" {
		delta = ""
	}
	return "output_item.added content_part.added " + delta + kind + ".done content_part.done output_item.done "
}
