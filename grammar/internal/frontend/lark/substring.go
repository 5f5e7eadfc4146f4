package lark

import (
	"unicode"
	"unicode/utf8"

	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// object reads the JSON object that follows a directive, and returns its members.
func (p *parser) object(at int, directive string) []jsonvalue.Member {
	text := p.JSONText()
	cfg.ChargeJSON(p.meter, text)
	value, err := jsonvalue.Parse(text)
	switch {
	case err != nil:
		p.Fail(at, refusal.Malformed, "in %%%s: %v", directive, err)
	case value.Kind != jsonvalue.Object:
		p.Fail(at, refusal.Malformed, "%%%s takes a JSON object", directive)
	default:
		return value.Members
	}
	return nil
}

// substring reads the object after %regex.
func (p *parser) substring(at int) *ebnf.Node {
	members := p.object(at, "regex")
	if len(members) != 1 {
		p.Fail(at, refusal.Malformed, "%%regex takes one of substring_chunks, substring_words and substring_chars")
		return p.Substring(at, nil)
	}
	member := members[0]
	switch member.Name {
	case "substring_chars":
		return p.Node(ebnf.Node{Op: ebnf.Substring, At: at, Text: p.text(at, member.Name, member.Value)})
	case "substring_words":
		return p.Substring(at, words(p.text(at, member.Name, member.Value)))
	case "substring_chunks":
		if member.Value.Kind != jsonvalue.Array {
			p.Fail(at, refusal.Malformed, "substring_chunks must be an array of strings")
		}
		var chunks []string
		for _, item := range member.Value.Items {
			chunks = append(chunks, p.text(at, "each of substring_chunks", item))
		}
		return p.Substring(at, chunks)
	}
	p.Refuse(at, "%regex member "+member.Name)
	return p.Substring(at, nil)
}

func (p *parser) text(at int, what string, value *jsonvalue.Value) string {
	if value.Kind != jsonvalue.String || !utf8.ValidString(value.Text) {
		p.Fail(at, refusal.Malformed, "%s must be a string of Unicode characters", what)
	}
	return value.Text
}

// words cuts a text into its runs of blanks, of letters, digits and underscores, and of other characters.
func words(text string) (chunks []string) {
	start := 0
	var wasBlank, wasWord bool
	for i, c := range text {
		isBlank := unicode.IsSpace(c)
		isWord := unicode.IsLetter(c) || unicode.IsNumber(c) || c == '_' || unicode.Is(unicode.Other_Alphabetic, c)
		if isBlank != wasBlank || isWord != wasWord {
			chunks = append(chunks, text[start:i])
			start = i
		}
		wasBlank = isBlank
		wasWord = isWord
	}
	return append(chunks, text[start:])
}
