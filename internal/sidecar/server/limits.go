package server

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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

	// maxBuffers bounds the descriptors and mappings of one stream. An engine needs one or two.
	maxBuffers = 16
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
	Compiles        int   // at a time
	CompileQueue    int   // compiles that may wait for their turn
	MemoryBytes     int64 // of the whole process; by default there is no limit
}

func (l Limits) withDefaults() Limits {
	l.Streams = cmp.Or(l.Streams, defaultStreams)
	l.Sequences = cmp.Or(l.Sequences, defaultSequences)
	l.StreamSequences = cmp.Or(l.StreamSequences, defaultStreamSequences)
	l.Batch = cmp.Or(l.Batch, defaultBatch)
	l.MessageBytes = cmp.Or(l.MessageBytes, defaultMessageBytes)
	// Half of the cores are left to steps. At least two, so that one slow spec does not stop all others.
	l.Compiles = cmp.Or(l.Compiles, max(2, runtime.GOMAXPROCS(0)/2))
	l.CompileQueue = cmp.Or(l.CompileQueue, defaultCompileQueue)
	return l
}

func (l Limits) slots() int { return batchesPerTable * max(l.Batch, defaultBatch) }

func (l Limits) encode() *pb.Limits {
	return &pb.Limits{
		MaxMessageBytes:    uint32(l.MessageBytes),
		MaxBatch:           uint32(l.Batch),
		MaxSequences:       uint32(l.Sequences),
		MaxSequenceTokens:  batch.MaxTokens,
		MaxBuffers:         maxBuffers,
		MaxSlots:           uint32(l.slots()),
		MaxStreams:         uint32(l.Streams),
		MaxStreamSequences: uint32(l.StreamSequences),
		MaxCompiles:        uint32(l.Compiles),
		MaxCompileQueue:    uint32(l.CompileQueue),
		MaxMemoryBytes:     uint64(l.MemoryBytes),
	}
}

// A limit is something that can run out.
type limit int

const (
	streamsLimit limit = iota
	sequencesLimit
	streamSequencesLimit
	batchLimit
	messageLimit
	compilesLimit
	memoryLimit
	pinsLimit
	buffersLimit
	slotsLimit
	sequenceSizeLimit // the tokens or stop tokens of one sequence, or the room of aligned groups, which package batch enforces
)

// limitNames has each limit's label in the metrics, and the flags that set it.
var limitNames = [...]struct{ label, flags string }{
	streamsLimit:         {"streams", "--max-streams"},
	sequencesLimit:       {"sequences", "--max-sequences"},
	streamSequencesLimit: {"stream_sequences", "--max-stream-sequences"},
	batchLimit:           {"batch", "--max-batch"},
	messageLimit:         {"message", "--max-message-mib"},
	compilesLimit:        {"compiles", "--max-compiles and --max-compile-queue"},
	memoryLimit:          {"memory", "--max-memory-mib, or the container's limit"},
	pinsLimit:            {"pins", "--pins-mib"},
	buffersLimit:         {"buffers", ""},
	slotsLimit:           {"slots", ""},
	sequenceSizeLimit:    {"sequence_size", ""},
}

// A limitError is RESOURCE_EXHAUSTED, as the status of a call or inside a step's response.
type limitError struct {
	limit   limit
	message string
}

func (l limit) exceeded(format string, args ...any) *limitError {
	message := fmt.Sprintf(format, args...)
	if flags := limitNames[l].flags; flags != "" {
		message += " (" + flags + ")"
	}
	return &limitError{l, message}
}

func (e *limitError) Error() string { return e.message }

func (e *limitError) Unwrap() error { return batch.ErrLimit }

// reject counts the error, and returns it as the status of a call.
func (s *service) reject(err *limitError) error {
	s.metrics.rejections[err.limit].Inc()
	return status.Error(codes.ResourceExhausted, err.message)
}

// admitSequence lets a stream that holds some sequences take one more.
func (st *stream) admitSequence(held int) error {
	limits := &st.service.Limits
	if held >= limits.StreamSequences {
		return streamSequencesLimit.exceeded("a stream may hold %d sequences: release those that have ended", limits.StreamSequences)
	}
	if err := st.service.memory.check(); err != nil {
		return err
	}
	if st.countSequences(held+1) > limits.Sequences {
		st.countSequences(held)
		return sequencesLimit.exceeded("the sidecar holds its limit of %d sequences", limits.Sequences)
	}
	return nil
}

// countSequences notes how many sequences the stream holds, and returns how many all streams do.
func (st *stream) countSequences(held int) int {
	change := held - st.counted.sequences
	st.counted.sequences = held
	return int(st.service.sequences.Add(int64(change)))
}

// A sizeCounter registers services so that their oversized requests are counted. gRPC refuses those by itself,
// from their headers, where no interceptor sees it.
type sizeCounter struct {
	grpc.ServiceRegistrar
	metrics *metrics
}

func (c sizeCounter) RegisterService(original *grpc.ServiceDesc, implementation any) {
	service := *original
	service.Methods = slices.Clone(service.Methods)
	for i, method := range original.Methods {
		service.Methods[i].Handler = func(server any, ctx context.Context, read func(any) error, next grpc.UnaryServerInterceptor) (any, error) {
			counted := func(request any) error { return c.metrics.countExhausted(messageLimit, read(request)) }
			return method.Handler(server, ctx, counted, next)
		}
	}
	c.ServiceRegistrar.RegisterService(&service, implementation)
}
