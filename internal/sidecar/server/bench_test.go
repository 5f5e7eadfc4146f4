package server_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
)

// corpusSchemas returns every tenth schema of MaskBench.
func corpusSchemas(b *testing.B) []string {
	var schemas []string
	for c := range corpus.OneIn(b, 10, corpus.MaskBench) {
		schemas = append(schemas, c.Schema)
	}
	return schemas
}

func reportQuantiles(b *testing.B, name string, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2])/1e3, name+"-p50-µs")
	b.ReportMetric(float64(times[len(times)*99/100])/1e3, name+"-p99-µs")
}

// BenchmarkFirstMask times two round trips, Compile and a Step, from a schema's text to its first mask.
// Each iteration takes the schemas through a new sidecar: cold, then cached, then once they are pinned.
func BenchmarkFirstMask(b *testing.B) {
	v := testvocab.Corpus(b, "llama3.1")
	schemas := corpusSchemas(b)
	times := map[string][]time.Duration{}
	for b.Loop() {
		s := startWith(b, v, server.Config{}, grammarcache.Budgets{Pins: 1 << 30})
		open := s.open()
		open.step(&pb.StepRequest{})
		for _, phase := range []string{"cold", "cached", "pinning", "pinned"} {
			for _, schema := range schemas {
				began := time.Now()
				compiled, err := s.Compile(b.Context(), &pb.CompileRequest{Spec: spec(schema), Pin: phase == "pinning"})
				check(b, err)
				if compiled.Refusal != nil {
					continue
				}
				if got := open.step(begin(pb.Action_ACTION_MASKS_ONLY, compiled.GrammarId)); len(got.Slots) != 1 || len(got.RowErrors) > 0 {
					b.Fatal(got)
				}
				times[phase] = append(times[phase], time.Since(began))
			}
		}
		s.Stop()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(times["cold"])/b.N), "schemas")
	for _, phase := range []string{"cold", "cached", "pinned"} {
		reportQuantiles(b, phase, times[phase])
	}
}

// BenchmarkWarmStep times a "masks only" step whose masks have all been seen, with and without its round trip.
// The allocations are those of both ends.
func BenchmarkWarmStep(b *testing.B) {
	v := testvocab.Corpus(b, "llama3.1")
	output, err := v.Encode(`{"name": "Ada Lovelace", "born": 1815, "fields": ["mathematics", "computing", "the poetry of science"]}`)
	check(b, err)
	for _, rows := range []int{1, 32, 256} {
		b.Run(fmt.Sprint("batch=", rows), func(b *testing.B) {
			s := startWith(b, v, server.Config{}, grammarcache.Budgets{})
			id := s.compile(`{"type": "object", "additionalProperties": false, "required": ["name", "born", "fields"], "properties":
				{"name": {"type": "string"}, "born": {"type": "integer"}, "fields": {"type": "array", "items": {"type": "string"}}}}`).GrammarId
			open, request := s.open(), begin(pb.Action_ACTION_MASKS_ONLY, slices.Repeat([]string{id}, rows)...)
			request.SlotCount = 1024
			for row := range rows { // spread the rows along the output
				request.TokenCounts = append(request.TokenCounts, uint32(row%len(output)))
				request.Tokens = append(request.Tokens, output[:row%len(output)]...)
			}
			step := func() *pb.StepResponse {
				response := open.step(request)
				if len(response.Slots) != rows || len(response.RowErrors) > 0 {
					b.Fatal(response)
				}
				request.Starts, request.Tokens = nil, request.Tokens[:0]
				for row := range rows {
					keep := (request.Keeps[row] + request.TokenCounts[row]) % uint32(len(output))
					request.Keeps[row], request.TokenCounts[row] = keep, 1
					request.Tokens = append(request.Tokens, output[keep])
				}
				return response
			}
			for range len(output) + 1 {
				step()
			}
			var whole, sidecar []time.Duration
			b.ReportAllocs()
			for b.Loop() {
				began := time.Now()
				response := step()
				whole, sidecar = append(whole, time.Since(began)), append(sidecar, time.Duration(response.SidecarNanos))
			}
			reportQuantiles(b, "whole", whole)
			reportQuantiles(b, "sidecar", sidecar)
		})
	}
}
