package earley

import (
	"iter"
	"math/bits"
	"slices"
	"strings"

	"logitgate/grammar/internal/machine/lexer"
	"logitgate/grammar/internal/store/work"
)

// This file finds which terminals can meet, for the lexer's proof. It begins with the FIRST and FOLLOW sets of
// the textbooks.

// A terminalSet has a bit for each terminal of a census.
type terminalSet []uint64

func (s terminalSet) add(terminal int) { s[terminal/64] |= 1 << (terminal % 64) }

func (s terminalSet) has(terminal int) bool { return s[terminal/64]&(1<<(terminal%64)) != 0 }

func (s terminalSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// A census is the sets of terminals for one grammar.
type census struct {
	*Machine
	budget        *work.Budget
	terminals     []int32       // their symbols; the lexemes come first, in the lexer's order
	first, follow []terminalSet // by symbol
	alike         []terminalSet // by lexeme: all but the literals with which it has nothing to do
	grew          bool          // some set has, in this round
}

// newCensus returns a census that has the sets first and follow.
func (m *Machine) newCensus(budget *work.Budget) *census {
	c := &census{Machine: m, budget: budget, terminals: slices.Clone(m.lexemeSymbols)}
	for id := range m.symbols {
		if s := &m.symbols[id]; s.isTerminal() && !s.isLexeme {
			c.terminals = append(c.terminals, int32(id))
		}
	}
	c.findFirstAndFollow()
	return c
}

// neighbours returns those of each lexeme, and fills in its Following and Unguarded.
func (m *Machine) neighbours(roots []int32, budget *work.Budget) []lexer.Neighbours {
	c := m.newCensus(budget)
	c.findAlike()
	rivals := c.rivals(roots)
	neighbours := make([]lexer.Neighbours, len(m.lexemeSymbols))
	for lexeme, id := range m.lexemeSymbols {
		near := &neighbours[lexeme]
		for rival := range c.ties(lexeme, rivals[lexeme]) {
			near.Rivals = append(near.Rivals, int32(rival))
		}
		for follower := range c.follow[id].all() {
			budget.Spend(2)
			if follower < len(neighbours) {
				m.lexer.Lexemes[lexeme].Following.AddAll(&m.lexer.Lexemes[follower].Starts)
				near.Followers = append(near.Followers, int32(follower))
			} else {
				m.lexer.Lexemes[lexeme].Unguarded.AddAll(&m.symbols[c.terminals[follower]].starts)
			}
		}
	}
	return neighbours
}

func (c *census) newSets(count int) []terminalSet {
	words := len(c.terminals)/64 + 1
	c.budget.Spend(count * (4 + 2*words))
	return slices.Collect(slices.Chunk(make(terminalSet, count*words), words))
}

func (c *census) include(set, other terminalSet) {
	c.budget.Spend(1 + len(set)/4)
	for i, word := range other {
		c.grew = c.grew || word&^set[i] != 0
		set[i] |= word
	}
}

// settle repeats a round until no set grows.
func (c *census) settle(round func()) {
	for c.grew = true; c.grew; {
		c.grew = false
		round()
	}
}

func (c *census) findFirstAndFollow() {
	c.first = c.newSets(len(c.symbols))
	c.follow = c.newSets(len(c.symbols))
	for terminal, id := range c.terminals {
		c.first[id].add(terminal)
	}
	// A symbol is mostly numbered before its parts, so these orders take few rounds.
	c.settle(func() {
		for id := range slices.Backward(c.symbols) {
			for _, dot := range c.symbols[id].productions {
				c.includeFirst(c.first[id], dot)
			}
		}
	})
	c.settle(func() {
		for id := range c.symbols {
			for _, dot := range c.symbols[id].productions {
				for ; c.bodies[dot] >= 0; dot++ {
					part := c.bodies[dot]
					if mayBeLast := c.includeFirst(c.follow[part], dot+1); mayBeLast {
						c.include(c.follow[part], c.follow[id])
					}
				}
			}
		}
	})
}

// includeFirst adds to a set the terminals with which the rest of a production can begin. It reports whether that rest
// can be empty.
func (c *census) includeFirst(set terminalSet, dot int32) (nullable bool) {
	for ; c.bodies[dot] >= 0; dot++ {
		c.include(set, c.first[c.bodies[dot]])
		if !c.symbols[c.bodies[dot]].nullable {
			return false
		}
	}
	return true
}

// findAlike fills alike. Two literals can tie, or take a byte from what follows, only if one begins the other.
func (c *census) findAlike() {
	lexemes := c.lexer.Lexemes
	c.alike = c.newSets(len(lexemes))
	spelling := func(lexeme int) string { return lexemes[lexeme].Start.Spelling() }
	sets := c.newSets(2)
	all, others := sets[0], sets[1]
	var literals []int
	for lexeme := range lexemes {
		all.add(lexeme)
		if spelling(lexeme) == "" {
			others.add(lexeme)
			c.alike[lexeme] = all
		} else {
			literals = append(literals, lexeme)
		}
	}
	c.budget.Spend(2 * work.Sorting(len(literals)))
	slices.SortFunc(literals, func(a, b int) int { return strings.Compare(spelling(a), spelling(b)) })
	for i, literal := range literals {
		c.include(c.alike[literal], others)
		for _, longer := range literals[i+1:] {
			if !strings.HasPrefix(spelling(longer), spelling(literal)) {
				break
			}
			c.budget.Spend(2 + len(spelling(literal))/64)
			c.alike[literal].add(longer)
			c.alike[longer].add(literal)
		}
	}
}

// rivals returns, for each lexeme, the terminals that a place's row may have beside it. Such a row is a start, or
// follows one terminal, or follows several lexemes that have tied. Ignored text ties with no other, and adds nothing
// to the row before it.
func (c *census) rivals(roots []int32) []terminalSet {
	rivals := c.newSets(len(c.lexemeSymbols))
	meet := func(some, row terminalSet) {
		for terminal := range some.all() {
			if terminal < len(rivals) {
				c.include(rivals[terminal], row)
			}
		}
	}
	for _, root := range roots {
		meet(c.first[root], c.first[root])
	}
	for _, id := range c.terminals[len(rivals):] {
		meet(c.follow[id], c.follow[id])
	}
	row := c.newSets(1)[0]
	c.settle(func() {
		for lexeme, id := range c.lexemeSymbols {
			if c.lexer.Lexemes[lexeme].Ignored {
				continue
			}
			copy(row, c.follow[id])
			grew := c.grew
			for tie := range c.ties(lexeme, rivals[lexeme]) {
				if !c.lexer.Lexemes[tie].Ignored {
					c.include(row, c.follow[c.terminals[tie]])
				}
			}
			c.grew = grew // that set was scratch
			meet(c.follow[id], row)
		}
	})
	return rivals
}

// ties yields the other lexemes of a set that may begin with the same byte as one.
func (c *census) ties(lexeme int, set terminalSet) iter.Seq[int] {
	lexemes := c.lexer.Lexemes
	return func(yield func(int) bool) {
		c.budget.Spend(4 + len(set))
		alike := slices.Clone(set)
		for i, word := range c.alike[lexeme] {
			alike[i] &= word
		}
		for other := range alike.all() {
			c.budget.Spend(1)
			isTie := other != lexeme && lexemes[other].Starts.Intersects(&lexemes[lexeme].Starts)
			if isTie && !yield(other) {
				return
			}
		}
	}
}
