package normal

import (
	"errors"
	"slices"

	"logitgate/grammar/internal/regex/format"
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

var one = decimal.FromInt(1)

// positive returns the values that s accepts: the intersection of what each of its keywords accepts.
//
// annotate is set when an unevaluated keyword further out applies to the same value. Each alternative must then know
// exactly which keys and items it has evaluated (unevaluated.go).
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
		all = n.ifThenElse(all, s, annotate)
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
		return n.positive(s, true) // the shapes that a node keeps may have inexact annotations
	}
	return n.shapesOf(n.of(s))
}

// ownKeywords returns the values that s accepts if its enum and its in-place applicators are left aside.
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

func (n *normalizer) textOf(keywords *schema.Strings) *text {
	t := &text{expr: n.pattern(keywords.Pattern, false), min: keywords.MinLength, max: keywords.MaxLength, at: n.at}
	t.terse = keywords.Pattern != "" || keywords.Format != ""
	if keywords.Format == "" {
		return t
	}
	f := format.Lookup(n.store, keywords.Format)
	if isGeneratedWhole(f) {
		t.expr = n.store.And(t.expr, f.Exact)
	} else {
		t.formats = []format.Format{f}
	}
	return t
}

// isGeneratedWhole reports whether one expression holds exactly the strings of a format.
func isGeneratedWhole(f format.Format) bool { return f.Exact == f.Superset && f.MaxLength == Unbounded }

// pattern returns the strings in which a pattern finds a match. ofKeys says that it stands in patternProperties.
func (n *normalizer) pattern(source string, ofKeys bool) *regular.Expr {
	if source == "" {
		return n.store.Anything()
	}
	n.work.schema.Spend(4 * len(source)) // the store charges the spec, if the pattern is new
	expr, err := pattern.Search(n.store, source)
	if err == nil {
		return expr
	}
	path := []string{"pattern"}
	if ofKeys {
		path = []string{"patternProperties", source}
	}
	cause := refusal.Malformed
	if why, ok := errors.AsType[*refusal.Error](err); ok {
		cause = why.Cause
	}
	panic(refusal.New(cause, refusal.At(jsonvalue.PointerTo(n.at.Pointer(), path...)), "%v", err))
}

func (n *normalizer) numbersOf(s *schema.Schema) []*number.Set {
	onlyIntegers := s.Types&schema.Number == 0
	if !onlyIntegers && s.Numbers == nil {
		return n.everything.numbers
	}
	var set number.Set
	if keywords := s.Numbers; keywords != nil {
		set.Min = bound(keywords.Min, keywords.ExclusiveMin)
		set.Max = bound(keywords.Max, keywords.ExclusiveMax)
		set.MultipleOf = keywords.MultipleOf
	}
	if onlyIntegers {
		set = set.Intersect(number.Set{MultipleOf: &one, Bare: true})
	}
	n.work.Spend(divisionCost(&set) + longDivisions(&set))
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

func (n *normalizer) arrayOf(keywords *schema.Arrays) *array {
	a := &array{rest: n.of(keywords.Items), min: keywords.MinItems, max: keywords.MaxItems, evaluated: len(keywords.PrefixItems)}
	a.tuple = len(keywords.PrefixItems) > 0 && !n.inTest
	for _, item := range keywords.PrefixItems {
		a.prefix = append(a.prefix, n.of(item))
	}
	if keywords.Items != nil {
		a.evaluated = Unbounded
	}
	if keywords.Contains != nil {
		a.evaluatedBy = []*schema.Schema{keywords.Contains}
		if keywords.MinContains > 0 || keywords.MaxContains != Unbounded {
			a.counts = []count{{
				yes: n.asTest(keywords.Contains), no: n.not(keywords.Contains),
				min: keywords.MinContains, max: keywords.MaxContains,
			}}
		}
	}
	if keywords.UniqueItems {
		a.unique = n.at
	}
	return a
}

func (n *normalizer) objectOf(keywords *schema.Objects) *object {
	o := &object{
		props: make([]prop, 0, len(keywords.Properties)), names: n.of(keywords.PropertyNames),
		min: keywords.MinProperties, max: keywords.MaxProperties,

		annotated:      true,
		declares:       len(keywords.Properties)+len(keywords.PatternProperties) > 0 && !n.inTest,
		describesNames: keywords.PropertyNames != nil,
		evaluatedAll:   keywords.Additional != nil,
	}
	for _, p := range keywords.PatternProperties {
		keys := n.pattern(p.Name, true)
		o.rules = append(o.rules, rule{pattern: keys, value: n.of(p.Schema)})
		o.evaluatedKeys = append(o.evaluatedKeys, keys)
	}
	// A declared key must also satisfy the patterns that it matches, but not additionalProperties, which is added later.
	byPattern := object{rules: o.rules}
	for _, p := range keywords.Properties {
		value := n.and(n.of(p.Schema), n.propOf(&byPattern, p.Name).value)
		o.props = append(o.props, prop{name: p.Name, value: value, declared: true, evaluated: true})
	}
	if additional := n.of(keywords.Additional); additional != n.anything {
		o.rules = append(o.rules, rule{unless: o.evaluatedKeys, value: additional})
	}
	var undeclared []string
	for _, name := range keywords.Required {
		if i := o.find(name); i >= 0 {
			o.props[i].required = true
		} else {
			undeclared = append(undeclared, name)
		}
	}
	n.addProps(o, undeclared, true)
	for _, dependency := range keywords.DependentRequired {
		for _, name := range dependency.Required {
			// "a requires b" holds if a is absent or b is present.
			present := prop{name: name, value: n.anything}
			o.needs = append(o.needs, &need{absent: []string{dependency.Name}, present: []prop{present}})
		}
	}
	return o
}

// addProps gives o, which nothing else refers to yet, a prop for each of the keys that it does not name.
func (n *normalizer) addProps(o *object, names []string, required bool) {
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
