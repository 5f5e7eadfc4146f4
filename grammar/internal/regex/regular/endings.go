package regular

import (
	"slices"
	"unicode/utf8"
)

// maxMeasuredStates bounds the states that Endings visits in an automaton that is not plain.
const maxMeasuredStates = 4096

// Endings describes the shortest endings from all the states that an expression can reach.
type Endings struct {
	// Farthest is an upper bound on their characters: the most that a string may still need, whatever its start.
	// It is Unbounded if there are too many states to tell.
	Farthest int
	// Wide is false if they are in ASCII wherever printable ASCII other than the backslash is preferred.
	Wide bool
}

func (a Endings) with(b Endings) Endings {
	return Endings{max(a.Farthest, b.Farthest), a.Wide || b.Wide}
}

// Endings measures a proved expression. It takes the edges of a state from edgesOf, and calls visit for each part
// that it looks at, so that the caller can count the work.
func (e *Expr) Endings(edgesOf func(*Expr) []Edge, visit func()) (all Endings) {
	known := map[*Expr]Endings{}
	seen := map[*Expr]bool{e: true}
	var nearer []Range // the characters that begin a shortest ending
	for queue := []*Expr{e}; len(queue) > 0; queue = queue[1:] {
		state := queue[0]
		if state.IsPlain() {
			all = all.with(state.plainEndings(known, visit))
			continue
		}
		if len(seen) > maxMeasuredStates {
			return Endings{Unbounded, true}
		}
		visit()
		nearer = nearer[:0]
		for _, edge := range edgesOf(state) {
			if edge.Next.Shortest() < state.Shortest() {
				nearer = append(nearer, Range{edge.Lo, edge.Hi})
			}
			if !seen[edge.Next] {
				seen[edge.Next] = true
				queue = append(queue, edge.Next)
			}
		}
		all = all.with(Endings{state.Shortest(), isWide(nearer)})
	}
	return all
}

// plainEndings is Endings for a plain expression, where it follows from the structure.
func (e *Expr) plainEndings(known map[*Expr]Endings, visit func()) Endings {
	all, ok := known[e]
	if ok {
		return all
	}
	visit()
	// followedBy returns the endings of a part that so many characters must follow.
	followedBy := func(part *Expr, more int32) Endings {
		endings := part.plainEndings(known, visit)
		endings.Farthest = int(sum(int32(endings.Farthest), more))
		return endings
	}
	switch e.op {
	case opClass:
		all = Endings{1, isWide(e.ranges)}
	case opWords:
		all.Farthest = int(e.longest)
		for i, text := range e.words.texts {
			all.Wide = all.Wide || len(text) > int(e.words.counts[i])
		}
	case opQuote:
		all = e.quote.endings
	case opConcat:
		all = followedBy(e.head, e.tail.shortest).with(followedBy(e.tail, 0))
	case opRepeat:
		all = followedBy(e.head, product(e.head.shortest, max(e.min-1, 0)))
	case opOr:
		for _, sub := range e.subs {
			all = all.with(followedBy(sub, 0))
		}
	}
	known[e] = all
	return all
}

// isWide reports whether some characters go beyond ASCII, and have no printable one but perhaps the backslash.
func isWide(chars []Range) bool {
	isPrintable := func(r Range) bool { return r.Lo <= '~' && r.Hi >= ' ' && r != Range{'\\', '\\'} }
	isBeyondASCII := func(r Range) bool { return r.Hi >= utf8.RuneSelf }
	return slices.ContainsFunc(chars, isBeyondASCII) && !slices.ContainsFunc(chars, isPrintable)
}
