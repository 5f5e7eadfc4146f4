package normal

import (
	"errors"
	"slices"
	"strings"

	"logitgate/grammar/internal/regex/format"
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

var one = decimal.FromInt(1)

// positive returns the values that s accepts. With annotate, an unevaluated keyword further out is
// listening, so each alternative must know exactly which keys and items it has evaluated.
func (n *normalizer) positive(s *schema.Schema, annotate bool) *shapes {
	outer := n.enter(s)
	annotate = annotate || hasUnevaluated(s)
	all := n.ownKeywords(s)
	if s.Enum != nil {
		all = n.intersect(all, n.enum(s.Enum))
	}
	if s.Ref != nil {
		all = n.intersect(all, n.inPlace(s.Ref, annotate))
	}
	for _, part := range s.AllOf {
		all = n.intersect(all, n.inPlace(part, annotate))
	}
	if s.Not != nil {
		all = n.intersect(all, n.shapesOf(n.not(s.Not)))
	}
	if s.AnyOf != nil {
		context := all
		all = n.anyOf(context, s.AnyOf, annotate)
		if !n.Open && !annotate && s.CombinesBranches() {
			all = n.union(all, n.combinations(context, s.AnyOf))
		}
	}
	if s.OneOf != nil {
		all = n.oneOf(all, s.OneOf, annotate)
	}
	if s.If != nil && (s.Then != nil || s.Else != nil || annotate) {
		all = n.union(
			n.intersect(n.intersect(all, n.condition(s.If, annotate)), n.inPlace(s.Then, annotate)),
			n.intersect(n.intersect(all, n.shapesOf(n.not(s.If))), n.inPlace(s.Else, annotate)))
	}
	if s.Objects != nil {
		for _, dependent := range s.Objects.DependentSchemas {
			all = n.dependentSchema(all, dependent, annotate)
		}
	}
	if hasUnevaluated(s) {
		all = n.unevaluated(all, s)
	}
	n.leave(outer)
	return all
}

// inPlace returns the shapes of a subschema that applies to the same value as its parent.
func (n *normalizer) inPlace(s *schema.Schema, annotate bool) *shapes {
	if annotate && s != nil {
		return n.positive(s, true)
	}
	return n.shapesOf(n.of(s))
}

func (n *normalizer) ownKeywords(s *schema.Schema) *shapes {
	own := &shapes{constants: constantsOf(s.Types)}
	if s.Types&schema.String != 0 {
		own.texts = n.everything.texts
		if s.Strings != nil {
			own.texts = []*text{n.textOf(s.Strings)}
		}
	}
	if s.Types&(schema.Number|schema.Integer) != 0 {
		own.numbers = n.numbersOf(s)
	}
	if s.Types&schema.Array != 0 {
		own.arrays = n.everything.arrays
		if s.Arrays != nil {
			own.arrays = []*array{n.arrayOf(s.Arrays)}
		}
	}
	if s.Types&schema.Object != 0 {
		own.objects = n.ownObjects(s)
	}
	return own
}

func constantsOf(types schema.Types) (c constants) {
	if types&schema.Null != 0 {
		c |= hasNull
	}
	if types&schema.Boolean != 0 {
		c |= hasFalse | hasTrue
	}
	return c
}

func (n *normalizer) textOf(k *schema.Strings) *text {
	t := &text{expr: n.pattern(k.Pattern, false), min: k.MinLength, max: k.MaxLength, at: n.at}
	t.terse = k.Pattern != "" || k.Format != ""
	if k.Format != "" {
		if f := format.Lookup(n.store, k.Format); f.Exact == f.Superset && f.MaxLength == Unbounded {
			t.expr = n.store.And(t.expr, f.Exact)
		} else {
			t.formats = []format.Format{f}
		}
	}
	return t
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (n *normalizer) pattern(source string, ofKeys bool) *regular.Expr {
	if source == "" {
		return n.store.Anything()
	}
	n.work.Spend(4 * len(source))
	expr, err := pattern.Search(n.store, source)
	if err == nil {
		return expr
	}
	keyword, cause := "pattern", refusal.Malformed
	if ofKeys {
		keyword = "patternProperties/" + pointerEscapes.Replace(source)
	}
	if why, ok := errors.AsType[*refusal.Error](err); ok {
		cause = why.Cause
	}
	panic(n.errorAt(n.at, keyword, cause, "%v", err))
}

func (n *normalizer) numbersOf(s *schema.Schema) []*number.Set {
	integers := s.Types&schema.Number == 0
	if !integers && s.Numbers == nil {
		return n.everything.numbers
	}
	var set number.Set
	if k := s.Numbers; k != nil {
		set = number.Set{Min: bound(k.Min, k.ExclusiveMin), Max: bound(k.Max, k.ExclusiveMax), MultipleOf: k.MultipleOf}
	}
	if integers {
		set = set.Intersect(number.Set{MultipleOf: &one, Bare: true})
	}
	if set.IsEmpty() {
		return nil
	}
	return []*number.Set{&set}
}

func bound(value *decimal.Decimal, exclusive bool) *number.Bound {
	if value == nil {
		return nil
	}
	return &number.Bound{Value: *value, Exclusive: exclusive}
}

func (n *normalizer) arrayOf(k *schema.Arrays) *array {
	a := &array{rest: n.of(k.Items), min: k.MinItems, max: k.MaxItems, evaluated: len(k.PrefixItems)}
	a.tuple = len(k.PrefixItems) > 0 && !n.testing
	for _, item := range k.PrefixItems {
		a.prefix = append(a.prefix, n.of(item))
	}
	if k.Items != nil {
		a.evaluated = Unbounded
	}
	if k.Contains != nil {
		a.evaluatedBy = []*schema.Schema{k.Contains}
		if k.MinContains > 0 || k.MaxContains != Unbounded {
			a.counts = []count{{yes: n.asTest(k.Contains), no: n.not(k.Contains), min: k.MinContains, max: k.MaxContains}}
		}
	}
	if k.UniqueItems {
		a.unique = n.at
	}
	return a
}

func (n *normalizer) objectOf(k *schema.Objects) *object {
	o := &object{
		props: make([]prop, 0, len(k.Properties)), names: n.of(k.PropertyNames),
		min: k.MinProperties, max: k.MaxProperties, annotated: true, evaluatedAll: k.Additional != nil,
		declares: len(k.Properties)+len(k.PatternProperties) > 0 && !n.testing, describesNames: k.PropertyNames != nil,
	}
	for _, p := range k.PatternProperties {
		keys := n.pattern(p.Name, true)
		o.rules = append(o.rules, rule{pattern: keys, value: n.of(p.Schema)})
		o.evaluatedKeys = append(o.evaluatedKeys, keys)
	}
	byPattern := object{rules: o.rules}
	for _, p := range k.Properties {
		value := n.and(n.of(p.Schema), n.propOf(&byPattern, p.Name).value)
		o.props = append(o.props, prop{name: p.Name, value: value, declared: true, evaluated: true})
	}
	if additional := n.of(k.Additional); additional != n.anything {
		o.rules = append(o.rules, rule{unless: o.evaluatedKeys, value: additional})
	}
	var undeclared []string
	for _, name := range k.Required {
		if i := o.find(name); i >= 0 {
			o.props[i].required = true
		} else {
			undeclared = append(undeclared, name)
		}
	}
	n.name(o, undeclared, true)
	for _, dependency := range k.DependentRequired {
		for _, name := range dependency.Required {
			o.needs = append(o.needs, &need{absent: []string{dependency.Name}, present: []prop{{name: name, value: n.anything}}})
		}
	}
	return o
}

// name gives o, which nothing else refers to yet, a prop for each of the keys that it does not name.
func (n *normalizer) name(o *object, names []string, required bool) {
	var added []prop
	for _, name := range distinct(names) {
		if o.find(name) < 0 {
			p := n.propOf(o, name)
			p.required = required
			added = append(added, p)
		}
	}
	if added != nil {
		o.props = slices.Concat(o.props, added)
		o.index = nil
	}
}
