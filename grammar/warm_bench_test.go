package grammar

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	"logitgate/vocab"
)

// The benchmark takes one schema in so many, and the budget that the cache gives each.
const (
	warmStride = 30
	warmBudget = 8 << 20
)

// layouts are the ways in which models write JSON. Each rewrites the spaced one.
var layouts = []struct {
	name    string
	rewrite func(out *bytes.Buffer, spaced []byte) error
}{
	{"spaced", func(out *bytes.Buffer, text []byte) error { _, err := out.Write(text); return err }},
	{"compact", json.Compact},
	{"indented", func(out *bytes.Buffer, text []byte) error { return json.Indent(out, text, "", "  ") }},
}

// BenchmarkWarm steps through the first valid instance of MaskBench schemas, each on a grammar that no output has
// used. A step finds the mask, writes it densely and takes the token. It is a hit if the mask was remembered.
func BenchmarkWarm(b *testing.B) {
	v := testvocab.Corpus(b, "llama3.1")
	for _, layout := range layouts {
		for _, state := range []string{"cold", "warmed"} {
			b.Run(layout.name+"/"+state, func(b *testing.B) {
				for b.Loop() {
					run := warmRun{compiler: NewCompiler(v, 0), dense: make([]uint32, mask.Words(v.Size()))}
					for c := range corpus.OneIn(b, warmStride, corpus.MaskBench) {
						instance := c.FirstValid()
						var text bytes.Buffer
						if instance != "" && layout.rewrite(&text, []byte(instance)) == nil {
							run.add(b, v, c.Schema, text.String(), state == "warmed")
						}
					}
					run.report(b)
				}
			})
		}
	}
}

type warmRun struct {
	compiler *Compiler
	dense    []uint32

	schemas, hits, partial int
	steps                  []time.Duration
	warming                time.Duration
}

func (r *warmRun) add(b *testing.B, v *vocab.Vocabulary, schema, instance string, warm bool) {
	source, err := Parse(Spec{Kind: JSONSchema, Text: schema, Options: Options{OpenObjects: true}})
	if err != nil {
		return
	}
	g, err := r.compiler.Compile(source)
	if err != nil {
		return
	}
	tokens, err := v.Encode(instance)
	if err != nil {
		b.Fatal(err)
	}
	if r.schemas++; warm {
		began := time.Now()
		warmth, err := g.Warm(b.Context(), warmBudget)
		if err != nil {
			b.Fatal(err)
		}
		if r.warming += time.Since(began); warmth.Partial() {
			r.partial++
		}
	}
	m := g.Start()
	for _, token := range tokens {
		began := time.Now()
		hit := m.grammar.machine.knowsMask(m.state) // timed too, since it does some of the step's work
		allowed, err := m.Mask()
		if err == nil {
			allowed.Fill(r.dense)
			m, err = m.Advance(token)
		}
		if r.steps = append(r.steps, time.Since(began)); hit {
			r.hits++
		}
		if err != nil { // an instance with its keys out of order
			return
		}
	}
}

func (r *warmRun) report(b *testing.B) {
	var total time.Duration
	for _, step := range r.steps {
		total += step
	}
	slices.Sort(r.steps)
	steps, schemas := float64(len(r.steps)), float64(r.schemas)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(schemas, "schemas")
	b.ReportMetric(100*float64(r.hits)/steps, "%hits")
	b.ReportMetric(total.Seconds()*1e6/steps, "mean-µs")
	b.ReportMetric(r.steps[len(r.steps)*99/100].Seconds()*1e6, "p99-µs")
	if r.warming > 0 {
		b.ReportMetric(r.warming.Seconds()*1e3/schemas, "warm-ms/schema")
		b.ReportMetric(float64(r.compiler.WarmBytes())/1024/schemas, "KiB/schema")
		b.ReportMetric(100*float64(r.partial)/schemas, "%partial")
	}
}
