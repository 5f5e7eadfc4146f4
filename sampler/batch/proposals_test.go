package batch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler/internal/split"
)

const (
	trip = `{"type": "object", "required": ["city"], "properties": {"city": {"type": "string"},
		"days": {"type": "integer"}, "unit": {"enum": ["celsius", "kelvin"]}, "stops": {"type": "array", "items": {"type": "string"}},
		"date": {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}$"}, "notes": {"type": "object", "additionalProperties": true}}}`
	tripTools = `[{"type": "function", "function": {"name": "plan_trip", "parameters": ` + trip + `}},
		{"type": "function", "function": {"name": "get_time", "parameters": {"type": "object", "properties": {}}}}]`
	approval     = `{"type": "object", "required": ["approved"], "properties": {"approved": {}}, "additionalProperties": false}`
	denial       = `{"type": "object", "required": ["denied"], "properties": {"denied": {}}, "additionalProperties": false}`
	tripQuestion = `Plan a trip to "Oslo" for 12 days in 2031-05, with stops in Bergen and Molde. Use kelvin.`
)

var thinking = grammar.Options{Think: grammar.Think{Start: "<think>", End: testvocab.Marker, MaxTokens: 6}}

func toolsIn(format string) grammar.Spec {
	return grammar.Spec{Kind: grammar.Tools, Text: fmt.Sprintf(`{"format": %q, "tools": %s, "tool_choice": "required"}`, format, tripTools)}
}

// proposalSpecs has every kind of spec, by its grammar's id.
var proposalSpecs = map[string]grammar.Spec{
	"schema":   {Kind: grammar.JSONSchema, Text: trip},
	"compact":  {Kind: grammar.JSONSchema, Text: trip, Options: grammar.Options{Whitespace: grammar.CompactWhitespace}},
	"spaced":   {Kind: grammar.JSONSchema, Text: trip, Options: grammar.Options{Whitespace: grammar.SpacedWhitespace}},
	"thinking": {Kind: grammar.JSONSchema, Text: trip, Options: thinking},
	"unique":   {Kind: grammar.JSONSchema, Text: `{"type": "array", "uniqueItems": true, "items": {"type": ["string", "integer"]}}`},
	"union":    {Kind: grammar.JSONSchema, Text: `{"anyOf": [` + approval + `, ` + denial + `]}`},
	"orders":   {Kind: grammar.JSONSchema, Text: `{"type": "array", "items": ` + trip + `}`},
	"either":   {Kind: grammar.Lark, Text: "start: yes | no\nyes: %json " + approval + "\nno: %json " + denial},
	"regex":    {Kind: grammar.Regex, Text: `trip to [A-Z][a-z]+ for [0-9]{1,3} days( and back)?`},
	"choice":   {Kind: grammar.Choice, Text: `["in kelvin please", "in celsius please", "in  celsius please"]`},
	"gbnf":     {Kind: grammar.GBNF, Text: "root ::= \"stops:\" [ ]* list\nlist ::= \"(\" (\"'\" [^']* \"'\" | list) \")\" \";\""},
	"lark":     {Kind: grammar.Lark, Text: "start: \"SELECT\" NAME \"FROM\" \"trips\" \";\"\nNAME: /[A-Za-z]+/\n%ignore \" \""},
	"hermes":   toolsIn("hermes"),
	"xml":      toolsIn("qwen3-coder"),
	"pythonic": toolsIn("pythonic"),
	"gemma":    toolsIn("gemma"),
	"m3":       toolsIn("minimax-m3"),
}

var proposalGrammars = sync.OnceValue(func() map[string]*grammar.Grammar {
	grammars := map[string]*grammar.Grammar{}
	for id, spec := range proposalSpecs {
		source, err := grammar.Parse(spec)
		if err == nil {
			grammars[id], err = compiler.Compile(source)
		}
		if err != nil {
			panic(fmt.Sprint(id, ": ", err))
		}
	}
	return grammars
})

func newProposingBatch() *Batch {
	return New(testvocab.Small(), func(id string) (*grammar.Grammar, bool) {
		g, ok := proposalGrammars()[id]
		return g, ok
	})
}

var smallSplitter = sync.OnceValue(func() *split.Splitter { return split.New(testvocab.Small()) })

func tokensOf(text string) []int32 { return smallSplitter().Append(nil, []byte(text)) }

func textOf(tokens []int32) string {
	var text strings.Builder
	for _, token := range tokens {
		text.Write(testvocab.Small().Bytes(token))
	}
	return text.String()
}

// proposalAfter returns the text that is proposed after the start of an output, in a new sequence.
func proposalAfter(t *testing.T, b *Batch, id, prompt, output string) string {
	t.Helper()
	row := Row{Sequence: 1, Start: under(id), Prompt: tokensOf(prompt), Tokens: tokensOf(output), Propose: MaxProposals}
	outcome := masks(t, b, row).Rows[0]
	if outcome.Err != nil {
		t.Fatal(outcome.Err)
	}
	return textOf(outcome.Proposals)
}

func TestWhatIsProposed(t *testing.T) {
	for _, c := range []struct{ id, output, want string }{
		{"schema", `{"ci`, `ty": "Oslo", "days": 12,`},
		{"schema", `{"city":"Ber`, `gen","days":12`},
		{"schema", "{\n\t\"city\": \"Oslo\",", "\n\t\"days\": 12,\n\t\"unit\""},
		{"schema", `{"city": "Oslo", "unit": "`, `kelvin"`},
		{"schema", `{"city": "Oslo", "stops": ["Ber`, `gen", "Molde"]`},
		{"schema", `{"city": "Oslo", "date": "`, `2031-05"`},
		{"compact", ``, `{"city":"Oslo"`},
		{"spaced", ``, `{"city": "Oslo"`},
		{"thinking", `<think>a</think>`, "\n\n{\"city\": \"Oslo\""},
		{"regex", `trip`, ` to Oslo for 12 days`},
		{"choice", ``, `in kelvin please`},
		{"gbnf", `stops:('Ber`, `gen');`},
		{"lark", `SELECT Oslo F`, `ROM`},
		{"hermes", `<tool_call>`, "\n{\"name\": \"plan_trip\", \"argum"},
		{"hermes", "<tool_call>\n{\"name\": \"get_time\", \"arguments\":", " {}}\n</tool_call>"},
		{"xml", "<tool_call>\n<function=plan_trip>", "\n<parameter=city>\nOslo\n</par"},
		{"xml", "<tool_call>\n<function=plan_trip>\n<parameter=city>\nOslo\n</parameter>\n<parameter=days", ">\n12\n</parameter>\n"},
		{"pythonic", `[plan_trip(city='Os`, `lo', days=12`},
	} {
		if got := proposalAfter(t, newProposingBatch(), c.id, tripQuestion, c.output); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s proposes %q after %q, want %q first", c.id, got, c.output, c.want)
		}
	}
}

// write runs an output through a batch as an engine would, and returns what was proposed for each pass.
func write(t *testing.T, b *Batch, id, prompt, output string) (proposals []string) {
	t.Helper()
	tokens := tokensOf(output)
	row := Row{Sequence: 1, Start: under(id), Prompt: tokensOf(prompt), Propose: 8}
	for written := 0; ; {
		outcome := masks(t, b, row).Rows[0]
		if outcome.Err != nil {
			t.Fatal(outcome.Err)
		}
		if written == len(tokens) {
			return proposals
		}
		proposals = append(proposals, textOf(outcome.Proposals))
		taken := 0
		for taken < len(outcome.Proposals) && written+taken+1 < len(tokens) && outcome.Proposals[taken] == tokens[written+taken] {
			taken++
		}
		row = Row{Sequence: 1, Keep: written, Tokens: tokens[written:][:taken+1], Propose: 8}
		written += taken + 1
	}
}

func TestKeyOrderAndSpacingAreLearned(t *testing.T) {
	b := newProposingBatch()
	write(t, b, "schema", "", "{\n    \"unit\" :\"kelvin\",\n    \"city\" :\"Rome\"\n}")
	if got, want := proposalAfter(t, b, "schema", "", ""), "{\n    \"unit\" :\""; !strings.HasPrefix(got, want) {
		t.Errorf("proposed %q, want %q first", got, want)
	}
	if got := proposalAfter(t, b, "schema", tripQuestion, "{\n    \"unit\" :\"kelvin\",\n    \"city\" :\"Os"); got != "lo\"\n}" {
		t.Errorf("proposed %q, want the object to end as the last one did", got)
	}
	// Another schema gets the model's spacing, and its own order.
	if got, want := proposalAfter(t, b, "thinking", "", "{"), "\n    \"city\" :\""; !strings.HasPrefix(got, want) {
		t.Errorf("proposed %q, want %q first", got, want)
	}
}

// Two batches see outputs that differ in all their values. A later output must get the same proposals from both.
func TestNoValuePassesBetweenSequences(t *testing.T) {
	const inXML = "<tool_call>\n<function=plan_trip>\n<parameter=city>\n%s\n</parameter>\n<parameter=unit>\n%s\n</parameter>\n</function>\n</tool_call>"
	const inHermes = "<tool_call>\n{\"name\": \"plan_trip\", \"arguments\": {\"city\": %q, \"days\": %d}}\n</tool_call>"
	for id, outputs := range map[string][2]string{
		"schema": {
			`{"city": "Rome", "days": 77, "unit": "celsius", "stops": ["a", "b"], "notes": {"pin": 1, "x": true}}`,
			`{"city": "Lima Sur", "days": -3, "unit": "kelvin", "stops": ["q", "r", "s", "t"], "notes": {"code": "z", "y": null}}`,
		},
		"xml":    {fmt.Sprintf(inXML, "Rome", "celsius"), fmt.Sprintf(inXML, "\n Lima\n", "kelvin")},
		"hermes": {fmt.Sprintf(inHermes, "Rome", 7), fmt.Sprintf(inHermes, "Lima", 9)},
		"choice": {"in celsius please", "in  celsius please"},
		"regex":  {"trip to Rome for 7 days", "trip to Lima for 901 days and back"},
		"gbnf":   {"stops:('Rome');", "stops:   (('Lima'););"},
	} {
		for _, later := range outputs {
			var proposals [2][]string
			for i, earlier := range outputs {
				b := newProposingBatch()
				for range 4 {
					write(t, b, id, "It is secret: "+earlier, earlier)
				}
				proposals[i] = write(t, b, id, tripQuestion, later)
			}
			if !slices.Equal(proposals[0], proposals[1]) {
				t.Errorf("%s: the earlier values show:\n%q\n%q", id, proposals[0], proposals[1])
			}
		}
	}
}

func TestTheChoiceOfAToolDoesNotPass(t *testing.T) {
	b := newProposingBatch()
	before := proposalAfter(t, b, "hermes", "", "<tool_call>\n{\"name\": \"")
	for _, call := range []string{`"get_time", "arguments": {}`, `"plan_trip", "arguments": {"city": "Rome"}`} {
		for range 4 {
			write(t, b, "hermes", "", "<tool_call>\n{\"name\": "+call+"}\n</tool_call>")
		}
		if after := proposalAfter(t, b, "hermes", "", "<tool_call>\n{\"name\": \""); after[:4] != before[:4] {
			t.Errorf("proposed %q after calls of %s, and %q before", after, call, before)
		}
	}
}

func TestTheChoiceOfAnObjectDoesNotPass(t *testing.T) {
	for _, id := range []string{"union", "either"} {
		b := newProposingBatch()
		before := proposalAfter(t, b, id, "", `{"`)
		for _, earlier := range []string{`{"denied": 1}`, `{"approved": 1}`} {
			for range 4 {
				write(t, b, id, "", earlier)
			}
			if after := proposalAfter(t, b, id, "", `{"`); before == "" || after != before {
				t.Errorf("%s proposes %q after %s, and %q before", id, after, earlier, before)
			}
		}
	}
}

// A habit's sureness shows in the chance at which a proposal ends, and in how many outputs it takes to change it.
func TestTheNumberOfObjectsDoesNotPass(t *testing.T) {
	var proposals [2][]string
	for i, more := range []int{0, 3} {
		b := newProposingBatch()
		write(t, b, "orders", "", "["+strings.Repeat(`{"days": 1, "city": "a"}, `, more)+`{"days": 1, "city": "a"}]`)
		for range 4 {
			proposals[i] = append(proposals[i], write(t, b, "orders", "", `[{"city": "a"}]`)...)
		}
	}
	if !slices.Equal(proposals[0], proposals[1]) {
		t.Errorf("the number of earlier items shows:\n%q\n%q", proposals[0], proposals[1])
	}
}

func proposingBytes(b *Batch) (total int64) {
	for _, q := range b.sequences {
		total += featureOf[*proposing](q).output.Bytes()
	}
	return total
}

// What the proposer holds is what it has read, so memory stands for work here.
func TestAStepReadsOnlySoMuchOfItsPrompts(t *testing.T) {
	prompt := append(slices.Repeat(tokensOf("and so on "), 1<<16), tokensOf(tripQuestion)...)
	rows := make([]Row, 128)
	for i := range rows {
		rows[i] = Row{Sequence: uint64(i), Start: under("schema"), Prompt: prompt}
	}
	b := newProposingBatch()
	masks(t, b, rows...)
	if held := proposingBytes(b); held > 9*stepPromptBytes {
		t.Errorf("one step has indexed %d bytes", held)
	}
	last := masks(t, b, Row{Sequence: 127, Tokens: tokensOf(`{"city": "Os`), Propose: 8}).Rows[0]
	if got := textOf(last.Proposals); !strings.HasPrefix(got, "lo") {
		t.Errorf("the last row proposes %q, so it lacks the end of its prompt", got)
	}
}

func TestForksReadOnlyTheEndOfALongOutput(t *testing.T) {
	tokens := tokensOf(`{"city": "` + strings.Repeat("and so on ", 8000) + `", "unit": "kel`)
	b := newProposingBatch()
	masks(t, b, Row{Sequence: 0, Start: under("schema"), Tokens: tokens, Propose: 8})
	rows := make([]Row, 64)
	for i := range rows {
		rows[i] = Row{Sequence: uint64(i), Start: &Start{Origin: FromFork}, Keep: len(tokens), Propose: 8}
	}
	if got := textOf(masks(t, b, rows...).Rows[63].Proposals); !strings.HasPrefix(got, "vin") {
		t.Errorf("a fork proposes %q", got)
	}
	if each := proposingBytes(b) / int64(len(rows)); each > 64<<10 {
		t.Errorf("each fork has indexed %d bytes", each)
	}
	// A rollback may go behind what was read.
	back := masks(t, b, Row{Sequence: 63, Tokens: tokensOf(`{"ci`), Propose: 8}).Rows[0]
	if got := textOf(back.Proposals); !strings.HasPrefix(got, "ty") {
		t.Errorf("after a rollback it proposes %q", got)
	}
}

// The model here takes some of each proposal and then any token, and sometimes rolls back or forks. A second batch,
// which never proposes, gets each proposal as drafts.
func TestEveryProposalIsAllowed(t *testing.T) {
	outputs := 40
	if testing.Short() {
		outputs = 10
	}
	for id := range proposalSpecs {
		b, plain := newProposingBatch(), newProposingBatch()
		proposed := 0
		for seed := range uint64(outputs) {
			proposed += checkProposals(t, b, plain, id, rand.New(rand.NewPCG(seed, 18)))
		}
		if proposed < 2*outputs {
			t.Errorf("%s: only %d tokens were proposed", id, proposed)
		}
	}
}

func checkProposals(t *testing.T, b, plain *Batch, id string, random *rand.Rand) (proposed int) {
	t.Helper()
	start := under(id)
	if random.IntN(2) == 0 {
		start.MaxTokens = 90 + random.IntN(30)
	}
	if random.IntN(3) == 0 {
		start.StopTokens = tokensOf("y")
	}
	if random.IntN(3) == 0 {
		start.Receipt = new(pb.ReceiptOptions)
	}
	prompt := append(tokensOf(tripQuestion), -1, 1<<30, int32(random.IntN(256)))
	row := Row{Sequence: 1, Start: start, Prompt: prompt}
	for range 60 {
		row.Propose = 1 + random.IntN(12)
		got, err := b.Masks(&Request{Rows: []Row{row}, DraftProposals: true, WantProbes: true, LeastChance: 0.001})
		if err != nil {
			t.Fatal(err)
		}
		proposals := got.Rows[0].Proposals
		same := Row{Sequence: 1, Start: row.Start, Keep: row.Keep, Tokens: row.Tokens, Drafts: proposals}
		want, err := plain.Masks(&Request{Rows: []Row{same}, WantProbes: true})
		if err != nil {
			t.Fatal(err)
		}
		g, w := got.Rows[0], want.Rows[0]
		if g.State != w.State || g.ForceClosed != w.ForceClosed || len(proposals) > row.Propose || len(got.Probes) != len(want.Probes) ||
			w.AcceptedDrafts != len(proposals) || !slices.EqualFunc(got.Masks, want.Masks, func(x, y *mask.Mask) bool { return x.ID() == y.ID() }) {
			t.Fatalf("%s: proposed %q with %+v, and as drafts that gives %+v", id, textOf(proposals), g, w)
		}
		for i, token := range proposals {
			if !want.Masks[i].Has(token) || b.sequences[1].isStop(token) {
				t.Fatalf("%s: token %d of %q may not be proposed", id, i, textOf(proposals))
			}
		}
		if g.State == Open && featureOf[*proposing](b.sequences[1]).output == nil {
			t.Fatalf("%s: the proposer panicked", id)
		}
		proposed += len(proposals)
		if g.State == Failed || g.State == Finished { // the extra stop token can leave no way on
			break
		}

		taken := max(len(proposals)-random.IntN(3), 0)
		allowed := got.Masks[taken].AppendTokens(nil)
		length := row.Keep + len(row.Tokens)
		row = Row{Sequence: 1, Keep: length, Tokens: append(slices.Clone(proposals[:taken]), allowed[random.IntN(len(allowed))])}
		switch random.IntN(12) {
		case 0:
			row = Row{Sequence: 1, Keep: random.IntN(length + 1)}
		case 1:
			row.Start = &Start{Origin: FromFork, Fork: 1}
		}
	}
	return proposed
}

// This one is for the race detector. The habits lose their memory again and again while the batches use them.
func TestBatchesShareAProposer(t *testing.T) {
	proposer := NewProposer(testvocab.Small())
	var total, limit int64 = 0, 1 << 30
	proposer.OpenClaim = func(func(error)) Claim { return &spareClaim{total: &total, limit: &limit} }
	for stream := range uint64(4) {
		t.Run(fmt.Sprint(stream), func(t *testing.T) {
			t.Parallel()
			b, plain := newProposingBatch(), newProposingBatch()
			b.Proposer = proposer
			for _, id := range []string{"schema", "hermes", "xml"} {
				checkProposals(t, b, plain, id, rand.New(rand.NewPCG(stream, 18)))
				proposer.giveBack(&spareClaim{total: &total})
			}
		})
	}
}

func TestAcceptedTokensAreCountedOnce(t *testing.T) {
	b := newProposingBatch()
	first := masks(t, b, Row{Sequence: 1, Start: under("choice"), Tokens: spell("in k"), Propose: 4})
	proposals := slices.Clone(first.Rows[0].Proposals)
	if first.Proposed != 4 || first.Accepted != 0 {
		t.Fatalf("%d proposed and %d accepted", first.Proposed, first.Accepted)
	}
	for i, c := range []struct {
		row  Row
		want int
	}{
		{Row{Keep: 4, Drafts: proposals}, 0},
		{Row{Keep: 4, Tokens: proposals[:1]}, 1},
		{Row{Keep: 4, Tokens: proposals[:1]}, 0},
		{Row{Keep: 5, Tokens: proposals[1:3]}, 2},
		{Row{Keep: 4, Tokens: proposals}, 0},
	} {
		c.row.Sequence = 1
		if result := masks(t, b, c.row); result.Accepted != c.want || result.Proposed != 0 || result.Rows[0].Err != nil {
			t.Errorf("step %d: %+v, want %d accepted", i, result, c.want)
		}
	}
}

func TestALargerBatchGetsFewerProposals(t *testing.T) {
	var lengths []int
	for _, size := range []int{1, 10, 512} {
		rows := make([]Row, size)
		for i := range rows {
			rows[i] = Row{Sequence: uint64(i), Start: under("schema"), Tokens: spell(`{"c`), Prompt: tokensOf(tripQuestion), Propose: MaxProposals}
		}
		b := newProposingBatch()
		masks(t, b, rows[0]) // so that no row runs out of work on a cold state
		lengths = append(lengths, len(masks(t, b, rows...).Rows[0].Proposals))
	}
	if lengths[0] <= lengths[1] || lengths[1] <= lengths[2] || lengths[2] == 0 {
		t.Errorf("proposals of %v tokens", lengths)
	}
}

func TestProposalsTakeNoWorkFromLaterRows(t *testing.T) {
	b := newProposingBatch()
	masks(t, b, Row{Sequence: 1, Start: under("hermes"), Prompt: tokensOf(tripQuestion)})
	e := b.sequences[1].effort
	for _, surplus := range []int{0, 50, 500, millisecond} {
		e.allowance = fullAllowance - 2*allowancePerRow + surplus
		outcome := masks(t, b, Row{Sequence: 1, Propose: 8}).Rows[0]
		if outcome.Err != nil || e.surplus() < 0 || surplus <= 50 && len(outcome.Proposals) > 0 || surplus == millisecond && len(outcome.Proposals) != 8 {
			t.Errorf("with a surplus of %d: %+v, which leaves %d", surplus, outcome, e.surplus())
		}
		if surplus > 0 && e.surplus() == surplus {
			t.Errorf("with a surplus of %d nothing was charged", surplus)
		}
	}
}

// A spareClaim counts its bytes in a total, and is refused beyond a limit.
type spareClaim struct {
	total, limit *int64
	bytes        int64
}

func (c *spareClaim) GrowNow(bytes int64) error {
	if *c.total+bytes > *c.limit {
		return errors.New("no room")
	}
	c.Shrink(-bytes)
	return nil
}

func (c *spareClaim) Shrink(bytes int64) {
	c.bytes -= bytes
	*c.total -= bytes
}

func (c *spareClaim) Close() { c.Shrink(c.bytes) }

func TestProposalsDoWithoutMemory(t *testing.T) {
	var total, limit int64
	var evict func(error)
	b := newProposingBatch()
	b.Proposer.OpenClaim = func(func(error)) Claim { return &spareClaim{total: new(int64), limit: new(int64)} }
	b.OpenSpareClaim = func(evicted func(error)) Claim {
		evict = evicted
		return &spareClaim{total: &total, limit: &limit}
	}
	if got := proposalAfter(t, b, "schema", tripQuestion, `{"city": "Os`); got != "" || total != 0 {
		t.Errorf("with no memory it proposed %q, and holds %d bytes", got, total)
	}
	limit = 1 << 20
	if got := proposalAfter(t, b, "schema", tripQuestion, `{"city": "Os`); !strings.HasPrefix(got, "lo") || total == 0 {
		t.Errorf("proposed %q, and holds %d bytes", got, total)
	}
	evict(errors.New("memory is short"))
	b.DropEvicted()
	if total != 0 {
		t.Errorf("%d bytes are held after an eviction", total)
	}
	keep := b.sequences[1].history.length()
	if outcome := masks(t, b, Row{Sequence: 1, Keep: keep, Propose: 8}).Rows[0]; outcome.Err != nil || strings.HasPrefix(textOf(outcome.Proposals), "lo") {
		t.Errorf("after an eviction: %+v", outcome)
	}
	masks(t, b, Row{Sequence: 2, Start: &Start{Origin: FromFork, Fork: 1}, Keep: keep})
	b.Close()
	if total != 0 {
		t.Errorf("%d bytes are held after the last release", total)
	}
}
