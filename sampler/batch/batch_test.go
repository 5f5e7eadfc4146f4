package batch

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	"logitgate/sampler"
)

const (
	digits = `{"type": "array", "items": {"type": "integer"}}`
	text   = `{"type": "string"}`
	broken = "a grammar that panics"
)

var compiler = grammar.NewCompiler(testvocab.Small(), 0)

// compile serves as the cache: a grammar's id is its schema.
func compile(schema string) (*grammar.Grammar, bool) {
	if schema == broken {
		return new(grammar.Grammar), true
	}
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: schema})
	if err != nil {
		return nil, false
	}
	g, err := compiler.Compile(source)
	return g, err == nil
}

func newBatch() *Batch { return New(testvocab.Small(), compile) }

func under(schema string) *Start { return &Start{Origin: FromGrammar, Grammar: schema} }

// spell uses that the small vocabulary's token b is the byte b.
func spell(ascii string) []int32 { return []int32(ascii) }

func masks(t *testing.T, b *Batch, rows ...Row) *Result {
	t.Helper()
	result, err := b.Masks(&Request{Rows: rows})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func newLogits(t *testing.T, rows int) (sampler.Buffer, [][]float32) {
	t.Helper()
	width := testvocab.Small().Size()
	logits := make([]float32, rows*width)
	host := unsafe.Slice((*byte)(unsafe.Pointer(&logits[0])), 4*len(logits))
	buffer, err := sampler.NewCPU().Open(sampler.BufferSpec{Host: host, Rows: rows, Width: width, Stride: width, Type: sampler.Float32}, width)
	if err != nil {
		t.Fatal(err)
	}
	return buffer, slices.Collect(slices.Chunk(logits, width))
}

// replay is the plain reference: the mask after the tokens, or nil if one is forbidden.
func replay(g *grammar.Grammar, tokens []int32) *mask.Mask {
	matcher := g.Start()
	for _, token := range tokens {
		var err error
		if matcher, err = matcher.Advance(token); err != nil {
			return nil
		}
	}
	m, _ := matcher.Mask()
	return m
}

func TestRowsEqualAReplay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	g, _ := compile(digits)
	b := newBatch()
	const sequences = 24
	outputs := make([][]int32, sequences)
	extend := func(tokens []int32, n int) []int32 {
		tokens = slices.Clone(tokens)
		for range n {
			switch {
			case random.IntN(200) == 0:
				tokens = append(tokens, 'x')
			case len(tokens) == 0:
				tokens = append(tokens, '[')
			case len(tokens)%2 == 1:
				tokens = append(tokens, '0'+random.Int32N(10))
			default:
				tokens = append(tokens, ',')
			}
		}
		return tokens
	}
	steps := 30
	if testing.Short() {
		steps = 10
	}
	for step := range steps {
		rows, before := make([]Row, sequences), slices.Clone(outputs)
		for i := range rows {
			row := &rows[i]
			if row.Sequence = uint64(i); step == 0 {
				row.Start = under(digits)
			} else if parent := random.IntN(8 * sequences); parent < sequences {
				row.Start, outputs[i] = &Start{Origin: FromFork, Fork: uint64(parent)}, before[parent]
			}
			row.Keep = max(0, len(outputs[i])-[]int{0, 0, 0, 1, 2, random.IntN(150)}[random.IntN(6)])
			wanted := extend(outputs[i][:row.Keep], random.IntN(50))
			row.Tokens, row.Drafts = wanted[row.Keep:], extend(wanted, random.IntN(30))[len(wanted):]
		}
		result := masks(t, b, rows...)
		got := result.Masks
		for i, row := range rows {
			wanted := slices.Concat(outputs[i][:row.Keep], row.Tokens)
			want, accepted := replay(g, wanted), 0
			if (want == nil) != errors.Is(result.Rows[i].Err, grammar.ErrNotAllowed) {
				t.Fatalf("step %d, row %d: %q gives %v", step, i, string(wanted), result.Rows[i].Err)
			}
			if want == nil {
				want = b.tokens.none
			} else {
				outputs[i] = wanted
			}
			for j := range 1 + len(row.Drafts) {
				if next := replay(g, slices.Concat(wanted, row.Drafts[:j])); next != nil {
					want, accepted = next, j
				}
				if got[j].ID() != want.ID() {
					t.Fatalf("step %d, row %d: wrong mask after %q and %d drafts", step, i, string(wanted), j)
				}
			}
			if result.Rows[i].AcceptedDrafts != accepted {
				t.Fatalf("step %d, row %d: %d drafts accepted, want %d", step, i, result.Rows[i].AcceptedDrafts, accepted)
			}
			got = got[1+len(row.Drafts):]
		}
	}
}

func TestExtraStopTokens(t *testing.T) {
	const stop = '!'
	modelStops := testvocab.Small().Stops()
	for _, c := range []struct {
		output string
		state  State
	}{{``, Open}, {`"a`, Open}, {`"a!`, Failed}, {`"a"`, Accepting}, {`"a"!`, Finished}, {`"a"!!`, Finished}, {`"a"! `, Failed}} {
		start := under(text)
		start.StopTokens = []int32{stop, modelStops[0]}
		result := masks(t, newBatch(), Row{Start: start, Tokens: spell(c.output)})
		m, complete := result.Masks[0], c.state == Accepting || c.state == Finished
		if result.Rows[0].State != c.state || m.Has(stop) != complete || m.Has(modelStops[0]) != complete {
			t.Errorf("%s: outcome %+v, stop token allowed: %v", c.output, result.Rows[0], m.Has(stop))
		}
		if c.state == Finished && m.Count() != 1+len(modelStops) {
			t.Errorf("%s: %d tokens may follow the end", c.output, m.Count())
		}
	}
}

func TestABadRowFailsAlone(t *testing.T) {
	sampling := func(s Sampling) *Start { return &Start{Origin: Unconstrained, Sampling: &s} }
	nan := float32(math.NaN())
	for name, c := range map[string]struct {
		row  Row
		want error
	}{
		"unknown sequence":  {Row{Sequence: 9}, ErrUnknownSequence},
		"unknown parent":    {Row{Start: &Start{Origin: FromFork, Fork: 9}}, ErrUnknownSequence},
		"unknown grammar":   {Row{Start: under("{")}, ErrUnknownGrammar},
		"no origin":         {Row{Start: &Start{}}, ErrInvalid},
		"second row":        {Row{Sequence: 1, Start: under(text)}, ErrInvalid},
		"keeps too many":    {Row{Start: under(text), Keep: 1}, ErrInvalid},
		"forbidden token":   {Row{Start: under(text), Tokens: spell("x")}, grammar.ErrNotAllowed},
		"negative token":    {Row{Start: sampling(Sampling{}), Tokens: []int32{-1}}, grammar.ErrNotAllowed},
		"too many tokens":   {Row{Start: sampling(Sampling{}), Tokens: make([]int32, MaxTokens+1)}, ErrLimit},
		"stray stop token":  {Row{Start: &Start{Origin: Unconstrained, StopTokens: []int32{1 << 30}}}, ErrInvalid},
		"many stop tokens":  {Row{Start: &Start{Origin: Unconstrained, StopTokens: make([]int32, MaxStopTokens+1)}}, ErrLimit},
		"stopped dead":      {Row{Start: &Start{Origin: FromGrammar, Grammar: `{"const": true}`, StopTokens: followers(`{"const": true}`, "tru")}, Tokens: spell("tru")}, sampler.ErrNoToken},
		"NaN temperature":   {Row{Start: sampling(Sampling{Temperature: nan})}, ErrInvalid},
		"NaN penalty":       {Row{Start: sampling(Sampling{PresencePenalty: nan})}, ErrInvalid},
		"negative penalty":  {Row{Start: sampling(Sampling{RepetitionPenalty: -1})}, ErrInvalid},
		"stray bias":        {Row{Start: sampling(Sampling{LogitBias: map[int32]float32{-5: 1}})}, ErrInvalid},
		"stray prompt":      {Row{Start: sampling(Sampling{RepetitionPenalty: 2, Prompt: []int32{1 << 30}})}, ErrInvalid},
		"many alternatives": {Row{Start: sampling(Sampling{Logprobs: true, Alternatives: 21})}, ErrInvalid},
		"panic":             {Row{Start: under(broken)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			request := &Request{Rows: []Row{{Sequence: 1, Start: under(digits)}, c.row, {Sequence: 2, Start: under(text)}}}
			buffer, logits := newLogits(t, 3)
			result, err := newBatch().Sample(request, buffer)
			if err != nil {
				t.Fatal(err)
			}
			if got := result.Rows[1]; got.State != Failed || got.Err == nil || c.want != nil && !errors.Is(got.Err, c.want) {
				t.Errorf("outcome %+v, want %v", got, c.want)
			}
			if result.Tokens[0] < 0 || result.Tokens[1] != -1 || result.Tokens[2] < 0 {
				t.Errorf("tokens %v", result.Tokens)
			}
			if _, err := newBatch().Mask(request, buffer); err != nil {
				t.Fatal(err)
			}
			if slices.Contains(logits[1], 0) || logits[0]['['] != 0 || logits[0]['x'] == 0 {
				t.Error("the failed row is not wholly masked, or its neighbour is masked wrongly")
			}
		})
	}
}

func followers(schema, output string) []int32 {
	g, _ := compile(schema)
	return replay(g, spell(output)).AppendTokens(nil)
}

func TestSequencesAreLimitedAndReleased(t *testing.T) {
	b := newBatch()
	b.Admit = func(held int) error {
		if held == 1 {
			return ErrLimit
		}
		return nil
	}
	masks(t, b, Row{Sequence: 7, Start: &Start{Origin: Unconstrained}})
	fork := Row{Sequence: 8, Start: &Start{Origin: FromFork, Fork: 7}}
	if err := masks(t, b, fork).Rows[0].Err; !errors.Is(err, ErrLimit) {
		t.Errorf("one sequence too many: %v", err)
	}
	result, err := b.Masks(&Request{Rows: []Row{fork, {Sequence: 7}}, Releases: []uint64{7}})
	if err != nil || result.Rows[0].Err != nil || !errors.Is(result.Rows[1].Err, ErrUnknownSequence) {
		t.Errorf("forking and releasing a sequence in one step: %v, %+v", err, result)
	}
}

func TestPenaltiesFollowRollbacksForksAndDrafts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	options := Sampling{
		RepetitionPenalty: 1.5, PresencePenalty: 0.25, FrequencyPenalty: 0.125,
		Prompt: []int32{1, 1, 2}, LogitBias: map[int32]float32{2: 0.5, 3: -0.5},
	}
	const contenders, drafts = 12, 2
	greedy := func(logits []float32, output []int32) int32 {
		values := slices.Clone(logits[:contenders])
		for token := range int32(contenders) {
			x, uses := values[token]+options.LogitBias[token], strings.Count(string(output), string(token))
			if uses > 0 || slices.Contains(options.Prompt, token) {
				x = min(x/options.RepetitionPenalty, x*options.RepetitionPenalty)
			}
			values[token] = x - options.FrequencyPenalty*float32(uses) - options.PresencePenalty*float32(min(uses, 1))
		}
		return int32(slices.Index(values, slices.Max(values)))
	}
	b := newBatch()
	buffer, logits := newLogits(t, 1+drafts)
	var output []int32
	for step := range 500 {
		row := Row{Keep: max(0, len(output)-random.IntN(4)), Tokens: []int32{random.Int32N(contenders)}}
		switch {
		case step == 0:
			row.Start = &Start{Origin: Unconstrained, Sampling: &options}
		case step%50 == 0:
			row.Start = &Start{Origin: FromFork, Sampling: &options}
		case step%25 == 0:
			row.Start = &Start{Origin: FromFork}
		}
		row.Drafts = []int32{random.Int32N(contenders), random.Int32N(contenders)}
		for _, position := range logits {
			for token := range position {
				if position[token] = -1e9; token < contenders {
					position[token] = float32(random.NormFloat64())
				}
			}
		}
		result, err := b.Sample(&Request{Rows: []Row{row}}, buffer)
		if err != nil {
			t.Fatal(err)
		}
		output = append(output[:row.Keep], row.Tokens...)
		for i, got := range result.Tokens {
			if want := greedy(logits[i], slices.Concat(output, row.Drafts[:i])); got != want {
				t.Fatalf("step %d, position %d: token %d, want %d (%v)", step, i, got, want, result.Rows[0].Err)
			}
		}
		output = append(output, result.Tokens[0])
		b.Prepare()
	}
}

func TestOnlyASeedRepeatsDraws(t *testing.T) {
	buffer, _ := newLogits(t, 2)
	draws := func(seed *uint64) (parent, fork []int32) {
		b := newBatch()
		masks(t, b, Row{Sequence: 1, Start: &Start{Origin: Unconstrained, Sampling: &Sampling{Temperature: 1, Seed: seed}}})
		start := &Start{Origin: FromFork, Fork: 1}
		for n := range 16 {
			result, err := b.Sample(&Request{Rows: []Row{{Sequence: 1, Keep: n}, {Sequence: 2, Keep: n, Start: start}}}, buffer)
			if err != nil {
				t.Fatal(err)
			}
			parent, fork, start = append(parent, result.Tokens[0]), append(fork, result.Tokens[1]), nil
		}
		return parent, fork
	}
	if parent, fork := draws(new(uint64(7))); !slices.Equal(parent, fork) || slices.Min(parent) == slices.Max(parent) {
		t.Errorf("one seed drew %v and %v", parent, fork)
	}
	if parent, fork := draws(nil); slices.Equal(parent, fork) {
		t.Errorf("a fork without a seed repeats its parent: %v", fork)
	}
}

func TestSlowRowsAreSharedOutAndPanicAlone(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	b := newBatch()
	rows := make([]Row, 40)
	for i := range rows {
		rows[i] = Row{Sequence: uint64(i), Start: under(text)}
	}
	result := masks(t, b, rows...)
	var visits atomic.Int32
	meeting := make(chan struct{})
	b.eachRow(func(_ *Batch, r *row) error {
		switch visits.Add(1); r.Sequence {
		case 0:
			time.Sleep(worthSharing)
		case 10:
			<-meeting // never returns unless another worker goes on
		case 11:
			close(meeting)
			panic("planted")
		}
		return nil
	})
	for i, outcome := range result.Rows {
		if (outcome.Err != nil) != (i == 11) || visits.Load() != int32(len(rows)) {
			t.Fatalf("row %d: %v after %d visits", i, outcome.Err, visits.Load())
		}
	}
}

func TestALongSequenceIsSmall(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	b, tokens := newBatch(), spell("["+strings.Repeat("1,", 50_000))
	before := heap()
	if err := masks(t, b, Row{Start: under(digits), Tokens: tokens}).Rows[0].Err; err != nil {
		t.Fatal(err)
	}
	if each := (heap() - before) / int64(len(tokens)); each > 16 {
		t.Errorf("a sequence takes %d bytes a token", each)
	}
	runtime.KeepAlive(b)
}

func TestAWarmStepAllocatesLittle(t *testing.T) {
	b := newBatch()
	request := &Request{Rows: make([]Row, 64)}
	for i := range request.Rows {
		request.Rows[i] = Row{Sequence: uint64(i), Start: under(text), Tokens: spell(`"`)}
	}
	letter := spell("a")
	allocations := testing.AllocsPerRun(pageTokens/2, func() {
		if result, err := b.Masks(request); err != nil || result.Rows[0].Err != nil {
			t.Fatal(err, result)
		}
		for i, row := range request.Rows {
			request.Rows[i] = Row{Sequence: row.Sequence, Keep: row.Keep + 1, Tokens: letter}
		}
	})
	matcher := b.sequences[0].history.state.matcher
	matchers := float64(len(request.Rows)) * testing.AllocsPerRun(10, func() { _, _ = matcher.Advance('a') })
	if allocations > matchers+4 {
		t.Errorf("%v allocations in a step, of which the matchers make %v", allocations, matchers)
	}
}
