package validate

import (
	"runtime"
	"strconv"

	"github.com/dgraph-io/ristretto/v2"
	"golang.org/x/sync/singleflight"
)

const (
	// A compiled schema takes about so many bytes for each byte of its text, and for each pattern.
	bytesPerByte, bytesPerPattern = 24, 4096
	// bytesPerCounter gives an ordinary tool, of 20 KB or so, the ten counters of its use that ristretto asks for.
	bytesPerCounter = 2048
)

// A Cache keeps the compiled schemas that are used most, for a server that meets the same ones in each request.
// It is safe for concurrent use, and needs no closing.
type Cache struct {
	kept      *ristretto.Cache[string, cached]
	compiling singleflight.Group
}

// cached has the whole key, since ristretto compares only hashes.
type cached struct {
	key    string
	schema *Schema
}

// NewCache returns a cache that holds about so many bytes, which must be more than 0.
func NewCache(bytes int64) (*Cache, error) {
	config := &ristretto.Config[string, cached]{MaxCost: bytes, NumCounters: 64 + bytes/bytesPerCounter, BufferItems: 64}
	kept, err := ristretto.NewCache(config)
	if err != nil {
		return nil, err
	}
	c := &Cache{kept: kept}
	// Ristretto runs goroutines. A server's handlers can outlive it, so no owner knows when to stop them.
	runtime.AddCleanup(c, (*ristretto.Cache[string, cached]).Close, kept)
	return c, nil
}

// Compile is the function Compile. Callers that ask for one schema at the same time share the work.
func (c *Cache) Compile(text string, objects Objects) (*Schema, error) {
	defer runtime.KeepAlive(c)
	prefix := strconv.Itoa(int(objects)) + " "
	key := prefix + text
	if hit, found := c.kept.Get(key); found && hit.key == key {
		return hit.schema, nil
	}
	compiled, err, _ := c.compiling.Do(key, func() (any, error) {
		// The key is a copy. The text itself could keep a whole request alive.
		s, err := Compile(key[len(prefix):], objects)
		if err != nil {
			return nil, err
		}
		c.kept.Set(key, cached{key, s}, int64(bytesPerByte*len(text)+bytesPerPattern*(1+len(s.patterns))))
		c.kept.Wait() // so that the next request finds it
		return s, nil
	})
	if err != nil {
		return nil, err
	}
	return compiled.(*Schema), nil
}
