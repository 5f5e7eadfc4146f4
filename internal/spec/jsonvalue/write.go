package jsonvalue

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// AppendQuoted appends the plain spelling of a string, which escapes only what JSON requires, as Python's
// json.dumps does with ensure_ascii=False. A lone surrogate has no UTF-8 form, so it is escaped too.
func AppendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		if !needsEscape[c] && (c != 0xed || !startsWithSurrogate(s[i:])) {
			continue
		}
		dst = append(dst, s[start:i]...)
		switch short := strings.IndexByte(escapedBytes, c); {
		case short >= 0:
			dst = append(dst, '\\', escapeLetters[short])
		case c < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = appendSurrogate(dst, s[i:])
			i += 2
		}
		start = i + 1
	}
	return append(append(dst, s[start:]...), '"')
}

// EscapeSurrogates returns s with each lone surrogate written as \uXXXX.
func EscapeSurrogates(s string) string {
	if strings.IndexByte(s, 0xed) < 0 {
		return s
	}
	var escaped []byte
	for len(s) > 0 {
		if startsWithSurrogate(s) {
			escaped = appendSurrogate(escaped, s)
			s = s[3:]
		} else {
			escaped = append(escaped, s[0])
			s = s[1:]
		}
	}
	return string(escaped)
}

func startsWithSurrogate(s string) bool { return len(s) >= 3 && s[0] == 0xed && s[1] >= 0xa0 }

func appendSurrogate(dst []byte, s string) []byte {
	return fmt.Appendf(dst, `\u%04x`, 0xd000|int(s[1]&0x3f)<<6|int(s[2]&0x3f))
}

// AppendCompact appends v without blanks, with its numbers as they were written.
func AppendCompact(dst []byte, v *Value) []byte {
	return style{",", ":", func(dst []byte, text string) []byte { return append(dst, text...) }}.append(dst, v)
}

// AppendPython appends v as Python's json.dumps(json.loads(text), ensure_ascii=False) writes it. That rounds
// every number with a fraction or an exponent to a float64.
func AppendPython(dst []byte, v *Value) []byte {
	return style{", ", ": ", appendPythonNumber}.append(dst, v)
}

// A style is a way to write JSON on one line.
type style struct {
	comma, colon string
	number       func(dst []byte, text string) []byte
}

func (s style) append(dst []byte, v *Value) []byte {
	if v.Folded && v.Items == nil {
		return append(dst, v.Text...)
	}
	if v.Folded {
		buffer := bytes.NewBuffer(dst)
		_, _ = v.WriteTo(buffer) // a buffer takes everything
		return buffer.Bytes()
	}
	switch v.Kind {
	case Number:
		return s.number(dst, v.Text)
	case String:
		return AppendQuoted(dst, v.Text)
	case Array:
		dst = append(dst, '[')
		for i, item := range v.Items {
			if i > 0 {
				dst = append(dst, s.comma...)
			}
			dst = s.append(dst, item)
		}
		return append(dst, ']')
	case Object:
		dst = append(dst, '{')
		for i, member := range v.Members {
			if i > 0 {
				dst = append(dst, s.comma...)
			}
			dst = append(AppendQuoted(dst, member.Name), s.colon...)
			dst = s.append(dst, member.Value)
		}
		return append(dst, '}')
	default:
		return append(dst, v.Kind.String()...)
	}
}

func appendPythonNumber(dst []byte, text string) []byte {
	if text == "-0" {
		return append(dst, '0')
	}
	if !strings.ContainsAny(text, ".eE") {
		return append(dst, text...)
	}
	f, _ := strconv.ParseFloat(text, 64) // out of range gives an infinity, as in Python
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, 64), ".0"...)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}
