package tools

import (
	"regexp"
	"strings"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/internal/spec/toolformat"
)

// A pattern is a text of a format in which placeholders stand for what varies, as in "functions.{name}:{index}".

const (
	blanksPlaceholder = "{blanks}"
	indexPlaceholder  = "{index}"
	idPlaceholder     = "{id}"

	defaultID = `[A-Za-z0-9_.:-]{1,64}`
)

// placeholder finds those that the model fills in. A tool's name is known when the grammar is built.
var placeholder = regexp.MustCompile(`\{(blanks|index|id)\}`)

// fillings are bounded, so that a model cannot stall in one. The blanks have room for a line of indented JSON.
var fillings = map[string]*node{
	blanksPlaceholder: structural.MustRegex(`[ \t\r\n]{0,12}`),
	indexPlaceholder:  structural.MustRegex(`[0-9]{1,6}`),
}

// fixedStart returns what every text of a pattern starts with, if it is taken with the name as it stands.
func fixedStart(pattern string) string {
	if at := placeholder.FindStringIndex(pattern); at != nil {
		return pattern[:at[0]]
	}
	return pattern
}

// cutAtName cuts a pattern in three. The middle is the fixed text that holds the first name.
func cutAtName(pattern string) (before, middle, after string) {
	head, _, _ := strings.Cut(pattern, toolformat.NamePlaceholder)
	if earlier := placeholder.FindAllStringIndex(head, -1); earlier != nil {
		before = head[:earlier[len(earlier)-1][1]]
	}
	middle = fixedStart(pattern[len(before):])
	return before, middle, pattern[len(before)+len(middle):]
}

func named(pattern, name string) string {
	return strings.ReplaceAll(pattern, toolformat.NamePlaceholder, name)
}

// parts returns the nodes that match a pattern, one after another.
func (p *plan) parts(pattern string) []*node {
	var parts []*node
	for pattern != "" {
		piece := fixedStart(pattern)
		part := constant(piece)
		if piece == "" {
			piece = placeholder.FindString(pattern)
			part = fillings[piece]
		}
		if part == nil {
			part = p.id
		}
		parts = append(parts, part)
		pattern = pattern[len(piece):]
	}
	return parts
}

// anyOf returns a node that matches any one of the patterns. With none, it matches the empty text.
func (p *plan) anyOf(patterns []string) *node {
	if len(patterns) == 0 {
		return constant("")
	}
	choices := make([]*node, len(patterns))
	for i, pattern := range patterns {
		choices[i] = sequence(p.parts(pattern)...)
	}
	return or(choices...)
}
