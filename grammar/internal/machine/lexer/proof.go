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
		proof.Matters = proof.Matters || g.loses || g.guards.Intersects(following)
	}
	p.spareSeparators()
	for changed := true; changed; {
		changed = false
		for id := range count {
			firsts, safe := p.graphs[id].reach(p.opener(id), budget)
			firsts = firsts.Common(&p.firsts[id])
			changed = changed || firsts != p.firsts[id]
			p.firsts[id] = firsts
			proof.Clean[id] = !firsts.IsEmpty()
			proof.Safe[id] = safe
		}
	}
	return proof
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

// opener returns the test of whether each clean follower of a lexeme can begin after a guard, or else its separator can.
func (p *prover) opener(id int) func(guard *trie.ByteSet) bool {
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
		known[*guard] = separator >= 0 && begins(separator) || !slices.ContainsFunc(p.neighbours[id].Followers, isBarred)
		return known[*guard]
	}
}
