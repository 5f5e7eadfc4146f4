package receipt_test

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/internal/receipt"
)

// The example of the package comment. In the small vocabulary, token b is the byte b.
func Example() {
	v := testvocab.Small()
	stop := v.Stops()[0]
	isStop := func(token int32) bool { return token == stop }
	source := must(grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: `{"enum": ["red", "green"]}`}))
	g := must(grammar.NewCompiler(v, 0).Compile(source))

	ledger := receipt.NewLedger(receipt.NewValueIndex(v), g, "colours", g.Start())
	ledger.Options = &pb.ReceiptOptions{Threshold: 0.6}
	matcher := g.Start()
	for i, position := range []struct {
		wanted map[int32]float64
		drawn  int32
	}{
		{map[int32]float64{'"': 0.8, '`': 0.2}, '"'},
		{map[int32]float64{'b': 0.5, 'r': 0.3, 'g': 0.2}, 'r'},
		{map[int32]float64{'e': 0.6, 'o': 0.4}, 'e'},
		{map[int32]float64{'d': 1}, 'd'},
		{map[int32]float64{'"': 1}, '"'},
		{map[int32]float64{stop: 1}, stop},
	} {
		probes := must(ledger.Probes(nil, []*mask.Mask{must(matcher.Mask())}, isStop))
		results := measure(position.wanted, probes[0].Rows(v.Size()), v.Size())
		must(0, ledger.Record(nil, probes, results))
		must(0, ledger.Rewrite(i, []int32{position.drawn}, nil, isStop))
		matcher = must(matcher.Advance(position.drawn))
	}

	field := ledger.Receipt(false).Fields[0]
	fmt.Printf("%s lost %.1f as structure, and %.1f as a value\n", field.Text, field.Structure.Mass, field.Value.Mass)
	fmt.Printf("flagged: %t, with %s as the likeliest blocked token\n", field.Flagged, field.Value.BlockedText)
	for _, branch := range field.Enum.Splits[0].Branches {
		fmt.Printf("%.1f led to %s\n", branch.Mass, field.Enum.Options[branch.Options[0]])
	}
	// Output:
	// "red" lost 0.2 as structure, and 0.7 as a value
	// flagged: true, with b as the likeliest blocked token
	// 0.3 led to "red"
	// 0.2 led to "green"
}

// measure runs a probe's rows on the CPU, over the logits of a model that wants some tokens with these probabilities.
func measure(wanted map[int32]float64, rows []sampler.Row, size int) []sampler.Result {
	logits := slices.Repeat([]float32{-100}, size)
	for token, probability := range wanted {
		logits[token] = float32(math.Log(probability))
	}
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&logits[0])), 4*size)
	spec := sampler.BufferSpec{Host: memory, Rows: 1, Width: size, Stride: size, Type: sampler.Float32}
	results := make([]sampler.Result, len(rows))
	must(0, must(sampler.NewCPU().Open(spec, size)).Sample(rows, results))
	return results
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
