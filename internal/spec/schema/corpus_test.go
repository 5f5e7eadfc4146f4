package schema

import (
	"errors"
	"strings"
	"testing"

	"logitgate/internal/spec/refusal"
	"logitgate/internal/testkit/corpus"
)

func TestCorporaAreRefusedOnlyForWhatTheyReferTo(t *testing.T) {
	for _, folder := range []string{corpus.MaskBench, corpus.TestSuite} {
		for c := range corpus.Sample(t, folder) {
			_, err := ParseLiterally(c.Schema)
			why, refused := errors.AsType[*refusal.Error](err)
			if !refused {
				continue
			}
			t.Logf("%s: %v", c.Name(), err)
			if why.Cause != refusal.Unsupported || !strings.HasSuffix(strings.ToLower(why.Pointer), "ref") {
				t.Errorf("%s: %v", c.Name(), err)
			}
		}
	}
}

func BenchmarkParseMaskBench(b *testing.B) {
	var texts []string
	size := 0
	for c := range corpus.Sample(b, corpus.MaskBench) {
		texts = append(texts, c.Schema)
		size += len(c.Schema)
	}
	b.SetBytes(int64(size))
	for b.Loop() {
		for _, text := range texts {
			_, _ = Parse(text) // a refusal takes time too
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(texts)), "µs/schema")
}
