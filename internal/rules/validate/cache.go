package validate

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strconv"

	"github.com/dgraph-io/ristretto/v2"
	"golang.org/x/sync/singleflight"

	"logitgate/grammar"
	"logitgate/internal/observe/tracing"
	"logitgate/internal/spec/jsonvalue"
)

const (
	// A compiled schema takes about so many bytes, and more for each byte and each value of its text.
	bytesPerSchema, bytesPerByte, bytesPerValue = 4096, 4, 320
	// bytesPerCounter gives an ordinary tool, of 20 KB or so, the ten counters of its use that ristretto asks for.
	bytesPerCounter = 2048
)

// A Cache keeps the compiled schemas that are used most, for a server that meets the same ones in each request.
// It is safe for concurrent use, and needs no closing.
type Cache struct {
	kept      *ristretto.Cache[string, cached]
	compiling singleflight.Group
	engine    *grammar.Compiler
}

// cached has the whole key, since ristretto compares only hashes.
type cached struct {
	key    string
	schema *Schema
}

// NewCache returns a cache that holds about so many bytes of schemas, and as many of automata. That must be more than 0.
func NewCache(bytes int64) (*Cache, error) {
	config := &ristretto.Config[string, cached]{MaxCost: bytes, NumCounters: 64 + bytes/bytesPerCounter, BufferItems: 64}
	kept, err := ristretto.NewCache(config)
	if err != nil {
		return nil, err
	}
	c := &Cache{kept: kept, engine: grammar.NewCompiler(ByteVocabulary(), bytes)}
	// Ristretto runs goroutines. A server's handlers can outlive it, so no owner knows when to stop them.
	runtime.AddCleanup(c, (*ristretto.Cache[string, cached]).Close, kept)
	return c, nil
}

// Compile is the function Compile. Callers that ask for one schema at the same time share the work.
func (c *Cache) Compile(ctx context.Context, text string, objects Objects) (*Schema, error) {
	defer runtime.KeepAlive(c)
	prefix := strconv.Itoa(int(objects)) + " "
	key := prefix + text
	if hit, found := c.kept.Get(key); found && hit.key == key {
		return hit.schema, nil
	}
	compiled, err, _ := c.compiling.Do(key, func() (any, error) {
		ctx, span := tracing.Start(ctx, "compile", slog.Int("bytes", len(text)))
		// The key is a copy. The text itself could keep a whole request alive.
		s, err := compile(ctx, c.engine, key[len(prefix):], objects)
		endCompile(span, err)
		if err != nil {
			return nil, err
		}
		bytes := bytesPerByte*len(text) + bytesPerValue*jsonvalue.Separators(text) + bytesPerSchema
		c.kept.Set(key, cached{key, s}, int64(bytes)+s.patternBytes)
		c.kept.Wait() // so that the next request finds it
		return s, nil
	})
	wasStopped := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if wasStopped && ctx.Err() == nil {
		return c.Compile(ctx, text, objects) // the caller whose work this one shared has left
	}
	if err != nil {
		return nil, err
	}
	return compiled.(*Schema), nil
}

// endCompile leaves the error's words out of the span, since they may quote the spec.
func endCompile(span tracing.Span, err error) {
	if err != nil {
		span.Fail("the spec was not compiled")
	}
	span.End()
}
