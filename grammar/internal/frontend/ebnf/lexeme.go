package ebnf

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
)

// This file lowers what only Lark has: terminals that take the longest match, and the ignored text between them.

// terminal returns the node of a regular part of a rule, with the ignored text after it.
func (l *lowering) terminal(n *Node, expr *regular.Expr) *cfg.Node {
	text := l.placed(n, cfg.Text(expr))
	// With the longest match, a quote could not end where its text goes on as the grammar does.
	endsAnywhere := l.holdsSubstring(n) && !l.endsAtFirstMatch(n)
	if l.reader.LongestMatch && !endsAnywhere {
		text.Lexeme = &cfg.Lexeme{Priority: l.priority(n), Lazy: l.endsAtFirstMatch(n), Separator: l.separator}
		l.lexemes = append(l.lexemes, expr)
	}
	return l.spaced(text)
}

// priority returns that of the terminal which a node names, or spells as a literal.
func (l *lowering) priority(n *Node) int {
	switch n.Op {
	case Reference:
		return l.reader.named[n.Text].Priority
	case Literal:
		return l.priorities[n.Text]
	}
	return 0
}

// literalPriorities returns the priorities of the terminals that are one literal, by its text.
func literalPriorities(rules []*Rule) map[string]int {
	priorities := map[string]int{}
	for _, rule := range rules {
		if rule.Priority != 0 && rule.Body.Op == Literal {
			priorities[rule.Body.Text] = rule.Priority
		}
	}
	return priorities
}

func (l *lowering) endsAtFirstMatch(n *Node) bool {
	for n.Op == Reference {
		n = l.reader.named[n.Text].Body
	}
	return n.Op == Shortest
}

// spaced puts the ignored text after a terminal. Each stretch of it then has one owner, and adds no ambiguity.
func (l *lowering) spaced(terminal *cfg.Node) *cfg.Node {
	if l.gap == nil {
		return terminal
	}
	return cfg.Sequence(terminal, l.gap)
}

// flattened returns the parts of a sequence with each terminal and its ignored text among them, and not in a sequence of
// their own, which would be one more rule to predict.
func (l *lowering) flattened(parts []*cfg.Node) (flat []*cfg.Node) {
	for _, part := range parts {
		if part.Op == cfg.OpSequence && len(part.Parts) == 2 && part.Parts[1] == l.gap {
			flat = append(flat, part.Parts...)
		} else {
			flat = append(flat, part)
		}
	}
	return flat
}

// defineGap says what may stand between two terminals, once they are all lowered. The parts that are runs of single
// characters, as blanks are, share one cap.
func (l *lowering) defineGap(ignored Ignored) {
	var runs, others []*cfg.Node
	for _, part := range ignored.Parts {
		text := l.placed(part, cfg.Text(l.expr(part)))
		text.Lexeme = &cfg.Lexeme{Priority: l.priority(part), Lazy: l.endsAtFirstMatch(part), Ignored: true}
		if l.runOf(text.Text) != nil {
			runs = append(runs, text)
		} else {
			others = append(others, text)
			l.lexemes = append(l.lexemes, text.Text)
		}
	}
	parts := slices.Concat(runs, others)
	*l.separator = *parts[0]
	switch {
	case ignored.Once:
		l.gap.Define(cfg.Repeat(cfg.Choice(parts...), 0, 1))
	case len(runs) == 0:
		for _, other := range others {
			other.Lexeme.Skipped = true
		}
		l.gap.Define(cfg.Repeat(cfg.Choice(others...), 0, cfg.Unbounded))
	default:
		blanks := l.blanks(runs)
		for _, other := range others {
			other.Lexeme.Separator = l.separator
			other.Lexeme.Skipped = true
		}
		l.gap.Define(blanks)
		if len(others) > 0 {
			l.gap.Define(cfg.Sequence(blanks, cfg.Repeat(cfg.Sequence(cfg.Choice(others...), blanks), 0, cfg.Unbounded)))
		}
	}
}

// runOf returns the characters of an expression that is a run of single ones, and otherwise nil.
func (l *lowering) runOf(expr *regular.Expr) (class []regular.Range) {
	loop, least, _ := l.Exprs.LiftLength(expr)
	if !loop.IsLoop() || least > 1 || l.Exprs.Prove(loop, 0, regular.Unbounded) != nil {
		return nil
	}
	for _, edge := range l.Exprs.Edges(loop) {
		class = append(class, regular.Range{Lo: edge.Lo, Hi: edge.Hi})
	}
	return class
}

// blanks returns the node for up to maxIgnoredRun characters of some runs. It is one lexeme, which becomes the
// separator, unless that would take the start of another where the runs do not.
func (l *lowering) blanks(runs []*cfg.Node) *cfg.Node {
	var class []regular.Range
	longest := 0
	for _, run := range runs {
		class = append(class, l.runOf(run.Text)...)
		longest = max(longest, run.Text.Longest())
	}
	beginsWithBlank := func(expr *regular.Expr) bool { return l.mayBeginWith(expr, class) }
	if longest < maxIgnoredRun && slices.ContainsFunc(l.lexemes, beginsWithBlank) {
		return cfg.Repeat(cfg.Choice(runs...), 0, maxIgnoredRun/longest)
	}
	l.separator.Text = l.Exprs.Repeat(l.Exprs.Class(class...), 0, maxIgnoredRun)
	l.separator.Lexeme.Skipped = true
	l.separator.Lexeme.Capped = true
	return l.separator
}

func (l *lowering) mayBeginWith(expr *regular.Expr, class []regular.Range) bool {
	if l.Exprs.Prove(expr, 0, regular.Unbounded) != nil {
		return false // the compiler refuses it
	}
	return slices.ContainsFunc(l.Exprs.Edges(expr), func(edge regular.Edge) bool {
		l.Meter.Spend(1 + len(class)/64)
		return slices.ContainsFunc(class, func(r regular.Range) bool { return r.Lo <= edge.Hi && edge.Lo <= r.Hi })
	})
}
