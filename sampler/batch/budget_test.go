package batch

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
)

const record = `{"type": "object", "required": ["a", "id"], "properties": {"a": {"type": "string"}, "id": {"type": "array"}}}`

func budgeted(schema string, tokens int) *Start {
	return &Start{Origin: FromGrammar, Grammar: schema, MaxTokens: tokens}
}

func TestSampledOutputsEndWithinTheirBudget(t *testing.T) {
	v, b, random := testvocab.Small(), newBatch(), rand.New(rand.NewPCG(1, 2))
	var closed atomic.Int32
	b.OnForceClosed = func() { closed.Add(1) }
	const sequences, least = 12, 6
	buffer, logits := newLogits(t, sequences)
	outputs, rows := make([][]int32, sequences), make([]Row, sequences)
	for step := range least + sequences {
		for i := range rows {
			if rows[i] = (Row{Sequence: uint64(i), Keep: step}); step == 0 {
				rows[i].Start = budgeted(record, least+i)
			}
			for token := range logits[i] {
				logits[i][token] = random.Float32()
			}
		}
		result, err := b.Sample(&Request{Rows: rows}, buffer)
		if err != nil {
			t.Fatal(err)
		}
		for i, outcome := range result.Rows {
			outputs[i] = append(outputs[i], result.Tokens[i])
			if outcome.Err != nil || step+1 >= least+i && (outcome.State != Finished || !outcome.ForceClosed || outcome.NeededTokens != 0) {
				t.Fatalf("with a budget of %d, token %d gives %+v", least+i, step+1, outcome)
			}
		}
	}
	for _, output := range outputs {
		var text []byte
		for _, token := range output[:slices.IndexFunc(output, v.IsControl)] {
			text = append(text, v.Bytes(token)...)
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(text, &members); err != nil || members["a"] == nil || members["id"] == nil {
			t.Errorf("%q is not a record: %v", text, err)
		}
	}
	if closed.Load() != sequences {
		t.Errorf("%d of %d sequences were counted as force-closed", closed.Load(), sequences)
	}
}

func TestABudgetFollowsDraftsForksAndRollbacks(t *testing.T) {
	b := newBatch()
	long := spell(`"` + string(slices.Repeat([]byte("b"), pageTokens+6)))
	budget := len(long) + 2 // for a quote and a stop token
	want := func(name string, result *Result, closed bool) {
		t.Helper()
		if outcome := result.Rows[0]; outcome.Err != nil || outcome.ForceClosed != closed || result.Masks[0].Has('b') == closed {
			t.Errorf("%s: %+v, and the string may go on: %t", name, outcome, result.Masks[0].Has('b'))
		}
	}
	want("at the start", masks(t, b, Row{Start: budgeted(text, budget), Tokens: long[:5]}), false)

	drafted := masks(t, b, Row{Keep: 5, Drafts: append(slices.Clone(long[5:]), 'b', '"')})
	if outcome := drafted.Rows[0]; outcome.AcceptedDrafts != len(long)-5 || !outcome.ForceClosed || outcome.NeededTokens != 2 {
		t.Errorf("drafts past the budget give %+v", outcome)
	}
	want("after the drafts", masks(t, b, Row{Keep: 5}), false)
	want("at the limit", masks(t, b, Row{Keep: 5, Tokens: long[5:]}), true)
	want("in a fork", masks(t, b, Row{Sequence: 1, Start: &Start{Origin: FromFork}, Keep: len(long)}), true)
	want("after a rollback", masks(t, b, Row{Keep: 20}), false)
	want("in a replay", masks(t, newBatch(), Row{Start: budgeted(text, budget), Tokens: long}), true)
	if err := masks(t, b, Row{Sequence: 1, Keep: len(long), Tokens: spell("b")}).Rows[0].Err; !errors.Is(err, grammar.ErrNotAllowed) {
		t.Errorf("a token past the budget gives %v", err)
	}

	buffer, logits := newLogits(t, 1)
	if _, err := b.Mask(&Request{Rows: []Row{{Sequence: 1, Keep: len(long)}}}, buffer); err != nil || logits[0]['b'] == 0 || logits[0]['"'] != 0 {
		t.Errorf("Mask at the limit leaves %v for a letter and %v for the quote: %v", logits[0]['b'], logits[0]['"'], err)
	}
}

func TestAReceiptCountsWhatTheBudgetRemoves(t *testing.T) {
	buffer, logits := newLogits(t, 1)
	logits[0]['b'] = 50
	for budget, want := range map[int]error{4: ErrAbstained, 50: nil} {
		start := budgeted(text, budget)
		start.Receipt = &pb.ReceiptOptions{Threshold: 0.5, Abstain: true}
		result, err := newBatch().Sample(&Request{Rows: []Row{{Start: start, Tokens: spell(`"b`)}}}, buffer)
		if err != nil || !errors.Is(result.Rows[0].Err, want) {
			t.Errorf("a budget of %d gives %v and %+v", budget, err, result)
		}
	}
}

func TestBudgetsThatCannotBeKeptAreRefused(t *testing.T) {
	b := newBatch()
	masks(t, b, Row{Sequence: 1, Start: under(text)})
	for start, want := range map[*Start]error{
		budgeted(record, 3):                        grammar.ErrTokenBudget,
		budgeted(record, -1):                       grammar.ErrTokenBudget,
		{Origin: Unconstrained, MaxTokens: 50}:     ErrInvalid,
		{Origin: FromFork, Fork: 1, MaxTokens: 50}: ErrInvalid,
	} {
		if err := masks(t, b, Row{Start: start}).Rows[0].Err; !errors.Is(err, want) || b.Len() != 1 {
			t.Errorf("%+v gives %v, and leaves %d sequences", start, err, b.Len())
		}
	}
}
