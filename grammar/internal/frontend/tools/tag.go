package tools

import (
	"fmt"
	"slices"
	"strings"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/refusal"
	"logitgate/vocab"
)

type node = structural.Node

// Print returns the structural tag that a tools spec stands for with a vocabulary. A tag sees no prompt and counts
// no tokens, so in it the output opens its own reasoning, which has no budget.
func (d *Detector) Print(text string, v *vocab.Vocabulary) (string, error) {
	q, err := d.parse(text, nil)
	if err != nil {
		return "", err
	}
	p, err := q.plan(v)
	if err != nil {
		return "", err
	}
	p.style = structural.StyleForEngines(p.style)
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
	style   string  // of the arguments
	id      *node   // matches the id of a call
	reasons bool    // the model may reason
	open    bool    // the options say that objects are open
}

func (q *request) plan(v *vocab.Vocabulary) (*plan, error) {
	p := &plan{request: q, format: q.format, reasons: q.reasoning}
	if p.format == nil {
		var err error
		p.format, err = q.detector.detect(v.ChatTemplate())
		if err != nil {
			return nil, err
		}
	}
	p.style = p.format.style
	p.id = structural.MustRegex(p.format.id)
	markers := p.format.reasoning
	refuse := func(pointer, message string) (*plan, error) {
		return nil, refusal.New(refusal.Unsupported, refusal.At(pointer), "%s", message)
	}
	switch {
	case !q.reasoningSet:
		// One format can serve models that reason and models that do not. Those that do know the marker.
		_, isToken := v.Added(markers.end)
		p.reasons = markers.inline || markers.end != "" && (isToken || strings.Contains(v.ChatTemplate(), markers.end))
	case q.reasoning && markers.end == "":
		return refuse("/reasoning", "the format has no markers for reasoning")
	case q.reasoningTokens > 0 && markers.inline:
		return refuse("/reasoning/max_tokens", "the format's reasoning is a message of its own, which cannot have a budget")
	}
	return p, nil
}

// output returns the whole of what the model writes.
func (p *plan) output(withReasoning bool) *node {
	f := p.format
	var opening []*node
	if f.opening != nil {
		opening = []*node{optional(p.anyOf(f.opening))}
	}
	switch {
	case !withReasoning:
		return sequence(append(opening, p.body())...)
	case f.reasoning.inline: // it is a message like the others, so the first of them may be it
		reasoning := enclosed(f.reasoning.span, &node{Type: structural.AnyText, Excludes: f.triggers})
		return sequence(append(opening, optional(reasoning), p.body())...)
	}
	start := strings.TrimLeft(f.reasoning.begin, blanks)
	reasoning := enclosed(span{start, f.reasoning.end}, &node{Type: structural.AnyText})
	if lead := strings.TrimSuffix(f.reasoning.begin, start); lead != "" {
		reasoning = sequence(optional(constant(lead)), reasoning)
	}
	return sequence(optional(sequence(reasoning, afterReasoning)), p.output(false))
}

const blanks = " \t\r\n"

var afterReasoning = structural.MustRegex(`[ \t\r\n]*`)

// body returns what follows the reasoning: calls, or the answer.
func (p *plan) body() *node {
	f := p.format
	if p.choice == "required" {
		return p.calls()
	}
	text := p.text()
	answer := p.answer(f.textBegin, text)
	if p.response != nil {
		answer = p.answer(f.jsonBegin, &node{Type: structural.JSONSchema, Style: structural.JSONStyle, Schema: p.response})
	}
	switch {
	case len(p.tools) == 0:
		return answer
	case p.response != nil || f.callsFirst:
		return or(p.calls(), answer)
	case f.textBegin == nil && f.answerEnd == nil: // plain text needs no marker, so it can also lead up to calls
		return sequence(text, optional(p.calls()))
	case f.textBegin == nil:
		return sequence(text, optional(or(p.calls(), p.anyOf(f.answerEnd))))
	case f.preamble.end != "":
		return or(sequence(optional(enclosed(f.preamble, text)), p.calls()), answer)
	}
	return or(p.calls(), answer)
}

// text returns free text, which cannot be taken for a call.
func (p *plan) text() *node {
	f := p.format
	text := &node{Type: structural.AnyText, Excludes: f.triggers}
	if markers := f.reasoning; markers.end != "" && !markers.inline {
		// Reasoning comes first or not at all.
		text.Excludes = slices.Concat(f.triggers, []structural.Marker{{Text: strings.Trim(markers.begin, blanks)}, {Text: markers.end}})
	}
	if !f.callsFirst || len(p.tools) == 0 {
		return text
	}
	banned := blanks
	for _, start := range f.callStarts() {
		banned += string([]rune(start)[:1])
	}
	var class strings.Builder
	for _, char := range banned {
		fmt.Fprintf(&class, `\x{%x}`, char)
	}
	return sequence(fillings[blanksPlaceholder], optional(sequence(structural.MustRegex("[^"+class.String()+"]"), text)))
}

// answer returns content after any one of begins, if there are some, and before the format's end of an answer.
func (p *plan) answer(begins []string, content *node) *node {
	parts := []*node{content}
	if begins != nil {
		parts = []*node{p.anyOf(begins), content}
	}
	if p.format.answerEnd != nil {
		parts = append(parts, optional(p.anyOf(p.format.answerEnd)))
	}
	return sequence(parts...)
}

// calls returns one call or more, with what surrounds them.
func (p *plan) calls() *node {
	f, list := p.format, p.call()
	call := enclosed(span{}, list) // a tag is lowered once, however often it is used
	switch {
	case !f.isParallel() || p.maxCalls == 1:
	case p.maxCalls == 0 && len(f.separator) == 1 && !placeholder.MatchString(f.separator[0]):
		// This says the same as the next case, and prints the tools only once.
		list = &node{Type: structural.TagsWithSeparator, Text: f.separator[0], AtLeastOne: true, Elements: []*node{call}}
	default: // with no cap, Max is -1
		list = sequence(call, &node{Type: structural.Repeat, Max: p.maxCalls - 1, Content: sequence(p.anyOf(f.separator), call)})
	}
	return sequence(p.anyOf(f.callsBegin), list, p.anyOf(f.callsEnd))
}

// call returns one call of any tool. The tools share what comes before their names and after their arguments.
func (p *plan) call() *node {
	arguments := make([]*node, len(p.tools))
	for i, t := range p.tools {
		arguments[i] = p.arguments(t)
	}
	var leads []string
	tags := map[string][]*node{} // by what leads up to them
	for _, begin := range p.format.callBegin {
		lead, middle, rest := cutAtName(begin)
		if tags[lead] == nil {
			leads = append(leads, lead)
		}
		for i, t := range p.tools {
			content := sequence(append(p.parts(named(rest, t.name)), arguments[i])...)
			tags[lead] = append(tags[lead], enclosed(span{begin: named(middle, t.name)}, content))
		}
	}
	choices := make([]*node, len(leads))
	for i, lead := range leads {
		choices[i] = sequence(append(p.parts(lead), or(tags[lead]...))...)
	}
	return sequence(or(choices...), p.anyOf(p.format.callEnd))
}

func (p *plan) arguments(t tool) *node {
	if t.input != nil {
		return &node{Type: structural.CustomInput, Style: p.style, Content: t.input}
	}
	n := &node{Type: structural.JSONSchema, Schema: t.parameters, Style: p.style}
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

func enclosed(s span, content *node) *node {
	return &node{
		Type: structural.Tag, Content: content,
		Begin: structural.Marker{Text: s.begin}, End: []structural.Marker{{Text: s.end}},
	}
}

// sequence leaves out the elements that are empty, so that the printed tag is no longer than it has to be.
func sequence(elements ...*node) *node {
	elements = slices.DeleteFunc(elements, func(n *node) bool { return n.Type == structural.ConstString && n.Text == "" })
	switch len(elements) {
	case 0:
		return constant("")
	case 1:
		return elements[0]
	}
	return &node{Type: structural.Sequence, Elements: elements}
}

func or(elements ...*node) *node {
	if len(elements) == 1 {
		return elements[0]
	}
	return &node{Type: structural.Or, Elements: elements}
}

func constant(text string) *node   { return &node{Type: structural.ConstString, Text: text} }
func optional(content *node) *node { return &node{Type: structural.Optional, Content: content} }
