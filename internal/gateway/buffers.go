package gateway

import "sync"

// copyBuffers serve to copy bodies. New ones would be most of the garbage of a request that passes through.
var copyBuffers bufferPool

// A copyBuffer has the size that io.Copy chooses.
type copyBuffer = [32 << 10]byte

// A bufferPool is an httputil.BufferPool.
type bufferPool struct{ free sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, found := p.free.Get().(*copyBuffer); found {
		return buffer[:]
	}
	return new(copyBuffer)[:]
}

func (p *bufferPool) Put(buffer []byte) { p.free.Put((*copyBuffer)(buffer)) }
