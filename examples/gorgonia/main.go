// Command gorgonia is a small serving loop that owns its logits on the GPU through gorgonia.org/cu,
// and has a logitgate sidecar draw each token from them. The logits never leave the GPU.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"runtime"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/proto"

	"logitgate/client"
	"logitgate/vocab"
)

const schema = `{
	"type": "object",
	"properties": {
		"metric": {"enum": ["revenue", "orders", "sessions"]},
		"limit": {"type": "integer", "minimum": 1, "maximum": 1000},
		"note": {"type": "string", "maxLength": 12}
	},
	"required": ["metric", "limit", "note"],
	"additionalProperties": false
}`

var (
	address   = flag.String("address", "unix:///run/logitgate.sock", "the sidecar, started with --device cuda")
	tokenizer = flag.String("tokenizer", "", "the sidecar's tokenizer")
	requests  = flag.Int("requests", 8, "how many outputs to generate")
	batch     = flag.Int("batch", 3, "how many of them at a time")
)

func main() {
	flag.Parse()
	runtime.LockOSThread() // a CUDA context belongs to one OS thread
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	vocabulary, err := vocab.Load(*tokenizer)
	if err != nil {
		return err
	}
	sidecar, err := client.Dial(ctx, *address, vocabulary.Fingerprint())
	if err != nil {
		return err
	}
	defer sidecar.Close()
	grammar, err := sidecar.Compile(ctx, client.JSONSchema(schema))
	if err != nil {
		return err
	}

	model, err := newModel(*batch, vocabulary.Size())
	if err != nil {
		return err
	}
	defer model.close()
	stream, err := sidecar.Open(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	layout := client.Layout{Rows: uint32(*batch), Width: uint32(vocabulary.Size()), Type: client.Float32}
	logits, err := stream.RegisterCUDABuffer(ctx, model.handle, layout)
	if err != nil {
		return err
	}

	// Continuous batching: a waiting request takes the row of one that has finished.
	var running []*client.Sequence
	for admitted := 0; admitted < *requests || len(running) > 0; {
		for ; admitted < *requests && len(running) < *batch; admitted++ {
			sampling := &client.Sampling{Temperature: proto.Float32(0.8), TopP: 0.9, Seed: proto.Uint64(uint64(admitted))}
			running = append(running, stream.Start(grammar, client.Options{Sampling: sampling}))
		}
		if err := model.forward(len(running)); err != nil {
			return err
		}
		results, err := stream.Sample(ctx, logits, running...)
		if err != nil {
			return err
		}
		var unfinished []*client.Sequence
		for i, sequence := range running {
			switch {
			case results[i].Err != nil:
				return results[i].Err
			case results[i].Finished:
				if err := answer(vocabulary, sequence.Tokens()); err != nil {
					return err
				}
				sequence.Release()
			default:
				unfinished = append(unfinished, sequence)
			}
		}
		running = unfinished
	}
	return logits.Release(ctx) // the sidecar must let go of the memory before its owner frees it
}

// answer prints a finished output, and has an independent validator check it.
func answer(vocabulary *vocab.Vocabulary, tokens []int32) error {
	var text strings.Builder
	for _, token := range tokens[:len(tokens)-1] { // the last is the stop token
		text.Write(vocabulary.Bytes(token))
	}
	fmt.Println(strings.Join(strings.Fields(text.String()), " "))

	rules, rulesErr := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	value, valueErr := jsonschema.UnmarshalJSON(strings.NewReader(text.String()))
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(rulesErr, valueErr, compiler.AddResource("schema.json", rules)); err != nil {
		return err
	}
	return compiler.MustCompile("schema.json").Validate(value)
}
