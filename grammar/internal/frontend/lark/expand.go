package lark

import (
	"fmt"
	"slices"
	"strings"

	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/internal/spec/refusal"
)

// This file turns definitions into plain rules. A template becomes one rule for each list of arguments that it is
// used with, and a parametric rule one for each value that it can reach.

// A call is what a reference passes to the rule that it names.
type call struct {
	arguments []*ebnf.Node
	update    update
}

// A guard is the %if of an alternative.
type guard struct {
	holds condition
	bytes int // of its text, which bound the work of testing it
}

// An instance is a definition with its parameters bound.
type instance struct {
	*definition
	name      string
	arguments []*ebnf.Node
	value     uint64
}

// An expander holds the instances that have been asked for.
type expander struct {
	*parser
	nothing *ebnf.Node // stands for each alternative whose guard fails
	queue   []instance
	names   map[string]string // of the instances, by what tells them apart
	used    map[*definition]bool
}

// expand defines all rules, and expands the ignored text.
func (p *parser) expand() {
	e := expander{parser: p, names: map[string]string{}, used: map[*definition]bool{}}
	e.nothing = p.Join(ebnf.Choice, 0, nil)
	for _, d := range p.definitions {
		if d.Body != nil && !d.isGeneric() {
			e.queue = append(e.queue, instance{definition: d, name: d.Name})
		}
	}
	for i, part := range p.ignored.Parts {
		p.ignored.Parts[i] = e.node(part, &instance{definition: &definition{}})
	}
	for i := 0; i < len(e.queue) && !p.Failed(); i++ {
		e.write(e.queue[i])
	}
	for _, d := range p.definitions {
		if d.isGeneric() && !e.used[d] {
			p.Note(d.At, d.Name+" is never used")
		}
	}
}

// write defines the rule for an instance.
func (e *expander) write(in instance) {
	attributes := in.attributes
	if attributes.Suffix != nil {
		attributes.Suffix = e.node(attributes.Suffix, &in)
	}
	rule := in.Rule
	rule.Name = in.name
	rule.Instance = in.isGeneric()
	rule.Body = e.Apply(rule.At, attributes, e.node(in.Body, &in))
	e.Define(rule)
}

// node returns n as it stands in an instance. A plain definition has only one, so its nodes are changed in place.
func (e *expander) node(n *ebnf.Node, in *instance) *ebnf.Node {
	if g, found := e.guards[n]; found {
		e.meter.Spend(1 + g.bytes/64)
		if !g.holds(in.value) {
			return e.nothing
		}
		return e.node(n.Parts[0], in)
	}
	if n.Op == ebnf.Reference {
		return e.reference(n, in)
	}
	if in.isGeneric() {
		n = e.Copy(n)
	}
	for i, part := range n.Parts {
		n.Parts[i] = e.node(part, in)
	}
	switch n.Op {
	case ebnf.Sequence:
		e.joinStops(n.Parts)
	case ebnf.Choice:
		n.Parts = slices.DeleteFunc(n.Parts, func(part *ebnf.Node) bool { return part == e.nothing })
	}
	return n
}

// joinStops takes a rule's stop text off a string that repeats it right after the rule. Such a string is there to put
// back what stop hides, and we hide nothing.
func (e *expander) joinStops(parts []*ebnf.Node) {
	for i := 1; i < len(parts); i++ {
		before, after := parts[i-1], parts[i]
		if before.Op != ebnf.Reference || after.Op != ebnf.Literal {
			continue
		}
		if d := e.named[before.Text]; d != nil && d.stop != "" && after.Text == d.stop {
			parts[i] = e.Join(ebnf.Sequence, after.At, nil)
		} else if d != nil {
			after.Text = strings.TrimPrefix(after.Text, d.stop)
		}
	}
}

// reference returns what a name stands for in an instance.
func (e *expander) reference(n *ebnf.Node, in *instance) *ebnf.Node {
	c, isCall := e.calls[n]
	n = e.bound(n, in)
	if n.Op != ebnf.Reference {
		if isCall {
			e.Fail(n.At, refusal.Malformed, "this argument is used as a template, and is none")
		}
		return n
	}
	d := e.named[n.Text]
	switch {
	case d == nil && isCall:
		e.Fail(n.At, refusal.Malformed, "%s is not defined", n.Text)
	case d == nil: // an instance, or a name that the checker will miss
	case d.Body == nil:
		e.Refuse(n.At, "use of "+d.Name+", which is only declared: no post-lexer runs, so give it a pattern")
	case len(c.arguments) != len(d.parameters):
		e.Fail(n.At, refusal.Malformed, "%s takes %d arguments, not %d", d.Name, len(d.parameters), len(c.arguments))
	case d.parametric && c.update == nil:
		e.Fail(n.At, refusal.Malformed, "%s needs a value, as in %[1]s::0", d.Name)
	case !d.parametric && c.update != nil:
		e.Fail(n.At, refusal.Malformed, "%s takes no value: it is not defined as %[1]s::_", d.Name)
	case isCall:
		n.Text = e.instanceOf(d, c, in)
	}
	return n
}

// bound returns the argument that a name stands for, or else the name, as a node that the caller may change.
func (e *expander) bound(name *ebnf.Node, in *instance) *ebnf.Node {
	if i := slices.Index(in.parameters, name.Text); i >= 0 {
		return e.Copy(in.arguments[i])
	}
	if in.isGeneric() {
		return e.Copy(name)
	}
	return name
}

// argument is node for an argument, which may also be the bare name of a template.
func (e *expander) argument(n *ebnf.Node, in *instance) *ebnf.Node {
	if _, isCall := e.calls[n]; n.Op == ebnf.Reference && !isCall {
		return e.bound(n, in)
	}
	return e.node(n, in)
}

// instanceOf returns the name of the rule for a call, and queues that rule if it is new.
func (e *expander) instanceOf(d *definition, c call, caller *instance) string {
	in := instance{definition: d}
	if c.update != nil {
		in.value = c.update(caller.value)
	}
	key := fmt.Appendf(nil, "%s %d", d.Name, in.value)
	for _, written := range c.arguments {
		argument := e.argument(written, caller)
		in.arguments = append(in.arguments, argument)
		key = fmt.Appendf(key, " %d %q %v", argument.Op, argument.Text, argument.Ranges)
	}
	e.meter.Spend(4 + len(key)/8)
	if name, found := e.names[string(key)]; found {
		return name
	}
	if len(e.names) == maxInstances {
		e.Fail(d.At, refusal.TooLarge, "with %s, the templates and parametric rules are used in more than %d ways",
			d.Name, maxInstances)
	}
	in.name = fmt.Sprintf("%s{%d}", d.Name, len(e.names)+1)
	e.names[string(key)] = in.name
	e.used[d] = true
	e.queue = append(e.queue, in)
	return in.name
}
