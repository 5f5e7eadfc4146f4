package devicetest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"testing"

	"logitgate/mask"
	"logitgate/sampler"
)

// testMask compares the whole allocation, so it also sees writes to gaps and to rows that were not named.
func (s suite) testMask(t *testing.T) {
	layouts := []layout{{}, oddLayout, {offset: 16, padding: 131, gap: 1}}
	for i, size := range []int{1, 7, 31, 32, 33, 64, 255, 1000, 4099, 8192, s.FullSize - 3} {
		for j, l := range layouts {
			if size > 10000 && l != oddLayout {
				continue
			}
			t.Run(fmt.Sprint(size, l), func(t *testing.T) {
				random := newRandom(i*len(layouts) + j)
				all := append(masks(random, size), mask.Of(size), mask.Of(size, int32(size-1)), randomMask(random, size, 1))
				logits := normal(random, size, 3)
				for _, odd := range []float32{nan, inf, -inf, float32(math.Copysign(0, -1)), 1e-7} {
					logits[random.IntN(size)] = odd
				}
				matrix := make([][]float32, len(all)+1) // one row stays unnamed
				for row := range matrix {
					matrix[row] = logits
				}
				f := s.open(t, l, matrix...)
				var rows []sampler.Row
				for k, index := range random.Perm(len(matrix))[1:] {
					rows = append(rows, sampler.Row{Index: index, Mask: all[k]})
				}
				if err := f.Mask(rows); err != nil {
					t.Fatal(err)
				}
				f.expectContent(t, f.masked(rows))
			})
		}
	}
}

// masked returns the content that masking the rows must leave.
func (f *fixture) masked(rows []sampler.Row) []byte {
	want := bytes.Clone(f.content)
	for _, row := range rows {
		for token := range f.spec.Width {
			if token >= len(f.logits[0]) || row.Mask != nil && !row.Mask.Has(int32(token)) {
				store(want[f.at(row.Index, token):], f.spec.Type, -inf)
			}
		}
	}
	return want
}

func (f *fixture) expectContent(t *testing.T, want []byte) {
	t.Helper()
	got := f.memory.Read()
	for i := range want {
		if got[i] != want[i] {
			logit := (i - int(f.spec.Offset)) / f.spec.Type.Size()
			t.Fatalf("byte %d (row %d, token %d) is %#x, want %#x", i, logit/f.spec.Stride, logit%f.spec.Stride, got[i], want[i])
		}
	}
}

func (c Config) testRefusals(t *testing.T) {
	const size = 256
	logits := normal(newRandom(1), size, 1)
	f := suite{c, sampler.Float32}.open(t, layout{}, logits, logits)

	for name, spoil := range map[string]func(*sampler.BufferSpec){
		"too many rows":       func(s *sampler.BufferSpec) { s.Rows = 1 << 20 },
		"overflowing rows":    func(s *sampler.BufferSpec) { s.Rows = math.MaxInt/size + 2 },
		"overflowing stride":  func(s *sampler.BufferSpec) { s.Stride = math.MaxInt },
		"offset past the end": func(s *sampler.BufferSpec) { s.Offset = 1 << 40 },
		"negative offset":     func(s *sampler.BufferSpec) { s.Offset = -4 },
		"split logit": func(s *sampler.BufferSpec) {
			s.Offset = 2
			s.Rows = 1
		},
		"narrow rows":      func(s *sampler.BufferSpec) { s.Width = size - 1 },
		"overlapping rows": func(s *sampler.BufferSpec) { s.Stride = size - 1 },
		"no rows":          func(s *sampler.BufferSpec) { s.Rows = 0 },
		"no type":          func(s *sampler.BufferSpec) { s.Type = 0 },
		"no memory": func(s *sampler.BufferSpec) {
			s.Host = nil
			s.CUDAHandle = nil
		},
	} {
		spec := f.spec
		spoil(&spec)
		if _, err := c.Device.Open(spec, size); err == nil || errors.Is(err, sampler.ErrDeviceFault) {
			t.Errorf("Open with %s: got %v, want a refusal", name, err)
		}
	}

	none := mask.Of(size)
	for name, rows := range map[string][]sampler.Row{
		"a row past the end": {{Mask: none}, {Index: 2}},
		"a negative row":     {{Index: -1}},
		"a repeated row":     {{Index: 1, Mask: none}, {}, {Index: 1}},
	} {
		if f.Mask(rows) == nil {
			t.Errorf("Mask accepted %s", name)
		}
	}
	for _, row := range []sampler.Row{
		{Index: 2}, {Temperature: -1}, {Temperature: nan}, {Temperature: inf}, {TopP: 1.5}, {MinP: -0.1}, {TopK: -1},
		{Logprobs: true, Alternatives: sampler.MaxAlternatives + 1},
		{Adjustments: []sampler.Adjustment{{Token: size, Repetition: 1}}},
		{Adjustments: []sampler.Adjustment{{Token: 2, Repetition: 1}, {Token: 2, Repetition: 1}}},
		{Adjustments: []sampler.Adjustment{{Bias: inf, Repetition: 1}}},
		{Adjustments: []sampler.Adjustment{{Repetition: 0}}},
		{Adjustments: []sampler.Adjustment{{Repetition: 1, Penalty: nan}}},
	} {
		if f.Sample([]sampler.Row{row}, make([]sampler.Result, 1)) == nil {
			t.Errorf("Sample accepted %+v", row)
		}
	}
	if f.Sample(make([]sampler.Row, 2), make([]sampler.Result, 1)) == nil {
		t.Error("Sample accepted too few results")
	}
	if err := errors.Join(f.Mask(nil), f.Sample(nil, nil)); err != nil {
		t.Errorf("empty batch: %v", err)
	}
	f.expectContent(t, f.content)
	s := suite{c, sampler.Float32}
	s.compare(t, f, []sampler.Row{{Temperature: 1}}) // refusals leave the buffer usable
}
