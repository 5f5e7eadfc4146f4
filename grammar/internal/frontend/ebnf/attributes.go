package ebnf

import (
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// Attributes are what stands in brackets after a rule's name. Each makes the rule's body one piece of text.
type Attributes struct {
	Lazy   bool  // the rule ends at its first match
	Suffix *Node // what must follow its body, and ends the rule where it first does

	maxTokens int
	maxChars  *int
}

// Attribute reads the rest of an attribute that both dialects have, and refuses any other.
func (r *Reader) Attribute(at int, name string, a *Attributes) {
	r.Span(Blanks)
	switch name {
	case "lazy":
		a.Lazy = true
	case "max_tokens":
		r.Expect("=")
		a.maxTokens = r.Number()
		if a.maxTokens == 0 {
			r.Fail(at, refusal.Malformed, "max_tokens must be at least 1")
		}
	case "max_chars":
		r.Expect("=")
		a.maxChars = new(r.Number())
	case "capture", "stop_capture":
		r.Note(at, name+" has no effect: only the text is returned")
		if r.Take("=") {
			r.Span(Blanks)
			r.Quoted()
		}
	default:
		r.Refuse(at, "rule attribute "+name)
	}
}

// Apply returns a rule's body under its attributes.
func (r *Reader) Apply(at int, a Attributes, body *Node) *Node {
	if a.maxChars != nil {
		body = r.Node(Node{Op: Limited, At: at, Max: *a.maxChars, Parts: []*Node{body}})
	}
	if a.Suffix != nil && a.maxTokens > 0 {
		// The count is the body's alone, so that the suffix is forced once it is spent.
		return r.Node(Node{Op: Counted, At: at, Max: a.maxTokens, Parts: []*Node{body, a.Suffix}})
	}
	if a.Suffix != nil {
		body = r.Join(Sequence, at, []*Node{body, a.Suffix})
	}
	if a.Lazy || a.Suffix != nil {
		body = r.Node(Node{Op: Shortest, At: at, Parts: []*Node{body}})
	}
	if a.maxTokens > 0 {
		body = r.Node(Node{Op: Counted, At: at, Max: a.maxTokens, Parts: []*Node{body}})
	}
	return body
}

// counted lowers a Counted node.
func (l *lowering) counted(n *Node) *cfg.Node {
	text := l.placed(n, cfg.Text(l.expr(n.Parts[0])))
	text.MaxTokens = n.Max
	lexeme := &cfg.Lexeme{Lazy: len(n.Parts) > 1 || l.endsAtFirstMatch(n.Parts[0])}
	if l.reader.LongestMatch {
		text.Lexeme = lexeme
	}
	if len(n.Parts) == 1 {
		return text
	}
	suffix := n.Parts[1]
	for suffix.Op == Reference {
		suffix = l.reader.named[suffix.Text].Body
	}
	if suffix.Op != Literal {
		l.fail(n, refusal.Unsupported, "unsupported max_tokens beside a stop or suffix that is not one string")
	}
	lexeme.Suffix = suffix.Text
	text.Text = l.upTo(text.Text, suffix.Text)
	return cfg.Sequence(text, cfg.Text(l.Exprs.Literal(suffix.Text)))
}

// upTo returns the texts of body after which suffix makes the first match of the two together.
func (l *lowering) upTo(body *regular.Expr, suffix string) *regular.Expr {
	s := l.Exprs
	tooLate := []*regular.Expr{s.Concat(body, s.Literal(suffix), s.Anything())}
	for i := range suffix {
		l.Meter.Spend(1 + len(suffix)/256)
		// After "a", the suffix "aa" would match one character early.
		if i > 0 && strings.HasPrefix(suffix, suffix[i:]) {
			tooLate = append(tooLate, s.Concat(body, s.Literal(suffix[:i])))
		}
	}
	return s.And(body, s.Not(s.Or(tooLate...)))
}
