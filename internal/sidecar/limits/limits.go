// Package limits says how much a sidecar accepts. It has the limits and their defaults, the error and the metric for
// passing one, and the guard that shares out its memory. Packages server and session enforce them.
package limits

import (
	"cmp"
	"runtime"

	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler/batch"
)

const (
	// defaultStreams is far more engine loops than share one sidecar, and bounds what leaked streams can hold.
	defaultStreams = 256
	// defaultStreamSequences tells a client that never releases a sequence, before it crowds out the others.
	defaultStreamSequences = 65536
	// defaultSequences leaves room beside a few such clients.
	defaultSequences = 4 * defaultStreamSequences
	// defaultBatch is 1,024 requests with seven drafts each.
	defaultBatch = 8192
	// defaultMessageBytes lets one request replay about 20 million tokens after a restart.
	defaultMessageBytes = 64 << 20
	// defaultCompileQueue is a full batch of requests that each bring a new schema.
	defaultCompileQueue = 256

	// defaultVocabularies is a model for each GPU of a large host.
	defaultVocabularies = 8

	// MaxBuffers bounds the descriptors and mappings of one stream. An engine needs one or two.
	MaxBuffers = 16
	// batchesPerTable lets a client's table keep the masks of several full batches.
	batchesPerTable = 4
)

// Limits are what a server accepts. Zero means the default.
type Limits struct {
	Streams         int
	Sequences       int // of all streams together
	StreamSequences int
	Batch           int // a step's rows plus draft tokens
	MessageBytes    int
	Compiles        int // at a time
	CompileQueue    int // compiles that may wait for their turn
	Vocabularies    int
	MemoryBytes     int64 // of the whole process; by default there is no limit
}

// WithDefaults returns the limits with each zero replaced.
func (l Limits) WithDefaults() Limits {
	l.Streams = cmp.Or(l.Streams, defaultStreams)
	l.Sequences = cmp.Or(l.Sequences, defaultSequences)
	l.StreamSequences = cmp.Or(l.StreamSequences, defaultStreamSequences)
	l.Batch = cmp.Or(l.Batch, defaultBatch)
	l.MessageBytes = cmp.Or(l.MessageBytes, defaultMessageBytes)
	// Half of the cores are left to steps. At least two, so that one slow spec does not stop all others.
	l.Compiles = cmp.Or(l.Compiles, max(2, runtime.GOMAXPROCS(0)/2))
	l.CompileQueue = cmp.Or(l.CompileQueue, defaultCompileQueue)
	l.Vocabularies = cmp.Or(l.Vocabularies, defaultVocabularies)
	return l
}

// Slots returns the largest size of a client's table of masks.
func (l Limits) Slots() int { return batchesPerTable * max(l.Batch, defaultBatch) }

// Encode returns the limits as Info reports them.
func (l Limits) Encode() *pb.Limits {
	return &pb.Limits{
		MaxMessageBytes:    uint32(l.MessageBytes),
		MaxBatch:           uint32(l.Batch),
		MaxSequences:       uint32(l.Sequences),
		MaxSequenceTokens:  batch.MaxTokens,
		MaxBuffers:         MaxBuffers,
		MaxSlots:           uint32(l.Slots()),
		MaxStreams:         uint32(l.Streams),
		MaxStreamSequences: uint32(l.StreamSequences),
		MaxCompiles:        uint32(l.Compiles),
		MaxCompileQueue:    uint32(l.CompileQueue),
		MaxVocabularies:    uint32(l.Vocabularies),
		MaxMemoryBytes:     uint64(l.MemoryBytes),
	}
}
