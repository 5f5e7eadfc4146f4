package earley

import (
	"unicode/utf8"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
)

// A lexeme of one character in a loop, as in /[^"]/*, ends inside every token many times, and a mask would have to
// follow each of those ends. This file lets it take a whole run at once, where no output can tell the difference:
//
//   - Every use of the lexeme is a round of a loop, so a run may count as one round or as many.
//   - The run has no character with which a rival begins, so the lexer would read each as this lexeme anyway.

// minRunClass is the fewest characters for which a run is worth it. Few tokens are long runs of digits.
const minRunClass = 24

// runsOfCharacters returns the expressions that may stand in for such lexemes.
func (c *compiler) runsOfCharacters(roots []*cfg.Node) map[lexemeKey]*regular.Expr {
	runs := map[lexemeKey]*regular.Expr{}
	for i, near := range c.near {
		n := c.lexemeNodes[i]
		if !n.Text.IsPlain() || n.Text.Longest() != 1 || n.Text.Accepts() || n.Lexeme.Ignored || n.Lexeme.Lazy {
			continue
		}
		var contested trie.ByteSet
		for _, rival := range near.Rivals {
			contested.AddAll(&c.lexer.Lexemes[rival].Starts)
		}
		if class := c.uncontested(n.Text, &contested); class != nil {
			runs[keyOf(n)] = c.exprs.Or(n.Text, c.exprs.Repeat(class, 1, regular.Unbounded))
		}
	}
	if len(runs) == 0 {
		return nil
	}
	finished := c.within(maxProofWork, func(t *stepper) {
		f := roundFinder{compiler: c, census: c.newCensus(&t.work), runs: runs, seen: map[nodeUse]bool{}}
		for _, root := range roots {
			f.visit(root, false)
		}
	})
	if !finished {
		return nil
	}
	return runs
}

// uncontested returns the characters of a class that begin with none of some bytes, or nil if they are few.
func (c *compiler) uncontested(class *regular.Expr, contested *trie.ByteSet) *regular.Expr {
	wide := true // no character beyond ASCII is contested
	for b := utf8.RuneSelf; b < 256; b++ {
		wide = wide && !contested.Has(byte(b))
	}
	var ranges []regular.Range
	count := 0
	for _, edge := range c.exprs.Edges(class) {
		for r := edge.Lo; r <= min(edge.Hi, utf8.RuneSelf-1); r++ {
			if !contested.Has(byte(r)) {
				ranges = append(ranges, regular.Range{Lo: r, Hi: r})
				count++
			}
		}
		if from := max(edge.Lo, utf8.RuneSelf); wide && from <= edge.Hi {
			ranges = append(ranges, regular.Range{Lo: from, Hi: edge.Hi})
			count += int(edge.Hi-from) + 1
		}
	}
	if count < minRunClass {
		return nil
	}
	return c.exprs.Class(ranges...)
}

// A roundFinder drops the runs of the lexemes that have a use which is no round of a loop.
type roundFinder struct {
	*compiler
	census *census
	runs   map[lexemeKey]*regular.Expr
	seen   map[nodeUse]bool
}

type nodeUse struct {
	node    *cfg.Node
	isRound bool // it is all of a round that the loop can do without, or have once more
}

func (f *roundFinder) visit(n *cfg.Node, isRound bool) {
	f.census.budget.Spend(lookupWork)
	if f.seen[nodeUse{n, isRound}] {
		return
	}
	f.seen[nodeUse{n, isRound}] = true
	switch {
	case f.isLexeme(n) && !isRound:
		delete(f.runs, keyOf(n))
	case n.Op == cfg.OpRepeat:
		isLoop := n.Min <= 1 && n.Max == cfg.Unbounded
		f.visit(n.Parts[0], isLoop && (n.Min == 0 || isRound || f.dropFollowers(n)))
	case n.Op == cfg.OpSequence:
		for i, part := range n.Parts {
			f.visit(part, isRound && i == 0 && f.isSpaced(n))
		}
	default:
		for _, part := range n.Parts {
			f.visit(part, isRound)
		}
	}
}

// isSpaced reports whether a sequence is a lexeme and a part that may be empty, as its ignored text is.
func (f *roundFinder) isSpaced(n *cfg.Node) bool {
	if len(n.Parts) != 2 || !f.isLexeme(n.Parts[0]) {
		return false
	}
	id, known := f.nodeSymbols[n.Parts[1]]
	return known && f.symbols[id].nullable
}

// dropFollowers drops the runs that may both be in a loop which needs a round and come after it, as in x+ x+. It
// reports whether it could tell.
func (f *roundFinder) dropFollowers(loop *cfg.Node) bool {
	id, known := f.nodeSymbols[loop]
	if !known {
		return false
	}
	census := f.census
	after := census.newSets(1)[0]
	census.budget.Spend(len(f.bodies))
	for user := range f.symbols {
		for _, start := range f.symbols[user].productions {
			for dot := start; f.bodies[dot] >= 0; dot++ {
				goesRound := int32(user) == id && dot == start
				if f.bodies[dot] == id && !goesRound && census.includeFirst(after, dot+1) {
					census.include(after, census.follow[user])
				}
			}
		}
	}
	for lexeme, n := range f.lexemeNodes {
		if after.has(lexeme) && census.first[id].has(lexeme) {
			delete(f.runs, keyOf(n))
		}
	}
	return true
}
