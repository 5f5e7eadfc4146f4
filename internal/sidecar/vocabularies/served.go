package vocabularies

import (
	"context"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/transport/memory"
	"logitgate/sampler/batch"
	"logitgate/vocab"
)

const (
	// indexBytesPerToken is for the indexes that proposals and receipts build on first use.
	indexBytesPerToken = 32
	// cacheCounterShare is the part of a cache's budget, one in so many, that its counters of use take.
	cacheCounterShare = 160
)

// Served is one vocabulary, with all that its streams share.
type Served struct {
	Name       string
	Vocabulary *vocab.Vocabulary
	Grammars   *grammarcache.Cache
	Proposer   *batch.Proposer
	Links      batch.Links

	compiler       *grammar.Compiler
	heapBytes      int64 // without the stores
	tokenizerBytes int64 // of the model's tokenizer, outside Go's heap
	warmed         <-chan struct{}
	stopWarming    func()
	users          int // the registry's mutex guards it
}

func newServed(name string, v *vocab.Vocabulary, budgets Budgets) (*Served, error) {
	compiler := grammar.NewCompiler(v, budgets.Masks)
	grammars, err := grammarcache.New(compiler, budgets.Budgets)
	if err != nil {
		return nil, err
	}
	return &Served{
		Name: name, Vocabulary: v, Grammars: grammars, Proposer: batch.NewProposer(v), compiler: compiler,
		heapBytes: v.Footprint() + compiler.Footprint() + indexBytesPerToken*int64(v.Size()) + budgets.Cache/cacheCounterShare,
		warmed:    alreadyWarm(), stopWarming: func() {},
	}, nil
}

func alreadyWarm() <-chan struct{} {
	warmed := make(chan struct{})
	close(warmed)
	return warmed
}

func (v *Served) start(ctx context.Context, host Host) {
	v.Grammars.SetScheduler(host.Scheduler)
	v.Proposer.OpenClaim = func(evicted func(cause error)) batch.Claim { return OpenSpareClaim(host.Memory, evicted) }
	if host.Warm != nil {
		v.warmed, v.stopWarming = host.Warm(ctx, v.Name, v.Grammars)
	}
}

// Warming reports whether the vocabulary's first warm-up is still under way.
func (v *Served) Warming() bool {
	select {
	case <-v.warmed:
		return false
	default:
		return true
	}
}

func (v *Served) close() {
	v.stopWarming()
	v.Grammars.Close()
	v.Proposer.Close()
}

// A spareClaim is a claim that never takes memory from another.
type spareClaim struct{ *memory.Claim }

func (c spareClaim) GrowNow(bytes int64) error { return c.GrowSpare(bytes) }

// OpenSpareClaim returns a claim for what proposals can do without.
func OpenSpareClaim(guard *limits.MemoryGuard, evicted func(cause error)) batch.Claim {
	return spareClaim{guard.Ledger.Open(limits.ForProposals, evicted)}
}
