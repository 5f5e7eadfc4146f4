package earley

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
)

// This file rewrites loops that are partly regular, so that a whole run of their regular rounds is one text:
//
//	(word | " " | list)*   becomes   run (list run)*   with   run = (word | " ")*
//
// As written, a round could end after every letter of every token, and a mask would have to try each such place.

// The rounds of a node are two sets of choices, which together give the same language as the node does when they are
// repeated once or more.
type rounds struct {
	texts  []*cfg.Node // regular
	others []*cfg.Node
}

// roundsOf returns the rounds of a node.
func (c *compiler) roundsOf(n *cfg.Node) rounds {
	if known, ok := c.nodeRounds[n]; ok {
		return known
	}
	whole := rounds{others: []*cfg.Node{n}}
	c.nodeRounds[n] = whole // a part that leads back here finds this
	c.descend()
	var r rounds
	switch {
	case c.asRegular(n).expr != nil:
		r.texts = []*cfg.Node{n}
	case n.Op == cfg.OpRule:
		r = c.roundsOf(c.bodyOf(n))
	case n.Op == cfg.OpChoice:
		for _, part := range n.Parts {
			r.add(c.roundsOf(part), nil, nil)
		}
	case n.Op == cfg.OpSequence:
		r = c.sequenceRounds(n.Parts)
	case n.Op == cfg.OpRepeat && n.Min <= 1 && n.Max >= 1:
		r.add(c.roundsOf(n.Parts[0]), nil, nil)
		if n.Min == 0 && r.texts != nil {
			r.texts = append(r.texts, cfg.Sequence())
		}
	}
	c.depth--
	if r.texts == nil {
		r = whole
	}
	c.nodeRounds[n] = r
	return r
}

// add adds more rounds, each between two sequences. They become one choice of each kind, so that the work stays linear.
func (r *rounds) add(more rounds, before, after []*cfg.Node) {
	between := func(choices []*cfg.Node) *cfg.Node {
		if len(before)+len(after) == 0 {
			return anyOf(choices)
		}
		return cfg.Sequence(slices.Concat(before, []*cfg.Node{anyOf(choices)}, after)...)
	}
	if more.texts != nil {
		r.texts = append(r.texts, between(more.texts))
	}
	if more.others != nil {
		r.others = append(r.others, between(more.others))
	}
}

// sequenceRounds finds the rounds of one part among texts that may be empty, such as a word and an optional separator.
// Those texts may then stand around each round, since they can be left out between two.
func (c *compiler) sequenceRounds(parts []*cfg.Node) (r rounds) {
	isNeeded := func(part *cfg.Node) bool {
		expr := c.asRegular(part).expr
		return expr == nil || !expr.Accepts()
	}
	i := slices.IndexFunc(parts, isNeeded)
	if i >= 0 && !slices.ContainsFunc(parts[i+1:], isNeeded) {
		r.add(c.roundsOf(parts[i]), parts[:i], parts[i+1:])
	}
	return r
}

// hasRun reports whether a repeat of the node has regular rounds, which are few enough to be one text.
func (c *compiler) hasRun(n *cfg.Node) bool {
	texts := c.roundsOf(n).texts
	return texts != nil && c.asRegular(star(texts)).expr != nil
}

// defineRuns is defineRepeat for a repeat with no upper count, of a part that has a run. With the rounds t and o:
//
//	x*    = t* | x* o t*
//	x{3,} = x x t+ | x x o t* | x{3,} o t*
func (c *compiler) defineRuns(id int32, n *cfg.Node) {
	r := c.roundsOf(n.Parts[0])
	run := star(r.texts)
	round := c.symbolOf(cfg.Sequence(anyOf(r.others), run))
	c.addProduction(id, n, id, round)
	if n.Min == 0 {
		c.addProduction(id, n, c.symbolOf(run))
		return
	}
	var required []int32
	if n.Min > 1 {
		required = repeated(c.symbolOf(n.Parts[0]), n.Min-1)
	}
	c.addProduction(id, n, append(required, c.symbolOf(cfg.Repeat(run.Parts[0], 1, cfg.Unbounded)))...)
	c.addProduction(id, n, append(required, round)...)
}

// bodyOf returns what a rule matches. One that repeats by using itself is written with repeats, if that gives a run.
func (c *compiler) bodyOf(rule *cfg.Node) *cfg.Node {
	if known := c.ruleBodies[rule]; known != nil {
		return known
	}
	c.ruleBodies[rule] = rule.Parts[0]
	if body, looped := asLoops(rule); slices.ContainsFunc(looped, c.hasRun) {
		c.ruleBodies[rule] = body
	}
	return c.ruleBodies[rule]
}

// asLoops returns a rule's body with repeats in place of the rule's uses at either end, and what those repeat.
// By Arden's rule, r = a r | r b | c is u = a* c b*. With the choice r op r as well, it is u (op u)*.
func asLoops(rule *cfg.Node) (body *cfg.Node, looped []*cfg.Node) {
	var before, middle, after, operators []*cfg.Node // the choices of a, c, b and op
	onlyAdjacent := true                             // every op is empty
	for _, parts := range alternatives(rule.Parts[0], rule) {
		last := len(parts) - 1
		switch {
		case last >= 1 && parts[0] == rule && parts[last] == rule:
			operators = append(operators, cfg.Sequence(parts[1:last]...))
			onlyAdjacent = onlyAdjacent && last == 1
		case last >= 0 && parts[last] == rule:
			before = append(before, cfg.Sequence(parts[:last]...))
		case last >= 0 && parts[0] == rule:
			after = append(after, cfg.Sequence(parts[1:]...))
		default:
			middle = append(middle, cfg.Sequence(parts...))
		}
	}
	if before == nil && after == nil && operators == nil {
		return rule.Parts[0], nil
	}
	loop := func(choices []*cfg.Node) []*cfg.Node {
		if choices == nil {
			return nil
		}
		n := star(choices)
		looped = append(looped, n.Parts[0])
		return []*cfg.Node{n}
	}
	body = cfg.Sequence(slices.Concat(loop(before), []*cfg.Node{anyOf(middle)}, loop(after))...)
	switch {
	case operators == nil:
		return body, looped
	case onlyAdjacent:
		return cfg.Repeat(body, 1, cfg.Unbounded), append(looped, body)
	}
	more := cfg.Sequence(anyOf(operators), body)
	return cfg.Sequence(body, cfg.Repeat(more, 0, cfg.Unbounded)), append(looped, more)
}

func anyOf(choices []*cfg.Node) *cfg.Node {
	if len(choices) == 1 {
		return choices[0]
	}
	return cfg.Choice(choices...)
}

func star(choices []*cfg.Node) *cfg.Node { return cfg.Repeat(anyOf(choices), 0, cfg.Unbounded) }

// alternatives returns a rule's body as a choice of sequences. It looks through groups, and reads "a rule?" as
// "a | a rule".
func alternatives(body, rule *cfg.Node) (all [][]*cfg.Node) {
	switch {
	case body.Op == cfg.OpChoice:
		for _, part := range body.Parts {
			all = append(all, alternatives(part, rule)...)
		}
		return all
	case isOptional(body):
		return append(alternatives(body.Parts[0], rule), nil)
	case body.Op != cfg.OpSequence:
		return [][]*cfg.Node{{body}}
	case len(body.Parts) == 1:
		return alternatives(body.Parts[0], rule)
	case len(body.Parts) > 1:
		leading, last := body.Parts[:len(body.Parts)-1], body.Parts[len(body.Parts)-1]
		if isOptional(last) && last.Parts[0] == rule {
			return [][]*cfg.Node{leading, append(slices.Clip(leading), rule)}
		}
	}
	return [][]*cfg.Node{body.Parts}
}

func isOptional(n *cfg.Node) bool { return n.Op == cfg.OpRepeat && n.Min == 0 && n.Max == 1 }
