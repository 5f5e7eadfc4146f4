package earley

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/machine/lexer"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
)

// This file gives a grammar its lexer, and refuses one that longest match would strand.

// These are in the units of work.Budget, of which so many make one of a compile.
const (
	stepUnitsPerUnit = 16
	// maxProofWork bounds the lexer's proof. Past it nothing is clean, and each place takes a search.
	maxProofWork = 16 << 20
	// maxSearchWork bounds the search from one place, well within a step.
	maxSearchWork = work.PerStep / 2
	// maxRehearsalWork bounds the searches that are tried out.
	maxRehearsalWork = 1 << 20
)

// A lexemeKey is the same for the nodes that are one lexeme.
type lexemeKey struct {
	expr *regular.Expr
	cfg.Lexeme
}

func keyOf(n *cfg.Node) lexemeKey { return lexemeKey{n.Text, *n.Lexeme} }

// isLexeme reports whether a node is a text that the lexer reads.
func (c *compiler) isLexeme(n *cfg.Node) bool {
	return n.Op == cfg.OpText && n.Lexeme != nil && n.MaxTokens == 0 && c.lexes
}

// lexemeSymbol returns the symbol of a lexeme.
func (c *compiler) lexemeSymbol(n *cfg.Node) int32 {
	id, known := c.lexemeIDs[keyOf(n)]
	if !known {
		id = c.addText(cmp.Or(c.runs[keyOf(n)], n.Text), n)
		c.lexemeIDs[keyOf(n)] = id
		c.lexemeNodes = append(c.lexemeNodes, n)
	}
	return id
}

// startLexer gives the machine a lexer and its proof, if it has any lexeme.
func (c *compiler) startLexer(roots []int32) {
	c.lexemeNodes = slices.DeleteFunc(c.lexemeNodes, func(n *cfg.Node) bool { return !c.symbols[c.lexemeIDs[keyOf(n)]].isText() })
	if len(c.lexemeNodes) == 0 {
		return
	}
	for i, n := range c.lexemeNodes {
		id := c.lexemeIDs[keyOf(n)]
		c.symbols[id].isLexeme = true
		c.symbols[id].lexeme = int32(i)
		c.lexemeSymbols = append(c.lexemeSymbols, id)
	}
	lexemes := make([]lexer.Lexeme, len(c.lexemeNodes))
	separators := map[*cfg.Node]bool{} // one for each Lark grammar that has ignored text, and nil for the others
	for i, n := range c.lexemeNodes {
		lexemes[i] = c.lexemeOf(n)
		if !n.Lexeme.Ignored {
			separators[n.Lexeme.Separator] = true
		}
	}
	c.skips = len(separators) == 1 && !separators[nil]
	reaches := &c.reaches // and not c, which ends with the compile
	c.lexer = lexer.New(lexemes, c.Leaves, c.Memos, func() { reaches.Clear() })
	proved := c.within(maxProofWork, func(t *stepper) {
		c.near = c.neighbours(roots, &t.work)
		c.proof = c.lexer.Prove(c.near, &t.work)
	})
	if !proved {
		none := make([]bool, len(lexemes))
		c.proof = lexer.Proof{Clean: none, Safe: none, Matters: true}
		c.expectAnyFollower()
	}
}

// expectAnyFollower lets every terminal follow each lexeme.
func (c *compiler) expectAnyFollower() {
	var following, unguarded trie.ByteSet
	for id := range c.symbols {
		if s := &c.symbols[id]; s.isLexeme {
			following.AddAll(&c.lexer.Lexemes[s.lexeme].Starts)
		} else {
			unguarded.AddAll(&s.starts)
		}
	}
	for i := range c.lexer.Lexemes {
		c.lexer.Lexemes[i].Following = following
		c.lexer.Lexemes[i].Unguarded = unguarded
	}
}

func (c *compiler) lexemeOf(n *cfg.Node) lexer.Lexeme {
	s := &c.symbols[c.lexemeIDs[keyOf(n)]]
	lexeme := lexer.Lexeme{Start: s.text, Starts: s.starts, Rank: int32(n.Lexeme.Priority), Separator: -1}
	lexeme.Ignored = n.Lexeme.Ignored
	lexeme.Skipped = n.Lexeme.Skipped
	lexeme.Capped = n.Lexeme.Capped
	lexeme.Escaped = n.Lexeme.Escaped
	if lexeme.Escaped {
		lexeme.Starts = lexer.Decoded(c.Leaves, s.text, s.starts, work.Unlimited())
	}
	if filter := n.Lexeme.Filter; filter != nil {
		lexeme.Filter = c.Leaves.Text(filter.Text)
		if !n.Text.Avoids(filter.Openers) {
			lexeme.Risky = bytesOf(filter.Openers)
		}
	}
	if n.Lexeme.Lazy {
		lexeme.Rank = lexer.Lazy
	}
	if node := n.Lexeme.Separator; node != nil {
		if separator := &c.symbols[c.lexemeIDs[keyOf(node)]]; separator.isLexeme {
			lexeme.Separator = separator.lexeme
		}
	}
	return lexeme
}

// bytesOf returns the bytes that some characters may hold.
func bytesOf(ranges []regular.Range) (bytes trie.ByteSet) {
	for _, r := range ranges {
		if r.Hi >= utf8.RuneSelf {
			r = regular.Range{Lo: min(r.Lo, utf8.RuneSelf), Hi: math.MaxUint8}
		}
		for b := r.Lo; b <= r.Hi; b++ {
			bytes.Add(byte(b))
		}
	}
	return bytes
}

// within runs a task with so much work, and charges the compile for it. It reports whether that was enough.
func (c *compiler) within(limit work.Budget, task func(*stepper)) bool {
	t := stepper{c.Machine, limit}
	var err error
	func() {
		defer work.Recover(&err)
		task(&t)
	}()
	c.meter.Spend(int(limit-t.work) / stepUnitsPerUnit)
	return err == nil
}

// measureForSearches makes the tables that strand.go needs.
func (c *compiler) measureForSearches() {
	if c.lexer == nil {
		return
	}
	needed := func(id int32) bool { return !c.symbols[id].nullable && !c.lexer.Lexemes[c.symbols[id].lexeme].Ignored }
	isUnclean := func(id int32) bool { return needed(id) && !c.proof.Clean[c.symbols[id].lexeme] }
	measured := c.within(work.PerCall, func(t *stepper) {
		c.leastCosts = newCostTable(c.Machine, leastCost, &t.work)
		if slices.ContainsFunc(c.lexemeSymbols, isUnclean) {
			c.cleanCosts = newCostTable(c.Machine, c.cleanCost, &t.work)
		}
	})
	if !measured {
		panic(abort{tooLarge(refusal.Place{}, "the grammar's rules form too long a chain")})
	}
}

// leastCost returns the cost of a terminal without measuring any JSON value.
func leastCost(s *symbol) int {
	if s.isText() {
		return s.text.Distance()
	}
	return 1
}

func (m *Machine) cleanCost(s *symbol) int {
	if s.isLexeme && !m.proof.Clean[s.lexeme] {
		return tooLong
	}
	return 0
}

// checkStrands refuses a grammar that has no output under longest match, or in which a search for one does not end.
// It tries the searches from the places that outputs meet first, and from one row of each shape.
func (c *compiler) checkStrands(starts []*row) error {
	if c.cleanCosts == nil && !slices.Contains(c.proof.Safe, false) {
		return nil
	}
	var queue []place
	for _, r := range starts {
		queue = append(queue, place{row: r})
	}
	met := map[placeShape]bool{}
	for i, left := 0, work.Budget(maxRehearsalWork); i < len(queue) && (left > 0 || i < len(starts)); i++ {
		live := false
		settled := c.within(maxSearchWork, func(t *stepper) {
			live = t.isLive(queue[i])
			if live {
				queue = t.appendUnmet(queue, queue[i], met)
			}
			left -= maxSearchWork - t.work
		})
		switch {
		case !settled && !live:
			return c.stranded(refusal.Unsupported, "it cannot be shown that every output can be finished")
		case !settled:
			return nil // the place has too many moves to try
		case !live && i < len(starts):
			return c.stranded(refusal.Unsatisfiable, "no text satisfies the grammar")
		}
	}
	return nil
}

// A placeShape is a place without the origins of its items.
type placeShape struct {
	dots  uint64 // a hash
	state *lexer.State
}

// appendUnmet appends the places after one whose shapes are new.
func (t *stepper) appendUnmet(queue []place, from place, met map[placeShape]bool) []place {
	t.eachMove(from, func(m move) {
		t.work.Spend(searchWork + len(m.to.row.kernel))
		shape := placeShape{state: m.to.state}
		last := int32(-1)
		for _, it := range m.to.row.kernel {
			if it.dot != last {
				shape.dots = (shape.dots + uint64(it.dot) + 1) * hashMultiplier
			}
			last = it.dot
		}
		if !met[shape] {
			met[shape] = true
			queue = append(queue, m.to)
		}
	})
	return queue
}

// stranded returns a refusal at the first lexeme that is not clean, or else not safe.
func (c *compiler) stranded(cause refusal.Cause, problem string) error {
	var place refusal.Place
	for _, holds := range [][]bool{c.proof.Safe, c.proof.Clean} {
		for i, n := range slices.Backward(c.lexemeNodes) {
			if !holds[i] && !n.Lexeme.Ignored {
				place = n.Place
			}
		}
	}
	return &refusal.Error{Place: place, Cause: cause, Message: fmt.Sprintf(
		"%s: terminals take the longest match, so this one runs into what follows it or loses to another; "+
			"put a separator after it, or make the two one terminal", problem)}
}
