package lexer

import (
	"slices"

	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// Neighbours say which lexemes can meet one in some output. Too many only make a proof weaker.
type Neighbours struct {
	Rivals    []int32 // the others that may begin where it does, and with the same byte
	Followers []int32 // those that may come right after it
}

// A Proof says what longest match does to each lexeme.
type Proof struct {
	Clean, Safe []bool
	// Matters is false if every lexeme may as well end wherever it can.
	Matters bool
	// Lengths are by lexeme. They are nil unless all are clean and safe, small enough to measure, and written as they are.
	Lengths []Length
}

// A Length bounds what it takes to write a lexeme so that any follower can begin.
type Length struct {
	Whole  int // the characters of its shortest text, after whichever first byte a guard leaves
	Detour int // the bytes by which an ending, with its separator, can be longer than the shortest is in characters
}

// A prover narrows the ways to write each lexeme until they all fit each other.
type prover struct {
	*Lexer
	budget     *work.Budget
	neighbours []Neighbours
	graphs     []*graph
	firsts     []trie.ByteSet // by lexeme: the bytes with which it can begin and be clean
}

// Prove returns the proof for the lexemes of a grammar, given the neighbours of each.
func (l *Lexer) Prove(neighbours []Neighbours, budget *work.Budget) Proof {
	count := len(l.Lexemes)
	proof := Proof{Clean: make([]bool, count), Safe: make([]bool, count)}
	p := prover{Lexer: l, budget: budget, neighbours: neighbours}
	for id, near := range neighbours {
		following := &l.Lexemes[id].Following
		g := l.graphOf(int32(id), near.Rivals, following, budget)
		p.graphs = append(p.graphs, g)
		p.firsts = append(p.firsts, l.Lexemes[id].Starts)
		isFiltered := l.Lexemes[id].Filter.State != nil
		proof.Matters = proof.Matters || isFiltered || g.loses || g.guards.Intersects(following)
	}
	p.spareSeparators()
	for changed := true; changed; {
		changed = false
		for id := range count {
			endings := p.graphs[id].endings(p.opener(id, true), budget)
			firsts := p.graphs[id].firstBytes(endings)
			firsts = firsts.Common(&p.firsts[id])
			changed = changed || firsts != p.firsts[id]
			p.firsts[id] = firsts
			proof.Clean[id] = !firsts.IsEmpty()
			proof.Safe[id] = !slices.Contains(endings[1:], unreached)
		}
	}
	if proof.Matters {
		proof.Lengths = p.measure(&proof)
	}
	return proof
}

// measure returns Proof.Lengths.
func (p *prover) measure(proof *Proof) []Length {
	lengths := make([]Length, len(p.Lexemes))
	separated := make([]bool, len(p.Lexemes))
	for id, g := range p.graphs {
		// A graph has one edge for a whole escape, and knows nothing of the detours round markup.
		if !proof.Safe[id] || !proof.Clean[id] || p.Lexemes[id].Escaped || p.Lexemes[id].Filter.State != nil {
			return nil
		}
		if g.rough {
			g = p.exploreInFull(p.scansOf(int32(id), p.neighbours[id].Rivals), p.budget)
		}
		if g == nil {
			return nil
		}
		endings := g.endings(p.opener(id, true), p.budget)
		if slices.Contains(endings[1:], unreached) {
			return nil
		}
		separated[id] = !slices.Equal(endings, g.endings(p.opener(id, false), p.budget))
		for i := 1; i < len(g.points); i++ {
			lengths[id].Detour = max(lengths[id].Detour, endings[i]-g.points[i].distance)
		}
		for _, f := range g.firsts {
			lengths[id].Whole = max(lengths[id].Whole, 1+g.points[f.point].distance)
		}
	}
	for id := range lengths {
		// A separator has none of its own, so its lengths stay as they are.
		if separated[id] {
			separator := lengths[p.Lexemes[id].Separator]
			lengths[id].Detour += separator.Whole + separator.Detour
		}
	}
	return lengths
}

// spareSeparators gives up the lexemes that cannot begin after a separator. To give up the separator would be as sound,
// but most lexemes need it.
func (p *prover) spareSeparators() {
	spared := map[int32]bool{-1: true}
	for i := range p.Lexemes {
		separator := p.Lexemes[i].Separator
		if spared[separator] {
			continue
		}
		spared[separator] = true
		always := trie.AllBytes // in each of its guards
		points := p.graphs[separator].points
		for i := range points {
			if points[i].ends {
				always = always.Common(&points[i].guard)
			}
		}
		for _, follower := range p.neighbours[separator].Followers {
			if rest := p.firsts[follower].Without(&always); rest.IsEmpty() && !p.Lexemes[follower].Ignored {
				p.firsts[follower] = rest
			}
		}
	}
}

// opener returns the test of whether each clean follower of a lexeme can begin after a guard. If it may be
// separated, it is enough that its separator can.
func (p *prover) opener(id int, separated bool) func(guard *trie.ByteSet) bool {
	known := map[trie.ByteSet]bool{}
	return func(guard *trie.ByteSet) bool {
		p.budget.Spend(lookupWork)
		if open, ok := known[*guard]; ok {
			return open
		}
		begins := func(lexeme int32) bool {
			rest := p.firsts[lexeme].Without(guard)
			return !rest.IsEmpty()
		}
		isBarred := func(follower int32) bool {
			p.budget.Spend(1)
			return !p.Lexemes[follower].Ignored && !p.firsts[follower].IsEmpty() && !begins(follower)
		}
		separator := p.Lexemes[id].Separator
		known[*guard] = separated && separator >= 0 && begins(separator) || !slices.ContainsFunc(p.neighbours[id].Followers, isBarred)
		return known[*guard]
	}
}
