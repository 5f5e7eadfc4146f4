package structural

import (
	"errors"
	"slices"
	"strings"

	"logitgate/grammar/internal/frontend/gbnf"
	"logitgate/grammar/internal/frontend/lark"
	"logitgate/grammar/internal/frontend/simple"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// check refuses what is wrong with a node whatever the vocabulary.
func (r *Reader) check(n *Node) {
	switch {
	case r.err != nil:
	case n.Type == JSONSchema:
		r.checkSchema(n)
	case n.Type == CustomInput:
		r.Word(n.At.At("style"), StyleNames()...)
		if n.Content.source == nil {
			r.Fail(refusal.Malformed, n.Content.At, "expected a regex or a grammar")
		}
	case n.Type == Repeat && (n.Min < 0 || n.Max != -1 && n.Max < n.Min):
		r.Fail(refusal.Malformed, n.At, "a repeat needs 0 <= min <= max, or a max of -1")
	case n.Type == Tag && len(n.End) == 0:
		r.Fail(refusal.Malformed, n.At.At("end"), "a tag needs an end, which may be the empty string")
	case n.Type == Regex:
		r.embed(n, n.At.At("pattern"))
	case n.Type == grammar:
		r.Word(n.At.At("syntax"), "ebnf", "lark")
		r.embed(n, n.At.At("grammar"))
	case n.Type == triggeredTags:
		r.checkTriggers(n.At, n.triggers)
		for _, tag := range n.Elements {
			if tag.Begin.isToken || !slices.ContainsFunc(n.triggers, tag.startsWith) {
				r.Fail(refusal.Malformed, tag.At, "the tag's begin must be a string that starts with a trigger")
			}
		}
	case n.Type == dispatch:
		r.checkTriggers(n.At, n.ruleTriggers())
	}
}

func (n *Node) startsWith(trigger Marker) bool { return strings.HasPrefix(n.Begin.Text, trigger.Text) }

func (n *Node) ruleTriggers() []Marker {
	var triggers []Marker
	for _, rule := range n.rules {
		triggers = append(triggers, rule.trigger)
	}
	return triggers
}

// checkTriggers refuses a trigger that could never fire, because another one is complete before it is.
func (r *Reader) checkTriggers(at *jsonvalue.Value, triggers []Marker) {
	r.nodes += len(triggers)
	for i, long := range triggers {
		for j, short := range triggers {
			unfinished := long.Text[:len(long.Text)-1]
			if i != j && (long == short || strings.Contains(unfinished, short.Text)) {
				r.Fail(refusal.Malformed, at, "the trigger %q always fires before %q", short.Text, long.Text)
				return
			}
		}
	}
}

func (r *Reader) checkSchema(n *Node) {
	r.Word(n.At.At("style"), StyleNames()...)
	if order := r.Word(n.At.At("order"), OrderNames...); n.AnyOrder && order != "any" {
		r.Fail(refusal.Malformed, n.At.At("order"), "this contradicts any_order")
	}
	if slices.ContainsFunc(n.Excludes, func(m Marker) bool { return strings.Contains(m.Text, `\`) }) {
		r.Fail(refusal.Unsupported, n.At.At("excludes"),
			"JSON strings are searched after unescaping, so an exclusion cannot hold a backslash")
	}
	if n.maxBlanks != nil && *n.maxBlanks > 0 && *n.maxBlanks < flexibleBlanks {
		r.Note(n.At.At("max_whitespace_cnt").Pointer(), "JSON gets one space after each comma and colon, and no other blanks")
	}
}

// Embedded reads a string as a node that matches it, in the syntax "regex", "lark" or "ebnf".
func (r *Reader) Embedded(text *jsonvalue.Value, syntax string) *Node {
	n := &Node{Type: grammar, At: text, Text: r.String(text), syntax: syntax}
	if syntax == Regex {
		n.Type = Regex
	}
	r.embed(n, text)
	return n
}

// MustRegex returns a node for a pattern that is known to be well-formed.
func MustRegex(pattern string) *Node {
	var r Reader
	n := r.Embedded(jsonvalue.NewString(pattern), Regex)
	if r.err != nil {
		panic(r.err)
	}
	return n
}

// embed has another front end read the text of a regex or a grammar.
func (r *Reader) embed(n *Node, at *jsonvalue.Value) {
	if r.err != nil {
		return
	}
	parse := gbnf.Parse
	if n.Type == Regex {
		parse = simple.ParseRegex
	} else if n.syntax == "lark" {
		parse = lark.Parse
	}
	source, err := parse(n.Text, r.meter)
	if err != nil {
		r.err = inside(at, err)
		return
	}
	for _, note := range source.Notes() {
		r.Note(at.Pointer(), note.Message)
	}
	n.source = source
}

// inside moves the error of an embedded grammar to that grammar's place in the tag.
func inside(at *jsonvalue.Value, err error) *refusal.Error {
	moved := refusal.New(refusal.Malformed, placeOf(at), "%v", err)
	if why, ok := errors.AsType[*refusal.Error](err); ok {
		moved.Cause = why.Cause
	}
	return moved
}
