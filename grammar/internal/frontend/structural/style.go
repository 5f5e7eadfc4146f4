package structural

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// JSONStyle is the style of arguments that are one JSON value.
const JSONStyle = "json"

// StyleNames lists the styles of arguments, with JSONStyle first.
func StyleNames() []string {
	return append([]string{JSONStyle}, slices.Sorted(slices.Values(style.Names()))...)
}

// noParameters is the schema of the empty object.
var noParameters = sync.OnceValue(func() *schema.Document {
	document, err := schema.ParseLiterally(`{"additionalProperties": false}`)
	if err != nil {
		panic(err)
	}
	return document
})

// StyleForEngines returns the name under which a style goes in a tag that an engine's own parser will read.
func StyleForEngines(name string) string {
	if name == JSONStyle {
		return name
	}
	return cmp.Or(style.Find(name).ForEngines, name)
}

// styled lowers the objects of a node's schema in the node's style, with runs of at most maxBlanks blanks.
func (l *lowerer) styled(n *Node, options cfg.JSONOptions, maxBlanks int) *cfg.Node {
	options.Style = style.Find(n.Style)
	options.Blanks = maxBlanks
	options.Excluded = excluded(n)
	document := n.Schema.Document
	if !options.Open && document.Root.IsFreeForm() { // these styles are for a tool's parameters
		document = noParameters()
	}
	l.noteUnspellable(document.Root, options.Style)
	value := cfg.JSON(document, options, refusal.At(n.Schema.pointer))
	value.Tokens = l.markersOf(options.Style)
	if outer := options.Style.Outer; outer.Object.Close != "" || outer.Flush {
		return value
	}
	blank := l.Exprs.Class(regular.Range{Lo: '\t', Hi: '\n'}, regular.Range{Lo: ' ', Hi: ' '})
	return cfg.Sequence(value, cfg.Text(l.Exprs.Repeat(blank, 0, maxBlanks)))
}

// noteUnspellable tells of each declared parameter whose name the style has no way to write.
func (l *lowerer) noteUnspellable(parameters *schema.Schema, s *style.Style) {
	if parameters.Objects == nil {
		return
	}
	if l.keys[s] == nil {
		keys, err := pattern.Full(l.Exprs, cmp.Or(s.Outer.Keys, "[^]*"))
		if err != nil {
			panic(err) // the styles' patterns are our own
		}
		l.keys[s] = keys
	}
	for _, parameter := range parameters.Objects.Properties {
		if !l.Exprs.Matches(l.keys[s], parameter.Name) {
			l.Note("", fmt.Sprintf("the style %s cannot spell the parameter %q, so it is never written, "+
				"and a tool that requires it is never called; rename it", s.Name, parameter.Name))
		}
	}
}

// markersOf returns the marker tokens whose spellings are in a style's markup, and makes control tokens of them.
func (l *lowerer) markersOf(s *style.Style) []int32 {
	if known, ok := l.markers[s]; ok {
		return known
	}
	var tokens []int32
	for _, text := range s.Markup() {
		for text != "" {
			id, length := l.markerAt(text)
			if length > 0 && !slices.Contains(tokens, id) && !slices.Contains(l.Vocabulary.Stops(), id) {
				tokens = append(tokens, id)
			}
			text = text[max(length, 1):]
		}
	}
	l.tokenSets.Name(tokens...)
	l.markers[s] = tokens
	return tokens
}
