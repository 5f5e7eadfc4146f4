package lint

import (
	"regexp"
	"strings"
	"unicode"
)

// spaced returns the words of a name or a sentence in lower case: "finalAnswer" and "FINAL_ANSWER" give "final answer".
func spaced(text string) string {
	var out strings.Builder
	previous := ' '
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			out.WriteByte(' ')
		}
		previous = r
		if unicode.In(r, unicode.L, unicode.N, unicode.M) {
			out.WriteRune(unicode.ToLower(r))
		} else {
			out.WriteByte(' ')
		}
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

// These match spaced text against a list of words, in which "_" joins those of a phrase.

func anyWord(list string) *regexp.Regexp { return regexp.MustCompile(`\b` + oneOf(list) + `\b`) }

func lastWord(list string) *regexp.Regexp { return regexp.MustCompile(`\b` + oneOf(list) + `$`) }

func onlyWord(list string) *regexp.Regexp { return regexp.MustCompile(`^` + oneOf(list) + `$`) }

func oneOf(list string) string {
	return "(?:" + strings.ReplaceAll(strings.Join(strings.Fields(list), "|"), "_", " ") + ")"
}
