package ebnf

import (
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/dialect"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// A lowering turns one source into one grammar.
type lowering struct {
	*cfg.Builder
	reader    *Reader
	rules     map[*Rule]*cfg.Node
	terminals map[*Rule]*regular.Expr
	lazy      map[*Node]bool // see holdsLazy
	quoting   map[*Node]bool // see holdsSubstring
	tokenSets cfg.TokenSets
	err       error

	gap        *cfg.Node       // the ignored text; nil if there is none
	separator  *cfg.Node       // the lexeme of it that is best for keeping two others apart
	lexemes    []*regular.Expr // all but the ignored runs
	priorities map[string]int  // by literal
}

func (s *source) Lower(b *cfg.Builder) (*cfg.Node, error) {
	l := lowering{Builder: b, reader: s.reader, rules: map[*Rule]*cfg.Node{}, terminals: map[*Rule]*regular.Expr{}}
	l.lazy = map[*Node]bool{}
	l.quoting = map[*Node]bool{}
	l.priorities = literalPriorities(s.reader.rules)
	if len(s.ignored.Parts) > 0 {
		l.gap = cfg.Rule()
		l.separator = new(cfg.Node)
	}
	root := l.node(s.start)
	if l.gap != nil {
		l.defineGap(s.ignored)
	}
	if l.err != nil {
		return nil, l.err
	}
	l.tokenSets.Fill(b)
	if l.gap != nil {
		return cfg.Sequence(l.gap, root), nil
	}
	return root, nil
}

// node lowers a part of a rule that is not a terminal.
func (l *lowering) node(n *Node) *cfg.Node {
	switch n.Op {
	case Sequence:
		return cfg.Sequence(l.flattened(l.nodes(n.Parts))...)
	case Choice:
		words, others := l.splitWords(n.Parts)
		parts := l.nodes(others)
		if len(words) > 0 {
			parts = append(parts, l.terminal(&Node{Op: Choice, At: n.At}, l.Exprs.OneOf(words)))
		}
		return cfg.Choice(parts...)
	case Repeat:
		return l.placed(n, cfg.Repeat(l.node(n.Parts[0]), n.Min, n.Max))
	case Token, OtherToken:
		return l.spaced(l.token(n))
	case Counted:
		return l.spaced(l.counted(n))
	case JSON:
		return l.spaced(cfg.JSON(n.Schema, l.Options, l.reader.place(n.At)))
	case Reference:
		if rule := l.reader.named[n.Text]; !rule.Terminal {
			return l.rule(rule)
		}
	}
	// All else is regular.
	return l.terminal(n, l.expr(n))
}

// placed lets the compiler say where a node that it finds too large was written.
func (l *lowering) placed(from *Node, n *cfg.Node) *cfg.Node {
	n.Place = l.reader.place(from.At)
	return n
}

func (l *lowering) nodes(parts []*Node) []*cfg.Node {
	nodes := make([]*cfg.Node, len(parts))
	for i, part := range parts {
		nodes[i] = l.node(part)
	}
	return nodes
}

func (l *lowering) rule(rule *Rule) *cfg.Node {
	n := l.rules[rule]
	if n == nil {
		n = cfg.Rule()
		l.rules[rule] = n // before the body is lowered, since that may lead back here
		n.Define(l.node(rule.Body))
	}
	return n
}

// splitWords sets the literals among alternatives apart, since a set of words is much cheaper than a union.
func (l *lowering) splitWords(parts []*Node) (words []string, others []*Node) {
	for _, part := range parts {
		if part.Op == Literal && l.priority(part) == 0 {
			words = append(words, part.Text)
		} else {
			others = append(others, part)
		}
	}
	return words, others
}

// expr lowers a part that the checker has found to be regular.
func (l *lowering) expr(n *Node) *regular.Expr {
	s := l.Exprs
	if l.err != nil {
		return s.Nothing()
	}
	if l.holdsLazy(n) {
		return l.before(n, s.Empty())
	}
	switch n.Op {
	case Literal:
		return s.Literal(n.Text)
	case Class:
		return s.Class(n.Ranges...)
	case Substring:
		return s.Substrings(n.Text, n.Cuts)
	case Regex:
		expr, err := dialect.Regex(n.Text).Compile(s)
		if err != nil {
			l.fail(n, err.Cause, "%s", err.Message)
			return s.Nothing()
		}
		return expr
	case Reference:
		rule := l.reader.named[n.Text]
		if l.terminals[rule] == nil {
			l.terminals[rule] = l.expr(rule.Body)
		}
		return l.terminals[rule]
	case Sequence:
		return s.Concat(l.exprs(n.Parts)...)
	case Choice:
		words, others := l.splitWords(n.Parts)
		return s.Or(append(l.exprs(others), s.OneOf(words))...)
	case Repeat:
		return s.Repeat(l.expr(n.Parts[0]), n.Min, n.Max)
	case And:
		return s.And(l.exprs(n.Parts)...)
	case Limited:
		return s.AtMost(l.expr(n.Parts[0]), n.Max)
	case Not:
		return s.Not(l.expr(n.Parts[0]))
	default: // Shortest: the checker keeps tokens and schemas out of terminals
		return s.ShortestMatch(l.expr(n.Parts[0]))
	}
}

func (l *lowering) exprs(parts []*Node) []*regular.Expr {
	exprs := make([]*regular.Expr, len(parts))
	for i, part := range parts {
		exprs[i] = l.expr(part)
	}
	return exprs
}

func (l *lowering) fail(n *Node, cause refusal.Cause, format string, args ...any) {
	if l.err == nil {
		l.err = refusal.New(cause, l.reader.place(n.At), format, args...)
	}
}
