package chattemplate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file writes a template anew, in the part of Jinja that the library reads, and with the calls that count its work.

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]`)
	keywords   = []string{"and", "or", "not", "in", "is", "if", "else", "recursive"}
)

func (t token) isName() bool {
	return identifier.MatchString(t.text) && !slices.Contains(keywords, t.text)
}

// startsValue reports whether an operand begins with the token. An operand also ends with such a token.
func (t token) startsValue() bool {
	return t.isName() || t.isString() || t.isGroup() || strings.IndexAny(t.text, "0123456789") == 0
}

func translate(tags []tag) string {
	var out strings.Builder
	for _, t := range tags {
		if t.isStatement && len(t.tokens) > 0 {
			out.WriteString(statement(t.tokens[0].text, t.tokens[1:]))
		} else {
			out.WriteString("{{ " + counted(t.tokens) + " }}")
		}
	}
	return out.String()
}

func statement(keyword string, rest []token) string {
	const step = "{{ _step() }}"
	switch keyword {
	case "if", "elif":
		return fmt.Sprintf("{%% %s %s %%}", keyword, expression(rest))
	case "for":
		names, items, _ := cut(rest, "in")
		return fmt.Sprintf("{%% for %s in %s %%}", strings.Trim(plain(names), "()"), expression(items)) + step
	case "macro", "call":
		return fmt.Sprintf("{%% %s %s %%}", keyword, plain(rest)) + step
	case "do":
		return fmt.Sprintf("{%% set _unused = %s %%}", expression(rest))
	case "with": // a loop of one round is a scope
		out := "{% for _unused in [0] %}"
		for len(rest) > 0 {
			var binding []token
			binding, rest, _ = cut(rest, ",")
			out += assignment(binding)
		}
		return out
	case "endwith":
		return "{% endfor %}"
	case "set":
		return assignment(rest)
	}
	return fmt.Sprintf("{%% %s %s %%}", keyword, plain(rest))
}

func assignment(tokens []token) string {
	target, value, found := cut(tokens, "=")
	if !found {
		return fmt.Sprintf("{%% set %s %%}", plain(target))
	}
	names := strings.Split(strings.NewReplacer(" ", "", "(", "", ")", "").Replace(plain(target)), ",")
	out := fmt.Sprintf("{%% set _value = %s %%}", counted(value))
	if len(names) == 1 {
		return out + fmt.Sprintf("{%% set %s = _value %%}", names[0])
	}
	for i, name := range names {
		out += fmt.Sprintf("{%% set %s = _value[%d] %%}", name, i)
	}
	return out
}

// counted writes an expression whose value is charged by its size.
func counted(tokens []token) string { return "(" + expression(tokens) + ") | _use" }

// expression sends each read of a variable, each filter, method and product through the meter.
func expression(tokens []token) string {
	var out []string
	at := func(i int) token {
		if i < 0 || i >= len(tokens) {
			return token{}
		}
		return tokens[i]
	}
	for i := 0; i < len(tokens); i++ {
		t, next := tokens[i], at(i+1)
		switch {
		case t.text == "|" && at(i+2).text != "(":
			out = append(out, fmt.Sprintf("| _apply('|%s')", next.text))
			i++
		case (t.text == "|" || t.text == ".") && at(i+2).text == "(":
			out = append(out, fmt.Sprintf("| _apply('%s%s', %s)", t.text, next.text, expression(at(i+2).inner)))
			i += 2
		case t.text == ".":
			out = append(out, "."+next.text)
			i++
		case t.text == "*" || t.text == "%":
			end := operandEnd(tokens, i+1)
			out = append(out, fmt.Sprintf("| _apply('%s', %s)", t.text, expression(tokens[i+1:end])))
			i = end - 1
		case t.text == "is":
			if next.text == "not" {
				out = append(out, "is not")
				i++
			} else {
				out = append(out, "is")
			}
			i++
			out = append(out, at(i).text)
			if argument := at(i + 1); argument.startsValue() && argument.text != "(" { // the library wants brackets
				end := operandEnd(tokens, i+1)
				out = append(out, "("+expression(tokens[i+1:end])+")")
				i = end - 1
			}
		case t.isString() && next.isString():
			out = append(out, strings.TrimSuffix(t.text, "'")+joinStrings(tokens[i+1:]))
			for at(i + 1).isString() {
				i++
			}
		case t.text == "[":
			out = append(out, "[", subscript(t.inner), "]")
		case t.isGroup():
			out = append(out, t.text, expression(t.inner), closerOf[t.text])
		case t.isName() && next.text != "=" && next.text != "(":
			out = append(out, "("+t.text+" | _use)")
		default:
			out = append(out, t.text)
		}
	}
	return strings.Join(out, " ")
}

// subscript writes what stands in square brackets. The library makes room for a slice with a stride by its bounds alone.
func subscript(tokens []token) string {
	start, rest, _ := cut(tokens, ":")
	end, stride, hasStride := cut(rest, ":")
	if !hasStride {
		return expression(tokens)
	}
	bounds := make([]string, 3)
	for i, bound := range [][]token{start, end, stride} {
		if len(bound) > 0 {
			bounds[i] = "(" + expression(bound) + ") | _apply(':')"
		}
	}
	return strings.Join(bounds, ":")
}

// joinStrings returns the texts of the strings with which tokens begin, and one closing quotation mark.
func joinStrings(tokens []token) string {
	var out strings.Builder
	for ; len(tokens) > 0 && tokens[0].isString(); tokens = tokens[1:] {
		out.WriteString(tokens[0].text[1 : len(tokens[0].text)-1])
	}
	return out.String() + "'"
}

// operandEnd returns the end of the operand that begins at start, with its signs, members, filters and powers.
func operandEnd(tokens []token, start int) int {
	end := start
	for ; end < len(tokens); end++ {
		isComplete := end > start && tokens[end-1].startsValue()
		if isComplete && !slices.Contains([]string{".", "|", "**", "(", "["}, tokens[end].text) {
			break
		}
	}
	return end
}

// plain writes tokens as they are.
func plain(tokens []token) string {
	var out []string
	for _, t := range tokens {
		out = append(out, t.text+plain(t.inner)+closerOf[t.text])
	}
	return strings.Join(out, " ")
}

func cut(tokens []token, separator string) (before, after []token, found bool) {
	at := slices.IndexFunc(tokens, func(t token) bool { return t.text == separator })
	if at < 0 {
		return tokens, nil, false
	}
	return tokens[:at], tokens[at+1:], true
}
