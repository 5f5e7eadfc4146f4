package jsonmachine

import (
	"strconv"
	"strings"
	"unicode/utf16"

	"logitgate/internal/spec/jsonvalue"
)

// canonical returns the one spelling that all spellings of a scalar share, such as "a" for "\u0061" and 1 for 1.0.
// For the start of a string it returns the start of that spelling, without an unfinished escape.
func canonical(text string) string {
	if text != "" && text[0] != '"' {
		return canonicalNumber(text)
	}
	if !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	var room [16]byte
	for {
		plain, _, _ := strings.Cut(text, `\`)
		out.WriteString(plain)
		text = text[len(plain):]
		r, size := leadingEscape(text)
		if size == 0 { // the text ends here, or within an escape
			return out.String()
		}
		quoted := jsonvalue.AppendQuoted(room[:0], string(r))
		out.Write(quoted[1 : len(quoted)-1])
		text = text[size:]
	}
}

// canonicalNumber takes a number with no exponent, which a unique one never has.
func canonicalNumber(text string) string {
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	if text == "-0" {
		return "0"
	}
	return text
}

// leadingEscape decodes the escape that text starts with. The size is 0 if there is none, or it is unfinished.
func leadingEscape(text string) (r rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	if text[1] != 'u' {
		const letters, characters = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
		return rune(characters[strings.IndexByte(letters, text[1])]), 2
	}
	if len(text) < 6 {
		return 0, 0
	}
	r = hex(text[2:6])
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	// A leaf lets a surrogate come only as the first of a pair.
	if len(text) < 12 {
		return 0, 0
	}
	return utf16.DecodeRune(r, hex(text[8:12])), 12
}

func hex(digits string) rune {
	value, _ := strconv.ParseUint(digits, 16, 32) // the leaf has checked them
	return rune(value)
}

// unfinishedEscape returns the escape that the start of a string ends in the middle of, if any.
func unfinishedEscape(text string) string {
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			return ""
		}
		_, size := leadingEscape(text[i:])
		if size == 0 {
			return text[i:]
		}
		text = text[i+size:]
	}
}

// unquote returns the string that a complete literal stands for.
func unquote(literal string) string {
	text := literal[1 : len(literal)-1]
	if !strings.Contains(text, `\`) {
		return text
	}
	var out []byte
	for text != "" {
		if r, size := leadingEscape(text); size > 0 {
			out = append(out, string(r)...)
			text = text[size:]
		} else {
			out = append(out, text[0])
			text = text[1:]
		}
	}
	return string(out)
}
