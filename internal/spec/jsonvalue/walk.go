package jsonvalue

import (
	"fmt"
	"strconv"

	"logitgate/internal/spec/refusal"
)

// A Step leads from an array or an object to a value in it.
type Step struct {
	Name  string // of a member
	Index int    // of an item; -1 for a member
}

// A Cursor stands at the start of a value in a text that is being walked. It is good until the visit returns.
type Cursor struct {
	Path []Step // from the root, for which it is empty

	parser parser
	visit  func(*Cursor) (enter bool)
	passed func(start, end int) // if set, it is told of each value that visit has not entered
}

// Walk checks that a text is JSON, and builds nothing. It visits the values in order, also those of a name that comes
// twice, and leaves out what is inside a value for which visit returns false. Its errors are those of Parse.
func Walk(text string, visit func(*Cursor) (enter bool)) error {
	return (&Cursor{visit: visit}).walk(text)
}

// Name returns the name of the member that is so many levels above the value, or "" if that is no member.
func (c *Cursor) Name(levelsUp int) string {
	if levelsUp >= len(c.Path) {
		return ""
	}
	return c.Path[len(c.Path)-1-levelsUp].Name
}

// Pointer returns the JSON pointer of the value.
func (c *Cursor) Pointer() string {
	tokens := make([]string, len(c.Path))
	for i, step := range c.Path {
		tokens[i] = step.Name
		if step.Index >= 0 {
			tokens[i] = strconv.Itoa(step.Index)
		}
	}
	return PointerTo("", tokens...)
}

// Kind returns the kind of the value, as far as its first byte tells.
func (c *Cursor) Kind() Kind {
	switch c.parser.peek() {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't':
		return True
	case 'f':
		return False
	case 'n':
		return Null
	}
	return Number
}

// Small returns the value if it is at most an array or an object of one scalar, and otherwise nil.
func (c *Cursor) Small() *Value {
	const values = 2
	p := parser{text: c.parser.text, at: c.parser.at, values: make([]Value, values), glances: true}
	p.members = make([]Member, 1)
	p.items = make([]*Value, 1)
	p.count = MaxValues - values
	v, err := p.value(nil, 0)
	if err != nil {
		return nil
	}
	return v
}

func (c *Cursor) walk(text string) error {
	if err := c.parser.begin(text); err != nil {
		return err
	}
	if err := c.value(true); err != nil {
		return err
	}
	return c.parser.end()
}

func (c *Cursor) value(visits bool) *refusal.Error {
	p := &c.parser
	kind := c.Kind()
	if message := pastLimit(0, len(c.Path)); message != "" {
		return p.tooLarge(message)
	}
	start := p.at
	enters := visits && c.visit(c)
	var err *refusal.Error
	switch kind {
	case Object:
		err = c.children('}', enters)
	case Array:
		err = c.children(']', enters)
	case String:
		err = p.skipString()
	default:
		err = p.word(new(Value))
	}
	if visits && !enters && c.passed != nil {
		c.passed(start, p.at)
	}
	return err
}

func (c *Cursor) children(closing byte, visits bool) *refusal.Error {
	p := &c.parser
	p.at++
	depth := len(c.Path)
	for i, more := 0, p.peek() != closing; more; i++ {
		step := Step{Index: i}
		var err *refusal.Error
		if closing == '}' {
			step.Index = -1
			step.Name, err = p.name()
			if err != nil {
				return err
			}
		}
		c.Path = append(c.Path[:depth], step)
		if err := c.value(visits); err != nil {
			return err
		}
		next := p.peek()
		more = next == ','
		if more {
			p.at++
		} else if next != closing {
			return p.expected(fmt.Sprintf("',' or %q", closing))
		}
	}
	p.at++
	c.Path = c.Path[:depth]
	return nil
}

// skipString passes a string from its opening quote, and keeps nothing of it.
func (p *parser) skipString() *refusal.Error {
	p.at++
	for {
		p.at += plainLength(p.text[p.at:])
		if rest := p.text[p.at:]; len(rest) > 1 && rest[0] == '\\' && unescaped[rest[1]] != 0 {
			p.at += 2 // prose has one in each line, and nothing needs it decoded
			continue
		}
		p.decoded = p.decoded[:0]
		if _, closed, err := p.stringPart(); closed || err != nil {
			return err
		}
	}
}
