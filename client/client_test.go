package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"logitgate/client"
	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
)

const rows = 8

type fixture struct {
	sidecar *servertest.Sidecar
	client  *client.Client
	stream  *client.Stream
	logits  *client.Buffer
}

var noStepChannel bool

// TestMain runs each test over the step channel, and again over gRPC.
func TestMain(m *testing.M) {
	if m.Run() != 0 {
		os.Exit(1)
	}
	fmt.Println("over gRPC:")
	noStepChannel = true
	m.Run()
}

func setUp(t *testing.T, budgets grammarcache.Budgets) fixture {
	sidecar := servertest.Start(server.Config{NoStepChannel: noStepChannel}, budgets)
	t.Cleanup(sidecar.Stop)
	c := must(client.Dial(t.Context(), sidecar.Address, testvocab.Small().Fingerprint()))
	stream := must(c.Open(t.Context()))
	t.Cleanup(func() { must(0, errors.Join(stream.Close(), c.Close())) })
	width := c.Info().VocabularySize + 3
	layout := client.Layout{Rows: rows, Width: width, Stride: width + 2, Offset: 12, Type: client.Float32}
	return fixture{sidecar, c, stream, must(stream.NewSharedBuffer(t.Context(), layout))}
}

func (f fixture) compile(schema string) *client.Grammar {
	return must(f.client.Compile(context.Background(), client.JSONSchema(schema)))
}

func TestDialAndCompileErrors(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	if _, err := client.Dial(t.Context(), f.sidecar.Address, "another"); !errors.Is(err, client.ErrVocabularyMismatch) {
		t.Errorf("another fingerprint gives %v", err)
	}
	_, err := f.client.Pin(t.Context(), client.JSONSchema(`{"minimum": "x"}`))
	if refusal, ok := errors.AsType[*client.Refusal](err); !ok || refusal.Pointer != "/minimum" {
		t.Errorf("a malformed schema gives %v", err)
	}
	_, err = f.stream.RegisterCUDABuffer(t.Context(), [64]byte{}, client.Layout{Rows: 1, Width: 1 << 16, Type: client.Float16})
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != pb.ErrorCode_ERROR_CODE_BAD_BUFFER {
		t.Errorf("GPU memory on the cpu device gives %v", err)
	}
	if left := must(os.ReadDir(f.sidecar.SharedFolder)); len(left) > 0 {
		t.Errorf("the shared folder still holds %v", left)
	}
	must(0, f.logits.Release(t.Context()))
	if _, err := f.stream.Sample(t.Context(), f.logits, f.stream.Start(nil, client.Options{})); err == nil {
		t.Error("a released buffer was sampled")
	}
}

func TestSampledOutputsAreValid(t *testing.T) {
	f, v, random := setUp(t, grammarcache.Budgets{}), testvocab.Small(), rand.New(rand.NewPCG(1, 2))
	g := f.compile(`{"type": "object", "required": ["n"], "additionalProperties": false,
		"properties": {"n": {"type": "integer", "minimum": 1, "maximum": 1000}}}`)
	var live []*client.Sequence
	for seed := range uint64(rows) {
		live = append(live, f.stream.Start(g, client.Options{Sampling: &client.Sampling{
			Seed: &seed, TopP: 0.9, Logprobs: new(uint32(1)), ReportBlocked: true,
		}}))
	}
	for len(live) > 0 {
		for row := range live {
			for token := range f.logits.Floats(row) {
				f.logits.Floats(row)[token] = float32(random.NormFloat64())
			}
		}
		var next []*client.Sequence
		for i, result := range must(f.stream.Sample(t.Context(), f.logits, live...)) {
			if r := result.Reports; result.Err != nil || len(r) != 1 || r[0].RemovedMass <= 0 || r[0].TopLogprobs[0] < r[0].Logprob {
				t.Fatalf("result %+v", result)
			}
			if !result.Finished {
				next = append(next, live[i])
				continue
			}
			var text []byte
			for _, token := range live[i].Tokens()[:len(live[i].Tokens())-1] {
				text = append(text, v.Bytes(token)...)
			}
			var output struct{ N float64 }
			if err := json.Unmarshal(text, &output); err != nil || output.N < 1 || output.N > 1000 {
				t.Errorf("output %q: %v", text, err)
			}
			live[i].Release()
		}
		live = next
	}
}

func TestMasksFollowEdits(t *testing.T) {
	const schema = `{"type": "array", "items": {"type": ["string", "integer"]}}`
	f, v, random := setUp(t, grammarcache.Budgets{}), testvocab.Small(), rand.New(rand.NewPCG(3, 4))
	reference := must(grammar.NewCompiler(v, 0).Compile(must(grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: schema}))))
	maskAfter := func(tokens []int32) *mask.Mask {
		matcher := reference.Start()
		for _, token := range tokens {
			matcher = must(matcher.Advance(token))
		}
		return must(matcher.Mask())
	}
	pick := func(tokens []int32) int32 {
		allowed := maskAfter(tokens).AppendTokens(nil)
		return allowed[random.IntN(len(allowed))]
	}
	sequences := []*client.Sequence{f.stream.Start(f.compile(schema), client.Options{})}
	want := make([]uint32, mask.Words(v.Size()))
	for step := range 500 {
		q := sequences[random.IntN(len(sequences))]
		switch random.IntN(6) {
		case 0:
			sequences = append(sequences, q.Fork(nil))
		case 1:
			q.Truncate(random.IntN(1 + len(q.Tokens())))
		case 2:
			if len(sequences) > 3 {
				sequences[0].Release()
				sequences = sequences[1:]
			}
		default:
			q.Append(pick(q.Tokens()))
		}
		stepped := slices.DeleteFunc(slices.Clone(sequences), func(*client.Sequence) bool { return random.IntN(3) == 0 })
		var drafts []int32
		for i, q := range stepped {
			drafts = append(drafts, pick(q.Tokens()))
			q.Draft(drafts[i])
		}
		for i, result := range must(f.stream.Masks(t.Context(), stepped...)) {
			if result.Err != nil || result.AcceptedDrafts != 1 {
				t.Fatalf("step %d: %+v", step, result)
			}
			for j, got := range result.Masks {
				if maskAfter(append(stepped[i].Tokens(), drafts[i:i+j]...)).Fill(want); !slices.Equal(got, want) {
					t.Fatalf("step %d: wrong mask after %v and %d drafts", step, stepped[i].Tokens(), j)
				}
			}
		}
	}
}

func TestAnEvictedGrammarIsCompiledAgain(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{Cache: 1})
	g := f.compile(`{"type": "array"}`)
	evicted := func() *client.Sequence {
		f.compile(fmt.Sprintf(`{"const": %d}`, rand.Int32()))
		return f.stream.Start(g, client.Options{})
	}
	if result := must(f.stream.Sample(t.Context(), f.logits, evicted()))[0]; result.Err != nil {
		t.Errorf("Sample: %v", result.Err)
	}
	result := must(f.stream.Mask(t.Context(), f.logits, evicted()))[0]
	row := f.logits.Floats(0)
	if result.Err != nil || row['['] != 0 || !math.IsInf(float64(row['{']), -1) || !math.IsInf(float64(row[len(row)-1]), -1) {
		t.Errorf("Mask: %v, with %v for [, %v for { and %v for padding", result.Err, row['['], row['{'], row[len(row)-1])
	}
}

func TestAFailedRowCanBePutRight(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	q := f.stream.Start(f.compile(`{"type": "array"}`), client.Options{})
	q.Append('[', '}')
	result := must(f.stream.Masks(t.Context(), q))[0]
	if failure, ok := errors.AsType[*client.Error](result.Err); !ok || failure.Code != pb.ErrorCode_ERROR_CODE_TOKEN_NOT_ALLOWED || slices.Max(result.Masks[0]) != 0 {
		t.Errorf("a forbidden token gives %v", result.Err)
	}
	q.Truncate(1)
	q.Append(']')
	if result := must(f.stream.Masks(t.Context(), q))[0]; result.Err != nil || !result.Accepting {
		t.Errorf("after the repair: %+v", result)
	}
}

func TestATimeoutDiscardsTheStream(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	q := f.stream.Start(nil, client.Options{})
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for _, ctx := range []context.Context{expired, t.Context()} {
		if _, err := f.stream.Sample(ctx, f.logits, q); !errors.Is(err, client.ErrDiscarded) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
	stream := must(f.client.Open(t.Context()))
	defer stream.Close()
	if result := must(stream.Masks(t.Context(), stream.Start(nil, client.Options{})))[0]; result.Err != nil {
		t.Errorf("a new stream: %v", result.Err)
	}
}

func TestAnotherModelsLogitsAreRefused(t *testing.T) {
	f := setUp(t, grammarcache.Budgets{})
	_, err := f.stream.NewSharedBuffer(t.Context(), client.Layout{Rows: 1, Width: 151_936, Type: client.Float32})
	if err == nil || !strings.Contains(err.Error(), "rows of 151936 logits are too wide") {
		t.Errorf("got %v", err)
	}
}
