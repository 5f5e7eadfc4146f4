package validate

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"logitgate/internal/spec/jsonvalue"
)

// longestEscape is a pair of surrogates with a doubled backslash.
const longestEscape = len(`\ud83d\\ude00`)

var (
	// A code point as JavaScript, Python or the Unicode standard spells it. An escape that lacks digits, and \xNN,
	// which may be a byte or a character, are not among these: they would need a guess.
	foreignEscape = regexp.MustCompile(
		`^\\(?:u\{([[:xdigit:]]{1,6})\}|U(00[[:xdigit:]]{6})|[uU]\+([[:xdigit:]]{4,6})\b|U([[:xdigit:]]{4})\b)`)
	// A pair of surrogates whose second half has lost its backslash, or has two.
	brokenPair = regexp.MustCompile(`^\\u([dD][89abAB][[:xdigit:]]{2})(?:\\\\)?u([dD][c-fC-F][[:xdigit:]]{2})`)
)

// mendEscapes respells the broken escapes that can mean only one character. It also returns which strings it
// changed, counting keys and values from 0 in the order of the text.
func mendEscapes(text string) (string, map[int]bool) {
	var mended strings.Builder
	changed := map[int]bool{}
	quotes, copied := 0, 0
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			quotes++
		}
		if inString := quotes%2 == 1; text[i] != '\\' || !inString {
			continue
		}
		r, length := brokenEscape(text[i:min(i+longestEscape, len(text))])
		if length == 0 {
			i++ // past a quote or a backslash that this one escapes
			continue
		}
		quoted := jsonvalue.AppendQuoted(nil, string(r))
		mended.WriteString(text[copied:i])
		mended.Write(quoted[1 : len(quoted)-1])
		changed[quotes/2] = true
		copied = i + length
		i = copied - 1
	}
	return mended.String() + text[copied:], changed
}

// brokenEscape returns the character that text starts with, and the length of its escape, or else 0.
func brokenEscape(text string) (rune, int) {
	hex := func(digits string) rune {
		n, _ := strconv.ParseInt(digits, 16, 32)
		return rune(n)
	}
	if match := brokenPair.FindStringSubmatch(text); match != nil {
		return utf16.DecodeRune(hex(match[1]), hex(match[2])), len(match[0])
	}
	if match := foreignEscape.FindStringSubmatch(text); match != nil {
		if r := hex(strings.Join(match[1:], "")); utf8.ValidRune(r) {
			return r, len(match[0])
		}
	}
	return 0, 0
}

// reportEscapes finds the strings that mendEscapes counted. A key is reported as its member.
func (m *mender) reportEscapes(root *jsonvalue.Value, changed map[int]bool) {
	next := 0
	nextChanged := func() bool {
		next++
		return changed[next-1]
	}
	var walk func(v *jsonvalue.Value, keyChanged bool)
	walk = func(v *jsonvalue.Value, keyChanged bool) {
		valueChanged := v.Kind == jsonvalue.String && nextChanged()
		if valueChanged || keyChanged {
			m.report(UnicodeEscape, v)
		}
		for _, item := range v.Items {
			walk(item, false)
		}
		for _, member := range v.Members {
			walk(member.Value, nextChanged())
		}
	}
	walk(root, false)
}
