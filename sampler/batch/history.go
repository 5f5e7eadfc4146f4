package batch

import (
	"iter"
	"unsafe"
)

// pageTokens trades memory, one saved state a page, against the tokens that a rollback replays.
const pageTokens = 64

// A history is a sequence's tokens, and the state after them. It is a persistent value: a copy shares the
// full pages, which never change, so a fork costs the same at any length.
type history struct {
	last  page
	used  int // tokens in last; 0 only in an empty history
	state state
}

// A page is up to pageTokens tokens of a history.
type page struct {
	previous *page
	offset   int   // tokens before this page
	before   state // the state after those
	outlived int64 // the bytes that only the states of earlier pages keep alive
	tokens   [pageTokens]int32
}

func newHistory(start state) history { return history{last: page{before: start}, state: start} }

func (h *history) length() int { return h.last.offset + h.used }

// start returns the state before the first token.
func (h *history) start() *state {
	p := &h.last
	for p.previous != nil {
		p = p.previous
	}
	return &p.before
}

func (h *history) endsWith(tokens []int32) bool {
	left := len(tokens)
	if left > h.length() {
		return false
	}
	for token := range h.after(h.length() - left) {
		left--
		if token != tokens[left] {
			return false
		}
	}
	return true
}

// bytes returns about how much memory the history keeps alive. Its states share most of theirs, so an older one counts
// only for what it has more than the next.
func (h *history) bytes() int64 {
	pages := int64(h.last.offset / pageTokens)
	return pages*int64(unsafe.Sizeof(page{})) + h.last.outlived + max(h.last.before.bytes, h.state.bytes)
}

// push adds a token, with the state that follows it.
func (h *history) push(token int32, next *state) {
	if h.used == pageTokens {
		full := h.last
		outlived := full.outlived + max(full.before.bytes-h.state.bytes, 0)
		h.last = page{previous: &full, offset: h.length(), before: h.state, outlived: outlived}
		h.used = 0
	}
	h.last.tokens[h.used] = token
	h.used++
	h.state = *next
}

// truncate keeps the first n tokens, and finds their state by replaying those of the last page.
func (h *history) truncate(n int, rules *rules) error {
	if n == h.length() {
		return nil
	}
	p := &h.last
	for p.previous != nil && p.offset >= n {
		p = p.previous
	}
	h.last = *p
	h.used = n - p.offset
	h.state = p.before
	for _, token := range h.last.tokens[:h.used] {
		if err := rules.advance(&h.state, token); err != nil {
			return err
		}
	}
	return nil
}

// after yields the tokens that follow the first n, last first.
func (h *history) after(n int) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		p := &h.last
		for i := h.length() - 1; i >= n; i-- {
			if i < p.offset {
				p = p.previous
			}
			if !yield(p.tokens[i-p.offset]) {
				return
			}
		}
	}
}
