package structural

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/work"
)

// withStops adds the outputs that the tag ends with a stop token, less that token, which the matcher supplies.
// If <|end|> is a stop token, then the tag "a<|end|>" matches the output "a".
func (l *lowerer) withStops(whole *cfg.Node) *cfg.Node {
	if len(l.stops) == 0 {
		return whole
	}
	q := quotient{meter: l.Meter, stops: l.stops, before: map[*cfg.Node]*cfg.Node{}, empty: map[*cfg.Node]bool{}}
	if stopped := q.beforeStop(whole); stopped != nil {
		return cfg.Choice(whole, stopped)
	}
	return whole
}

// A quotient takes a final stop token off the texts of a grammar. Its maps remember the results for each node.
type quotient struct {
	meter  *work.Compile
	stops  map[*cfg.Node]bool
	before map[*cfg.Node]*cfg.Node
	empty  map[*cfg.Node]bool
}

// beforeStop returns the texts that n matches if a stop token is added, or nil if there are none.
func (q *quotient) beforeStop(n *cfg.Node) *cfg.Node {
	if q.stops[n] {
		return cfg.Sequence()
	}
	if known, ok := q.before[n]; ok {
		return known
	}
	q.before[n] = nil // which ends a cycle; only embedded grammars have one, and they hold no stop token
	var choices []*cfg.Node
	for i, part := range slices.Backward(n.Parts) {
		last := q.beforeStop(part)
		switch {
		case last == nil:
		case n.Op == cfg.OpSequence:
			q.meter.Spend(i)
			choices = append(choices, cfg.Sequence(append(slices.Clone(n.Parts[:i]), last)...))
		case n.Op != cfg.OpRepeat:
			choices = append(choices, last)
		case n.Max == cfg.Unbounded:
			choices = append(choices, cfg.Sequence(cfg.Repeat(part, max(n.Min-1, 0), n.Max), last))
		case n.Max > 0:
			choices = append(choices, cfg.Sequence(cfg.Repeat(part, max(n.Min-1, 0), n.Max-1), last))
		}
		if n.Op == cfg.OpSequence && !q.canBeEmpty(part) {
			break // no earlier part can be the end of the sequence
		}
	}
	if len(choices) > 0 {
		q.before[n] = either(choices...)
	}
	return q.before[n]
}

func (q *quotient) canBeEmpty(n *cfg.Node) bool {
	if known, ok := q.empty[n]; ok {
		return known
	}
	q.empty[n] = false
	switch n.Op {
	case cfg.OpText:
		q.empty[n] = n.Text.Accepts()
	case cfg.OpSequence:
		q.empty[n] = !slices.ContainsFunc(n.Parts, func(part *cfg.Node) bool { return !q.canBeEmpty(part) })
	default:
		q.empty[n] = n.Op == cfg.OpRepeat && n.Min == 0 || slices.ContainsFunc(n.Parts, q.canBeEmpty)
	}
	return q.empty[n]
}
