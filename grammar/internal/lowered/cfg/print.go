package cfg

import (
	"errors"
	"fmt"
	"strings"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

const (
	// maxInlineDepth is how deep groups nest on one line. A deeper one gets a name, which also bounds the recursion.
	maxInlineDepth = 6
	// maxInlineText is the longest shared text that is written where it is used.
	maxInlineText = 40
	// maxListedTokens is how many tokens of one node are spelled out.
	maxListedTokens = 8
)

// Print writes a grammar as a list of rules for people to read, and then the normal form of each JSON value in it:
//
//	start = (<token 7 "<call>"> | "<call>") json1 ("," start)?
//
//	json1 = integer
//
// Texts are written as by regular.Expr.String, and values as by normal.Print. Rules and shared nodes are numbered in
// the order of their first use, and each is written once. A schema that is refused is written as its refusal.
func Print(b *Builder, root *Node) string {
	p := printer{
		Builder: b, uses: countUses(root), rules: []*Node{root},
		references: map[*Node]string{root: "start"}, valueNames: map[valueKey]string{},
	}
	var out strings.Builder
	for i := 0; i < len(p.rules); i++ {
		rule := p.rules[i]
		fmt.Fprintf(&out, "%s = %s\n", p.references[rule], p.expand(rule, 0).text)
	}
	for i, n := range p.values {
		out.WriteString("\n" + p.defineValue(n, valueName(i)))
	}
	return out.String()
}

// countUses returns how many times each node is a part of another.
func countUses(root *Node) map[*Node]int {
	uses := map[*Node]int{root: 1}
	for pending := []*Node{root}; len(pending) > 0; pending = pending[1:] {
		for _, part := range pending[0].Parts {
			uses[part]++
			if uses[part] == 1 {
				pending = append(pending, part)
			}
		}
	}
	return uses
}

type printer struct {
	*Builder
	uses       map[*Node]int
	rules      []*Node // the nodes that have a name, in order
	references map[*Node]string
	values     []*Node // the distinct JSON nodes, in order
	valueNames map[valueKey]string
}

type valueKey struct {
	digest  [32]byte
	options JSONOptions
}

func valueName(i int) string { return fmt.Sprint("json", i+1) }

// A phrase is the text of a node, with the precedence of its outermost operator.
type phrase struct {
	text  string
	binds regular.Precedence
}

// operand writes a part of a node: by name if it has or needs one, and otherwise in place.
func (p *printer) operand(n *Node, depth int, least regular.Precedence) string {
	if name := p.references[n]; name != "" {
		return name
	}
	isGroup := len(n.Parts) > 0
	if n.Op == OpRule || isGroup && (p.uses[n] > 1 || depth > maxInlineDepth) {
		return p.name(n)
	}
	result := p.expand(n, depth)
	switch {
	case p.uses[n] > 1 && len(result.text) > maxInlineText:
		return p.name(n)
	case result.binds < least:
		return "(" + result.text + ")"
	}
	return result.text
}

// name gives a node a rule of its own, which is written later.
func (p *printer) name(n *Node) string {
	p.references[n] = fmt.Sprint("rule", len(p.rules))
	p.rules = append(p.rules, n)
	return p.references[n]
}

func (p *printer) expand(n *Node, depth int) phrase {
	switch n.Op {
	case OpText:
		text, binds := n.Text.Print()
		if n.MaxTokens > 0 {
			return phrase{fmt.Sprintf("<%d tokens of %s>", n.MaxTokens, text), regular.BindsAsAtom}
		}
		return phrase{text, binds}
	case OpToken:
		if n.AnyOrdinary {
			return phrase{fmt.Sprintf("<any token but %s>", p.tokens(n.Except).text), regular.BindsAsAtom}
		}
		return p.tokens(n.Tokens)
	case OpJSON:
		return phrase{p.value(n), regular.BindsAsAtom}
	case OpRepeat:
		part := p.operand(n.Parts[0], depth+1, regular.BindsAsAtom)
		return phrase{part + regular.RepeatSuffix(n.Min, n.Max), regular.BindsAsUnary}
	case OpSequence:
		return p.list(n.Parts, depth, `""`, " ", regular.BindsAsConcat)
	default: // a choice, or a rule
		return p.list(n.Parts, depth, "[]", " | ", regular.BindsAsOr)
	}
}

func (p *printer) list(parts []*Node, depth int, ifEmpty, separator string, binds regular.Precedence) phrase {
	if len(parts) == 0 {
		return phrase{ifEmpty, regular.BindsAsAtom}
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = p.operand(part, depth+1, binds)
	}
	return phrase{strings.Join(texts, separator), binds}
}

func (p *printer) tokens(tokens []int32) phrase {
	var texts []string
	for _, token := range tokens[:min(len(tokens), maxListedTokens)] {
		texts = append(texts, fmt.Sprintf("<token %d %q>", token, p.Vocabulary.Bytes(token)))
	}
	if more := len(tokens) - len(texts); more > 0 {
		texts = append(texts, fmt.Sprintf("<%d more tokens>", more))
	}
	switch len(texts) {
	case 0:
		return phrase{"[]", regular.BindsAsAtom}
	case 1:
		return phrase{texts[0], regular.BindsAsAtom}
	}
	return phrase{strings.Join(texts, " | "), regular.BindsAsOr}
}

// value returns the name of a JSON node. Nodes that would share a machine share a name.
func (p *printer) value(n *Node) string {
	key := valueKey{n.Schema.Digest, n.Options}
	if p.valueNames[key] == "" {
		p.valueNames[key] = valueName(len(p.values))
		p.values = append(p.values, n)
	}
	if n.Options.Style != nil {
		return n.Options.Style.Name + "(" + p.valueNames[key] + ")"
	}
	return p.valueNames[key]
}

func (p *printer) defineValue(n *Node, name string) string {
	result, err := n.Normalize(p.Builder)
	if why, refused := errors.AsType[*refusal.Error](err); refused {
		if why.Cause == refusal.Unsatisfiable {
			return name + " = never\n"
		}
		return fmt.Sprintf("%s = refused(%q)\n", name, why)
	}
	return normal.Print(result.Root, name)
}
