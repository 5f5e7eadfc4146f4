package lark

import (
	"slices"

	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/internal/spec/refusal"
)

// A definition is a rule or terminal as it is written. One that %declare made has no Body.
type definition struct {
	ebnf.Rule
	attributes ebnf.Attributes // not yet applied to Body
	stop       string          // the text of its stop attribute, if that is a string
	parameters []string        // of a template
	parametric bool
	imported   string // its name in a library
}

// isGeneric reports whether the definition becomes a rule only for each way in which it is used.
func (d *definition) isGeneric() bool { return d.parametric || len(d.parameters) > 0 }

// definition reads a rule or a terminal.
func (p *parser) definition() *definition {
	p.Span("?!") // these shape Lark's parse tree, not its language
	at := p.At
	name := p.name()
	d := &definition{Rule: ebnf.Rule{Name: name, At: at, Terminal: isTerminal(name)}}
	d.parametric = p.take("::_")
	if p.take("[") {
		p.attributes(d)
	}
	if p.take("{") {
		p.parameters(d)
	}
	d.Priority = p.priority(name)
	if p.Take("::=") {
		p.Fail(at, refusal.Malformed, `"::=" belongs to GBNF; a Lark rule has a colon`)
	}
	if d.Terminal && d.isGeneric() {
		p.Fail(at, refusal.Malformed, "a terminal cannot have parameters")
	}
	p.Expect(":")
	p.parametric = d.parametric
	d.Body = p.choice()
	p.parametric = false
	return d
}

// attributes reads what follows the bracket after a rule's name.
func (p *parser) attributes(d *definition) {
	for more := true; more; more = p.take(",") {
		at := p.At
		name := p.name()
		if name != "suffix" && name != "stop" {
			p.Attribute(at, name, &d.attributes)
			continue
		}
		if d.attributes.Suffix != nil {
			p.Fail(at, refusal.Malformed, "a rule takes one stop or suffix")
		}
		p.expect("=")
		end := p.atom()
		if end.Op == ebnf.Literal && end.Text == "" {
			continue // it stands for the stop token, which follows every output
		}
		d.attributes.Suffix = end
		if name == "stop" {
			p.Note(at, "a mask cannot hide text, so what stop matches stays in the output")
		}
		if name == "stop" && end.Op == ebnf.Literal {
			d.stop = end.Text
		}
	}
	p.expect("]")
}

// parameters reads what follows the brace after a template's name.
func (p *parser) parameters(d *definition) {
	for more := true; more; more = p.take(",") {
		at := p.At
		name := p.name()
		if slices.Contains(d.parameters, name) {
			p.Fail(at, refusal.Malformed, "the template has two parameters named %s", name)
		} else if len(d.parameters) == maxParameters {
			p.Fail(at, refusal.TooLarge, "the template has more than %d parameters", maxParameters)
		}
		d.parameters = append(d.parameters, name)
	}
	p.expect("}")
}

// define adds a definition. To import the same terminal again changes nothing.
func (p *parser) define(d *definition) {
	p.meter.Spend(definitionWork)
	earlier := p.named[d.Name]
	switch {
	case earlier == nil:
		p.definitions = append(p.definitions, d)
		p.named[d.Name] = d
	case d.imported == "" || d.imported != earlier.imported:
		p.Redefined(d.Rule, earlier.At)
	}
}

// change applies %override or %extend. Imports hold wherever they stand, so this waits until all is read.
func (p *parser) change(c change) {
	old := p.named[c.Name]
	switch {
	case old == nil:
		p.Fail(c.At, refusal.Malformed, "%s is not defined, so it cannot be overridden or extended", c.Name)
	case !c.extends:
		*old = *c.definition
	case old.Body == nil:
		p.Fail(c.At, refusal.Malformed, "%s is only declared, so it cannot be extended", c.Name)
	case !slices.Equal(old.parameters, c.parameters) || old.parametric != c.parametric:
		p.Fail(c.At, refusal.Malformed, "an extension of %s must have the same parameters", c.Name)
	case c.attributes != ebnf.Attributes{}:
		p.Fail(c.At, refusal.Malformed, "an extension of %s cannot have attributes", c.Name)
	case old.Body.Op == ebnf.Choice:
		old.Body.Parts = append(old.Body.Parts, c.Body)
	default:
		old.Body = p.Join(ebnf.Choice, c.At, []*ebnf.Node{old.Body, c.Body})
	}
}

// A change replaces a definition, or gives it more alternatives.
type change struct {
	*definition
	extends bool
}

// declare reads the names after %declare.
func (p *parser) declare() {
	for more := true; more; more = p.Rest() != "" && !p.Sees("\n") {
		at := p.At
		p.define(&definition{Rule: ebnf.Rule{Name: p.name(), At: at}})
		p.skip()
	}
}
