package receipt

import (
	"strings"

	"logitgate/grammar"
)

// A place is a point between two tokens of an output.
type place struct {
	matcher grammar.Matcher
	lexer   lexer
}

// read moves the lexer past a token's text. It tells visit the role of each byte, and whether a value ended just
// before it or with it, or a container began.
func (p place) read(text []byte, visit func(i int, r role, boundary bool)) lexer {
	l := p.lexer
	for i, b := range text {
		before := l
		if l.mode == outside && oneOf(valueStarts, b) && p.beginsDocument(text[:i], b) {
			l.mode = beforeValue
		}
		var r role
		l, r = l.step(b)
		visit(i, r, r == opening || r == closing || before.inScalar() && !l.inScalar())
	}
	return l
}

// beginsDocument tells JSON from reasoning and prose, which may have the same bytes, by what the grammar allows.
func (p place) beginsDocument(skip []byte, b byte) bool {
	before, _ := p.matcher.AfterText(skip)
	after, ok := before.AfterText([]byte{b})
	if !ok || takesAny(after, "\x01") { // only free text has control characters
		return false
	}
	if _, awaited := before.NextValue(); awaited {
		return true
	}
	// The envelope of a tool call is the grammar's own text, and no schema's.
	return b == '{' && takesAny(after, `"`+blanks) || b == '[' && takesAny(after, "{")
}

func takesAny(m grammar.Matcher, bytes string) bool {
	return strings.ContainsFunc(bytes, func(b rune) bool {
		_, ok := m.AfterText([]byte{byte(b)})
		return ok
	})
}

// entered returns the lexer, moved to the start of a document if a schema's value may begin here.
func (p place) entered() lexer {
	if p.lexer.mode == outside {
		if _, awaited := p.matcher.NextValue(); awaited {
			return lexer{mode: beforeValue}
		}
	}
	return p.lexer
}
