package regular

import (
	"cmp"
	"errors"
	"slices"
)

// Work is counted in steps, not time, so that a loaded machine refuses nothing more. A step is one visit to a node.
const (
	lookupWork   = 3
	sortWork     = 2
	creationWork = 24

	// maxProofWork keeps a refusal to about a third of a second. It allows some 80,000 simple states.
	maxProofWork = 12 << 20
)

// ErrBudget means that an expression has too many states to prove which of them can still reach a match.
var ErrBudget = errors.New("the expression has too many states to prove that none is a dead end")

// Prove prepares Edges, Fits and Shortest for e and all its derivatives, for strings of least to most characters. It
// is free if the structure of e decides them or if it was done before, and a failure is remembered.
func (s *Store) Prove(e *Expr, least, most int) error {
	return s.ProveCounting(e, least, most, new(int))
}

// ProveCounting is Prove for a caller with a budget for many proofs. It adds the steps that it took to spent.
func (s *Store) ProveCounting(e *Expr, least, most int, spent *int) error {
	if e.has(needsProof) {
		if err := s.proveUpTo(e, 0, spent); err != nil {
			return err
		}
	} else if most >= int(e.longest) || most-least+1 >= int(e.stride) {
		return nil // no gap between two lengths can hold the whole range
	}
	if least <= e.Shortest() || least > most {
		return nil // the shortest string settles it, or the bounds do
	}
	return s.proveUpTo(e, uint32(clamp(least)), spent)
}

// proveUpTo gives e and its derivatives their lengths for each minimum up to horizon.
func (s *Store) proveUpTo(e *Expr, horizon uint32, spent *int) error {
	if e.proved.Load() > horizon {
		s.tally.reuse(e)
		return nil
	}
	if refused := e.refused.Load(); refused != 0 && refused-1 <= horizon {
		return ErrBudget
	}
	s.beginProof()
	defer s.endProof() // also if the meter stops it

	// The mutex is free between states, so a long proof does not stall other grammars.
	before := s.tally.madeSoFar()
	var table []lengths
	g, work := s.explore(e, horizon > 0)
	*spent += work
	if g != nil {
		table = g.measure(horizon, s.Charge)
	}
	if table != nil {
		*spent += len(table[0].slack) * len(g.targets) / 8
	}

	if table == nil {
		e.refused.Store(horizon + 1)
		return ErrBudget
	}
	s.publish(g, table)
	s.tally.weigh(e, before)
	return nil
}

// beginProof puts off evictions, and finishes the last one, so that the proof meets each of its states only once.
func (s *Store) beginProof() {
	s.lock()
	defer s.mu.Unlock()
	s.proofs++
	s.finishEviction()
}

func (s *Store) endProof() {
	s.acquire()
	defer s.mu.Unlock()
	s.proofs--
	s.evictIfFull()
	s.finishEviction()
}

// publish gives the states of a graph their lengths, unless they have some that reach further.
func (s *Store) publish(g *graph, table []lengths) {
	s.lock()
	defer s.unlock()
	reach := table[0].reach()
	for i, e := range g.states {
		if old := e.lengths.Load(); !g.isSettled(e) && (old == nil || old.reach() < reach) {
			e.lengths.Store(&table[i])
		}
	}
	// Only now may another goroutine skip its proof of a state.
	for _, e := range g.states {
		if !g.isSettled(e) && e.proved.Load() < reach {
			e.proved.Store(reach)
		}
	}
	s.size.Add(int64(len(table) * (40 + 4*len(table[0].slack))))
}

// A graph is the automaton of states[0], without its labels.
type graph struct {
	states  []*Expr
	targets []int32 // the successors of state i are targets[starts[i]:starts[i+1]]
	starts  []int32
	full    bool // plain states are explored too
}

// isSettled reports whether all that the proof needs of e is known without exploring it.
func (g *graph) isSettled(e *Expr) bool { return !g.full && !e.has(needsProof) }

func (g *graph) successors(i int) []int32 { return g.targets[g.starts[i]:g.starts[i+1]] }

// explore returns the automaton of root, or nil if that takes too much work.
func (s *Store) explore(root *Expr, full bool) (_ *graph, work int) {
	// Breadth first: g.states grows, and is the queue.
	g := &graph{states: []*Expr{root}, starts: []int32{0}, full: full}
	index := map[*Expr]int32{root: 0}
	for i := 0; i < len(g.states); i++ {
		if e := g.states[i]; !g.isSettled(e) {
			r := s.pin(e, maxProofWork-work)
			if r == nil {
				return nil, maxProofWork
			}
			// A row that was made earlier is charged too, so that a refusal does not depend on what is cached.
			work += r.work + lookupWork*len(r.next)
			s.Charge(lookupWork * len(r.next))
			if work > maxProofWork {
				return nil, work
			}
			for j, next := range r.next {
				repeated := j > 0 && next == r.next[j-1]
				if next != s.nothing && !repeated {
					g.addTarget(next, index)
				}
			}
		}
		g.starts = append(g.starts, int32(len(g.targets)))
	}
	return g, work
}

// addTarget adds an edge from the state that is being explored, and its target if that is not in the index yet.
func (g *graph) addTarget(e *Expr, index map[*Expr]int32) {
	target, known := index[e]
	if !known {
		target = int32(len(g.states))
		index[e] = target
		g.states = append(g.states, e)
	}
	g.targets = append(g.targets, target)
}

// pin returns the row of e and keeps it for good: made again after an eviction, it would lead to unproved states.
// It returns nil if the row alone takes more than the allowance.
func (s *Store) pin(e *Expr, allowance int) *row {
	s.lock()
	e.pinned = true
	s.unlock()
	return s.rowInSlices(e, allowance)
}

// reversed returns g with its edges turned round.
func (g *graph) reversed() *graph {
	r := &graph{targets: make([]int32, len(g.targets)), starts: make([]int32, len(g.starts))}
	// This is a counting sort. Each start is first the end of its state's list, and falls as that is filled.
	for _, target := range g.targets {
		r.starts[target]++
	}
	for i := 1; i < len(r.starts); i++ {
		r.starts[i] += r.starts[i-1]
	}
	for i := range g.states {
		for _, target := range g.successors(i) {
			r.starts[target]--
			r.targets[r.starts[target]] = int32(i)
		}
	}
	return r
}

// distances returns the length of each state's shortest string, or never. It searches backward, breadth first, from
// the states whose distance is known. Those seeds differ in distance, so they are merged into the queue in order.
func (g *graph) distances() []uint32 {
	type visit struct {
		state    int32
		distance uint32
	}
	var seeds, queue []visit
	distances := make([]uint32, len(g.states))
	for i, e := range g.states {
		distances[i] = never
		if g.isSettled(e) {
			seeds = append(seeds, visit{int32(i), uint32(e.shortest)})
		} else if e.Accepts() {
			seeds = append(seeds, visit{int32(i), 0})
		}
	}
	slices.SortFunc(seeds, func(a, b visit) int { return cmp.Compare(a.distance, b.distance) })
	back := g.reversed()
	for len(seeds)+len(queue) > 0 {
		var v visit
		if len(queue) == 0 || len(seeds) > 0 && seeds[0].distance < queue[0].distance {
			v = seeds[0]
			seeds = seeds[1:]
		} else {
			v = queue[0]
			queue = queue[1:]
		}
		if distances[v.state] != never {
			continue
		}
		distances[v.state] = v.distance
		for _, source := range back.successors(int(v.state)) {
			if distances[source] == never {
				queue = append(queue, visit{source, min(v.distance+1, Unbounded)})
			}
		}
	}
	return distances
}
