package leaf

import (
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// A state's own edges show only the runs that keep it where it is. In a string that must not hold "net_", the letter n
// leaves the state, so every token with an n is walked. Yet no text without "_" can go wrong. This file finds such
// a run by exploring the automaton, for the walks that have turned out to be costly.

const (
	// costlyWalk is the work after which a walk looks for a safe run.
	costlyWalk = 40_000
	// maxSearchWork and maxSafeStates bound that search.
	maxSearchWork = 150_000
	maxSafeStates = 128
)

// A safeSearch explores the states of characters that some kinds of bytes lead to.
type safeSearch struct {
	exprs  *regular.Store
	work   *work.Budget
	stopAt work.Budget
	known  map[*regular.Expr]*exploredState
	round  int
}

// An exploredState is a state of characters, with its edges by kinds.
type exploredState struct {
	expr    *regular.Expr
	allowed trie.Kinds // each of their characters has an edge
	moves   []kindsMove
	ready   bool // those two have been filled in
	round   int  // the last in which it was reached
}

type kindsMove struct {
	kinds trie.Kinds // some of their characters take it
	next  *exploredState
}

// findSafeRun gives a run to state, which is between characters, and to the states that the run leads to. It tries
// the common kinds first, so that it is the rare ones that are left out.
func (s *Store) findSafeRun(state *State, budget *work.Budget) {
	search := safeSearch{
		exprs:  s.Exprs,
		work:   budget,
		stopAt: *budget - maxSearchWork,
		known:  map[*regular.Expr]*exploredState{},
	}
	start := search.stateOf(state.expr)
	found := &run{length: unbounded}
	reached := []*exploredState{start}
	for _, kind := range trie.KindsByUse {
		if kind&state.kindsOutsideRuns() != 0 {
			continue
		}
		if states := search.closure(start, found.kinds|kind); states != nil {
			found.kinds |= kind
			reached = states
		}
	}

	for _, explored := range reached {
		found.shortest = max(found.shortest, explored.expr.Shortest())
	}
	state.safe.Store(found)
	for _, explored := range reached {
		budget.Spend(stateWork)
		s.intern(state.at(explored.expr, betweenChars), nil).safe.CompareAndSwap(nil, found)
	}
}

// closure returns the states that texts of some kinds lead to, or nil if one of those texts is refused, or if there
// are too many states to tell.
func (s *safeSearch) closure(start *exploredState, kinds trie.Kinds) []*exploredState {
	s.round++
	start.round = s.round
	reached := []*exploredState{start}
	for i := 0; i < len(reached); i++ {
		if len(reached) > maxSafeStates || *s.work < s.stopAt {
			return nil
		}
		state := reached[i]
		s.explore(state)
		if kinds&^state.allowed != 0 {
			return nil
		}
		s.work.Spend(1 + len(state.moves)/4)
		for _, move := range state.moves {
			if move.kinds&kinds != 0 && move.next.round != s.round {
				move.next.round = s.round
				reached = append(reached, move.next)
			}
		}
	}
	return reached
}

func (s *safeSearch) explore(state *exploredState) {
	if state.ready {
		return
	}
	state.ready = true
	edges, steps := s.exprs.EdgesWithin(state.expr, s.work.Steps())
	s.work.SpendSteps(steps)
	s.work.Spend(2*runWork + 4*len(edges))

	var allowed []regular.Range
	for _, edge := range edges {
		state.moves = append(state.moves, kindsMove{trie.KindsMeeting(edge.Lo, edge.Hi), s.stateOf(edge.Next)})
		if last := len(allowed) - 1; last >= 0 && allowed[last].Hi+1 == edge.Lo {
			allowed[last].Hi = edge.Hi
		} else {
			allowed = append(allowed, regular.Range{Lo: edge.Lo, Hi: edge.Hi})
		}
	}
	state.allowed = trie.KindsIn(regular.Run{Ranges: allowed})
}

func (s *safeSearch) stateOf(expr *regular.Expr) *exploredState {
	if s.known[expr] == nil {
		s.known[expr] = &exploredState{expr: expr}
	}
	return s.known[expr]
}

// safeRunBelow is runBelow for the state's safe run.
func (s *State) safeRunBelow(node trie.Node) (_ *run, height int) {
	r := s.safe.Load()
	kinds, height := node.Reach()
	if r == nil || kinds&^r.kinds != 0 {
		return nil, 0
	}
	return r, height
}
