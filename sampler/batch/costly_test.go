package batch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
)

// bracketed can split a text in many ways, so each byte costs more work and memory than the last.
const bracketed = "root ::= text (root root)? | text? \"[\" root \"]\"\ntext ::= [^\\[\\]]+"

// compileAny takes GBNF as well as schemas. Each call gives a grammar that has found no mask yet.
func compileAny(spec string) (*grammar.Grammar, bool) {
	if !strings.HasPrefix(spec, "root") {
		return compile(spec)
	}
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.GBNF, Text: spec})
	if err != nil {
		return nil, false
	}
	g, err := compiler.Compile(source)
	return g, err == nil
}

func twoCoreBatch() *Batch {
	b := New(testvocab.Small(), compileAny)
	b.cores = 2
	return b
}

// hopeless has so many readings of any word that no limit is enough for its first mask.
var hopeless = func() string {
	const rules = 200
	var alternatives, definitions []string
	for i := range rules {
		alternatives = append(alternatives, fmt.Sprint("r", i))
		definitions = append(definitions, fmt.Sprintf("r%d ::= root r%d root | root root | [a-z]", i, (i+1)%rules))
	}
	return "root ::= " + strings.Join(alternatives, " | ") + "\n" + strings.Join(definitions, "\n")
}()

// costing returns tokens that make a new sequence under bracketed take a little more than so much work.
func costing(t *testing.T, work int) []int32 {
	t.Helper()
	b := twoCoreBatch()
	masks(t, b, Row{Start: under(bracketed), Tokens: spell("aa")}) // fills what all grammars share
	for length := 8; length < 10_000; length += length / 8 {
		tokens := spell(strings.Repeat("a", length))
		masks(t, b, Row{Start: under(bracketed), Tokens: tokens})
		if b.spentInStep() > work {
			return tokens
		}
	}
	t.Fatal("no text is so costly")
	return nil
}

// starting returns a row for each spec, which starts a sequence under it.
func starting(specs ...[]string) (rows []Row) {
	for i, spec := range slices.Concat(specs...) {
		rows = append(rows, Row{Sequence: uint64(i), Start: under(spec)})
	}
	return rows
}

func times(n int, spec string) []string { return slices.Repeat([]string{spec}, n) }

func (b *Batch) spentInStep() (work int) {
	for i := range b.rows {
		work += b.rows[i].effort.spent
	}
	return work
}

func TestHostileRowsShareOneLimitAndFailAlone(t *testing.T) {
	b := twoCoreBatch()
	const hostile = 12
	for i, outcome := range masks(t, b, starting(times(hostile, hopeless), times(255, digits))...).Rows {
		if errors.Is(outcome.Err, grammar.ErrWorkBudget) != (i < hostile) {
			t.Errorf("row %d: %v", i, outcome.Err)
		}
	}
	if work := b.spentInStep(); work > 60*millisecond {
		t.Errorf("the step took %d units on its two cores", work)
	}
}

func TestManyColdRowsAllSucceed(t *testing.T) {
	b := twoCoreBatch()
	rows := starting(times(16, bracketed))
	tokens := costing(t, firstWork+2*leastWork)
	for i := range rows {
		rows[i].Tokens = tokens
	}
	for i, outcome := range masks(t, b, rows...).Rows {
		if outcome.Err != nil {
			t.Errorf("row %d: %v", i, outcome.Err)
		}
	}
	if work := b.spentInStep(); work < 2*grammar.StepWork {
		t.Errorf("the rows took only %d units, which one pool holds", work)
	}
}

func TestALongReplaySucceedsBesideHostileRows(t *testing.T) {
	b := twoCoreBatch()
	rows := starting(times(2, hopeless), times(2, digits))
	for i := 2; i < 4; i++ {
		rows[i].Tokens = spell("[" + strings.Repeat("1,", 20_000))
	}
	rows[3].Start.Receipt = new(pb.ReceiptOptions)
	for i, outcome := range masks(t, b, rows...).Rows[2:] {
		if outcome.Err != nil {
			t.Errorf("replay %d: %v", i, outcome.Err)
		}
	}
	if got := b.Receipt(&pb.ReceiptQuery{Sequence: 3}); int(got.Tokens) != len(rows[3].Tokens) {
		t.Errorf("the receipt has %d tokens, and the ending %v", got.Tokens, got.Ending)
	}
}

func TestReplaysNearTheirBudgetsAllSucceed(t *testing.T) {
	b := twoCoreBatch()
	rows := starting(times(4, `{"type": "array", "items": {"type": "string"}, "uniqueItems": true, "minItems": 30}`))
	for i := range rows {
		text := "["
		for item := range 20 {
			text += fmt.Sprintf(`"fox %d.%d",`, i, item)
		}
		rows[i].Tokens = spell(text)
		rows[i].Start.MaxTokens = len(text) + 60
	}
	for i, outcome := range masks(t, b, rows...).Rows {
		if outcome.Err != nil {
			t.Errorf("row %d: %v", i, outcome.Err)
		}
	}
	if r := &b.rows[0]; r.replayCredit()-r.effort.credit < modestWork {
		t.Errorf("a row took only %d units, for which it needs no credit", r.replayCredit()-r.effort.credit)
	}
}

func TestASequenceThatKeepsCostingFails(t *testing.T) {
	b := twoCoreBatch()
	masks(t, b, starting(times(1, bracketed))...)
	q := b.sequences[0]
	tokens := costing(t, 3*allowancePerRow)
	for step := range 60 {
		// A fresh grammar makes each step as cold as the first.
		g, _ := compileAny(bracketed)
		q.history = newHistory(state{matcher: g.Start()})
		q.next = nil
		if err := masks(t, b, Row{Tokens: tokens}).Rows[0].Err; err != nil {
			if !errors.Is(err, errKeepsCosting) || step < 5 {
				t.Errorf("step %d: %v", step, err)
			}
			return
		}
	}
	t.Error("it never failed")
}

func TestARowWaitsForAMaskThatNoStepCouldMake(t *testing.T) {
	b := twoCoreBatch()
	rows := starting(times(1, bracketed), times(1, hopeless), times(1, digits))
	for i := range rows {
		rows[i].MayWait = true
	}
	rows[0].Tokens = costing(t, grammar.StepWork)
	rows[2].Tokens = spell("[1")
	result := masks(t, b, rows...)
	if got := result.Rows; got[0].State != Waiting || got[1].State != Waiting || got[2].Err != nil || result.Masks[0].Count() > 0 {
		t.Fatalf("got %v", got)
	}
	if work := b.spentInStep(); work > 3*firstWork {
		t.Errorf("the step took %d units", work)
	}

	for i := range rows {
		rows[i].Start = nil
		if j := b.sequences[uint64(i)].job; j != nil {
			<-j.done
		}
	}
	result = masks(t, b, rows...)
	if got := result.Rows; got[0].Err != nil || !result.Masks[0].Has('a') || !errors.Is(got[1].Err, grammar.ErrWorkBudget) {
		t.Errorf("got %v", got)
	}
}

func TestAWaitingReplayIsNotMadeTwice(t *testing.T) {
	b := twoCoreBatch()
	row := Row{Start: under(bracketed), MayWait: true}
	for length := 16; masks(t, b, row).Rows[0].State != Waiting; length += length / 2 {
		row.Tokens = spell(strings.Repeat("a", length))
	}
	<-b.sequences[0].job.done
	row.Start = nil
	result := masks(t, b, row)
	if err := result.Rows[0].Err; err != nil || b.spentInStep() > 0 || b.sequences[0].history.length() != len(row.Tokens) {
		t.Fatalf("got %v after %d units", err, b.spentInStep())
	}
	g, _ := compileAny(bracketed)
	if result.Masks[0].ID() != replay(g, row.Tokens).ID() {
		t.Error("the mask is not that of a plain replay")
	}
}
