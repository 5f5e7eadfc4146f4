package vocabularies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"logitgate/internal/sidecar/limits"
	"logitgate/internal/transport/memory"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/vocab"
)

// What building a vocabulary holds at most, by the sizes that are known before each stage.
const (
	readBytesPerByte    = 3   // of its message, decoded
	indexBytesPerPrefix = 100 // in the tries, as they grow
	buildBytesPerToken  = 120 // in the lists that the tries are made from

	// tokenizerBytesPerToken is about what the tokenizers library takes: 142 MiB for Qwen3.
	tokenizerBytesPerToken = 1024
)

// ErrInvalid is wrapped by the error for a vocabulary that cannot be read.
var ErrInvalid = errors.New("the vocabulary is refused")

// Add serves a serialized vocabulary, unless it does already, and returns its name. Its error wraps ErrInvalid, or is a
// *limits.Error, or that of ctx.
func (r *Registry) Add(ctx context.Context, data []byte) (name string, err error) {
	name = wire.VocabularyName(data)
	if r.has(name) {
		return name, nil
	}
	if err := r.adding.Enter(ctx); err != nil {
		return "", err
	}
	defer r.adding.Leave()
	if r.has(name) {
		return name, nil
	}
	if err := cmp.Or(r.host.Memory.Check(), r.checkCount(r.inUse()+1)); err != nil {
		return "", err
	}

	// It cannot stop half way, so a claim that is evicted fails at its next growth.
	claim := r.host.Memory.Ledger.Open(limits.ForCompiles, func(error) {})
	defer claim.Close()
	began := time.Now()
	v, err := r.build(name, data, claim)
	if errors.Is(err, memory.ErrFull) {
		return "", limits.Memory.Exceeded("the vocabulary cannot be built now: %v", err)
	}
	if err != nil {
		return "", err
	}
	if err := r.admit(v, claim); err != nil {
		v.close()
		return "", err
	}
	slog.InfoContext(ctx, "added a vocabulary", "vocabulary", name, "tokens", v.Vocabulary.Size(),
		"mib", v.heapBytes>>20, "took", time.Since(began).Round(time.Millisecond))
	return name, nil
}

// has counts as a use, so that the caller's vocabulary is the last to be evicted.
func (r *Registry) has(name string) bool {
	v, err := r.Use(name)
	if err == nil {
		r.Release(v)
	}
	return err == nil
}

// build takes only memory that no request holds.
func (r *Registry) build(name string, data []byte, claim *memory.Claim) (*Served, error) {
	reading := readBytesPerByte * wire.DecodedBytes(data, new(pb.Vocabulary).ProtoReflect().Descriptor())
	if err := r.grow(claim, reading); err != nil {
		return nil, err
	}
	parts, err := wire.DecodeVocabulary(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	textBytes := int64(len(parts.TokenizerJSON))
	v, err := vocab.FromParts(parts)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	claim.Shrink(reading)

	if err := r.grow(claim, v.Footprint()+int64(indexBytesPerPrefix*v.Prefixes()+buildBytesPerToken*v.Size())); err != nil {
		return nil, err
	}
	served, err := newServed(name, v, r.budgets)
	if err == nil && v.SplitsLikeModel() {
		served.heapBytes += textBytes // until its first use
		served.tokenizerBytes = tokenizerBytesPerToken * int64(v.Size())
	}
	return served, err
}

// grow evicts unused vocabularies for as long as the claim finds no room.
func (r *Registry) grow(claim *memory.Claim, bytes int64) error {
	for {
		r.host.Memory.ResizeLedger()
		err := claim.GrowFree(bytes)
		if err == nil || !r.evictLongestUnused() {
			return err
		}
	}
}

// admit serves a new vocabulary, in place of unused ones if it must. The claim is that of its build.
func (r *Registry) admit(v *Served, claim *memory.Claim) error {
	evicted, exceeded := r.makeRoom(v)
	if exceeded != nil {
		return exceeded
	}
	closeEvicted(evicted...)
	r.budgets.divide(append(r.all(), v))
	v.start(r.warming, r.host)
	claim.Close() // before it counts as stored, or the ledger would seem too full and evict

	r.mu.Lock()
	defer r.mu.Unlock()
	r.served = append(r.served, v)
	if r.sole == "" {
		r.sole = v.Name
	}
	r.several = r.several || v.Name != r.sole
	return nil
}

// check returns nil if the vocabularies may be served together.
func (r *Registry) check(served []*Served) *limits.Error {
	if exceeded := r.checkCount(len(served)); exceeded != nil {
		return exceeded
	}
	var heap, tokenizers int64
	for _, v := range served {
		heap += v.heapBytes
		tokenizers += v.tokenizerBytes
	}
	return r.host.Memory.CheckVocabularies(len(served), heap, tokenizers, r.budgets.Total())
}

func (r *Registry) checkCount(count int) *limits.Error {
	if most := r.host.Limits.Vocabularies; count > most {
		return limits.Vocabularies.Exceeded("the sidecar serves its limit of %d vocabularies, and all are in use", most)
	}
	return nil
}
