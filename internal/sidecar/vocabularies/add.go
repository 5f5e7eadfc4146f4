package vocabularies

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"logitgate/internal/sidecar/limits"
	"logitgate/internal/transport/memory"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/vocab"
)

// What building a vocabulary holds at most, by the sizes that are known before each stage.
const (
	readBytesPerByte    = 2   // of its message, decoded
	indexBytesPerPrefix = 100 // in the tries, as they grow
	buildBytesPerToken  = 120 // in the lists that the tries are made from

	// tokenizerBytesPerByte is what the tokenizers library makes of a tokenizer.json.
	tokenizerBytesPerByte = 12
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
	if err := r.host.Memory.Check(); err != nil {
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
	if err := claim.GrowFree(reading); err != nil {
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

	if err := claim.GrowFree(v.Footprint() + int64(indexBytesPerPrefix*v.Prefixes()+buildBytesPerToken*v.Size())); err != nil {
		return nil, err
	}
	served, err := newServed(name, v, r.budgets)
	if err == nil && v.SplitsLikeModel() {
		served.heapBytes += textBytes // until its first use
		served.tokenizerBytes = tokenizerBytesPerByte * textBytes
	}
	return served, err
}

// admit serves a new vocabulary, in place of unused ones if it must. The claim is that of its build.
func (r *Registry) admit(v *Served, claim *memory.Claim) error {
	evicted, exceeded := r.makeRoom(v)
	if exceeded != nil {
		return exceeded
	}
	for _, gone := range evicted {
		gone.close()
		slog.Info("evicted a vocabulary that nobody uses", "vocabulary", gone.Name)
	}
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

// makeRoom takes out the vocabularies that have been unused longest, until the new one fits. If it never would, they stay.
func (r *Registry) makeRoom(added *Served) (evicted []*Served, exceeded *limits.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := slices.Clone(r.served)
	for {
		exceeded = r.check(append(kept, added))
		if exceeded == nil {
			break
		}
		unused := slices.IndexFunc(kept, func(v *Served) bool { return v.users == 0 })
		if unused < 0 {
			return nil, exceeded
		}
		evicted = append(evicted, kept[unused])
		kept = slices.Delete(kept, unused, unused+1)
	}
	r.served = kept
	for _, v := range evicted {
		addCounters(&r.evicted, v.Grammars.Stats())
	}
	return evicted, nil
}

// check returns nil if the vocabularies may be served together.
func (r *Registry) check(served []*Served) *limits.Error {
	if most := r.host.Limits.Vocabularies; len(served) > most {
		return limits.Vocabularies.Exceeded("the sidecar serves its limit of %d vocabularies, and all are in use", most)
	}
	var heap, tokenizers int64
	for _, v := range served {
		heap += v.heapBytes
		tokenizers += v.tokenizerBytes
	}
	return r.host.Memory.CheckVocabularies(len(served), heap, tokenizers, r.budgets.Total())
}
