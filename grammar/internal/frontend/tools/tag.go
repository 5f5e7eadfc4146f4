package tools

import (
	"slices"
	"strings"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/toolformat"
	"logitgate/vocab"
)

type node = structural.Node

// Print returns the structural tag that a tools spec stands for with a vocabulary. A tag sees no prompt and counts
// no tokens, so in it the output opens its own reasoning, which has no budget.
func Print(text string, v *vocab.Vocabulary) (string, error) {
	q, err := parse(text, nil)
	if err != nil {
		return "", err
	}
	p, err := q.plan(v)
	if err != nil {
		return "", err
	}
	return structural.Print(p.output(p.reasons)), nil
}

// Lower builds what follows the reasoning, and the reasoning too if Reasoning returns none.
func (q *request) Lower(b *cfg.Builder) (*cfg.Node, error) {
	p, err := q.plan(b.Vocabulary)
	if err != nil {
		return nil, err
	}
	p.open = b.Options.Open
	return structural.Lower(b, p.output(p.reasons && p.format.reasoning.inline))
}

// Reasoning returns the markers and the budget of the free reasoning that may come before the grammar.
// The end is empty if there is none.
func (q *request) Reasoning(v *vocab.Vocabulary) (start, end string, maxTokens int) {
	p, err := q.plan(v)
	if err != nil || !p.reasons || p.format.reasoning.inline { // Lower reports the error
		return "", "", 0
	}
	return p.format.reasoning.begin, p.format.reasoning.end, q.reasoningTokens
}

// A plan is a request with all that the vocabulary decides.
type plan struct {
	*request
	format  *format // the request's, or else the one that fits the chat template
	reasons bool    // the model may reason
	open    bool    // the options say that objects are open
}

func (q *request) plan(v *vocab.Vocabulary) (*plan, error) {
	p := &plan{request: q, format: q.format, reasons: q.reasoning}
	if p.format == nil {
		var err error
		p.format, err = detect(v.ChatTemplate())
		if err != nil {
			return nil, err
		}
	}
	markers := p.format.reasoning
	refuse := func(pointer, message string) (*plan, error) {
		return nil, refusal.New(refusal.Unsupported, refusal.At(pointer), "%s", message)
	}
	switch {
	case !q.reasoningSet:
		// One format can serve models that reason and models that do not. Those that do have a token for the marker.
		_, isToken := v.Added(markers.end)
		p.reasons = markers.inline || markers.end != "" && isToken
	case q.reasoning && markers.end == "":
		return refuse("/reasoning", "the format has no markers for reasoning")
	case q.reasoningTokens > 0 && markers.inline:
		return refuse("/reasoning/max_tokens", "the format's reasoning is a message of its own, which cannot have a budget")
	}
	return p, nil
}

// output returns the whole of what the model writes.
func (p *plan) output(withReasoning bool) *node {
	body, markers := p.body(), p.format.reasoning
	if !withReasoning {
		return body
	}
	thought := &node{Type: structural.AnyText}
	reasoning := enclosed(markers.span, thought)
	if markers.inline {
		thought.Excludes = p.format.triggers
	} else {
		reasoning = sequence(reasoning, &node{Type: structural.Regex, Text: `[ \t\r\n]*`})
	}
	return sequence(optional(reasoning), body)
}

// body returns what follows the reasoning: calls, or the answer.
func (p *plan) body() *node {
	f := p.format
	if p.choice == "required" {
		return p.calls()
	}
	text := &node{Type: structural.AnyText, Excludes: f.triggers}
	if markers := f.reasoning; markers.end != "" && !markers.inline {
		// Reasoning comes first or not at all.
		text.Excludes = slices.Concat(f.triggers, []structural.Marker{{Text: markers.begin}, {Text: markers.end}})
	}
	answer := after(f.textBegin, text)
	if p.response != nil {
		answer = after(f.jsonBegin, &node{Type: structural.JSONSchema, Style: structural.JSONStyle, Schema: p.response})
	}
	switch {
	case len(p.tools) == 0:
		return answer
	case answer == text: // plain text needs no marker, so it can also lead up to calls
		return sequence(text, optional(p.calls()))
	case p.response == nil && f.preamble.end != "":
		return or(sequence(optional(enclosed(f.preamble, text)), p.calls()), answer)
	}
	return or(p.calls(), answer)
}

// calls returns one call or more, with what surrounds them.
func (p *plan) calls() *node {
	f := p.format
	list := &node{Type: structural.TagsWithSeparator, Text: f.separator, AtLeastOne: true}
	// A list of tags cannot count, so under a cap it takes one call, and is repeated below.
	list.StopAfterFirst = !f.parallel || p.maxCalls > 0
	for _, t := range p.tools {
		arguments := p.arguments(t)
		for _, begin := range f.callBegin {
			named := strings.Replace(begin, toolformat.NamePlaceholder, t.name, 1)
			list.Elements = append(list.Elements, enclosed(span{named, f.callEnd}, arguments))
		}
	}
	if f.parallel && p.maxCalls > 1 {
		next := sequence(&node{Type: structural.ConstString, Text: f.separator}, list)
		list = sequence(list, &node{Type: structural.Repeat, Max: p.maxCalls - 1, Content: next})
	}
	if f.calls == (span{}) {
		return list
	}
	return enclosed(f.calls, list)
}

func (p *plan) arguments(t tool) *node {
	n := &node{Type: structural.JSONSchema, Schema: t.parameters, Style: p.format.style}
	if p.order == "any" {
		n.AnyOrder = true // which xgrammar reads too
	} else {
		n.Order = p.order
	}
	closed := !p.open
	if p.objects != "" {
		closed = p.objects == "closed"
		n.ClosedObjects = &closed
	}
	if closed && t.parameters.Root.IsFreeForm() {
		n.Schema = noArguments()
	}
	return n
}

// after returns content after any one of begins, if there are some.
func after(begins []string, content *node) *node {
	if len(begins) == 0 {
		return content
	}
	var tags []*node
	for _, begin := range begins {
		tags = append(tags, enclosed(span{begin: begin}, content))
	}
	return or(tags...)
}

func enclosed(s span, content *node) *node {
	return &node{
		Type: structural.Tag, Content: content,
		Begin: structural.Marker{Text: s.begin}, End: []structural.Marker{{Text: s.end}},
	}
}

func sequence(elements ...*node) *node { return &node{Type: structural.Sequence, Elements: elements} }
func or(elements ...*node) *node       { return &node{Type: structural.Or, Elements: elements} }
func optional(content *node) *node     { return &node{Type: structural.Optional, Content: content} }
