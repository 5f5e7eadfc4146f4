package jsonvalue

import (
	"bufio"
	"io"
	"strings"
	"unicode/utf8"
)

// pieceBytes is how much of a string is escaped at once.
const pieceBytes = 1 << 10

// WriteTo writes what Compact returns, and holds only a few thousand bytes of that at a time.
func (v *Value) WriteTo(w io.Writer) (int64, error) {
	counted := &countingWriter{to: w}
	s := streamer{Writer: bufio.NewWriter(counted)}
	s.value(v)
	err := s.Flush()
	return counted.bytes, err
}

type countingWriter struct {
	to    io.Writer
	bytes int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.to.Write(p)
	c.bytes += int64(n)
	return n, err
}

// A streamer writes compact JSON. Its writer keeps the first error for Flush.
type streamer struct {
	*bufio.Writer
	quoted []byte // scratch
}

func (s *streamer) put(text string) { _, _ = s.WriteString(text) }

func (s *streamer) value(v *Value) {
	switch {
	case v.Folded:
		s.folded(v)
	case v.Kind == Number:
		s.put(v.Text)
	case v.Kind == String:
		s.put(`"`)
		s.escaped(v.Text)
		s.put(`"`)
	case v.Kind == Array:
		s.put("[")
		s.items(v.Items, false)
		s.put("]")
	case v.Kind == Object:
		s.object(v)
	default:
		s.put(v.Kind.String())
	}
}

func (s *streamer) items(items []*Value, followOthers bool) {
	for i, item := range items {
		if i > 0 || followOthers {
			s.put(",")
		}
		s.value(item)
	}
}

func (s *streamer) object(v *Value) {
	s.put("{")
	for i, member := range v.Members {
		if i > 0 {
			s.put(",")
		}
		s.put(`"`)
		s.escaped(member.Name)
		s.put(`":`)
		s.value(member.Value)
	}
	s.put("}")
}

// folded writes a folded value, with what Followed has added before its last byte.
func (s *streamer) folded(v *Value) {
	last := len(v.Text) - 1
	s.put(v.Text[:last])
	if v.Kind == String {
		for _, more := range v.Items {
			s.escaped(more.Text)
		}
	} else {
		s.items(v.Items, strings.TrimSpace(v.Text[1:last]) != "")
	}
	s.put(v.Text[last:])
}

// escaped writes a string without its quotes.
func (s *streamer) escaped(text string) {
	for text != "" {
		end := min(len(text), pieceBytes)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		s.quoted = AppendQuoted(s.quoted[:0], text[:end])
		_, _ = s.Write(s.quoted[1 : len(s.quoted)-1])
		text = text[end:]
	}
}
