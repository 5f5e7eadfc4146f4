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

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/mask"
)

// This file is the search behind Grammar.Warm. A machine lists the moves from a state, such as a key, a digit or a
// bracket, each with a cost that says how unusual it is. The explorer always makes the move whose path from the
// start costs least. It computes a mask at the move's end, and wherever the vocabulary would end a token within it.

const (
	// maxWarmTime ends the warm-up of a grammar whose every mask is slow, so that it cannot hold up the rest.
	maxWarmTime = 5 * time.Second
	// maxQueued bounds the moves that have been found and not yet made, to some tens of megabytes.
	maxQueued = 1 << 18
	// familiarCost is that of a branch outside JSON from a state that brought no new mask. It favours the
	// parts of a grammar that are new over new nestings of old ones.
	familiarCost = 3
)

// An explorer searches a grammar's states, best first, and holds their masks.
type explorer struct {
	*Warmth
	machine machine
	queue   moveQueue
	queued  int // moves so far

	seed    maphash.Seed
	visited map[uint64]bool  // by the state's hash, and true once its moves have been listed
	uses    map[mask.ID]int  // how many states have each mask
	splits  map[string][]int // see tokenEnds
}

// A searchNode is a state whose moves are tried.
type searchNode struct {
	matcher Matcher
	parent  *searchNode
	record  int32 // its index in Warmth.records
	depth   int   // in JSON
	cost    cost  // of the path to it
}

// A cost is how unusual a move or a path is.
type cost struct {
	json     int // see jsonmachine.Move
	branches int // for those taken outside JSON; unlike the other, it has no limit
}

func (c cost) total() int { return c.json + c.branches }

// A queuedMove is a move that waits for its turn.
type queuedMove struct {
	from   *searchNode
	input  input
	blanks bool // see jsonmachine.Move
	cost   cost
	order  int // in which it was queued
}

func (m *queuedMove) pathCost() int { return m.from.cost.total() + m.cost.total() }

// A moveQueue is a heap, with the cheapest and then the oldest first.
type moveQueue []*queuedMove

func (q moveQueue) Len() int       { return len(q) }
func (q moveQueue) Swap(i, j int)  { q[i], q[j] = q[j], q[i] }
func (q *moveQueue) Push(move any) { *q = append(*q, move.(*queuedMove)) }

func (q moveQueue) Less(i, j int) bool {
	a, b := q[i].pathCost(), q[j].pathCost()
	return a < b || a == b && q[i].order < q[j].order
}

func (q *moveQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func newExplorer(w *Warmth) *explorer {
	return &explorer{
		Warmth:  w,
		machine: w.grammar.machine,
		seed:    maphash.MakeSeed(),
		visited: map[uint64]bool{},
		uses:    map[mask.ID]int{},
		splits:  map[string][]int{},
	}
}

// explore searches until no move is left, the hold has about budget bytes, or the time is up.
func (e *explorer) explore(ctx context.Context, budget int64) error {
	deadline := time.Now().Add(maxWarmTime)
	for i, start := range e.grammar.allStarts() {
		e.machine.holdState(e.hold, start.state)
		e.expand(&searchNode{matcher: start}, record{from: ^int32(i)})
	}
	for len(e.queue) > 0 && ctx.Err() == nil {
		if e.hold.Bytes() >= budget || time.Now().After(deadline) {
			e.partial = true
			break
		}
		paused := time.Now()
		if err := admit(ctx, e.bytes()/BytesPerCompileWork); err != nil {
			return err
		}
		deadline = deadline.Add(time.Since(paused))
		e.makeMove(heap.Pop(&e.queue).(*queuedMove))
	}
	e.records = slices.Clone(e.records) // to drop the spare capacity
	for _, lost := range e.missing() {  // a store forgot a part of it before that was held
		e.records[lost].held = false
		e.states--
		e.partial = true
	}
	slices.SortStableFunc(e.masks, func(a, b *mask.Mask) int { return e.uses[b.ID()] - e.uses[a.ID()] })
	return ctx.Err()
}

// bytes returns about how much the search holds.
func (e *explorer) bytes() int64 {
	const moveBytes, stateBytes = 128, 256
	return e.hold.Bytes() + int64(moveBytes*len(e.queue)+stateBytes*len(e.visited))
}

// makeMove follows a move, visits each state in it where a token ends, and expands the last.
func (e *explorer) makeMove(move *queuedMove) {
	from, text := move.from, move.input.text
	m := from.matcher
	if text == "" && !m.follow(move.input) {
		return
	}
	ends := e.tokenEnds(move)
	for i := range len(text) {
		if !m.feedByte(text[i]) {
			return
		}
		// Every state on the way is held, so that the text leads to the same ones later.
		e.machine.holdState(e.hold, m.state)
		if len(ends) > 0 && ends[0] == i+1 {
			ends = ends[1:]
			e.visit(&m, e.machine.hash(e.seed, m.state), record{input: input{text: text[:i+1]}, from: from.record})
		}
	}
	if move.blanks {
		return // the moves after blanks are those before them
	}
	e.machine.holdState(e.hold, m.state)
	next := &searchNode{matcher: m, parent: from, depth: e.machine.depth(m.state), cost: from.cost}
	// What was paid inside a key, a scalar or a container is forgotten at its end.
	for inner := from; inner.depth > next.depth && inner.parent != nil; inner = inner.parent {
		next.cost.json = inner.parent.cost.json
	}
	next.cost.json += move.cost.json
	next.cost.branches += move.cost.branches
	e.expand(next, record{input: move.input, from: from.record})
}

// tokenEnds returns the offsets within a move's text at which the vocabulary splits it. It leaves out the
// text's end, unless the move is blanks, which are not expanded.
func (e *explorer) tokenEnds(move *queuedMove) []int {
	text := move.input.text
	ends, known := e.splits[text]
	if known || len(text) < 2 && !move.blanks {
		return ends
	}
	v, end := e.grammar.compiler.vocabulary, 0
	word, quoted := strings.CutSuffix(text, `"`) // a closing quote begins a token
	tokens, _ := v.Encode(word)                  // text that cannot be split has no states to visit
	for _, token := range tokens {
		end += len(v.Bytes(token))
		if end < len(word) || quoted || move.blanks {
			ends = append(ends, end)
		}
	}
	e.splits[text] = ends
	return ends
}

// expand visits a node and queues its moves, unless that has been done. A collision of hashes would only leave
// a state cold.
func (e *explorer) expand(node *searchNode, r record) {
	hash := e.machine.hash(e.seed, node.matcher.state)
	expanded, visited := e.visited[hash]
	if expanded {
		return
	}
	masksBefore := len(e.masks)
	if visited {
		e.addRecord(r) // for the node's children to start from
	} else if !e.visit(&node.matcher, hash, r) {
		return
	}
	e.visited[hash] = true
	node.record = int32(len(e.records) - 1)

	moves := e.machine.moves(node.matcher.state)
	branch := cost{branches: 1}
	switch {
	case len(moves.bytes)+len(moves.tokens) == 1:
		branch.branches = 0
	case len(e.masks) == masksBefore:
		branch.branches = familiarCost
	}
	for _, b := range moves.bytes {
		e.enqueue(queuedMove{from: node, input: input{text: string([]byte{b})}, cost: branch})
	}
	for _, token := range moves.tokens {
		e.enqueue(queuedMove{from: node, input: input{token: token}})
	}
	for _, move := range moves.json {
		if node.cost.json+move.Cost <= jsonmachine.MaxCost {
			e.enqueue(queuedMove{from: node, input: input{text: move.Text}, blanks: move.Blanks, cost: cost{json: move.Cost}})
		}
	}
}

func (e *explorer) enqueue(move queuedMove) {
	if len(e.queue) == maxQueued {
		e.partial = true
		return
	}
	move.order = e.queued
	e.queued++
	heap.Push(&e.queue, &move)
}

// visit computes and holds the mask of a state that is new, and reports whether it did.
func (e *explorer) visit(m *Matcher, hash uint64, r record) bool {
	if _, visited := e.visited[hash]; visited {
		return false
	}
	runtime.Gosched()
	allowed, held, err := e.holdMask(m)
	if err != nil {
		e.visited[hash] = true // no output gets past a mask that is over its work budget, so it has no moves
		return false
	}
	e.visited[hash] = false
	r.held = held
	e.addRecord(r)
	if r.held {
		e.hold.ShareMask(allowed)
		e.states++
		e.uses[allowed.ID()]++
		if e.uses[allowed.ID()] == 1 {
			e.masks = append(e.masks, allowed)
		}
	}
	return true
}

// holdMask computes a state's mask, and holds it if it is one that can be remembered. The mask may be what fills its
// store, which then forgets it, and has room for a second try.
func (e *explorer) holdMask(m *Matcher) (allowed *mask.Mask, held bool, err error) {
	for range 2 {
		allowed, err = m.Mask()
		held = err == nil && e.machine.holdMask(e.hold, m.state)
		if held || err != nil {
			break
		}
	}
	return allowed, held, err
}

func (e *explorer) addRecord(r record) {
	e.records = append(e.records, r)
	e.hold.Charge(int(unsafe.Sizeof(r)) + len(r.input.text))
}
