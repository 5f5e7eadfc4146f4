package earley

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// The lexer does not read a text whose tokens are counted. So a lazy lexeme cannot put it out, nor it a lexeme, and
// free text could swallow the trigger beside it. This file refuses the grammars in which that would happen.

// checkCounted looks at the terminals that surely may begin together: at a choice, or where a part may be left out or
// go round again.
func (c *compiler) checkCounted() {
	if len(c.countedNodes) == 0 {
		return
	}
	nodes := map[int32]*cfg.Node{}
	for _, n := range c.lexemeNodes {
		nodes[c.lexemeIDs[keyOf(n)]] = n
	}
	for _, n := range c.countedNodes {
		nodes[c.nodeSymbols[n]] = n
	}
	checked := map[[2]*cfg.Node]bool{}
	finished := c.within(maxProofWork, func(t *stepper) {
		census := c.newCensus(&t.work)
		census.eachMeeting(func(set terminalSet) {
			var met []*cfg.Node
			for terminal := range set.all() {
				t.work.Spend(1)
				if n := nodes[census.terminals[terminal]]; n != nil && !n.Lexeme.Ignored {
					met = append(met, n)
				}
			}
			for _, counted := range met {
				if counted.MaxTokens == 0 {
					continue
				}
				for _, other := range met {
					t.work.Spend(lookupWork)
					if pair := [2]*cfg.Node{counted, other}; !checked[pair] {
						checked[pair] = true
						c.checkPair(counted, other)
					}
				}
			}
		})
	})
	if !finished {
		panic(abort{tooLarge(c.countedNodes[0].Place, "the grammar has too many terminals for a rule with max_tokens")})
	}
}

func (c *compiler) checkPair(counted, other *cfg.Node) {
	if c.swallows(counted, other) || c.swallows(other, counted) {
		panic(abort{refusal.New(refusal.Unsupported, counted.Place,
			"unsupported max_tokens where a lazy rule must end the text beside it; use max_chars, or a token budget")})
	}
}

// swallows reports whether a text may go on where a lazy one, which began with it, has matched.
func (c *compiler) swallows(text, lazy *cfg.Node) bool {
	if text == lazy || !lazy.Lexeme.Lazy {
		return false
	}
	s := c.exprs
	whole := func(n *cfg.Node) *regular.Expr { return s.Concat(n.Text, s.Literal(n.Lexeme.Suffix)) }
	swallowed := s.And(whole(text), s.Concat(whole(lazy), s.Anything()), s.Not(s.Empty()))
	if text.Lexeme.Lazy {
		swallowed = s.And(swallowed, s.Not(whole(lazy))) // two lazy texts may end together
	}
	return s.Prove(swallowed, 0, regular.Unbounded) != nil || swallowed.Fits(0, regular.Unbounded)
}

// eachMeeting calls visit with sets of terminals that one row waits for. It may miss some, and reuses the set.
func (c *census) eachMeeting(visit func(terminalSet)) {
	again := c.newSets(len(c.symbols)) // with which a symbol that has ended can go on, by left recursion
	for id := range c.symbols {
		for _, dot := range c.symbols[id].productions {
			if c.bodies[dot] == int32(id) {
				c.includeFirst(again[id], dot+1)
			}
		}
	}
	set := c.newSets(1)[0]
	for id := range c.symbols {
		visit(c.first[id])
		for _, start := range c.symbols[id].productions {
			body := c.bodies[start:]
			for i, part := range body[:slices.IndexFunc(body, func(id int32) bool { return id < 0 })] {
				copy(set, again[part])
				c.includeFirst(set, start+int32(i)+1)
				visit(set)
			}
		}
	}
}
