package gateway

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/spec/jsonvalue"
)

// secret is in every value that fails a rule, and in nothing else. No id or time can hold it by chance.
const secret = "98765432109"

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomRequest returns the members of a chat request whose tool query has rules.
func randomRequest(random *rand.Rand) string {
	return pick(random, tools, both) +
		pick(random, "", "", `,"tool_choice":"required"`, `,"tool_choice":"none"`, `,"parallel_tool_calls":false`,
			`,"tool_choice":{"type":"function","function":{"name":"query"}}`) +
		inMode(pick(random, "strict", "think-first", "draft-first", "soft", "off"))
}

// randomReply returns what a careless model and a careless engine could make. A failing call can be in any place but
// plain prose, which is not a call.
func randomReply(random *rand.Rand) line {
	const arguments = `{"days":` + secret + `}`
	const object = `{"name": "query", "arguments": ` + arguments + `}`
	l := line{
		text: pick(random, "", "", "Let me look.", one, one, "<tool_call>"+object+"</tool_call>", "So: <tool_call>"+object,
			object, "```json\n"+object+"\n```", "[query(days="+secret+")]", "<function=query>"+arguments),
		reasoning: pick(random, "", "I will call query with "+arguments),
		refusal:   pick(random, "", "", "", "", "", "", "", "I will not call query with "+arguments),
		finish:    pick(random, "", "", "", "", "", "", "stop", "length", "content_filter", "error"),
	}
	for range pick(random, 0, 1, 1, 2, 3) {
		l.calls = append(l.calls, pick(random, week, week, week, "ping {}", "query "+arguments, "query "+arguments,
			`query {"days":-`+secret+`}`, `query {"span":`+secret+`}`, `query {"days":`+secret+`,"days":7}`,
			"query "+quoted(arguments).Compact(), `query {"days":`+secret, "Query "+arguments))
	}
	if random.IntN(4) > 0 {
		l.text = pick(random, "", l.text)
	}
	if random.IntN(4) > 0 {
		return l
	}
	// Engines have members of their own that spell the model's tokens.
	const tokens = `[{"token":"` + secret + `","logprob":-1,"top_logprobs":[{"token":"` + secret + `"}]}]`
	return whole(`"message":{"tool_calls":[{"function":{"name":"query","arguments":` + pick(random, `{"days":7}`, arguments) + `}}],` +
		`"reasoning_content":"` + secret + `","reasoning_details":` + tokens + `},"logprobs":{"content":` + tokens + `},"token_ids":[` + secret + `]`)
}

func TestNoCallThatFailsARuleReachesTheClient(t *testing.T) {
	const mostPasses = 12
	seeds := uint64(400)
	if testing.Short() {
		seeds = 100
	}
	for _, api := range dialects {
		eachWay(t, api.name, func(t *testing.T, stream bool) {
			rigs := []*rig{start(t, ruled), start(t, setUp{policy: rules, format: "hermes"}), start(t, setUp{policy: rules, inline: true})}
			seen := map[string]int{}
			for seed := range seeds {
				random := rand.New(rand.NewPCG(seed, 0))
				r, members := pick(random, rigs...), randomRequest(random)
				script := make([]line, mostPasses)
				for i := range script {
					script[i] = randomReply(random)
				}
				r.rewind(script)

				got := r.ask(api, members, stream)
				if strings.Contains(allThatIsSaid(got), secret) {
					t.Fatalf("seed %d: a value that fails a rule is in %s", seed, got.wire)
				}
				for _, call := range got.calls {
					same(t, fmt.Sprint("seed ", seed, " lets through ", call), slices.Contains([]string{week, "ping {}"}, call), true)
				}
				seen[got.report.GetText("outcome")]++
				if got.calls != nil && strings.Contains(got.wire, `"cause":"rule_failed"`) {
					seen["a call after a failed rule"]++
				}
			}
			for _, kind := range []string{"ok", "rule_failed", "invalid", "truncated", "refusal", "a call after a failed rule"} {
				same(t, "some request ends in "+kind, seen[kind] > 0, true)
			}
		})
	}
}

// rewind gives a rig a new script.
func (r *rig) rewind(script []line) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.script = script
	r.bodies = nil
}

// allThatIsSaid returns a response's headers and body, and the strings under each key joined, since a stream can cut a
// value anywhere.
func allThatIsSaid(got result) string {
	joined := map[string]string{}
	for text := range strings.Lines(got.wire) {
		part, _ := jsonvalue.Parse(strings.TrimPrefix(text, "data: "))
		for v := range part.All() {
			for _, member := range v.Members {
				joined[member.Name] += member.Value.AsString()
			}
		}
	}
	return fmt.Sprint(got.Header, got.wire, joined)
}
