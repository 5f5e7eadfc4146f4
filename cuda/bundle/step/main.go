// Command step times what a Sample step adds for a Go caller that owns its logits on the GPU:
// the round trip, the grammar, the switch of contexts and the kernels.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"logitgate/client"
	"logitgate/cuda/internal/driver"
)

const (
	// modelTime stands for the forward pass, during which the sidecar prepares its next masks.
	modelTime = 2 * time.Millisecond
	// scratchBytes are cleared on the GPU before each step, so that the caller's context ran last.
	scratchBytes = 1 << 20
)

var (
	name     = flag.Bool("name", false, "only print the GPU's name")
	address  = flag.String("address", "", "the sidecar, as unix:///PATH")
	schema   = flag.String("schema", "schema.json", "the JSON Schema that every row follows")
	steps    = flag.Int("steps", 500, "steps to time, after a fifth as many to warm up")
	maxBatch = flag.Int("max-batch", 256, "the largest of the batches 1, 64 and 256 to time")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	gpu, err := driver.Open(0)
	if err != nil {
		log.Fatal(err)
	}
	if *name {
		fmt.Println(gpu.Name)
	} else {
		err = gpu.Do(run)
	}
	if err := errors.Join(err, gpu.Close()); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	text, err := os.ReadFile(*schema)
	if err != nil {
		return err
	}
	sidecar, err := client.Dial(ctx, *address, "")
	if err != nil {
		return err
	}
	defer sidecar.Close()
	grammar, err := sidecar.Compile(ctx, client.JSONSchema(string(text)))
	if err != nil {
		return err
	}
	for _, batch := range []int{1, 64, 256} {
		if batch > *maxBatch {
			break
		}
		times, err := measure(ctx, sidecar, grammar, batch)
		if err != nil {
			return err
		}
		slices.Sort(times)
		fmt.Printf("%-44s median %9.1f us   p99 %9.1f us\n", fmt.Sprintf("Step/go/batch=%d", batch),
			times[len(times)/2].Seconds()*1e6, times[len(times)*99/100].Seconds()*1e6)
	}
	return nil
}

// measure leaves its GPU memory to the end of the context, by when the sidecar has let go of it.
func measure(ctx context.Context, sidecar *client.Client, grammar *client.Grammar, batch int) ([]time.Duration, error) {
	layout := client.Layout{Rows: uint32(batch), Width: sidecar.Info().VocabularySize, Type: client.BFloat16}
	content := randomLogits(batch, int(layout.Width))
	logits, err := driver.Alloc(len(content) + scratchBytes)
	if err != nil {
		return nil, err
	}
	handle, err := logits.Export()
	if err := errors.Join(err, logits.Write(content)); err != nil {
		return nil, err
	}
	stream, err := sidecar.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	buffer, err := stream.RegisterCUDABuffer(ctx, handle, layout)
	if err != nil {
		return nil, err
	}
	sequences := make([]*client.Sequence, batch)
	for i := range sequences {
		sampling := &client.Sampling{Temperature: proto.Float32(0.8), TopP: 0.9, Seed: proto.Uint64(uint64(i))}
		sequences[i] = stream.Start(grammar, client.Options{Sampling: sampling})
	}

	var times []time.Duration
	for range *steps + *steps/5 {
		time.Sleep(modelTime)
		if err := (logits + driver.Pointer(len(content))).Clear(scratchBytes); err != nil {
			return nil, err
		}
		start := time.Now()
		results, err := stream.Sample(ctx, buffer, sequences...)
		times = append(times, time.Since(start))
		if err != nil {
			return nil, err
		}
		for i, result := range results {
			if result.Err != nil {
				return nil, result.Err
			}
			if result.Finished {
				sequences[i].Truncate(0)
			}
		}
	}
	return times[*steps/5:], buffer.Release(ctx)
}

// randomLogits returns rows of bf16, each normal but for a few likely tokens.
func randomLogits(rows, width int) (content []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	for range rows * width {
		logit := float32(2 * random.NormFloat64())
		if random.IntN(width) < 12 {
			logit = 12 + 5*random.Float32()
		}
		content = binary.LittleEndian.AppendUint16(content, uint16(math.Float32bits(logit)>>16))
	}
	return content
}
