package gateway

import (
	"io"
	"maps"
	"strings"

	"golang.org/x/sync/errgroup"
)

// concurrentTurns keeps one request with many choices from filling the backend's batch.
const concurrentTurns = 16

// complete answers a request that has tools or a schema. Each choice has its own passes and retries, so the
// backend is asked for one at a time.
func (x *exchange) complete(q *request) error {
	var out *stream
	if q.stream {
		out = &stream{w: x.w, choices: q.choices}
	}
	turns := make([]*turn, q.choices)
	group, ctx := errgroup.WithContext(x.r.Context())
	group.SetLimit(concurrentTurns)
	for i := range turns {
		turns[i] = &turn{exchange: x, request: q, index: i, out: out, streamed: map[string]*strings.Builder{}}
		group.Go(func() error { return turns[i].run(ctx) })
	}
	err := group.Wait()

	total := report{Outcome: ok, Mode: x.mode, Notes: q.specNotes}
	var usage *value
	for _, t := range turns {
		total.add(t.report)
		usage = sum(usage, t.usage)
	}
	if err != nil {
		f := faultOf(err)
		total.Outcome = f.outcome
		total.Repairs = nil
		f.report = with(marshal(total), "usage", usage)
		if out == nil || !out.begun() {
			return f
		}
		out.send(f.json())
	} else if out != nil {
		out.finish(turns, usage, marshal(total))
	} else {
		x.writeCompletion(turns, usage, marshal(total))
	}
	x.outcome = total.Outcome
	return nil
}

func (x *exchange) writeCompletion(turns []*turn, usage, report *value) {
	choices := array()
	for _, t := range turns {
		choices.Items = append(choices.Items, t.finalChoice("message"))
	}
	first := turns[0].result
	maps.Copy(x.w.Header(), first.header)
	x.w.Header().Set("Content-Type", "application/json")
	body := overlay(first.envelope, object("object", "chat.completion", "choices", choices, "usage", usage, ownKey, report))
	_, _ = io.WriteString(x.w, compact(body)) // a client that has left needs no answer
}

func (t *turn) finalChoice(member string) *value {
	finish := t.result.finish
	if t.legacy && finish == "tool_calls" {
		finish = "function_call"
	}
	choice := object("index", number(int64(t.index)), member, t.finalMessage(), "logprobs", null, "finish_reason", finish)
	return overlay(choice, t.result.choice)
}

// finalMessage returns what the client has not been sent of the choice's message.
func (t *turn) finalMessage() *value {
	r := t.result
	m := object()
	if !t.stream {
		m = object("role", "assistant", "content", null, "refusal", null)
	}
	for _, key := range reasoningKeys {
		if rest := continuation(t.streamedText(key), t.heldReasoning(key)); rest != "" {
			m = with(m, key, quoted(rest))
		}
	}
	if rest := t.unsentContent(); rest != "" || !t.stream && r.calls == nil && r.refusal.Len() == 0 {
		m = with(m, "content", quoted(rest))
	}
	if r.refusal.Len() > 0 {
		m = with(m, "refusal", quoted(r.refusal.String()))
	}
	if r.calls != nil && t.legacy {
		m = with(m, "function_call", get(r.calls[0].json(), "function"))
	} else if r.calls != nil {
		calls := array()
		for i, c := range r.calls {
			written := c.json()
			if t.stream {
				written = overlay(object("index", number(int64(i))), written)
			}
			calls.Items = append(calls.Items, written)
		}
		m = with(m, "tool_calls", calls)
	}
	return overlay(m, r.message)
}
