package main

import (
	"context"
	"strings"

	"logitgate/client"
)

// unexplained returns the MiB of the heap that no store accounts for. At rest, only a leak makes that grow.
func (r reading) unexplained() float64 { return r.heap - r.stored }

// readAtRest reads the sidecar without the two things whose size is a matter of chance, and is not reported: the
// sequences with their grammars, and the parsed schemas of tools. The streams stay open, with all that they have leaked.
func (s *soak) readAtRest(ctx context.Context, engines []*engine) (reading, error) {
	for _, e := range engines {
		if err := e.rest(ctx); err != nil {
			return reading{}, err
		}
	}
	if err := forgetToolSchemas(ctx, engines[0].client); err != nil {
		return reading{}, err
	}
	return s.sidecar.read(ctx)
}

// rest releases an engine's sequences. Its next round starts them again.
func (e *engine) rest(ctx context.Context) error {
	for _, r := range e.requests {
		r.sequence.Release()
		e.startAgain(r)
	}
	_, err := e.stream.Masks(ctx)
	return err
}

// forgetToolSchemas empties the store of parsed schemas, with one that is too large for it.
func forgetToolSchemas(ctx context.Context, c *client.Client) error {
	schema := `{"description": "` + strings.Repeat("a", 4*mebibyte) + `"}`
	_, err := c.Compile(ctx, client.StructuralTag(`{"type": "json_schema", "json_schema": `+schema+`}`))
	return err
}
