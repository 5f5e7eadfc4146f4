package main

import (
	"context"
	"errors"
	"math/bits"
	"unsafe"

	"logitgate/client"
)

const minusInfinity = 0xFF80 // as a bfloat16

// A tokenSet is a mask, in either of the forms in which an engine meets one.
type tokenSet interface {
	has(token int32) bool
	all(yield func(int32) bool)
}

// A bitMask has a bit for each token.
type bitMask []uint32

func (m bitMask) has(token int32) bool { return m[token/32]>>(token%32)&1 != 0 }

func (m bitMask) all(yield func(int32) bool) {
	for i, word := range m {
		for ; word != 0; word &= word - 1 {
			if !yield(int32(32*i + bits.TrailingZeros32(word))) {
				return
			}
		}
	}
}

// A maskedRow is a row of bfloat16 logits, in which a blocked token has minus infinity.
type maskedRow []uint16

func (r maskedRow) has(token int32) bool { return r[token] != minusInfinity }

func (r maskedRow) all(yield func(int32) bool) {
	blocked := [4]uint16{minusInfinity, minusInfinity, minusInfinity, minusInfinity}
	for i := 0; i < len(r); i++ {
		// Most tokens are blocked, so it skips them four at a time.
		for i+len(blocked) < len(r) && [4]uint16(r[i:]) == blocked {
			i += len(blocked)
		}
		if r.has(int32(i)) && !yield(int32(i)) {
			return
		}
	}
}

// logits are a registered buffer of bfloat16 rows.
type logits struct {
	*client.Buffer
	rows []maskedRow
	gpu  *gpuMemory // nil for a shared file, which its stream frees
}

func newLogits(ctx context.Context, stream *client.Stream, rows, width int, onGPU bool) (l *logits, err error) {
	l = &logits{}
	layout := client.Layout{Rows: uint32(rows), Width: uint32(width), Type: client.BFloat16}
	var first *byte
	if onGPU {
		l.gpu, err = allocateOnGPU(2 * rows * width)
		if err != nil {
			return nil, err
		}
		l.Buffer, err = stream.RegisterCUDABuffer(ctx, l.gpu.handle, layout)
		if err != nil {
			return nil, errors.Join(err, l.gpu.free())
		}
		first = l.gpu.first
	} else {
		l.Buffer, err = stream.NewSharedBuffer(ctx, layout)
		if err != nil {
			return nil, err
		}
		first = &l.Bytes(0)[0]
	}
	all := unsafe.Slice((*uint16)(unsafe.Pointer(first)), rows*width)
	for row := range rows {
		l.rows = append(l.rows, all[row*width:][:width])
	}
	return l, nil
}
