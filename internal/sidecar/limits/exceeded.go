package limits

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"logitgate/sampler/batch"
)

// A Kind is something that can run out.
type Kind int

// The kinds.
const (
	Streams Kind = iota
	Sequences
	StreamSequences
	Batch
	Message
	Compiles
	Memory
	Pins
	Vocabularies
	Buffers
	Slots
	SequenceSize // the tokens or stop tokens of one sequence, or the room of aligned groups, which package batch enforces
)

// names has each kind's label in the metrics, and the flags that set it.
var names = [...]struct{ label, flags string }{
	Streams:         {"streams", "--max-streams"},
	Sequences:       {"sequences", "--max-sequences"},
	StreamSequences: {"stream_sequences", "--max-stream-sequences"},
	Batch:           {"batch", "--max-batch"},
	Message:         {"message", "--max-message-mib"},
	Compiles:        {"compiles", "--max-compiles and --max-compile-queue"},
	Memory:          {"memory", "--max-memory-mib, or the container's limit"},
	Pins:            {"pins", "--pins-mib"},
	Vocabularies:    {"vocabularies", "--max-vocabularies"},
	Buffers:         {"buffers", ""},
	Slots:           {"slots", ""},
	SequenceSize:    {"sequence_size", ""},
}

// An Error refuses work that would pass a limit. It becomes RESOURCE_EXHAUSTED, as the status of a call or inside a
// step's response.
type Error struct {
	Kind    Kind
	message string
}

// Exceeded returns the error for this kind. Its message ends with the flags that raise the limit.
func (k Kind) Exceeded(format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	if flags := names[k].flags; flags != "" {
		message += " (" + flags + ")"
	}
	return &Error{Kind: k, message: message}
}

func (e *Error) Error() string { return e.message }

func (e *Error) Unwrap() error { return batch.ErrLimit }

// Rejections is the metric of work that was refused for passing a limit.
type Rejections struct {
	byKind [len(names)]prometheus.Counter
}

// NewRejections registers the metric, with a series for every kind.
func NewRejections(registry prometheus.Registerer) *Rejections {
	counters := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "logitgate_limit_rejections_total", Help: "Calls, steps and rows that were refused for passing a limit.",
	}, []string{"limit"})
	r := new(Rejections)
	for kind, name := range names {
		r.byKind[kind] = counters.WithLabelValues(name.label)
	}
	return r
}

// Count counts one rejection.
func (r *Rejections) Count(kind Kind) { r.byKind[kind].Inc() }

// CountError counts the error of a step or a row, if it is that of a limit.
func (r *Rejections) CountError(err error) {
	if exceeded, ok := errors.AsType[*Error](err); ok {
		r.Count(exceeded.Kind)
	} else if errors.Is(err, batch.ErrLimit) {
		r.Count(SequenceSize)
	}
}
