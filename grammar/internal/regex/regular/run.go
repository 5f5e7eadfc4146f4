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
func (e *Expr) Runs(edges []Edge) []Run {
	var loop []Range // the characters that lead back to e
	for _, edge := range edges {
		if edge.Next == e {
			loop = append(loop, Range{edge.Lo, edge.Hi})
		}
	}
	return e.appendRuns([]Run{{loop, Unbounded, e.Shortest()}})
}

// appendRuns appends the runs that show in the structure of e.
func (e *Expr) appendRuns(runs []Run) []Run {
	if e.op == opOr {
		// What is safe for one choice is safe for the union.
		for _, sub := range e.subs {
			runs = sub.appendRuns(runs)
		}
	}
	if e.op == opNot && e.head.IsPlain() && e.head.shortest > 1 {
		// What is too short for the head is accepted.
		runs = append(runs, Run{scalars, int(e.head.shortest) - 1, 0})
	}
	if first, _ := e.split(); e.IsPlain() && first.op == opRepeat && first.head.op == opClass {
		// A leading [a-z]{0,8} takes eight letters, whatever follows it.
		runs = append(runs, Run{first.head.ranges, int(first.max), int(e.shortest)})
	}
	return runs
}
