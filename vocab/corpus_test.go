package vocab_test

import (
	"runtime"
	"slices"
	"testing"

	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

func TestCorpusTokenizers(t *testing.T) {
	for _, test := range []struct {
		name, stop string
		size       int
	}{
		{"llama3.1", "<|eot_id|>", 128256},
		{"qwen3", "<|im_end|>", 151669},
		{"deepseek-v3", "<｜end▁of▁sentence｜>", 128815},
		{"gemma3", "<end_of_turn>", 262145},
	} {
		t.Run(test.name, func(t *testing.T) {
			v := testvocab.Corpus(t, test.name)
			if v.Size() != test.size {
				t.Errorf("Size = %d, want %d", v.Size(), test.size)
			}
			stop, ok := v.Added(test.stop)
			if !ok || !slices.Contains(v.Stops(), stop) || string(v.Bytes(stop)) != test.stop {
				t.Errorf("Stops = %v, want %q among them", v.Stops(), test.stop)
			}
			checkRoundTrips(t, v)
		})
	}
}

// BenchmarkLoad also reports the memory that a vocabulary keeps.
func BenchmarkLoad(b *testing.B) {
	root := corpus.Root(b)
	for _, name := range testvocab.CorpusNames {
		b.Run(name, func(b *testing.B) {
			var v *vocab.Vocabulary
			var err error
			before := liveHeap()
			for b.Loop() {
				if v, err = vocab.Load(corpus.TokenizerFolder(root, name)); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((liveHeap()-before)/1e6, "MB-kept")
			runtime.KeepAlive(v)
		})
	}
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
