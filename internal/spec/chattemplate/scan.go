package chattemplate

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// This file cuts a template into texts and tags, and drops the blanks around tags as transformers does.

const (
	blanks  = " \t\r\n"
	literal = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`
)

var (
	tagStart  = regexp.MustCompile(`\{[{%#][-+]?`)
	tagEnd    = regexp.MustCompile(`^[-+]?[%}]\}`)
	rawStart  = regexp.MustCompile(`^\s*raw\s*(-?)%\}`)
	rawEnd    = regexp.MustCompile(`\{%([-+]?)\s*endraw\s*([-+]?%\})`)
	nextToken = regexp.MustCompile(`(?s)^(?:` + literal + `|\d+\.\d+|\w+|\*\*|//|[=!<>]=|.)`)
	escape    = regexp.MustCompile(`\\(?:[abfnrtv\\'"]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)

	quoter   = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	closerOf = map[string]string{"(": ")", "[": "]", "{": "}"}

	errOpenTag = errors.New("a tag or a bracket is not closed")
)

// A token is a name, a number, an operator, a string as quote writes it, or an opening bracket with what it holds.
type token struct {
	text  string
	inner []token
}

func (t token) isString() bool { return strings.HasPrefix(t.text, "'") }
func (t token) isGroup() bool  { return closerOf[t.text] != "" }

func quote(text string) string { return "'" + quoter.Replace(text) + "'" }

// A tag is a statement, or else an expression to print. Text is a tag that prints a string.
type tag struct {
	isStatement bool
	tokens      []token
}

type scanner struct {
	rest        string
	atLineStart bool
	tags        []tag
}

func scan(source string) ([]tag, error) {
	source = strings.TrimSuffix(strings.ReplaceAll(source, "\r\n", "\n"), "\n")
	s := &scanner{rest: source, atLineStart: true}
	for {
		at := tagStart.FindStringIndex(s.rest)
		if at == nil {
			s.addText(s.rest, "{{")
			return s.tags, nil
		}
		opener := s.rest[at[0]:at[1]]
		s.addText(s.rest[:at[0]], opener)
		s.rest = s.rest[at[1]:]
		closer, err := s.readTag(opener[1])
		if err != nil {
			return nil, err
		}
		s.skipBlanks(closer)
	}
}

// addText adds the text that stands before a tag's opener.
func (s *scanner) addText(text, opener string) {
	switch opener {
	case "{{-", "{%-", "{#-":
		text = strings.TrimRight(text, blanks)
	case "{%", "{#":
		if bare := strings.TrimRight(text, " \t"); strings.HasSuffix(bare, "\n") || bare == "" && s.atLineStart {
			text = bare
		}
	}
	if text != "" {
		s.tags = append(s.tags, tag{tokens: []token{{text: quote(text)}}})
	}
}

// skipBlanks drops what a tag's closer takes of the text after it.
func (s *scanner) skipBlanks(closer string) {
	s.atLineStart = false
	switch closer {
	case "-}}", "-%}", "-#}":
		s.rest = strings.TrimLeft(s.rest, blanks)
	case "%}", "#}":
		s.rest, s.atLineStart = strings.CutPrefix(s.rest, "\n")
	}
}

// readTag reads from after a tag's opener, whose second byte is kind, and returns its closer.
func (s *scanner) readTag(kind byte) (string, error) {
	if kind == '#' {
		return s.readComment()
	}
	if start := rawStart.FindStringSubmatch(s.rest); start != nil && kind == '%' {
		s.rest = s.rest[len(start[0]):]
		s.skipBlanks(start[1] + "}}")
		return s.readRaw()
	}
	tokens, closer, err := s.readTokens("", 0)
	s.tags = append(s.tags, tag{isStatement: kind == '%', tokens: tokens})
	return closer, err
}

func (s *scanner) readComment() (string, error) {
	comment, rest, found := strings.Cut(s.rest, "#}")
	if !found {
		return "", errOpenTag
	}
	s.rest = rest
	if strings.HasSuffix(comment, "-") {
		return "-#}", nil
	}
	return "#}", nil
}

func (s *scanner) readRaw() (string, error) {
	end := rawEnd.FindStringSubmatch(s.rest)
	if end == nil {
		return "", errOpenTag
	}
	text, rest, _ := strings.Cut(s.rest, end[0])
	s.addText(text, "{%"+end[1])
	s.rest = rest
	return end[2], nil
}

// readTokens reads up to a closing bracket, or with none up to the end of the tag, which it returns.
func (s *scanner) readTokens(bracket string, depth int) (tokens []token, closer string, err error) {
	if depth > maxDepth {
		return nil, "", errLimit
	}
	for {
		s.rest = strings.TrimLeft(s.rest, blanks)
		closer = tagEnd.FindString(s.rest)
		if closer != "" && bracket == "" {
			s.rest = s.rest[len(closer):]
			return tokens, closer, nil
		}
		t := token{text: nextToken.FindString(s.rest)}
		s.rest = s.rest[len(t.text):]
		switch {
		case t.text == "" || t.text == "'" || t.text == `"`:
			return nil, "", errOpenTag
		case t.text == bracket:
			return tokens, bracket, nil
		case t.isGroup():
			t.inner, _, err = s.readTokens(closerOf[t.text], depth+1)
			if err != nil {
				return nil, "", err
			}
		case t.isString() || t.text[0] == '"':
			t.text = quote(escape.ReplaceAllStringFunc(t.text[1:len(t.text)-1], unescape))
		}
		tokens = append(tokens, t)
	}
}

func unescape(sequence string) string {
	char, _, _, err := strconv.UnquoteChar(sequence, 0)
	if err != nil { // a quotation mark
		return sequence[1:]
	}
	return string(char)
}
