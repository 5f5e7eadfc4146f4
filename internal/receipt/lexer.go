package receipt

import "strings"

const (
	blanks      = " \t\r\n"
	numberBytes = "0123456789+-.eE"
	numberEnds  = ",]}" + blanks
	valueStarts = `{["-0123456789tfn`
)

func oneOf(set string, b byte) bool { return strings.IndexByte(set, b) >= 0 }

// A lexer is a place in JSON text of any schema. It is a value: a copy goes on by itself.
type lexer struct {
	mode      mode
	container *container
	escaped   bool   // after a backslash
	hex       uint8  // the digits that a \u still needs
	rest      string // of true, false or null
}

type container struct {
	outer  *container
	object bool
}

type mode uint8

const (
	outside mode = iota // of any document
	beforeValue
	arrayOpened
	objectOpened
	beforeKey
	inKey
	afterKey
	inString
	inNumber
	inWord
	afterValue
)

// A role is what one byte is.
type role uint8

const (
	notJSON role = iota
	punctuation
	keyStart
	keyByte
	scalarStart
	scalarByte
	opening
	closing
)

func (l lexer) inScalar() bool { return l.mode == inString || l.mode == inNumber || l.mode == inWord }

func (l lexer) awaitsValue() bool { return l.mode == beforeValue || l.mode == arrayOpened }

func (l lexer) in(m mode) lexer { return lexer{mode: m, container: l.container} }

func (l lexer) endValue() lexer {
	if l.container == nil {
		return lexer{}
	}
	return l.in(afterValue)
}

// step moves past a byte. One that JSON does not allow leaves the document.
func (l lexer) step(b byte) (lexer, role) {
	switch l.mode {
	case outside:
		return l, notJSON
	case inKey, inString:
		return l.stepString(b)
	case inNumber:
		if oneOf(numberBytes, b) {
			return l, scalarByte
		}
		return l.endValue().step(b)
	case inWord:
		if b != l.rest[0] {
			return lexer{}, notJSON
		}
		l.rest = l.rest[1:]
		if l.rest == "" {
			l = l.endValue()
		}
		return l, scalarByte
	}
	switch {
	case oneOf(blanks, b):
		return l, punctuation
	case b == ']' && (l.mode == arrayOpened || l.mode == afterValue && !l.container.object),
		b == '}' && (l.mode == objectOpened || l.mode == afterValue && l.container.object):
		return lexer{container: l.container.outer}.endValue(), closing
	case l.awaitsValue():
		return l.startValue(b)
	case b == '"' && (l.mode == objectOpened || l.mode == beforeKey):
		return l.in(inKey), keyStart
	case b == ',' && l.mode == afterValue && l.container.object:
		return l.in(beforeKey), punctuation
	case b == ',' && l.mode == afterValue, b == ':' && l.mode == afterKey:
		return l.in(beforeValue), punctuation
	}
	return lexer{}, notJSON
}

func (l lexer) startValue(b byte) (lexer, role) {
	switch {
	case b == '{':
		return lexer{mode: objectOpened, container: &container{l.container, true}}, opening
	case b == '[':
		return lexer{mode: arrayOpened, container: &container{l.container, false}}, opening
	case b == '"':
		return l.in(inString), scalarStart
	case b == '-' || '0' <= b && b <= '9':
		return l.in(inNumber), scalarStart
	}
	for _, word := range []string{"true", "false", "null"} {
		if b == word[0] {
			return lexer{mode: inWord, container: l.container, rest: word[1:]}, scalarStart
		}
	}
	return lexer{}, notJSON
}

func (l lexer) stepString(b byte) (lexer, role) {
	r := scalarByte
	if l.mode == inKey {
		r = keyByte
	}
	switch {
	case b < ' ', l.hex > 0 && !oneOf("0123456789abcdefABCDEF", b), l.escaped && !oneOf(`"\/bfnrtu`, b):
		return lexer{}, notJSON
	case l.hex > 0:
		l.hex--
	case l.escaped:
		l.escaped = false
		if b == 'u' {
			l.hex = 4
		}
	case b == '\\':
		l.escaped = true
	case b == '"' && l.mode == inKey:
		l = l.in(afterKey)
	case b == '"':
		l = l.endValue()
	}
	return l, r
}

// A piece is the part of a token that lies in the open value, or else in the next.
type piece struct {
	from, to   int
	endsNumber bool // the byte at to is the first after a number
}

// pieceOf finds a token's piece, if it has one and is good JSON up to that piece's end. That of a container is its bracket.
func (l lexer) pieceOf(text []byte) (p piece, ok bool) {
	for i, b := range text {
		if l.mode == inNumber && !oneOf(numberBytes, b) {
			return piece{p.from, i, true}, oneOf(numberEnds, b)
		}
		var r role
		switch l, r = l.step(b); {
		case r == notJSON || r == closing:
			return p, false
		case r == opening:
			return piece{from: i, to: i + 1}, true
		case r == scalarStart:
			p.from = i
		case r == scalarByte && !l.inScalar():
			return piece{from: p.from, to: i + 1}, true
		}
	}
	return piece{from: p.from, to: len(text)}, l.inScalar()
}
