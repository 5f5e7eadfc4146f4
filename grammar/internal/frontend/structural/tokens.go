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

// A controlSet is a node for the control tokens that may stand in free text, which are known only once all is lowered.
type controlSet struct {
	node     *cfg.Node
	excluded []int32
}

// anyTokens lowers any text and control tokens, but for the excluded tokens and the one that ends the scope.
func (l *lowerer) anyTokens(n *Node, excludes []Marker, in scope) *cfg.Node {
	if n.maxTokens != nil {
		return cfg.Repeat(l.anyToken(n, in), 0, *n.maxTokens)
	}
	set := controlSet{node: cfg.Token(), excluded: l.resolveAll(n, slices.Concat(excludes, in.ends))}
	l.controlSets = append(l.controlSets, set)
	text := cfg.Text(l.Exprs.Anything())
	parts := []*cfg.Node{text, cfg.Repeat(cfg.Sequence(set.node, text), 0, cfg.Unbounded)}
	for _, id := range set.excluded {
		// Naming a token keeps it from matching as text.
		parts = append(parts, cfg.Repeat(l.token(id), 0, 0))
	}
	return cfg.Sequence(parts...)
}

// anyToken lowers any one token, but for the excluded ones and the one that ends the scope.
func (l *lowerer) anyToken(n *Node, in scope) *cfg.Node {
	excluded := l.resolveAll(n, slices.Concat(n.Excludes, in.ends))
	node := &cfg.Node{Op: cfg.OpToken, AnyOrdinary: true, Except: excluded}
	l.controlSets = append(l.controlSets, controlSet{node: node, excluded: excluded})
	return node
}

// fillControlSets gives each set the control tokens, less its own exclusions.
func (l *lowerer) fillControlSets() {
	if len(l.controlSets) == 0 {
		return
	}
	v, stops := l.Vocabulary, l.Vocabulary.Stops()
	control := l.named
	for id := range int32(v.Size()) {
		if v.IsControl(id) && len(v.Bytes(id)) > 0 && !slices.Contains(stops, id) {
			control = append(control, id)
		}
	}
	control = slices.Compact(slices.Sorted(slices.Values(control)))
	for _, set := range l.controlSets {
		isExcluded := func(id int32) bool { return slices.Contains(set.excluded, id) }
		set.node.Tokens = slices.DeleteFunc(slices.Clone(control), isExcluded)
		if len(set.node.Tokens) == 0 && !set.node.AnyOrdinary {
			*set.node = *cfg.Choice()
		}
	}
}
