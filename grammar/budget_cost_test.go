package grammar

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// A shape is a spec whose endings are long or depend on the output, and an output that a model might write for it.
type shape struct {
	name   string
	spec   Spec
	output string
}

// listOf joins count texts, each of which is the format with one number.
func listOf(count int, format string) string {
	var all []string
	for i := range count {
		all = append(all, fmt.Sprintf(format, 7*i+1))
	}
	return strings.Join(all, ", ")
}

func costlyShapes() []shape {
	schema := func(text string) Spec { return Spec{Kind: JSONSchema, Text: text} }
	const uniqueStrings = `{"type": "array", "items": {"type": "string"}, "uniqueItems": true, "minItems": 30}`
	sentences := "[" + listOf(32, `"%d foxes ran home."`) + "]"
	return []shape{
		{"unique strings", schema(uniqueStrings), sentences},
		{"short unique strings", schema(strings.Replace(uniqueStrings, `"string"`, `"string", "maxLength": 40`, 1)), sentences},
		{"minProperties", schema(`{"type": "object", "minProperties": 50}`), "{" + listOf(52, `"the key %d": "a value"`) + "}"},
		{"unique integers", schema(`{"type": "array", "items": {"type": "integer"}, "uniqueItems": true, "minItems": 100}`), "[" + listOf(100, "%d") + "]"},
		{
			"unique enum", schema(`{"type": "array", "uniqueItems": true, "minItems": 50, "items": {"enum": [` + listOf(200, `"%d red"`) + `]}}`),
			"[" + listOf(50, `"%d red"`) + "]",
		},
		{
			"keys with a pattern", schema(`{"type": "object", "minProperties": 30, "required": ["id_1"], "propertyNames": {"pattern": "^[a-z]+_[0-9]+$"}}`),
			"{" + listOf(31, `"id_%d": 0`) + "}",
		},
		{"minLength", schema(`{"type": "string", "minLength": 2000}`), `"` + listOf(120, "%d foxes ran home") + `"`},
		{
			"grammar", Spec{Kind: GBNF, Text: "root ::= sum \";\"\nsum ::= sum \"+\" term | term\nterm ::= \"(\" sum \")\" | [0-9]+"},
			strings.Repeat("(12+", 40) + "3" + strings.Repeat(")", 40) + ";",
		},
		{
			"tool call", Spec{Kind: Tools, Text: `{"format": "hermes", "tool_choice": "required", "tools": [{"type": "function", "function": {"name": "f",
				"parameters": {"type": "object", "required": ["a"], "properties": {"a": ` + uniqueStrings + `}}}}]}`},
			"<tool_call>\n" + `{"name": "f", "arguments": {"a": ` + sentences + "}}\n</tool_call>",
		},
	}
}

// follow writes a shape's output in a new grammar as a batch would, and calls step around each token. It fails if
// the budget takes one of the output's tokens. A budget of 0 is none.
func (s shape) follow(t testing.TB, c *Compiler, tokens []int32, budget int, step func(meter *Meter, do func())) Matcher {
	t.Helper()
	var meter Meter
	m := mustCompile(t, c, s.spec).Start().Metered(&meter)
	for i, token := range tokens {
		meter.Reset(StepWork)
		step(&meter, func() {
			if i == 0 && budget > 0 {
				m = within(t, m, budget)
			}
			_, err := m.Mask()
			if err == nil {
				m, err = m.Advance(token)
			}
			if err != nil {
				t.Fatalf("at token %d of %d: %v", i, len(tokens), err)
			}
			m.Needed()
		})
	}
	return m.Metered(nil)
}

func (s shape) tokens(t testing.TB, v *vocab.Vocabulary) []int32 {
	t.Helper()
	tokens, err := v.Encode(s.output)
	if err != nil {
		t.Fatal(err)
	}
	return tokens
}

func TestAFarBudgetAddsLittleWork(t *testing.T) { checkWorkOfBudgets(t, testvocab.Small()) }

func TestCorpusFarBudgetsAddLittleWork(t *testing.T) {
	checkWorkOfBudgets(t, testvocab.Corpus(t, "qwen3"))
}

// checkWorkOfBudgets follows each shape far from its limit, and then near it, where no step may pass StepWork.
func checkWorkOfBudgets(t *testing.T, v *vocab.Vocabulary) {
	c := NewCompiler(v, 0)
	for _, s := range costlyShapes() {
		t.Run(s.name, func(t *testing.T) {
			tokens := s.tokens(t, v)
			spent := func(budget int) (mean int, last Matcher) {
				last = s.follow(t, c, tokens, budget, func(meter *Meter, do func()) {
					do()
					mean += meter.Spent()
				})
				return mean / len(tokens), last
			}
			free, _ := spent(0)
			far, last := spent(8000)
			const mostAdded = 5000 // 50 µs
			if far > free+mostAdded || last.ForceClosed() || last.budget.witness != nil {
				t.Errorf("a step takes %d units with a far budget and %d with none; force-closed: %t", far, free, last.ForceClosed())
			}
			near, _ := spent(len(tokens) + 20)
			t.Logf("a step takes %d units with no budget, %d far from the limit and %d near it", free, far, near)
			const mostNear = 400_000 // less than a batch allows a sequence for each token
			if near > mostNear {
				t.Errorf("a step near the limit takes %d units", near)
			}
		})
	}
}

// threadTime returns the processor time of the calling thread, which a busy machine does not add to.
func threadTime(b *testing.B) time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now); err != nil {
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}

// BenchmarkCostlyBudgets times the steps of each shape in a new grammar: with no budget, with 8,000 tokens, and with
// 20 more than the output has.
func BenchmarkCostlyBudgets(b *testing.B) {
	v := testvocab.Corpus(b, "qwen3")
	c := NewCompiler(v, 0)
	for _, s := range costlyShapes() {
		tokens := s.tokens(b, v)
		for i, budget := range []int{0, 8000, len(tokens) + 20} {
			b.Run(s.name+"/"+[]string{"none", "far", "near"}[i], func(b *testing.B) {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				var total, most time.Duration
				for b.Loop() {
					s.follow(b, c, tokens, budget, func(_ *Meter, do func()) {
						before := threadTime(b)
						do()
						took := threadTime(b) - before
						total += took
						most = max(most, took)
					})
				}
				b.ReportMetric(float64(total.Microseconds())/float64(b.N*len(tokens)), "µs/token")
				b.ReportMetric(float64(most.Microseconds()), "max-µs")
			})
		}
	}
}
