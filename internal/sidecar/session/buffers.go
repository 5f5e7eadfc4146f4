package session

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"logitgate/internal/sidecar/limits"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/vocab"
)

var errBadBuffer = errors.New("bad buffer")

var logitTypes = map[pb.LogitType]sampler.Type{
	pb.LogitType_LOGIT_TYPE_F32:  sampler.Float32,
	pb.LogitType_LOGIT_TYPE_F16:  sampler.Float16,
	pb.LogitType_LOGIT_TYPE_BF16: sampler.BFloat16,
}

// buffers are the logits that one session has registered.
type buffers struct {
	local      bool // the peer is on a Unix socket
	device     sampler.Device
	hostDevice sampler.Device // for shared files
	folder     *os.Root
	vocabulary *vocab.Vocabulary
	byID       map[uint32]*buffer
	sorted     []uint32 // scratch
}

// A buffer is one registered block of logits.
type buffer struct {
	logits sampler.Buffer
	rows   int
	shared *sharedFile // nil for GPU memory
}

// update releases and registers the buffers that the request names.
func (b *buffers) update(request *pb.StepRequest) error {
	if len(request.RegisterBuffers) > 0 && !b.local {
		return fmt.Errorf("%w: only a peer on the Unix socket may register one; over TCP, take masks only", errBadBuffer)
	}
	for _, id := range request.ReleaseBuffers {
		b.release(id)
	}
	for _, description := range request.RegisterBuffers {
		b.release(description.Id)
		if len(b.byID) == limits.MaxBuffers || len(request.RegisterBuffers) > limits.MaxBuffers {
			return limits.Buffers.Exceeded("a stream may hold %d buffers", limits.MaxBuffers)
		}
		opened, err := b.open(description)
		if err != nil {
			return fmt.Errorf("%w %d: %w", errBadBuffer, description.Id, err)
		}
		b.byID[description.Id] = opened
	}
	return nil
}

func (b *buffers) open(d *pb.Buffer) (opened *buffer, err error) {
	spec := sampler.BufferSpec{
		CUDAHandle: d.GetCudaIpcHandle(), Offset: int64(d.Offset), Type: logitTypes[d.Type],
		Rows: int(d.Rows), Width: int(d.Width), Stride: int(cmp.Or(d.Stride, d.Width)),
	}
	if spec.Width > b.vocabulary.MaxLogitsWidth() {
		return nil, fmt.Errorf("rows of %d logits are too wide for the sidecar's vocabulary of %d tokens: "+
			"add the model's own, or start it with this model's folder or name as --tokenizer", spec.Width, b.vocabulary.Size())
	}
	opened = &buffer{rows: spec.Rows}
	device := b.device
	if name := d.GetSharedFile(); name != "" {
		opened.shared, err = mapFile(b.folder, name)
		if err != nil {
			return nil, err
		}
		spec.Host = opened.shared.memory
		device = b.hostDevice
	}
	opened.logits, err = device.Open(spec, b.vocabulary.Size())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("on %s: %w", device.Name(), err), opened.shared.close())
	}
	return opened, nil
}

// use returns a buffer once it is sure to have a row of its own for each position.
func (b *buffers) use(id uint32, rows []uint32, positions int) (sampler.Buffer, error) {
	found := b.byID[id]
	if found == nil {
		return nil, fmt.Errorf("%w %d: it is not registered on this stream", errBadBuffer, id)
	}
	highest := positions - 1
	if len(rows) > 0 {
		b.sorted = append(b.sorted[:0], rows...)
		slices.Sort(b.sorted)
		highest = int(b.sorted[len(rows)-1])
		if len(slices.Compact(b.sorted)) < len(rows) {
			return nil, invalid("buffer_rows names a row twice")
		}
	}
	if highest >= found.rows {
		return nil, fmt.Errorf("%w %d: the step uses row %d, and it has %d rows", errBadBuffer, id, highest, found.rows)
	}
	return found.logits, found.shared.check()
}

func (b *buffers) release(id uint32) {
	if found := b.byID[id]; found != nil {
		delete(b.byID, id)
		if err := errors.Join(found.logits.Close(), found.shared.close()); err != nil {
			slog.Warn("releasing a buffer", "error", err)
		}
	}
}

func (b *buffers) releaseAll() {
	for id := range b.byID {
		b.release(id)
	}
}
