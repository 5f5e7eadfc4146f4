package client_test

import (
	"context"
	"fmt"

	"logitgate/client"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
	"logitgate/internal/testkit/testvocab"
)

// A model that always wants to say "x" is made to answer with a boolean.
func Example() {
	// These stand for `logitgate serve` and vocab.Load, with the same tokenizer.
	sidecar, vocabulary := servertest.Start(server.Config{}, grammarcache.Budgets{}), testvocab.Small()
	defer sidecar.Stop()

	ctx := context.Background()
	c := must(client.Dial(ctx, sidecar.Address, vocabulary.Fingerprint()))
	defer c.Close()
	grammar := must(c.Compile(ctx, client.JSONSchema(`{"type": "boolean"}`)))

	stream := must(c.Open(ctx))
	defer stream.Close()
	logits := must(stream.NewSharedBuffer(ctx, client.Layout{Rows: 1, Width: c.Info().VocabularySize, Type: client.Float32}))
	sequence := stream.Start(grammar, client.Options{Sampling: &client.Sampling{Temperature: new(float32(0))}})
	defer sequence.Release()

	for {
		row := logits.Floats(0) // the model's forward pass goes here
		row['x'], row['t'], row[vocabulary.Stops()[0]] = 9, 2, 1

		result := must(stream.Sample(ctx, logits, sequence))[0]
		if result.Err != nil {
			panic(result.Err)
		}
		if result.Finished {
			break
		}
		fmt.Printf("%s", vocabulary.Bytes(result.Tokens[0]))
	}
	// Output: true
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
