package lexer

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

const (
	// maxPoints bounds the graph of one lexeme.
	maxPoints = 2048
	// maxExploredLength is the longest bounded lexeme whose graph is worth trying to make in full.
	maxExploredLength = 64
)

// A graph is the states of one lexeme, as it is read beside every rival that it may have. An output has only some of
// those, which gives it smaller guards and fewer ways to lose.
type graph struct {
	points []point // the first is the start
	firsts []first
	guards trie.ByteSet // all that may be in a guard where the lexeme can end
	rough  bool         // some points stand for many
	loses  bool         // a rival may put it out
}

// A point is one state of a graph.
type point struct {
	ends     bool // the lexeme matches
	ties     bool // but so may an ignored one, which then wins
	beaten   bool // a rival puts it out here. If an output is here, it does not have that rival.
	guard    trie.ByteSet
	distance int     // of the lexeme alone from its end, in characters
	sources  []int32 // the points that lead here
}

// A first is a point after the start, and bytes that lead to it.
type first struct {
	bytes trie.ByteSet
	point int32
}

// graphOf returns the graph of a lexeme, whose guards matter only where they hold the bytes that may follow it.
func (l *Lexer) graphOf(id int32, rivals []int32, following *trie.ByteSet, budget *work.Budget) *graph {
	lexeme := &l.Lexemes[id]
	scans := l.scansOf(id, rivals)
	threatened := slices.ContainsFunc(scans[1:], func(scan Scan) bool {
		rival := &l.Lexemes[scan.Lexeme]
		return rival.Rank > lexeme.Rank || rival.Rank == Lazy || rival.Ignored
	})
	whole := &graph{rough: true, points: []point{{}, {ends: true}}, firsts: []first{{lexeme.Starts, 1}}}
	isRisky := !lexeme.Risky.IsEmpty() // then only its graph can show an ending with no markup
	if !threatened && !isRisky && (lexeme.Rank == Lazy || l.avoid(scans, following, budget)) {
		return whole
	}
	if g := l.exploreInFull(scans, budget); g != nil {
		return g
	}
	// A lexeme of bounded length that has outlived its rivals can be written on until it takes no more.
	canRunOut := func(scans []Scan) bool {
		c := scans[0].Cursor
		return len(scans) == 1 && !isRisky && !lexeme.Capped && c.BetweenCharacters() && c.Expr().Longest() < regular.Unbounded
	}
	g := l.explore(scans, canRunOut, budget)
	if g == nil {
		g = whole
		g.points[1].ends = false
		g.loses = threatened
	}
	g.rough = true
	g.guards = trie.AllBytes
	return g
}

// exploreInFull returns the graph of the first of some scans, or nil if it is too large.
func (l *Lexer) exploreInFull(scans []Scan, budget *work.Budget) *graph {
	start := scans[0].Cursor
	lexeme := &l.Lexemes[scans[0].Lexeme]
	if text := start.Spelling(); text != "" && len(text) == start.Distance() && lexeme.Risky.IsEmpty() {
		// Past its rivals, a literal of ASCII has just its shortest ending. A grammar may have thousands.
		return l.explore(scans, func(scans []Scan) bool { return len(scans) == 1 }, budget)
	}
	longest := start.Expr().Longest()
	if maxExploredLength < longest && longest < regular.Unbounded && !lexeme.Capped {
		return nil
	}
	return l.explore(scans, func([]Scan) bool { return false }, budget)
}

// scansOf returns the starts of a lexeme and of the rivals that are still read once it matches.
func (l *Lexer) scansOf(id int32, rivals []int32) []Scan {
	scans := []Scan{{Cursor: l.Lexemes[id].Start, Lexeme: id}}
	for _, rival := range rivals {
		if l.Lexemes[rival].Rank >= l.Lexemes[id].Rank {
			scans = append(scans, Scan{Cursor: l.Lexemes[rival].Start, Lexeme: rival})
		}
	}
	return scans
}

// avoid reports whether the structure of some lexemes shows that they hold none of a set of bytes.
func (l *Lexer) avoid(scans []Scan, decoded *trie.ByteSet, budget *work.Budget) bool {
	if decoded.IsEmpty() {
		return true
	}
	bytes := l.written(*decoded)
	var ranges []regular.Range
	for b := range 256 {
		if !bytes.Has(byte(b)) {
			continue
		}
		if b >= utf8.RuneSelf {
			ranges = append(ranges, regular.Range{Lo: utf8.RuneSelf, Hi: unicode.MaxRune})
			break
		}
		ranges = append(ranges, regular.Range{Lo: rune(b), Hi: rune(b)})
	}
	return !slices.ContainsFunc(scans, func(scan Scan) bool {
		expr := scan.Cursor.Expr()
		budget.Spend(keepWork + int(expr.Weight()/16))
		return !expr.Avoids(ranges)
	})
}

// explore returns the graph of the first of some scans, or nil if it is too large. It stops at the points that are
// known to have an ending with no guard.
func (l *Lexer) explore(start []Scan, isKnown func([]Scan) bool, budget *work.Budget) *graph {
	id := start[0].Lexeme
	g := &graph{points: []point{{}}}
	queue := [][]Scan{start} // by point
	index := map[string]int32{}
	for from := int32(0); int(from) < len(queue); from++ {
		if len(queue) > maxPoints {
			return nil
		}
		if from > 0 && isKnown(queue[from]) {
			g.points[from].ends = true
			g.points[from].guard = trie.ByteSet{}
			continue
		}
		l.eachStep(queue[from], budget, func(bytes []byte, scans []Scan) {
			if scans[0].Lexeme != id {
				return
			}
			budget.Spend(lookupWork + 2*len(scans))
			key := appendKey(make([]byte, 0, 64), scans)
			to, known := index[string(key)]
			if !known {
				to = int32(len(queue))
				index[string(key)] = to
				queue = append(queue, slices.Clone(scans))
				g.add(l.pointOf(scans, budget))
			}
			// An ending has no risky byte, so no filter can stop it.
			harmless := trie.SetOf(string(bytes))
			harmless = harmless.Without(&l.Lexemes[id].Risky)
			if from == 0 {
				g.firsts = append(g.firsts, first{harmless, to})
			} else if !harmless.IsEmpty() {
				g.points[to].sources = append(g.points[to].sources, from)
			}
		})
	}
	return g
}

func (g *graph) add(p point) {
	g.points = append(g.points, p)
	g.guards.AddAll(&p.guard)
	g.loses = g.loses || p.beaten || p.ties
}

// pointOf returns the point of the first of some scans.
func (l *Lexer) pointOf(scans []Scan, budget *work.Budget) point {
	budget.Spend(keepWork + 4*len(scans))
	rank := l.Lexemes[scans[0].Lexeme].Rank
	best := l.bestMatch(scans)
	p := point{ends: scans[0].Cursor.Accepting(), distance: scans[0].Cursor.Distance()}
	p.beaten = best > rank || best == Lazy && !p.ends
	p.ties = p.ends && !l.Lexemes[scans[0].Lexeme].Ignored && l.ignoredMatches(scans, rank)
	if p.ends && rank != Lazy {
		for _, scan := range scans {
			l.addBytes(&p.guard, scan, budget)
		}
	}
	return p
}

// unreached is the length of an ending that a point does not have.
const unreached = -1

// endings returns, by point, the fewest bytes with which the lexeme can be ended under a guard that is open.
func (g *graph) endings(isOpen func(guard *trie.ByteSet) bool, budget *work.Budget) []int {
	lengths := slices.Repeat([]int{unreached}, len(g.points))
	var queue []int32
	for i := range g.points {
		if p := &g.points[i]; p.ends && !p.ties && isOpen(&p.guard) {
			lengths[i] = 0
			queue = append(queue, int32(i))
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		p := &g.points[queue[0]]
		budget.Spend(1 + len(p.sources))
		for _, source := range p.sources {
			if !p.beaten && lengths[source] == unreached {
				lengths[source] = lengths[queue[0]] + 1
				queue = append(queue, source)
			}
		}
	}
	return lengths
}

// firstBytes returns those with which the lexeme can begin and reach one of some endings.
func (g *graph) firstBytes(endings []int) (bytes trie.ByteSet) {
	for i := range g.firsts {
		if f := &g.firsts[i]; endings[f.point] != unreached && !g.points[f.point].beaten {
			bytes.AddAll(&f.bytes)
		}
	}
	return bytes
}
