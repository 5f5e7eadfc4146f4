package sampler

import (
	"errors"
	"fmt"
)

// A Type is the number format of logits, which are little-endian.
type Type int

// The formats of logits.
const (
	Float32 Type = iota + 1
	Float16
	BFloat16
)

// Size returns the bytes of one logit.
func (t Type) Size() int {
	if t == Float32 {
		return 4
	}
	return 2
}

// String returns "f32", "f16" or "bf16".
func (t Type) String() string {
	if t < Float32 || t > BFloat16 {
		return fmt.Sprintf("Type(%d)", int(t))
	}
	return [...]string{"f32", "f16", "bf16"}[t-Float32]
}

// A BufferSpec says where logits lie. Exactly one of Host and CUDAHandle is set.
type BufferSpec struct {
	Host       []byte // a whole host allocation, such as a mapped file, valid until the Buffer is closed
	CUDAHandle []byte // the 64-byte CUDA IPC handle of a whole allocation

	Offset int64 // bytes from the start of the allocation to row 0; a multiple of Type.Size
	Rows   int
	Width  int // logits in a row: the vocabulary, then padding
	Stride int // logits, not bytes, from the start of one row to the next; at least Width
	Type   Type
}

// Check reports why the rows cannot hold the vocabulary, or do not fit an allocation of the given bytes.
func (s BufferSpec) Check(allocation int64, vocabulary int) error {
	size := int64(s.Type.Size())
	switch {
	case s.Type < Float32 || s.Type > BFloat16:
		return fmt.Errorf("unknown logits type %d", int(s.Type))
	case (len(s.Host) == 0) == (len(s.CUDAHandle) == 0):
		return errors.New("a logits buffer needs either host memory or a CUDA IPC handle")
	case s.Rows < 1:
		return fmt.Errorf("a logits buffer needs at least one row, not %d", s.Rows)
	case vocabulary < 1 || s.Width < vocabulary:
		return fmt.Errorf("rows of %d logits cannot hold a vocabulary of %d tokens", s.Width, vocabulary)
	case s.Width > MaxWidth:
		return fmt.Errorf("rows of %d logits are wider than the limit of %d", s.Width, MaxWidth)
	case s.Stride < s.Width:
		return fmt.Errorf("row stride %d is less than the width %d", s.Stride, s.Width)
	case s.Offset < 0 || s.Offset%size != 0:
		return fmt.Errorf("offset %d is not a whole number of %v logits", s.Offset, s.Type)
	}
	// Divide, because the product of rows and stride may overflow.
	spare := (allocation-s.Offset)/size - int64(s.Width)
	if spare < 0 || int64(s.Rows-1) > spare/int64(s.Stride) {
		return fmt.Errorf("%d rows of %d %v logits at offset %d and stride %d do not fit the allocation's %d bytes",
			s.Rows, s.Width, s.Type, s.Offset, s.Stride, allocation)
	}
	return nil
}

// CheckMask reports why Buffer.Mask must refuse the rows: their indexes must lie in the buffer and be distinct.
func (s BufferSpec) CheckMask(rows []Row) error {
	highest := -1
	for i := range rows {
		index := rows[i].Index
		if err := s.checkIndex(index); err != nil {
			return err
		}
		for j := 0; index <= highest && j < i; j++ { // ascending rows, the usual case, need no search
			if rows[j].Index == index {
				return fmt.Errorf("logits row %d is masked twice", index)
			}
		}
		highest = max(highest, index)
	}
	return nil
}

// CheckSample reports why Buffer.Sample must refuse its arguments.
func (s BufferSpec) CheckSample(rows []Row, results []Result, vocabulary int) error {
	if len(results) != len(rows) {
		return fmt.Errorf("%d results for %d rows", len(results), len(rows))
	}
	for i := range rows {
		if err := s.checkIndex(rows[i].Index); err != nil {
			return err
		}
		if err := rows[i].Check(vocabulary); err != nil {
			return fmt.Errorf("logits row %d: %w", rows[i].Index, err)
		}
	}
	return nil
}

func (s BufferSpec) checkIndex(index int) error {
	if index < 0 || index >= s.Rows {
		return fmt.Errorf("logits row %d is outside a buffer of %d rows", index, s.Rows)
	}
	return nil
}
