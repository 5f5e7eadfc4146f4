package normal

import (
	"cmp"
	"slices"

	"logitgate/grammar/internal/regex/format"
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// negative returns the values that s rejects: those that fail at least one of its keywords.
func (n *normalizer) negative(s *schema.Schema) *shapes {
	outer := n.enter(s)
	not := func(sub *schema.Schema) *shapes { return n.shapesOf(n.not(sub)) }
	parts := []*shapes{n.notOwnKeywords(s), not(s.Ref)}
	if s.Enum != nil {
		parts = append(parts, n.notEnum(s.Enum))
	}
	for _, part := range s.AllOf {
		parts = append(parts, not(part))
	}
	if s.Not != nil {
		parts = append(parts, n.shapesOf(n.of(s.Not)))
	}
	if s.AnyOf != nil {
		parts = append(parts, n.noneOf(&n.everything, s.AnyOf))
	}
	if s.OneOf != nil {
		parts = append(parts, n.noneOf(&n.everything, s.OneOf), n.twoOf(s.OneOf))
	}
	if s.If != nil {
		failsThen := n.intersect(n.shapesOf(n.of(s.If)), not(s.Then))
		failsElse := n.intersect(not(s.If), not(s.Else))
		parts = append(parts, failsThen, failsElse)
	}
	if s.Objects != nil {
		for _, dependent := range s.Objects.DependentSchemas {
			parts = append(parts, n.intersect(n.having(dependent.Name), not(dependent.Schema)))
		}
	}
	// A schema that fails evaluates nothing. Without annotations, "every array" can absorb the other arrays.
	all := withoutAnnotations(n.union(parts...))
	if slices.Contains(all.arrays, n.everything.arrays[0]) {
		all.arrays = n.everything.arrays
	}
	all.objects = n.mergeNeeds(all.objects)
	n.leave(outer)
	return all
}

// twoOf returns the values that are in more than one branch.
func (n *normalizer) twoOf(branches []*schema.Schema) *shapes {
	var parts []*shapes
	for i, branch := range branches {
		for _, earlier := range branches[:i] {
			a, b := n.shapesOf(n.of(earlier)), n.shapesOf(n.of(branch))
			if a.partial || !n.disjointShapes(a, b, maxProofDepth) {
				parts = append(parts, n.intersect(a, b))
			}
		}
	}
	return n.union(parts...)
}

// notOwnKeywords is the negation of ownKeywords: the values of other types, and those that fail a keyword of their type.
func (n *normalizer) notOwnKeywords(s *schema.Schema) *shapes {
	all := n.everything
	all.constants &^= constantsOf(s.Types)
	if s.Types&schema.String != 0 {
		all.texts, all.partial = n.notText(s.Strings)
	}
	if s.Types&(schema.Number|schema.Integer) != 0 {
		all.numbers = notNumbers(s.Numbers)
	}
	if s.Types&schema.Integer != 0 {
		all.numbers = append(all.numbers, &number.Set{NotMultipleOf: []decimal.Decimal{one}})
		all.partial = all.partial || s.BareIntegers // that leaves out 1.0
	}
	if all.partial {
		n.narrowedAt = cmp.Or(n.narrowedAt, s)
	}
	if s.Types&schema.Array != 0 {
		all.arrays = n.notArray(s.Arrays)
	}
	if s.Types&schema.Object != 0 {
		all.objects = n.notObject(s.Objects)
	}
	return &all
}

// notText returns the strings that fail a keyword. partial says that it has left some out: of a format that is
// generated only in part, it takes just the strings that every validator rejects.
func (n *normalizer) notText(k *schema.Strings) (texts []*text, partial bool) {
	if k == nil {
		return nil, false
	}
	add := func(expr *regular.Expr, least, most int) {
		texts = append(texts, &text{expr: expr, min: least, max: most, at: n.at})
	}
	if k.MinLength > 0 {
		add(n.store.Anything(), 0, k.MinLength-1)
	}
	if k.MaxLength != Unbounded {
		add(n.store.Anything(), k.MaxLength+1, Unbounded)
	}
	if k.Pattern != "" {
		add(n.store.Not(n.pattern(k.Pattern, false)), 0, Unbounded)
	}
	if k.Format != "" {
		f := format.Lookup(n.store, k.Format)
		add(n.store.Not(f.Superset), 0, Unbounded)
		partial = !isGeneratedWhole(f)
	}
	return texts, partial
}

// notNumbers returns the numbers that fail a keyword.
func notNumbers(k *schema.Numbers) (sets []*number.Set) {
	if k == nil {
		return nil
	}
	if k.Min != nil {
		sets = append(sets, &number.Set{Max: bound(k.Min, !k.ExclusiveMin)})
	}
	if k.Max != nil {
		sets = append(sets, &number.Set{Min: bound(k.Max, !k.ExclusiveMax)})
	}
	if k.MultipleOf != nil {
		sets = append(sets, &number.Set{NotMultipleOf: []decimal.Decimal{*k.MultipleOf}})
	}
	return sets
}

// notArray returns the arrays that fail a keyword.
func (n *normalizer) notArray(k *schema.Arrays) (arrays []*array) {
	if k == nil {
		return nil
	}
	// add adds the arrays of some lengths, and returns them to be narrowed further.
	add := func(least, most int) *array {
		a := &array{rest: n.anything, min: least, max: most}
		arrays = append(arrays, a)
		return a
	}
	if k.MinItems > 0 {
		add(0, k.MinItems-1)
	}
	if k.MaxItems != Unbounded {
		add(k.MaxItems+1, Unbounded)
	}
	for i, item := range k.PrefixItems {
		if bad := n.not(item); bad != n.nothing {
			n.work.Spend(i)
			failsAtIndex := add(i+1, Unbounded)
			failsAtIndex.prefix = append(slices.Repeat([]*node{n.anything}, i), bad)
		}
	}
	if bad := n.not(k.Items); bad != n.nothing {
		from := len(k.PrefixItems)
		hasBadItem := add(from+1, Unbounded)
		hasBadItem.counts = []count{{yes: bad, no: n.of(k.Items), from: from, min: 1, max: Unbounded}}
	}
	if k.Contains != nil && k.MinContains > 0 {
		tooFew := add(0, Unbounded)
		tooFew.counts = []count{{yes: n.of(k.Contains), no: n.not(k.Contains), max: k.MinContains - 1}}
	}
	if k.Contains != nil && k.MaxContains != Unbounded {
		tooMany := add(0, Unbounded)
		tooMany.counts = []count{{yes: n.of(k.Contains), no: n.not(k.Contains), min: k.MaxContains + 1, max: Unbounded}}
	}
	// The arrays that fail these two cannot be described. A superset stands in, and is refused if it survives.
	if k.UniqueItems {
		superset := add(2, Unbounded)
		superset.refusal = n.cannotNegate("uniqueItems")
		superset.repeats = true
	}
	if n.of(k.Unevaluated) != n.anything {
		superset := add(1, Unbounded)
		superset.refusal = n.cannotNegate("unevaluatedItems")
	}
	return arrays
}

// notObject returns the objects that fail a keyword.
func (n *normalizer) notObject(k *schema.Objects) (objects []*object) {
	if k == nil {
		return nil
	}
	add := func(least, most int) *object {
		o := &object{names: n.anything, min: least, max: most}
		objects = append(objects, o)
		return o
	}
	if k.MinProperties > 0 {
		add(0, k.MinProperties-1)
	}
	if k.MaxProperties != Unbounded {
		add(k.MaxProperties+1, Unbounded)
	}
	if n.of(k.Unevaluated) != n.anything {
		superset := add(1, Unbounded) // as in notArray
		superset.refusal = n.cannotNegate("unevaluatedProperties")
	}
	for _, dependency := range k.DependentRequired {
		hasKey := n.having(dependency.Name).objects
		lacksDependent := n.meeting(&need{absent: dependency.Required})
		objects = append(objects, n.intersectObjects(hasKey, lacksDependent)...)
	}
	return append(objects, n.meeting(n.someKeyFails(k))...)
}

// someKeyFails returns the need that a required key is absent, or that some key has a bad name or value.
func (n *normalizer) someKeyFails(k *schema.Objects) *need {
	n.work.Spend(len(k.Properties))
	fails := &need{absent: k.Required}
	for _, p := range k.Properties {
		if bad := n.not(p.Schema); bad != n.nothing {
			fails.present = append(fails.present, prop{name: p.Name, value: bad})
		}
	}
	var patterns []*regular.Expr
	for _, p := range k.PatternProperties {
		keys := n.pattern(p.Name, true)
		patterns = append(patterns, keys)
		if bad := n.not(p.Schema); bad != n.nothing {
			fails.rules = append(fails.rules, needRule{rule: rule{pattern: keys, value: bad}})
		}
	}
	if bad := n.not(k.Additional); bad != n.nothing {
		fails.rules = append(fails.rules, needRule{rule{unless: patterns, value: bad}, k.Properties})
	}
	if bad := n.not(k.PropertyNames); bad != n.nothing {
		fails.badNames = []*node{bad}
	}
	return fails
}

func (n *normalizer) cannotNegate(keyword string) *refusal.Error {
	return n.errorAt(n.at, keyword, refusal.Unsupported,
		"%s cannot be negated, which not, if or an overlapping oneOf needs here", keyword)
}

// meeting returns the objects that meet the need. A need about one key is said directly, where
// intersection can see it and drop contradictions early.
func (n *normalizer) meeting(d *need) []*object {
	o := n.anyObject()
	o.only = d
	onlyNamedKeys := len(d.rules)+len(d.badNames) == 0
	absent, present := len(d.absent), len(d.present)
	switch {
	case onlyNamedKeys && absent == 0 && present == 0:
		return nil
	case onlyNamedKeys && absent == 1 && present == 0:
		o.props = []prop{{name: d.absent[0], value: n.nothing}}
	case onlyNamedKeys && absent == 0 && present == 1:
		o.props = []prop{{name: d.present[0].name, value: d.present[0].value, required: true}}
	case onlyNamedKeys && absent == 1 && present == 1 && d.absent[0] == d.present[0].name:
		o.props = []prop{{name: d.present[0].name, value: d.present[0].value}}
	default:
		o.needs = []*need{d}
	}
	return []*object{&o}
}

// mergeNeeds joins the alternatives of a union that are nothing but needs into one.
func (n *normalizer) mergeNeeds(objects []*object) []*object {
	if slices.Contains(objects, n.everything.objects[0]) {
		return n.everything.objects
	}
	var others []*object
	either := &need{}
	for _, o := range objects {
		if o.only == nil {
			others = append(others, o)
			continue
		}
		n.work.Spend(len(o.only.absent) + len(o.only.present))
		either.absent = append(either.absent, o.only.absent...)
		either.present = append(either.present, o.only.present...)
		either.rules = append(either.rules, o.only.rules...)
		either.badNames = append(either.badNames, o.only.badNames...)
	}
	either.absent = distinct(either.absent)
	return append(others, n.meeting(either)...)
}
