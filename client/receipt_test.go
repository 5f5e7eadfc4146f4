package client_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"logitgate/client"
	"logitgate/grammarcache"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
)

const colours = `{"type": "array", "items": {"enum": ["red", "green"]}}`

// spelled returns a text's bytes as tokens, with $ for the stop token.
func spelled(text string) (tokens []int32) {
	for _, b := range []byte(text) {
		if tokens = append(tokens, int32(b)); b == '$' {
			tokens[len(tokens)-1] = testvocab.Small().Stops()[0]
		}
	}
	return tokens
}

// want shares a row's mass equally between the tokens of a text.
func (f fixture) want(row int, text string) {
	logits := f.logits.Floats(row)
	for i := range logits {
		logits[i] = float32(math.Inf(-1))
	}
	for _, token := range spelled(text) {
		logits[token] = 0
	}
}

// write has a model spell a text. A byte after ^ is one that it wanted as much as the next.
func (f fixture) write(t *testing.T, q *client.Sequence, text string) {
	t.Helper()
	for text != "" {
		wanted := text[:1]
		if text[0] == '^' {
			wanted, text = text[1:3], text[2:]
		}
		f.want(0, wanted)
		if err := must(f.stream.Mask(t.Context(), f.logits, q))[0].Err; err != nil {
			t.Fatalf("before %q: %v", text, err)
		}
		q.Append(spelled(text[:1])...)
		text = text[1:]
	}
}

// summary has, for each field, its document, path and text, then its masses of structure and value, and its members.
func summary(r *client.Receipt) string {
	var lines []string
	for _, f := range r.Fields {
		lines = append(lines, fmt.Sprintf("%d%s=%s %.2g %.2g%s", f.Document, f.Path, f.Text,
			f.Structure.GetMass(), f.Value.GetMass(), strings.Join(f.Enum.GetOptions(), "")))
	}
	return strings.Join(lines, "; ")
}

func codeOf(err error) pb.ErrorCode {
	if e, ok := errors.AsType[*client.Error](err); ok {
		return e.Code
	}
	return 0
}

func TestReceiptsPartStructureFromValues(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	thinking, spaced := client.JSONSchema(`{"enum": ["no", 1, 12]}`), client.JSONSchema(colours)
	thinking.Think, spaced.JsonOptions = &client.Think{End: "</think>"}, &pb.JsonOptions{Whitespace: pb.Whitespace_WHITESPACE_SPACED}
	tools := &client.Spec{Kind: &pb.Spec_Tools{Tools: `{"format": "hermes", "tools": [{"type": "function", "function":
		{"name": "f", "parameters": {"type": "object", "properties": {"c": {"enum": ["red"]}}}}}]}`}}
	styled := func(style string) *client.Spec {
		return &client.Spec{Kind: &pb.Spec_StructuralTag{StructuralTag: `{"type": "tag", "begin": "(", "end": ")", "content": {"type": "json_schema",
			"style": "` + style + `", "json_schema": {"properties": {"c": {"enum": ["red"]}, "n": {"type": "array", "items": {"maximum": 5}}}}}}`}}
	}
	for _, c := range []struct {
		spec       *client.Spec
		text, want string
	}{
		{client.JSONSchema(colours), `^1["^br^ued"^x,^1"green"]`, `0= 0.75 0; 0/0="red" 0 0.75"green""red"; 0/1="green" 0 0.5"green""red"`},
		{client.JSONSchema(colours), `[^1]`, `0= 0 0.5`},
		{spaced, `["red",^" "red"]`, `0= 0 0; 0/0="red" 0 0"green""red"; 0/1="red" 0.5 0"green""red"`},
		{client.JSONSchema(`{"items": {"minimum": 10}, "maxItems": 1}`), `[1^]0^,]`, `0= 0 0.5; 0/0=10 0 0.5`},
		{client.JSONSchema(`{"items": {"type": "object"}, "maxItems": 2}`), `[^,{},{}^,]`, `0= 0 0.5; 0/0= 0.5 0; 0/1= 0 0`},
		{client.JSONSchema(`{"additionalProperties": {"maxLength": 1}}`), `{"a/\u00e9~":"é^x","":[null]}`,
			`0= 0 0; 0/a~1é~0="é" 0 0.5; 0/= 0 0; 0//0=null 0 0`},
		{thinking, `[1] {"a": true} "x</think> 1^32`, `0=12 0 0.5"no"112`},
		{tools, "{\"x\": 1} <tool_call>\n{\"name\": \"^gf\", \"arguments\": {\"c\": \"^bred\"}}\n</tool_call>",
			`0= 0 0; 0/name="f" 0 0.5; 0/arguments= 0 0; 0/arguments/c="red" 0 0.5"red"`},
		{styled("qwen_xml"), "(<parameter=^xc>\n^bred\n</parameter><parameter=n>[1]</parameter>)",
			`0= 0.5 0; 0/c="red" 0 0.5"red"; 0/n= 0 0; 0/n/0=1 0 0`},
		{styled("glm_xml"), "(<arg_key>c</arg_key><arg_value>^bred</arg_value>)", `0= 0 0; 0/c="red" 0 0.5"red"`},
		{styled("pythonic"), `(n=[True, 'a"'], c='r^xed')`, `0= 0 0; 0/n= 0 0; 0/n/0=true 0 0; 0/n/1="a\"" 0 0; 0/c="red" 0 0.5"red"`},
		{&client.Spec{Kind: &pb.Spec_Regex{Regex: `yes|no`}}, `^mno`, `0=no 0 0.5`},
	} {
		q := f.stream.Start(must(f.client.Compile(t.Context(), c.spec)), client.Options{Receipt: &client.ReceiptOptions{}})
		f.write(t, q, c.text+"$")
		r := must(q.Receipt(t.Context()))
		if got := summary(r); got != c.want || r.Ending != pb.Ending_ENDING_FINISHED || r.UnmeasuredTokens > 0 {
			t.Errorf("%s: %v\n got %s\nwant %s", c.text, r.Ending, got, c.want)
		}
		var shown, written []byte
		for _, span := range r.Spans {
			shown = append(shown, span.Text...)
		}
		for _, token := range q.Tokens()[:len(q.Tokens())-1] {
			written = append(written, byte(token))
		}
		if !slices.Equal(shown, written) {
			t.Errorf("the spans spell %q, not %q", shown, written)
		}
	}
}

func TestReceiptsFollowRollbacksForksDraftsAndReplays(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	start := func() *client.Sequence {
		return f.stream.Start(f.compile(colours), client.Options{Receipt: &client.ReceiptOptions{}})
	}
	expect := func(name string, q *client.Sequence, value float32, unmeasured uint32) {
		t.Helper()
		if r := must(q.Receipt(t.Context())); math.Abs(float64(r.Values.GetMass()-value)) > 1e-6 || r.UnmeasuredTokens != unmeasured {
			t.Errorf("%s: %v removed and %d unmeasured, want %v and %d", name, r.Values.GetMass(), r.UnmeasuredTokens, value, unmeasured)
		}
	}
	q := start()
	f.write(t, q, `["^br^ue`)
	fork := q.Fork(nil)
	f.write(t, fork, `^xd`)
	expect("a fork", fork, .875, 0)
	expect("its parent", q, .75, 0)
	q.Truncate(0)
	q.Append(spelled(`["re`)...)
	expect("the same tokens again", q, .75, 0)
	q.Truncate(2)
	q.Append(spelled(`gr`)...)
	expect("other tokens", q, .5, 1)

	q = start()
	q.Draft(spelled(`["re`)...)
	for row, wanted := range []string{`[`, `"`, `brgx`, `eu`, `dx`} {
		f.want(row, wanted)
	}
	must(f.stream.Mask(t.Context(), f.logits, q))
	expect("drafts that have not joined", q, 0, 0)
	q.Append(spelled(`["g`)...)
	expect("two drafts and another token", q, .5, 0)

	q = start()
	q.Append(spelled(`["r`)...)
	f.write(t, q, `^ue`)
	expect("a replay", q, .5, 3)
	f.want(0, "dx")
	must(f.stream.Mask(t.Context(), f.logits, q))
	must(f.stream.Mask(t.Context(), f.logits, q))
	q.Append('d')
	expect("a row that is masked twice", q, .75, 3)
}

// scalars lists the strings, numbers and words of a value in order, each after its pointer.
func scalars(v *jsonvalue.Value, path string) (found []string) {
	if v.Kind != jsonvalue.Object && v.Kind != jsonvalue.Array {
		return []string{path + "=" + string(jsonvalue.AppendCompact(nil, v))}
	}
	for i, item := range v.Items {
		found = append(found, scalars(item, fmt.Sprint(path, "/", i))...)
	}
	for _, m := range v.Members {
		found = append(found, scalars(m.Value, path+"/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(m.Name))...)
	}
	return found
}

func TestReceiptsOfRandomOutputsAgreeWithAParserAndTheReports(t *testing.T) {
	f, v, random := setUp(t, grammarcache.Budgets{}), testvocab.Small(), rand.New(rand.NewPCG(3, 4))
	g := f.compile(`{"type": "object", "required": ["a", "name"], "properties": {"name": {"type": "array", "minItems": 3},
		"a": {"type": "array", "minItems": 2, "items": {"enum": ["a", "ab", "é", 1, 12, null]}}}}`)
	for seed := range uint64(40) {
		q := f.stream.Start(g, client.Options{
			Sampling: &client.Sampling{Seed: &seed, ReportBlocked: true}, Receipt: &client.ReceiptOptions{}, MaxTokens: 60,
		})
		var text []byte
		var reported []float32
		for finished := false; !finished; {
			for token := range f.logits.Floats(0) {
				if f.logits.Floats(0)[token] = random.Float32(); strings.ContainsAny(string(v.Bytes(int32(token))), `"[]{},`) {
					f.logits.Floats(0)[token] += 3
				}
			}
			r := must(f.stream.Sample(t.Context(), f.logits, q))[0]
			must(0, r.Err)
			if finished, reported = r.Finished, append(reported, r.Reports[0].RemovedMass); !finished {
				text = append(text, v.Bytes(r.Tokens[0])...)
			}
		}
		r := must(q.Receipt(t.Context()))
		var got []string
		for _, field := range r.Fields {
			if field.Text != "" {
				got = append(got, scalars(must(jsonvalue.Parse(field.Text)), field.Path)...)
			}
		}
		if want := scalars(must(jsonvalue.Parse(string(text))), ""); !slices.Equal(got, want) {
			t.Errorf("%s has the fields %q", text, got)
		}
		// Spans and tokens stay in step up to the first that share a character.
		for i, span := range r.Spans {
			if span.Text != string(v.Bytes(q.Tokens()[i])) {
				break
			} else if sum := span.Structure.GetMass() + span.Value.GetMass(); math.Abs(float64(sum-reported[i])) > 1e-5 {
				t.Errorf("%s: span %d lost %v, and its report says %v", text, i, sum, reported[i])
			}
		}
	}
}

func TestReceiptsTellHowASequenceEnded(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	for _, c := range []struct {
		text, unseen string
		budget       uint32
		want         pb.Ending
	}{
		{`[]$`, "", 100, pb.Ending_ENDING_FINISHED},
		{`[]`, "", 0, pb.Ending_ENDING_CUT_SHORT},
		{`[`, "x", 0, pb.Ending_ENDING_FAILED},
		{`[]$`, "", 3, pb.Ending_ENDING_FORCE_CLOSED},
	} {
		options := &client.ReceiptOptions{RequestId: c.want.String()}
		q := f.stream.Start(f.compile(colours), client.Options{Receipt: options, MaxTokens: c.budget})
		f.write(t, q, c.text)
		q.Append(spelled(c.unseen)...)
		r := must(q.Receipt(t.Context()))
		if _, err := f.client.Receipts(t.Context(), options.RequestId); r.Ending != c.want || status.Code(err) != codes.NotFound {
			t.Errorf("%s ends as %v, and before its release gives %v", c.text, r.Ending, err)
		}
		q.Release()
		must(f.stream.Masks(t.Context()))
		if kept := must(f.client.Receipts(t.Context(), options.RequestId)); len(kept) != 1 || !proto.Equal(kept[0], r) {
			t.Errorf("%s: the sidecar kept %v", c.text, kept)
		}
	}
}

func TestASequenceAbstainsPastItsThreshold(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	g, options := f.compile(colours), client.Options{Receipt: &client.ReceiptOptions{Threshold: .6, Abstain: true}}
	q, bystander := f.stream.Start(g, options), f.stream.Start(g, client.Options{})
	f.write(t, q, "^`["+`"^bred","^br`) // neither structure nor an earlier value counts
	f.want(0, "eu")
	f.want(1, "[")
	results := must(f.stream.Sample(t.Context(), f.logits, q, bystander))
	if r := results[0]; codeOf(r.Err) != pb.ErrorCode_ERROR_CODE_ABSTAINED || r.Accepting || r.Tokens[0] != -1 || results[1].Tokens[0] != '[' {
		t.Fatalf("%+v", results)
	}
	r := must(q.Receipt(t.Context()))
	if r.Ending != pb.Ending_ENDING_ABSTAINED || r.Fields[1].Flagged || !r.Fields[2].Flagged || r.Spans[len(r.Spans)-1].Value.GetBlockedText() != "u" {
		t.Errorf("%v", r)
	}
	q.Append(spelled(`ed"]$`)...)
	if r := must(f.stream.Masks(t.Context(), q))[0]; codeOf(r.Err) != pb.ErrorCode_ERROR_CODE_ABSTAINED || r.Finished {
		t.Errorf("an abstained sequence went on: %+v", r)
	}

	q = f.stream.Start(g, options)
	f.write(t, q, "[")
	f.want(0, `12"`)
	must(f.stream.Mask(t.Context(), f.logits, q))
	if got, want := summary(must(q.Receipt(t.Context()))), `0= 0 0; 0/0= 0 0.67"green""red"`; got != want {
		t.Errorf("abstaining before a value gives %s, want %s", got, want)
	}
}

func TestBadReceiptOptionsFailTheirRow(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	start := func(g *client.Grammar, o *client.ReceiptOptions) *client.Sequence {
		return f.stream.Start(g, client.Options{Receipt: o})
	}
	g := f.compile(colours)
	drafting := start(g, &client.ReceiptOptions{Threshold: .5, Abstain: true})
	drafting.Draft('[')
	if err := must(f.stream.Sample(t.Context(), f.logits, drafting))[0].Err; codeOf(err) != pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT {
		t.Errorf("a draft of a sequence that may abstain: %v", err)
	}
	for i, r := range must(f.stream.Masks(t.Context(), start(nil, &client.ReceiptOptions{}),
		start(g, &client.ReceiptOptions{Threshold: 1}), start(g, &client.ReceiptOptions{Threshold: float32(math.NaN())}),
		start(g, &client.ReceiptOptions{Abstain: true}), start(g, &client.ReceiptOptions{SchemaName: "a\n"}),
		start(g, &client.ReceiptOptions{RequestId: strings.Repeat("a", 257)}))) {
		if codeOf(r.Err) != pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT {
			t.Errorf("row %d: %v", i, r.Err)
		}
	}
	if _, err := start(g, nil).Receipt(t.Context()); err == nil {
		t.Error("a sequence that asked for no receipt has one")
	}
}
