package structural

import (
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/regex/regular"
)

// A lowerer builds one grammar. Like a Reader, it keeps its first error.
type lowerer struct {
	*cfg.Builder
	Reader

	literals  map[string]*cfg.Node // by their text
	lowered   map[*Node]*cfg.Node  // of the nodes that mean the same in every scope
	stops     map[*cfg.Node]bool   // the nodes that stand for a stop token
	tokenSets cfg.TokenSets
	markers   map[*style.Style][]int32       // the tokens for each style's markup
	keys      map[*style.Style]*regular.Expr // the keys that each style can spell

	searched int // bytes counted against maxSearched
}

// A scope is what free text must know of the nearest tag around it.
type scope struct {
	ends []Marker // of that tag, which the text must not hold
	last bool     // the end may come right after the text
}

// Lower builds the grammar of a format. Its errors are of type *refusal.Error.
func Lower(b *cfg.Builder, root *Node) (*cfg.Node, error) {
	l := lowerer{Builder: b, literals: map[string]*cfg.Node{}, lowered: map[*Node]*cfg.Node{}, stops: map[*cfg.Node]bool{}}
	l.markers = map[*style.Style][]int32{}
	l.keys = map[*style.Style]*regular.Expr{}
	whole := l.lower(root, scope{})
	if l.err != nil {
		return nil, l.err
	}
	b.Notes = l.Reader.Notes
	l.tokenSets.Fill(l.Builder)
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
	case excludeToken:
		return l.anyToken(n, in)
	case anyTokens:
		return l.anyTokens(n, n.Excludes, in)
	case triggeredTags, dispatch:
		return l.textDispatch(n, in)
	case tokenTriggeredTags, tokenDispatch:
		return l.tokenDispatch(n, in)
	case Sequence:
		parts := make([]*cfg.Node, len(n.Elements))
		for i, element := range n.Elements {
			parts[i] = l.lower(element, scope{ends: in.ends, last: in.last && i == len(parts)-1})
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
	// Package tools shares such nodes between the spellings of a call, and so does the grammar.
	if l.lowered[n] == nil {
		l.lowered[n] = l.unscoped(n)
	}
	return l.lowered[n]
}

// unscoped lowers the types of node that do not depend on the tag around them.
func (l *lowerer) unscoped(n *Node) *cfg.Node {
	switch n.Type {
	case JSONSchema:
		return l.value(n)
	case CustomInput:
		return l.customInput(n)
	case Tag:
		return cfg.Sequence(l.marker(n, n.Begin), l.afterBegin(n))
	}
	tags := l.choice(n.Elements, scope{}) // what is left is tags_with_separator
	if !n.StopAfterFirst {
		tags = cfg.Sequence(tags, cfg.Repeat(cfg.Sequence(l.literal(n.Text), tags), 0, cfg.Unbounded))
	}
	if !n.AtLeastOne {
		tags = cfg.Repeat(tags, 0, 1)
	}
	return tags
}

// afterBegin lowers a tag's content and end.
func (l *lowerer) afterBegin(tag *Node) *cfg.Node {
	ends := make([]*cfg.Node, len(tag.End))
	for i, end := range tag.End {
		ends[i] = l.marker(tag, end)
	}
	return cfg.Sequence(l.lower(tag.Content, scope{ends: tag.End, last: true}), either(ends...))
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

// embedded lowers a regex or a grammar. Its text is the first of its fields.
func (l *lowerer) embedded(n *Node) *cfg.Node {
	root, err := n.source.Lower(l.Builder)
	if err != nil {
		l.err = inside(n.At.At(n.fields()[0].name), err)
	}
	return root
}

// value lowers a json_schema node. What the node says of order, closing and blanks overrides the caller's options.
func (l *lowerer) value(n *Node) *cfg.Node {
	options := l.Options
	if n.AnyOrder {
		options.Order = normal.AnyOrder
	} else if n.Order != "" {
		options.Order = orders[n.Order]
	}
	if n.ClosedObjects != nil {
		options.Open = !*n.ClosedObjects
	}
	blanks := flexibleBlanks
	if n.maxBlanks != nil && *n.maxBlanks < flexibleBlanks {
		// JSON has no limit on blanks but the flexible one, so a lower limit picks a fixed spacing that is within it.
		blanks = *n.maxBlanks
		options.Compact = options.Compact || blanks == 0
		options.Spaced = !options.Compact
	}
	if n.Style == JSONStyle {
		return l.json(n, options)
	}
	return l.styled(n, options, blanks)
}
