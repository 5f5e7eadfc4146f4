// Package rewrite rewrites the regular expressions of Python, Rust and JavaScript into the one strict spelling that
// package pattern reads. What it cannot rewrite exactly, it refuses.
//
// It makes one pass, item by item, and builds no tree. Flags are written into the items that they affect:
// (?i)\Aa.{,2} becomes ^[aA][^\n]{0,2}.
package rewrite

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"logitgate/internal/spec/refusal"
)

const (
	// maxBytes is the most that package pattern reads, so rewriting stops there.
	maxBytes = 64 << 10
	// maxQuoteRunes keeps an error readable.
	maxQuoteRunes = 40
)

var (
	counted   = regexp.MustCompile(`^\{(\d+|\d+,\d*|,\d+)\}`)
	named     = regexp.MustCompile(`^\?P?<[\pL_$][\pL\pN_$]*>`)
	flagGroup = regexp.MustCompile(`^\?([a-zA-Z]*)(?:-([a-zA-Z]+))?([:)])`)

	refusedGroups = map[string]string{
		"?P=": "backreference", "?>": "atomic group", "?(": "conditional group",
	}
)

// Whole rewrites an expression that is to match a whole output.
func Whole(source string) (string, *refusal.Error) {
	return (&rewriter{rest: source}).run("")
}

// Terminal rewrites an expression that is to match a part of an output, under flags such as "is". It refuses what
// would look outside that part: assertions, other than anchors at its edges.
func Terminal(source, flags string) (string, *refusal.Error) {
	return (&rewriter{rest: strings.TrimPrefix(source, "^"), terminal: true}).run(flags)
}

// flags are i, s, m, x and u.
type flags struct{ foldCase, dotAll, multiline, verbose, wideClasses bool }

// An openGroup is the flags around a group, and the source from its start on.
type openGroup struct {
	around flags
	source string
}

// A rewriter reads one source and writes its strict spelling.
type rewriter struct {
	flags                // those in force
	outer    []openGroup // the groups that are open, innermost last
	terminal bool        // see Terminal
	rest     string      // the source that is not read yet
	item     string      // the source from the start of the current item on
	out      strings.Builder
	err      *refusal.Error
}

// run rewrites the whole source, under the flags with these letters.
func (r *rewriter) run(letters string) (string, *refusal.Error) {
	if !utf8.ValidString(r.rest) {
		return "", &refusal.Error{Cause: refusal.Malformed, Message: "the regex is not valid UTF-8"}
	}
	r.item = r.rest
	r.setFlags(letters, true)
	for r.rest != "" {
		r.item = r.rest
		r.rewriteItem()
		r.checkSize()
	}
	if len(r.outer) > 0 { // the next stage would quote the rewritten text
		r.item = r.outer[len(r.outer)-1].source
		r.fail(refusal.Malformed, "unclosed group")
	}
	return r.out.String(), r.err
}

func (r *rewriter) checkSize() {
	if r.out.Len() > maxBytes {
		r.fail(refusal.TooLarge, fmt.Sprintf("the regex passes %d bytes", maxBytes))
	}
}

// fail keeps the first error, and drops the rest of the source so that every loop ends.
func (r *rewriter) fail(cause refusal.Cause, problem string) {
	if r.err == nil {
		r.err = &refusal.Error{Cause: cause, Message: fmt.Sprintf("%s at `%.*s`", problem, maxQuoteRunes, r.item)}
	}
	r.rest = ""
}

func (r *rewriter) refuse(feature string) { r.fail(refusal.Unsupported, "unsupported "+feature) }

func (r *rewriter) next() rune {
	c, size := utf8.DecodeRuneInString(r.rest)
	r.rest = r.rest[size:]
	return c
}

func (r *rewriter) take(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

// match takes what an anchored expression matches, and returns its groups or nil.
func (r *rewriter) match(re *regexp.Regexp) []string {
	groups := re.FindStringSubmatch(r.rest)
	if groups != nil {
		r.take(groups[0])
	}
	return groups
}

// rewriteItem reads one character, escape, class, quantifier or parenthesis.
func (r *rewriter) rewriteItem() {
	if r.rest[0] == '{' {
		if count := r.match(counted); count != nil {
			r.repeat(strings.Replace(count[0], "{,", "{0,", 1))
			return
		}
	}
	c := r.next()
	switch {
	case r.verbose && strings.ContainsRune(" \t\n\r\f\v", c):
		// The x flag drops blanks and comments.
	case r.verbose && c == '#':
		_, r.rest, _ = strings.Cut(r.rest, "\n")
	case c == '*' || c == '+' || c == '?':
		r.repeat(string(c))
	case c == '(':
		r.group()
	case c == ')' && len(r.outer) > 0:
		r.flags = r.outer[len(r.outer)-1].around
		r.outer = r.outer[:len(r.outer)-1]
		r.out.WriteRune(c)
	case c == ')' || c == '|':
		r.out.WriteRune(c)
	case c == '$' && r.terminal && r.rest == "":
		// A terminal ends here anyway.
	case c == '^' && r.multiline:
		r.assertion(`(?<![^\n])`)
	case c == '$' && r.multiline:
		r.assertion(`(?![^\n])`)
	case c == '^' || c == '$':
		r.assertion(string(c))
	case c == '.' && r.dotAll:
		r.out.WriteString(`[^]`)
	case c == '.':
		r.out.WriteString(`[^\n]`)
	case c == '[':
		r.class()
	case c == '\\':
		r.escapedItem()
	default:
		r.literal(c)
	}
}

// escapedItem reads what follows a backslash outside a class.
func (r *rewriter) escapedItem() {
	switch {
	case r.take("A"):
		r.assertion("^")
	case r.take("z") || r.take("Z"):
		r.assertion("$")
	case r.take("b") || r.take("B"):
		r.assertion(r.item[:2])
	default:
		c, set := r.escape()
		switch {
		case set == "":
			r.literal(c)
		case r.wideClasses:
			r.out.WriteString("[" + set + "]")
		default:
			r.out.WriteString(set)
		}
	}
}

func (r *rewriter) assertion(spelling string) {
	if r.terminal {
		r.refuse("assertion in a terminal")
	}
	r.out.WriteString(spelling)
}

// repeat writes a quantifier, and refuses the modifiers after it that would change what matches.
func (r *rewriter) repeat(spelling string) {
	if r.take("+") {
		r.refuse("possessive repeat")
	} else if r.terminal && r.take("?") {
		spelling += "?"
	}
	r.out.WriteString(spelling)
}

// group reads what follows an opening parenthesis.
func (r *rewriter) group() {
	for prefix, feature := range refusedGroups {
		if r.take(prefix) {
			r.refuse(feature)
		}
	}
	around := r.flags
	switch {
	case r.take("?#"):
		var closed bool
		_, r.rest, closed = strings.Cut(r.rest, ")")
		if !closed {
			r.fail(refusal.Malformed, "unclosed comment")
		}
		return
	case r.take("?=") || r.take("?!"):
		r.assertion(r.item[:3])
	case r.take("?<=") || r.take("?<!"):
		r.assertion(r.item[:4])
	case !strings.HasPrefix(r.rest, "?") || r.match(named) != nil:
		r.out.WriteString("(?:") // nothing refers to a capture
	default:
		change := r.match(flagGroup)
		if change == nil {
			r.fail(refusal.Malformed, "invalid group")
			return
		}
		r.setFlags(change[1], true)
		r.setFlags(change[2], false)
		if change[3] == ")" {
			return // as in (?i), which opens no group: the flags hold for the rest of the one around it
		}
		r.out.WriteString("(?:")
	}
	r.outer = append(r.outer, openGroup{around, r.item})
}

func (r *rewriter) setFlags(letters string, on bool) {
	for _, letter := range letters {
		switch letter {
		case 'i':
			r.foldCase = on
		case 's':
			r.dotAll = on
		case 'm':
			r.multiline = on
		case 'x':
			r.verbose = on
		case 'u', 'a': // outside a terminal, \d, \w and \b are ASCII under either
			r.wideClasses = r.terminal && on == (letter == 'u')
		default:
			r.refuse(fmt.Sprintf("flag %c", letter))
		}
	}
}
