package regular

// maxMeasuredStates bounds the states that Farthest visits in an automaton that is not plain.
const maxMeasuredStates = 4096

// Farthest returns an upper bound on Shortest over every state that a proved expression can reach: the most
// characters that a string may still need, whatever its start. It is Unbounded if there are too many states to tell.
// It calls visit for each part that it looks at, and takes the edges of a state from edgesOf, so that the caller can
// count the work.
func (e *Expr) Farthest(edgesOf func(*Expr) []Edge, visit func()) int {
	known := map[*Expr]int32{}
	farthest := 0
	seen := map[*Expr]bool{e: true}
	for queue := []*Expr{e}; len(queue) > 0; queue = queue[1:] {
		state := queue[0]
		if state.IsPlain() {
			farthest = max(farthest, int(state.farthest(known, visit)))
			continue
		}
		if len(seen) > maxMeasuredStates {
			return Unbounded
		}
		visit()
		farthest = max(farthest, state.Shortest())
		for _, edge := range edgesOf(state) {
			if !seen[edge.Next] {
				seen[edge.Next] = true
				queue = append(queue, edge.Next)
			}
		}
	}
	return farthest
}

// farthest is Farthest for a plain expression, where it follows from the structure.
func (e *Expr) farthest(known map[*Expr]int32, visit func()) int32 {
	if e.longest == e.shortest || e.op == opWords {
		return e.longest
	}
	most, ok := known[e]
	if ok {
		return most
	}
	visit()
	switch e.op {
	case opConcat:
		most = max(sum(e.head.farthest(known, visit), e.tail.shortest), e.tail.farthest(known, visit))
	case opRepeat:
		most = sum(e.head.farthest(known, visit), product(e.head.shortest, max(e.min-1, 0)))
	case opOr:
		for _, sub := range e.subs {
			most = max(most, sub.farthest(known, visit))
		}
	}
	known[e] = most
	return most
}
