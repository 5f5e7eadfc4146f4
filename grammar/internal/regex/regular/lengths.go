package regular

import (
	"math"
	"slices"
)

const (
	// never is the slack of a state with no string that is long enough.
	never = math.MaxUint32

	// maxLengthCells keeps the lengths of one proof to 16 MB, and maxLengthWork keeps them to some tens of milliseconds.
	maxLengthCells = 4 << 20
	maxLengthWork  = 32 << 20

	// maxCountWork is how many edges Count follows, which keeps it under a second.
	maxCountWork = 1 << 20
)

// lengths says which lengths a state's strings have. For each least length n, called a minimum, it gives the slack:
// how much longer than n the shortest string of at least n characters is. For (abc)* that is 0, 2, 1, 0, 2, 1 and so on.
type lengths struct {
	slack  []uint32 // by minimum
	period int      // if not 0, the last so many entries repeat for ever
}

// reach returns the first minimum that l does not cover.
func (l *lengths) reach() uint32 {
	if l.period > 0 {
		return never
	}
	return uint32(len(l.slack))
}

// at returns the slack for a minimum that l covers.
func (l *lengths) at(n int) uint32 {
	if n >= len(l.slack) {
		start := len(l.slack) - l.period
		n = start + (n-start)%l.period
	}
	return l.slack[n]
}

// measure returns the lengths of each state for each minimum up to horizon, or nil if they take too much work.
//
// Layer n is the slack of every state for the minimum n. A state's slack at n is the least of its successors' at n-1,
// so once a layer repeats, all later ones do.
func (g *graph) measure(horizon uint32, charge func(steps int)) []lengths {
	layers := [][]uint32{g.distances()}
	period := 0
	landmark := 0 // the layer that new ones are compared with; it doubles, as in Brent's search for a cycle
	for n := 1; n <= int(horizon) && period == 0; n++ {
		if n*len(g.states) > maxLengthCells || n*(len(g.targets)+creationWork) > maxLengthWork {
			return nil
		}
		charge(1 + 2*len(g.states) + len(g.targets)/8)
		layer := g.nextLayer(layers[n-1])
		switch {
		case slices.Equal(layer, layers[n-1]):
			period = 1
		case slices.Equal(layer, layers[landmark]):
			period = n - landmark
		default:
			layers = append(layers, layer)
			if n >= 2*landmark {
				landmark = n
			}
		}
	}
	// Turn the layers into a list for each state.
	table := make([]lengths, len(g.states))
	cells := make([]uint32, 0, len(layers)*len(table))
	for i := range table {
		for _, layer := range layers {
			cells = append(cells, layer[i])
		}
		table[i] = lengths{cells[i*len(layers):], period}
	}
	return table
}

func (g *graph) nextLayer(previous []uint32) []uint32 {
	layer := make([]uint32, len(previous))
	for i := range layer {
		layer[i] = never
		for _, target := range g.successors(i) {
			layer[i] = min(layer[i], previous[target])
		}
	}
	return layer
}

// Fits reports whether e accepts some string of least to most characters; Fits(0, Unbounded) is liveness. It holds for
// the bounds that e was proved with, and for a derivative with both lowered by the characters read: least stops at 0,
// and Unbounded stays.
func (e *Expr) Fits(least, most int) bool {
	least = max(least, 0)
	if least > most || e.op == opNothing {
		return false
	}
	l := e.lengths.Load()
	switch {
	case l != nil && uint64(least) < uint64(l.reach()):
		slack := l.at(least)
		return slack != never && (most >= Unbounded || int(slack) <= most-least)
	case e.IsPlain():
		// Prove has found that the bounds cannot fall into a gap between two lengths.
		return int(e.shortest) <= most && least <= int(e.longest)
	case l != nil && uint64(least) <= uint64(l.slack[0]):
		// Even the shortest string is long enough.
		return l.slack[0] != never && int(l.slack[0]) <= most
	}
	panic("regular: Fits needs a proof for these bounds")
}

// Shortest returns the length of the shortest string of a proved expression or derivative, or Unbounded if it has none.
func (e *Expr) Shortest() int {
	if !e.has(needsProof) {
		return int(e.shortest)
	}
	l := e.lengths.Load()
	if l == nil {
		panic("regular: Shortest needs a proof")
	}
	return int(min(l.slack[0], Unbounded))
}

// Count returns how many strings of least to most characters e accepts, or limit if that is fewer. The bounds are ones
// for which Fits holds. If it takes over a million edges to tell, it returns the strings found by then.
func (s *Store) Count(e *Expr, least, most, limit int) int {
	if !e.Fits(least, most) {
		return 0
	}
	if e.op == opWords && least <= int(e.shortest) && int(e.longest) <= most {
		return min(len(e.words.texts), limit)
	}
	// Go breadth first through the prefixes that still fit, and count how many lead to each state. Each of them
	// begins a string of its own, so they bound the count from below.
	prefixes := map[*Expr]int{e: 1}
	seen := map[*Expr]bool{}
	complete := 0 // the strings that are shorter than these prefixes
	open := 1     // the prefixes
	work := 0
	for length := 0; open > 0 && complete+open < limit && work < maxCountWork; length++ {
		mostAfter := most // after one more character
		if most < Unbounded {
			mostAfter -= length + 1
		} else if length > len(seen) {
			return limit // a prefix has gone round a cycle
		}
		longer := make(map[*Expr]int, len(prefixes))
		open = 0
		for state, count := range prefixes {
			if state.Endless() && most >= Unbounded {
				return limit
			}
			seen[state] = true
			if length >= least && state.Accepts() {
				complete += count
			}
			r := s.rowInSlices(state, Unlimited)
			for i, next := range r.next {
				if next.Fits(least-length-1, mostAfter) {
					more := count * int(r.alphabet.blocks[i].size)
					longer[next] = min(longer[next]+more, limit)
					open = min(open+more, limit)
				}
			}
			work += len(r.next)
			s.Charge(lookupWork * len(r.next))
		}
		prefixes = longer
	}
	return min(complete+open, limit)
}
