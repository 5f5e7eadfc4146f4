package structural

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/refusal"
)

// tokenDispatch lowers a node in which single tokens end free text.
func (l *lowerer) tokenDispatch(n *Node, in scope) *cfg.Node {
	triggers := slices.Concat(n.triggers, n.ruleTriggers())
	ids := l.resolveAll(n, triggers)
	var parts []*cfg.Node
	for _, tag := range n.Elements {
		if !tag.Begin.isToken || !slices.Contains(ids, l.resolve(tag, tag.Begin)) {
			l.Fail(refusal.Malformed, tag.At, "the tag's begin must be one of the trigger tokens")
		}
		parts = append(parts, l.lower(tag, in))
	}
	for _, rule := range n.rules {
		parts = append(parts, cfg.Sequence(l.marker(n, rule.trigger), l.lower(rule.content, scope{ends: in.ends})))
	}
	free := l.anyTokens(n, slices.Concat(triggers, n.Excludes), in)
	return alternate(n, free, []exit{{free: free, tags: either(parts...)}})
}

// anyTokens lowers any text and control tokens, but for the excluded tokens and the one that ends the scope.
func (l *lowerer) anyTokens(n *Node, excludes []Marker, in scope) *cfg.Node {
	if n.maxTokens != nil {
		return cfg.Repeat(l.anyToken(n, in), 0, *n.maxTokens)
	}
	excluded := l.resolveAll(n, slices.Concat(excludes, in.ends))
	text := cfg.Text(l.Exprs.Anything())
	parts := []*cfg.Node{text, cfg.Repeat(cfg.Sequence(l.tokenSets.ControlBut(excluded), text), 0, cfg.Unbounded)}
	for _, id := range excluded {
		// Naming a token keeps it from matching as text.
		parts = append(parts, cfg.Repeat(l.token(id), 0, 0))
	}
	return cfg.Sequence(parts...)
}

// anyToken lowers any one token, but for the excluded ones and the one that ends the scope.
func (l *lowerer) anyToken(n *Node, in scope) *cfg.Node {
	return l.tokenSets.AnyBut(l.resolveAll(n, slices.Concat(n.Excludes, in.ends)))
}
