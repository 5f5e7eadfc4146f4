package memo

import "fmt"

// checkShares panics unless the pool's counts bear out those of a hold that is about to be released.
// Other holds may be filled or released meanwhile, but what this one has charged is still counted.
func (h *Hold) checkShares() {
	p := h.pool
	p.sharesMu.Lock()
	defer p.sharesMu.Unlock()
	charged := h.own
	for pointer := range h.shares {
		s := p.shares[pointer]
		if s.holds < 1 {
			panic("memo: a hold has a share that the pool does not count")
		}
		charged += s.bytes
	}
	if held := p.held.Load(); held < charged {
		panic(fmt.Sprintf("memo: the pool counts %d held bytes, and one hold alone has %d", held, charged))
	}
}
