package structural

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/refusal"
)

// A lowerer builds one grammar. Like a Reader, it keeps its first error.
type lowerer struct {
	*cfg.Builder
	Reader

	literals map[string]*cfg.Node
	lowered  map[*Node]*cfg.Node // of the nodes that mean the same in every scope
	stops    map[*cfg.Node]bool  // the nodes that stand for a stop token
	named    []int32             // the tokens that the grammar has made control tokens
	runs     []run
	searched int
}

// A scope is what free text must know of the nearest tag around it.
type scope struct {
	ends []Marker
	last bool // the end may come next
}

// Lower builds the grammar of a format. Its errors are of type *refusal.Error.
func Lower(b *cfg.Builder, root *Node) (*cfg.Node, error) {
	l := lowerer{Builder: b, literals: map[string]*cfg.Node{}, lowered: map[*Node]*cfg.Node{}, stops: map[*cfg.Node]bool{}}
	whole := l.lower(root, scope{})
	if l.err != nil {
		return nil, l.err
	}
	l.fillRuns()
	return l.withStops(whole), nil
}

func (l *lowerer) lower(n *Node, in scope) *cfg.Node {
	if l.err != nil {
		return cfg.Choice()
	}
	switch n.Type {
	case ConstString:
		return l.literal(n.Text)
	case token:
		return l.marker(n, n.Begin)
	case Regex, grammar:
		return l.embedded(n)
	case AnyText:
		return l.anyText(n, in)
	case anyTokens:
		return l.anyTokens(n, n.Excludes, in)
	case triggeredTags, dispatch:
		return l.textDispatch(n, in)
	case tokenTriggeredTags, tokenDispatch:
		return l.tokenDispatch(n, in)
	case Sequence:
		parts := make([]*cfg.Node, len(n.Elements))
		for i, element := range n.Elements {
			parts[i] = l.lower(element, scope{in.ends, in.last && i == len(parts)-1})
		}
		return cfg.Sequence(parts...)
	case Or:
		return l.choice(n.Elements, in)
	case Optional:
		return cfg.Repeat(l.lower(n.Content, in), 0, 1)
	case star:
		return cfg.Repeat(l.lower(n.Content, in), 0, cfg.Unbounded)
	case plus:
		return cfg.Repeat(l.lower(n.Content, in), 1, cfg.Unbounded)
	case Repeat:
		if n.Max == -1 {
			return cfg.Repeat(l.lower(n.Content, in), n.Min, cfg.Unbounded)
		}
		return cfg.Repeat(l.lower(n.Content, in), n.Min, n.Max)
	}
	if l.lowered[n] == nil {
		l.lowered[n] = l.unscoped(n)
	}
	return l.lowered[n]
}

func (l *lowerer) unscoped(n *Node) *cfg.Node {
	switch n.Type {
	case JSONSchema:
		return l.value(n)
	case Tag:
		return cfg.Sequence(l.marker(n, n.Begin), l.afterBegin(n))
	}
	tags := l.choice(n.Elements, scope{})
	if !n.StopAfterFirst {
		tags = cfg.Sequence(tags, cfg.Repeat(cfg.Sequence(l.literal(n.Text), tags), 0, cfg.Unbounded))
	}
	if !n.AtLeastOne {
		tags = cfg.Repeat(tags, 0, 1)
	}
	return tags
}

func (l *lowerer) afterBegin(tag *Node) *cfg.Node {
	ends := make([]*cfg.Node, len(tag.End))
	for i, end := range tag.End {
		ends[i] = l.marker(tag, end)
	}
	return cfg.Sequence(l.lower(tag.Content, scope{tag.End, true}), either(ends...))
}

// choice lowers alternatives. Tags share the text that their begins have in common.
func (l *lowerer) choice(elements []*Node, in scope) *cfg.Node {
	var parts []*cfg.Node
	var branches []branch
	for _, n := range elements {
		if n.Type == Tag && !n.Begin.isToken {
			branches = append(branches, branch{n.Begin.Text, l.afterBegin(n)})
		} else {
			parts = append(parts, l.lower(n, in))
		}
	}
	if len(branches) > 0 {
		parts = append(parts, l.factor(branches))
	}
	return either(parts...)
}

func either(parts ...*cfg.Node) *cfg.Node {
	if len(parts) == 1 {
		return parts[0]
	}
	return cfg.Choice(parts...)
}

func (l *lowerer) embedded(n *Node) *cfg.Node {
	root, err := n.source.Lower(l.Builder)
	if err != nil {
		l.err = inside(Get(n.At, n.fields()[0].name), err)
	}
	return root
}

func (l *lowerer) value(n *Node) *cfg.Node {
	options := l.Options
	if n.AnyOrder {
		options.Order = orders["any"]
	} else if n.Order != "" {
		options.Order = orders[n.Order]
	}
	if n.ClosedObjects != nil {
		options.Open = !*n.ClosedObjects
	}
	blanks := flexibleBlanks
	if n.maxBlanks != nil && *n.maxBlanks < flexibleBlanks {
		blanks = *n.maxBlanks
		options.Compact = options.Compact || blanks == 0
		options.Spaced = !options.Compact
	}
	if n.Style == JSONStyle {
		return l.json(n, n.Schema.Document, options)
	}
	return l.parameters(n, options, blanks)
}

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
	return alternate(n, free, []entry{{free, either(parts...)}})
}
