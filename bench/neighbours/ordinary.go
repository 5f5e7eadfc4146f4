package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"logitgate/client"
	"logitgate/internal/testkit/corpus"
)

const (
	// popular is how many schemas come again and again, as a service's own do.
	popular = 64
	// One request in coldOneIn has a schema from the rest of MaskBench, which the sidecar has most likely never seen.
	coldOneIn = 4
	// smallCompilePause is the time between the small compiles that are timed.
	smallCompilePause = 50 * time.Millisecond
)

// admitOrdinary compiles schemas of MaskBench, each with a valid instance to follow. They are the same in every run.
func (e *engine) admitOrdinary(ctx context.Context, c *client.Client) error {
	random := rand.New(rand.NewPCG(1, 1))
	order := random.Perm(len(e.files))
	for {
		among := popular
		if random.IntN(coldOneIn) == 0 {
			among = len(order)
		}
		r, err := e.ordinaryRequest(ctx, c, e.files[order[random.IntN(among)]])
		if r != nil {
			err = offer(ctx, e.readyOrdinary, r)
		}
		if err != nil {
			return err
		}
	}
}

// ordinaryRequest returns nil for a schema that has no valid instance, or is refused.
func (e *engine) ordinaryRequest(ctx context.Context, c *client.Client, file string) (*request, error) {
	cases, err := corpus.Read(e.corpora, file)
	if err != nil {
		return nil, err
	}
	tokens, err := e.vocabulary.Encode(cases[0].FirstValid())
	if err != nil || len(tokens) == 0 {
		return nil, err
	}
	grammar, err := c.Compile(ctx, client.JSONSchema(cases[0].Schema))
	if _, refused := errors.AsType[*client.Refusal](err); refused {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("compiling %s: %w", file, err)
	}
	return &request{name: file, grammar: grammar, tokens: tokens}, nil
}

// timeSmallCompiles compiles one small, new schema after another. One that is still waiting at the end counts too.
func (e *engine) timeSmallCompiles(ctx context.Context, c *client.Client) error {
	for serial := 0; ; serial++ {
		spec := client.JSONSchema(fmt.Sprintf(`{"type":"object","properties":{"name%d":{"type":"string"}}}`, serial))
		began := time.Now()
		_, err := c.Compile(ctx, spec)
		e.smallCompiles = append(e.smallCompiles, time.Since(began))
		if err != nil {
			return fmt.Errorf("a small compile: %w", err)
		}
		time.Sleep(smallCompilePause)
	}
}
