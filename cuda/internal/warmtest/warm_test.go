// Package warmtest tests warm-up and the sidecar on the GPU device. It stands apart so that the GPU bundle's tests need no gRPC.
package warmtest

import (
	"errors"
	"testing"
	"time"

	"logitgate/cuda"
	"logitgate/cuda/internal/drivertest"
	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/warm"
	"logitgate/internal/testkit/testvocab"
	"logitgate/sampler"
)

func TestMain(m *testing.M) { drivertest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheFirstOutputOfAWarmedSchemaUploadsNoMask(t *testing.T) {
	spec := grammar.Spec{Kind: grammar.JSONSchema, Text: `{"type": "object", "additionalProperties": false,
		"required": ["id", "color"], "properties": {"id": {"type": "integer"}, "color": {"type": "string"}}}`}
	v := testvocab.Small()
	gpu, err := cuda.Find(0)
	check(t, err)
	cache, err := grammarcache.New(grammar.NewCompiler(v, 0), grammarcache.Budgets{})
	check(t, err)
	defer cache.Close()

	folder := warm.Folder{
		List:     func() ([]string, error) { return []string{"a.json"}, nil },
		Read:     func(string) (string, error) { return spec.Text, nil },
		Parse:    func(string, string) ([]grammar.Spec, error) { return []grammar.Spec{spec}, nil },
		Interval: time.Hour,
	}
	warmed, stop := warm.New(warm.Config{Device: gpu, Folder: func() warm.Folder { return folder }}).Keep(t.Context(), "small", cache)
	<-warmed

	logits := drivertest.Allocate(t, make([]byte, 4*v.Size()))
	buffer, err := gpu.Open(sampler.BufferSpec{CUDAHandle: logits.Handle[:], Rows: 1, Width: v.Size(), Stride: v.Size(), Type: sampler.Float32}, v.Size())
	check(t, err)
	entry, err := cache.Compile(spec)
	check(t, err)
	m, results := entry.Grammar.Start(), make([]sampler.Result, 1)
	for _, word := range []string{"{", `"`, "id", `"`, ":", "1", "2", ",", `"`, "color", `"`, ":", `"`, "green", `"`, "}"} {
		tokens, err := v.Encode(word)
		check(t, err)
		for _, token := range tokens {
			allowed, err := m.Mask()
			check(t, err)
			check(t, buffer.Sample([]sampler.Row{{Mask: allowed, Temperature: 1}}, results))
			if results[0].Err != nil || !allowed.Has(results[0].Token) {
				t.Errorf("before %s the GPU drew %+v", word, results[0])
			}
			m, err = m.Advance(token)
			check(t, err)
		}
	}
	if stats := gpu.(sampler.SlotTable).SlotStats(); stats.Misses != 0 || stats.Hits == 0 {
		t.Errorf("got %+v, want only hits", stats)
	}
	stop()
	check(t, errors.Join(buffer.Close(), gpu.Close()))
}
