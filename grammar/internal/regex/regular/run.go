package regular

import "slices"

// A Run is a class of characters that cannot lead a state to a dead end.
type Run struct {
	Ranges   []Range // sorted
	Length   int     // how many of them in a row are safe; may be Unbounded
	Shortest int     // after any such run, some ending is at most this long
}

// Holds reports whether every character from lo to hi is in the run.
func (r Run) Holds(lo, hi rune) bool {
	i := search(r.Ranges, lo)
	return i < len(r.Ranges) && r.Ranges[i].Lo <= lo && hi <= r.Ranges[i].Hi
}

// HoldsOthers reports whether every character that IsOther is in the run.
func (r Run) HoldsOthers() bool {
	return !slices.ContainsFunc(others, func(part Range) bool { return !r.Holds(part.Lo, part.Hi) })
}

// Runs returns the runs that show in the structure of a proved expression or derivative, or in its edges.
func (s *Store) Runs(e *Expr) []Run {
	var loop []Range
	for _, edge := range s.Edges(e) {
		if edge.Next == e {
			loop = append(loop, Range{edge.Lo, edge.Hi})
		}
	}
	return e.appendRuns([]Run{{loop, Unbounded, e.Shortest()}})
}

func (e *Expr) appendRuns(runs []Run) []Run {
	for i := 0; e.op == opOr && i < len(e.subs); i++ {
		runs = e.subs[i].appendRuns(runs)
	}
	if e.op == opNot && !e.head.has(needsProof) && e.head.shortest > 1 { // what is too short for the head is accepted
		runs = append(runs, Run{scalars, int(e.head.shortest) - 1, 0})
	}
	if head, _ := e.split(); !e.has(needsProof) && head.op == opRepeat && head.head.op == opClass {
		runs = append(runs, Run{head.head.ranges, int(head.max), int(e.shortest)})
	}
	return runs
}
