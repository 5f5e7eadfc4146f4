package batch

import (
	"errors"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	"logitgate/sampler"
	"logitgate/sampler/internal/futures"
)

const fewNumbers = `{"enum": [1, 12, 121, 122, 2112, 22]}`

func inGroup(id uint64, change func(*Start)) *Start {
	start := under(fewNumbers)
	start.Sampling = &Sampling{Temperature: 1, AlignedGroup: id}
	if change != nil {
		change(start)
	}
	return start
}

// fillLogits is a model of four tokens whose logits depend on the whole prefix. It returns their softmax.
func fillLogits(row []float32, prefix []int32, spread float64) map[int32]float64 {
	hash := fnv.New64()
	hash.Write([]byte(string(prefix)))
	random, weights, total := rand.New(rand.NewPCG(hash.Sum64(), 1)), map[int32]float64{}, 0.0
	for i := range row {
		row[i] = float32(math.Inf(-1))
	}
	for _, token := range []int32{'1', '2', 'x', testvocab.Small().Stops()[0]} {
		row[token] = float32(spread * random.NormFloat64())
		weights[token] = math.Exp(float64(row[token]))
		total += weights[token]
	}
	for token := range weights {
		weights[token] /= total
	}
	return weights
}

// validMass is the plain reference: the probability that fillLogits' model finishes the prefix with a valid output.
func validMass(g *grammar.Grammar, prefix []int32, spread float64) (mass float64) {
	stop := testvocab.Small().Stops()[0]
	if slices.Contains(prefix, stop) {
		return 1
	}
	for token, p := range fillLogits(make([]float32, testvocab.Small().Size()), prefix, spread) {
		if replay(g, prefix).Has(token) {
			mass += p * validMass(g, append(slices.Clip(prefix), token), spread)
		}
	}
	return mass
}

func TestEstimatesFallToTheTruthThroughRollbacksForksAndDrafts(t *testing.T) {
	const sequences, stepsEach = 6, 300
	g, _ := compile(fewNumbers)
	buffer, logits := newLogits(t, 3*sequences)
	for _, c := range []struct {
		spread   float64
		prefixes int
	}{{1, 0}, {30, 0}, {1, 1}, {1, 7}} {
		random, b, outputs := rand.New(rand.NewPCG(3, 4)), newBatch(), make([][]int32, sequences)
		extend := func(tokens []int32, n int) []int32 {
			for tokens = slices.Clone(tokens); n > 0; n-- {
				if longer := slices.Concat(tokens, []int32{'1' + random.Int32N(2)}); replay(g, longer) != nil {
					tokens = longer
				}
			}
			return tokens
		}
		for step := range stepsEach {
			rows, before, position := make([]Row, sequences), slices.Clone(outputs), 0
			for i := range rows {
				row := &rows[i]
				row.Sequence = uint64(i)
				options := func(s *Start) { s.Sampling.AlignedPrefixes, s.Sampling.Seed = c.prefixes, new(random.Uint64()) }
				switch parent := random.IntN(4 * sequences); {
				case step == 0 || parent >= 3*sequences: // a replay
					row.Start = inGroup(1, options)
				case parent < sequences:
					row.Start, outputs[i] = &Start{Origin: FromFork, Fork: uint64(parent)}, before[parent]
					if parent%2 == 0 {
						row.Start.Sampling = inGroup(1, options).Sampling
					}
				}
				kept := max(0, len(outputs[i])-[]int{0, 0, 1, 9}[random.IntN(4)])
				if row.Start == nil || row.Start.Origin == FromFork {
					row.Keep = kept
				}
				outputs[i] = extend(outputs[i][:kept], random.IntN(3)/2)
				ahead := extend(outputs[i], random.IntN(3))
				row.Tokens, row.Drafts = outputs[i][row.Keep:], ahead[len(outputs[i]):]
				for n := len(outputs[i]); n <= len(ahead); n++ {
					fillLogits(logits[position], ahead[:n], c.spread)
					position++
				}
			}
			result, err := b.Sample(&Request{Rows: rows}, buffer)
			if err != nil {
				t.Fatal(err)
			}
			for i, r := range b.rows {
				if r.Err != nil {
					t.Fatalf("%+v, step %d: %v", c, step, r.Err)
				}
				outputs[i] = append(outputs[i], result.Tokens[r.first])
			}
			b.groups.byID[1].tree.Valid(futures.Root) // so that a stale figure would show
		}

		tree, held := b.groups.byID[1].tree, -1
		var walk func(futures.Prefix, []int32)
		walk = func(p futures.Prefix, prefix []int32) {
			held++
			excess := tree.Valid(p) - math.Log(validMass(g, prefix, c.spread))
			// A prefix that the group all but never draws need not be explored.
			if excess < -1e-4 || excess > 1e-4 && c.prefixes == 0 && (c.spread == 1 || p == futures.Root) {
				t.Errorf("%+v: the estimate after %q is e^%v times the truth", c, string(prefix), excess)
			}
			for child, token := range tree.Children(p) {
				walk(child, append(slices.Clip(prefix), token))
			}
		}
		if walk(futures.Root, nil); c.prefixes != 0 && held != c.prefixes {
			t.Errorf("%+v: the group holds %d prefixes", c, held)
		}
	}
}

func TestAGroupWithABudgetLearnsOfTheOutputsThatFit(t *testing.T) {
	const budget = 3
	stop, b := testvocab.Small().Stops()[0], newBatch()
	buffer, logits := newLogits(t, 1)
	fitting := map[string]bool{"1": true, "12": true, "22": true}
	for seed := range uint64(200) {
		start := inGroup(1, func(s *Start) { s.MaxTokens, s.Sampling.Seed = budget, &seed })
		var output []int32
		for ; !slices.Contains(output, stop); start = nil {
			fillLogits(logits[0], output, 1)
			result, err := b.Sample(&Request{Rows: []Row{{Start: start, Keep: len(output)}}}, buffer)
			if err != nil || result.Rows[0].Err != nil {
				t.Fatalf("after %q: %v, %+v", string(output), err, result)
			}
			output = append(output, result.Tokens[0])
		}
		if !fitting[string(output[:len(output)-1])] {
			t.Fatalf("%q was drawn", string(output))
		}
	}
	want := 0.0
	for output := range fitting {
		tokens, p := append(spell(output), stop), 1.0
		for i, token := range tokens {
			p *= fillLogits(logits[0], tokens[:i], 1)[token]
		}
		want += p
	}
	if got := math.Exp(b.groups.byID[1].tree.Valid(futures.Root)); math.Abs(got/want-1) > 1e-4 {
		t.Errorf("the valid mass is put at %v, and the outputs that fit have %v", got, want)
	}

	fork := func(group uint64) *Start { return &Start{Origin: FromFork, Sampling: inGroup(group, nil).Sampling} }
	masks(t, b, Row{Sequence: 1, Start: inGroup(2, nil)})
	rows := masks(t, b, Row{Sequence: 2, Start: fork(1)}, Row{Sequence: 3, Start: fork(2)}).Rows
	if rows[0].Err != nil || !errors.Is(rows[1].Err, ErrInvalid) {
		t.Errorf("a fork joins a group with its budget with %v, and one without with %v", rows[0].Err, rows[1].Err)
	}
}

func TestAlignedRefusals(t *testing.T) {
	for cause, change := range map[string]func(*Start){
		"temperature":      func(s *Start) { s.Sampling.Temperature = 0.7 },
		"top-k":            func(s *Start) { s.Sampling.TopK = 5 },
		"top-p":            func(s *Start) { s.Sampling.TopP = 0.9 },
		"min-p":            func(s *Start) { s.Sampling.MinP = 0.1 },
		"logit bias":       func(s *Start) { s.Sampling.LogitBias = map[int32]float32{1: 1} },
		"penalty":          func(s *Start) { s.Sampling.PresencePenalty = 1 },
		"needs a grammar":  func(s *Start) { s.Origin = Unconstrained },
		"need an aligned":  func(s *Start) { s.Sampling.AlignedGroup, s.Sampling.AlignedPrefixes = 0, 5 },
		"up to 1048576":    func(s *Start) { s.Sampling.AlignedPrefixes = MaxGroupPrefixes + 1 },
		"another grammar":  func(s *Start) { s.Grammar = digits },
		"token budget":     func(s *Start) { s.MaxTokens = 50 },
		"stop tokens":      func(s *Start) { s.StopTokens = []int32{'x'} },
		"number of prefix": func(s *Start) { s.Sampling.AlignedPrefixes = 5 },
	} {
		neutral := inGroup(1, func(s *Start) { s.Sampling.TopP, s.Sampling.RepetitionPenalty = 1, 1 })
		rows := masks(t, newBatch(), Row{Sequence: 1, Start: neutral}, Row{Sequence: 2, Start: inGroup(1, change)}).Rows
		if err := rows[1].Err; rows[0].Err != nil || !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: the rows give %v and %v", cause, rows[0].Err, err)
		}
	}
}

// countingBuffer counts the rows that a device is given.
type countingBuffer struct {
	sampler.Buffer
	rows int
}

func (c *countingBuffer) Sample(rows []sampler.Row, results []sampler.Result) error {
	c.rows += len(rows)
	return c.Buffer.Sample(rows, results)
}

func TestAGroupsLifeAndCost(t *testing.T) {
	buffer, logits := newLogits(t, 2)
	logits[0]['1'], logits[1]['1'] = 50, 50
	b := newBatch()
	step := func(wantRows int, releases []uint64, rows ...Row) *Result {
		t.Helper()
		counted := &countingBuffer{Buffer: buffer}
		result, err := b.Sample(&Request{Rows: rows, ReleaseGroups: releases}, counted)
		if err != nil || counted.rows != wantRows || len(result.Reports) > 0 {
			t.Fatalf("the device had %d rows, want %d; error %v", counted.rows, wantRows, err)
		}
		return result
	}
	largest := func(s *Start) { s.Sampling.AlignedPrefixes = MaxGroupPrefixes }
	first, second := Row{Sequence: 1, Start: inGroup(1, largest)}, Row{Sequence: 2, Start: inGroup(1, largest)}
	step(2+2, nil, first, second)                                // two members share a visit
	step(2, nil, first, Row{Sequence: 3, Start: under(digits)})  // which outlives them
	step(2+2, []uint64{1, 99}, first, Row{Sequence: 2, Keep: 1}) // a released id begins afresh, without its old members

	logits[0]['x'] = float32(math.NaN())
	rows := step(2+4, nil, Row{Sequence: 1, Start: inGroup(2, largest)}, Row{Sequence: 2, Start: inGroup(3, largest)}).Rows
	if !errors.Is(rows[0].Err, sampler.ErrNotFinite) || rows[1].Err != nil || b.groups.byID[2].tree.Visited(futures.Root) {
		t.Errorf("a blocked NaN gives %v, and beside it %v", rows[0].Err, rows[1].Err)
	}

	rows = masks(t, b, Row{Sequence: 4, Start: inGroup(4, largest)}, Row{Sequence: 5, Start: inGroup(5, nil)}).Rows
	if rows[0].Err != nil || !errors.Is(rows[1].Err, ErrLimit) {
		t.Errorf("the last group that fits gives %v, and the next %v", rows[0].Err, rows[1].Err)
	}
}
