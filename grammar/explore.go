package grammar

import (
	"container/heap"
	"context"
	"hash/maphash"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"logitgate/grammar/internal/machine/earley"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/mask"
)

const (
	// maxWarmTime ends the warm-up of a grammar whose every mask is slow, so that it cannot hold up the rest.
	maxWarmTime = 5 * time.Second
	// maxWaiting bounds the moves that have been found and not yet made, to some tens of megabytes.
	maxWaiting = 1 << 18
	// familiarCost favours the parts of a general grammar that are new over new nestings of old ones.
	familiarCost = 3
)

// An explorer searches a grammar's states, best first, and holds their masks.
type explorer struct {
	*Warmth
	waiting attempts
	found   int // attempts so far
	seed    maphash.Seed
	visited map[uint64]bool // by hash, and true once the state's moves have been listed
	uses    map[mask.ID]int
	splits  map[string][]int
}

// A place is a state whose moves are tried.
type place struct {
	matcher Matcher
	stop    int32
	before  *place
	depth   int // in JSON
	price
}

// A price is what the way to a state has cost.
type price struct {
	json    int // see jsonmachine.Move
	general int // for the branches taken outside JSON; unlike the other, it has no limit
}

// An attempt is a move that waits for its turn.
type attempt struct {
	from *place
	leg
	blanks bool
	extra  price
	turn   int
}

func (a *attempt) total() int { return a.from.json + a.from.general + a.extra.json + a.extra.general }

// attempts is a heap, with the cheapest and then the oldest first.
type attempts []*attempt

func (q attempts) Len() int      { return len(q) }
func (q attempts) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q attempts) Less(i, j int) bool {
	a, b := q[i].total(), q[j].total()
	return a < b || a == b && q[i].turn < q[j].turn
}
func (q *attempts) Push(a any) { *q = append(*q, a.(*attempt)) }
func (q *attempts) Pop() (last any) {
	last, *q = (*q)[len(*q)-1], (*q)[:len(*q)-1]
	return last
}

func newExplorer(w *Warmth) *explorer {
	return &explorer{Warmth: w, seed: maphash.MakeSeed(), visited: map[uint64]bool{}, uses: map[mask.ID]int{}, splits: map[string][]int{}}
}

func (e *explorer) explore(ctx context.Context, budget int64) error {
	deadline := time.Now().Add(maxWarmTime)
	for i, start := range e.grammar.allStarts() {
		e.holdState(&start)
		e.arrive(&place{matcher: start}, stop{from: ^int32(i)})
	}
	for len(e.waiting) > 0 && ctx.Err() == nil {
		if e.hold.Bytes() >= budget || time.Now().After(deadline) {
			e.partial = true
			break
		}
		e.try(heap.Pop(&e.waiting).(*attempt))
	}
	e.trail = slices.Clone(e.trail)
	for _, lost := range e.missing() { // a store forgot a part of it before that was held
		e.trail[lost].kept = false
		e.states = e.states - 1
		e.partial = true
	}
	slices.SortStableFunc(e.masks, func(a, b *mask.Mask) int { return e.uses[b.ID()] - e.uses[a.ID()] })
	return ctx.Err()
}

// try makes a move, and visits each place in it where a token ends.
func (e *explorer) try(a *attempt) {
	m := a.from.matcher
	if a.text == "" && !m.follow(a.leg) {
		return
	}
	ends := e.tokenEnds(a)
	for i := range len(a.text) {
		if !m.follow(leg{text: a.text[i : i+1]}) {
			return
		}
		e.holdState(&m)
		if len(ends) > 0 && ends[0] == i+1 {
			ends = ends[1:]
			e.visit(&m, e.hash(&m), stop{leg: leg{text: a.text[:i+1]}, from: a.from.stop})
		}
	}
	if a.blanks {
		return
	}
	e.holdState(&m)
	next := &place{matcher: m, before: a.from, depth: m.depth(), price: a.from.price}
	for outer := a.from; outer != nil && outer.depth > next.depth && outer.before != nil; outer = outer.before {
		next.json = outer.before.json
	}
	next.json = next.json + a.extra.json
	next.general = next.general + a.extra.general
	e.arrive(next, stop{leg: a.leg, from: a.from.stop})
}

// tokenEnds returns the offsets within a move's text at which the vocabulary splits it. A move that leads
// to a place leaves out the last.
func (e *explorer) tokenEnds(a *attempt) []int {
	ends, known := e.splits[a.text]
	if known || len(a.text) < 2 && !a.blanks {
		return ends
	}
	v, end := e.grammar.compiler.vocabulary, 0
	word, quoted := strings.CutSuffix(a.text, `"`) // a closing quote begins a token
	tokens, _ := v.Encode(word)                    // text that cannot be split has no places to visit
	for _, token := range tokens {
		end += len(v.Bytes(token))
		if end < len(word) || quoted || a.blanks {
			ends = append(ends, end)
		}
	}
	e.splits[a.text] = ends
	return ends
}

// arrive visits a place, and lists its moves unless that has been done.
func (e *explorer) arrive(p *place, way stop) {
	hash := e.hash(&p.matcher)
	listed, seen := e.visited[hash]
	if listed {
		return
	}
	masks := len(e.masks)
	if seen {
		e.note(way)
	} else if !e.visit(&p.matcher, hash, way) {
		return
	}
	e.visited[hash] = true
	p.stop = int32(len(e.trail) - 1)

	moves, branch := p.matcher.moves(), price{general: 1}
	if len(moves.Bytes)+len(moves.Tokens) == 1 {
		branch.general = 0
	} else if masks == len(e.masks) {
		branch.general = familiarCost
	}
	for _, b := range moves.Bytes {
		e.wait(attempt{from: p, leg: leg{text: string([]byte{b})}, extra: branch})
	}
	for _, token := range moves.Tokens {
		e.wait(attempt{from: p, leg: leg{token: token}})
	}
	for _, move := range moves.JSON {
		if p.json+move.Cost <= jsonmachine.MaxCost {
			e.wait(attempt{from: p, leg: leg{text: move.Text}, blanks: move.Blanks, extra: price{json: move.Cost}})
		}
	}
}

func (e *explorer) wait(a attempt) {
	if len(e.waiting) == maxWaiting {
		e.partial = true
		return
	}
	a.turn = e.found
	e.found = e.found + 1
	heap.Push(&e.waiting, &a)
}

// visit computes and holds the mask of a state that is new, and reports whether it did.
func (e *explorer) visit(m *Matcher, hash uint64, way stop) bool {
	if _, seen := e.visited[hash]; seen {
		return false
	}
	runtime.Gosched()
	allowed, err := m.Mask()
	e.visited[hash] = err != nil
	if err != nil { // no output gets past a mask that is over its work budget
		return false
	}
	if g := m.grammar; g.general != nil {
		way.kept = g.general.HoldMask(e.hold, m.general)
	} else {
		way.kept = g.json.HoldMask(e.hold, &m.json)
	}
	e.note(way)
	if way.kept {
		e.hold.ShareMask(allowed)
		e.states++
		e.uses[allowed.ID()]++
		if e.uses[allowed.ID()] == 1 {
			e.masks = append(e.masks, allowed)
		}
	}
	return true
}

func (e *explorer) note(way stop) {
	e.trail = append(e.trail, way)
	e.hold.Charge(int(unsafe.Sizeof(way)) + len(way.text))
}

func (e *explorer) holdState(m *Matcher) {
	if g := m.grammar; g.general != nil {
		g.general.Hold(e.hold, m.general)
	} else {
		g.json.Hold(e.hold, &m.json)
	}
}

// hash names a held state. A collision would only leave a state cold.
func (e *explorer) hash(m *Matcher) uint64 {
	if g := m.grammar; g.json != nil {
		return maphash.Comparable(e.seed, g.json.MaskKey(&m.json))
	}
	var h maphash.Hash
	h.SetSeed(e.seed)
	m.general.Hash(&h)
	return h.Sum64()
}

func (m *Matcher) moves() earley.Moves {
	if g := m.grammar; g.general != nil {
		return g.general.Moves(m.general)
	}
	return earley.Moves{JSON: m.grammar.json.Moves(&m.json)}
}

func (m *Matcher) depth() int {
	if m.grammar.general != nil {
		return m.general.Depth()
	}
	return m.json.Depth()
}
