package earley

import "unsafe"

// A history measures the earlier rows that a row or a configuration keeps alive, through the origins of items.
//
// Those rows form a graph in which most are reached in many ways, so a sum over the origins would count them many
// times. Usually one chain of origins passes through them all, and its bytes are the answer.
type history struct {
	depth int32 // the rows in the longest chain
	width int32 // the most ways in which chains have parted at one point
	chain int64 // the bytes in the heaviest chain
}

func (h *history) include(other *history) {
	h.depth = max(h.depth, other.depth)
	h.width = max(h.width, other.width)
	h.chain = max(h.chain, other.chain)
}

// measure gives a new row its history.
func (r *row) measure() {
	var origins int32 // one may count again, if other origins lie between its items
	for i, it := range r.kernel {
		if i == 0 || it.origin != r.kernel[i-1].origin {
			origins++
			r.include(&it.origin.history)
		}
	}
	r.depth++
	r.width = max(r.width, origins)
	r.chain += int64(r.footprint())
}

// measure gives a new configuration its history.
func (c *configuration) measure() {
	c.history = c.row.history
	for _, scan := range c.scans {
		c.include(&scan.next.history)
	}
	for _, p := range c.places {
		c.include(&p.row.history)
	}
	c.width = max(c.width, int32(len(c.scans)+len(c.places)))
}

// passedAt returns State.passed for the state after s, which has the row r.
func (s State) passedAt(r *row) int64 {
	if r == noRow || r == s.config.row {
		return s.passed
	}
	return s.passed + int64(r.footprint())
}

// history returns that of the whole state.
func (s State) history() history {
	h := s.config.history
	for i := range s.values {
		h.include(&s.values[i].next.history)
	}
	h.width = max(h.width, int32(len(s.values)))
	return h
}

// Nesting returns how many rules have begun inside one another and not ended, and how many containers are open in
// the deepest JSON value.
func (s State) Nesting() (rules, containers int) {
	for i := range s.values {
		containers = max(containers, s.values[i].state.Nesting())
	}
	return int(s.history().depth), containers
}

// Bytes returns about how much memory the state keeps alive.
func (s State) Bytes() int64 {
	// Chains that part may have little in common. But they can hold no more rows than the output has passed.
	h := s.history()
	rows := max(h.chain, min(h.chain*int64(h.width), s.passed))
	bytes := rows + int64(s.config.footprint())
	for i := range s.values {
		bytes += int64(unsafe.Sizeof(s.values[i])) + s.values[i].state.Bytes()
	}
	return bytes
}
