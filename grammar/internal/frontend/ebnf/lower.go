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
	gap       *cfg.Node // the ignored text; nil if there is none
	rules     map[*Rule]*cfg.Node
	terminals map[*Rule]*regular.Expr
	lazy      map[*Node]bool // see holdsLazy
	tokenSets cfg.TokenSets
	err       error
}

func (s *source) Lower(b *cfg.Builder) (*cfg.Node, error) {
	l := lowering{Builder: b, reader: s.reader, rules: map[*Rule]*cfg.Node{}, terminals: map[*Rule]*regular.Expr{}}
	l.lazy = map[*Node]bool{}
	if len(s.ignored.Parts) > 0 {
		l.gap = cfg.Text(l.ignored(s.ignored))
	}
	root := l.node(s.start)
	if l.err != nil {
		return nil, l.err
	}
	l.tokenSets.Fill(b)
	if l.gap != nil {
		return cfg.Sequence(l.gap, root), nil
	}
	return root, nil
}

// ignored returns what may stand between two terminals. The parts that are runs of single characters, as blanks
// are, share one cap.
func (l *lowering) ignored(ignored Ignored) *regular.Expr {
	s := l.Exprs
	parts := l.exprs(ignored.Parts)
	if ignored.Once {
		return s.Repeat(s.Or(parts...), 0, 1)
	}
	var blanks []regular.Range
	var others []*regular.Expr
	for _, part := range parts {
		loop, least, _ := s.LiftLength(part)
		isRun := loop.IsLoop() && least <= 1 && s.Prove(loop, 0, regular.Unbounded) == nil
		if !isRun {
			others = append(others, part)
			continue
		}
		for _, edge := range s.Edges(loop) {
			blanks = append(blanks, regular.Range{Lo: edge.Lo, Hi: edge.Hi})
		}
	}
	run := s.Repeat(s.Class(blanks...), 0, maxIgnoredRun)
	return s.Concat(run, s.Repeat(s.Concat(s.Or(others...), run), 0, regular.Unbounded))
}

// spaced puts the ignored text after a terminal. Each stretch of it then has one owner, and adds no ambiguity.
func (l *lowering) spaced(terminal *cfg.Node) *cfg.Node {
	if l.gap == nil {
		return terminal
	}
	return cfg.Sequence(terminal, l.gap)
}

// node lowers a part of a rule that is not a terminal.
func (l *lowering) node(n *Node) *cfg.Node {
	switch n.Op {
	case Sequence:
		return cfg.Sequence(l.nodes(n.Parts)...)
	case Choice:
		words, others := splitWords(n.Parts)
		parts := l.nodes(others)
		if len(words) > 0 {
			parts = append(parts, l.spaced(cfg.Text(l.Exprs.OneOf(words))))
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
	text := l.placed(n, cfg.Text(l.expr(n)))
	return l.spaced(text)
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
func splitWords(parts []*Node) (words []string, others []*Node) {
	for _, part := range parts {
		if part.Op == Literal {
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
		words, others := splitWords(n.Parts)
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
