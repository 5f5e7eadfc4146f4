package ebnf

import (
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/refusal"
)

// propertyWeight is what a Unicode property, with its hundreds of ranges, adds to the size of a terminal.
const propertyWeight = 100

// A measure is the size of a regular node, with the terminals that it names written out.
type measure struct {
	size     int // its parts
	depth    int // how deep they nest
	counters int // how deep counted repeats nest
}

// A checker makes sure that names are defined, and that terminals are regular and small enough.
type checker struct {
	*Reader
	measures map[*Rule]*measure // nil while the rule is being measured
	total    int                // the size of all expressions so far
}

func (r *Reader) check(ignored Ignored) {
	c := checker{Reader: r, measures: map[*Rule]*measure{}}
	for _, rule := range r.rules {
		if rule.Terminal {
			c.terminal(rule, rule.At)
		} else {
			c.contextFree(rule.Body)
		}
	}
	for _, part := range ignored.Parts {
		c.whole(part)
	}
}

// rule returns the rule that a reference names, and fails if there is none.
func (c *checker) rule(reference *Node) *Rule {
	rule := c.named[reference.Text]
	if rule == nil {
		c.Fail(reference.At, refusal.Malformed, "%s is not defined", reference.Text)
	}
	return rule
}

// contextFree checks a part of a rule that is not a terminal.
func (c *checker) contextFree(n *Node) {
	switch n.Op {
	case Reference:
		c.rule(n)
	case Regex, And, Not, Shortest, Limited:
		c.whole(n)
	case Counted:
		for _, part := range n.Parts {
			c.whole(part)
		}
	default:
		for _, part := range n.Parts {
			c.contextFree(part)
		}
	}
}

// terminal measures a terminal, once. at is where it is used.
func (c *checker) terminal(rule *Rule, at int) measure {
	known, started := c.measures[rule]
	if !started {
		c.measures[rule] = nil
		m := c.whole(rule.Body)
		c.measures[rule] = &m
		return m
	}
	if known == nil && rule.MayBeText {
		c.Refuse(at, "recursion of "+rule.Name+" under a rule attribute")
		return measure{}
	}
	if known == nil {
		c.Fail(at, refusal.Malformed, "the terminal %s refers to itself; only a rule, named in lower case, may", rule.Name)
		return measure{}
	}
	return *known
}

// whole measures a node that becomes an expression of its own.
func (c *checker) whole(n *Node) measure {
	m := c.regular(n)
	c.total += m.size
	switch {
	case c.total > maxTerminalSize:
		c.Fail(n.At, refusal.TooLarge, "written out, the terminals have more than %d parts", maxTerminalSize)
	case m.depth > maxTerminalDepth:
		c.Fail(n.At, refusal.TooLarge, "the terminal nests more than %d deep", maxTerminalDepth)
	case m.counters > maxTerminalCounters:
		c.Fail(n.At, refusal.TooLarge, "the terminal has more than %d nested counted repeats", maxTerminalCounters)
	default:
		return m
	}
	return measure{}
}

// regular measures a part of an expression, and fails if it is not regular.
func (c *checker) regular(n *Node) measure {
	m := measure{size: 1}
	switch n.Op {
	case Regex:
		m.size += len(n.Text) + propertyWeight*(strings.Count(n.Text, `\p`)+strings.Count(n.Text, `\P`))
	case Token, OtherToken, JSON:
		c.Fail(n.At, refusal.Malformed, "a terminal, or a rule with attributes, cannot hold a token or a JSON Schema")
	case Counted:
		c.Refuse(n.At, "max_tokens in a terminal, or under another rule's attributes")
	case Reference:
		if rule := c.rule(n); rule != nil && (rule.Terminal || rule.MayBeText) {
			return c.terminal(rule, n.At)
		}
		c.Fail(n.At, refusal.Malformed, "only a terminal can stand here, and %s is a rule", n.Text)
	}
	for _, part := range n.Parts {
		sub := c.regular(part)
		m.size += sub.size
		m.depth = max(m.depth, sub.depth+1)
		m.counters = max(m.counters, sub.counters)
	}
	isCounted := n.Min > 1 || 1 < n.Max && n.Max < cfg.Unbounded // unlike *, + and ?
	if isCounted {
		m.counters++
	}
	return m
}
