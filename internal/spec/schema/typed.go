package schema

import (
	"cmp"
	"slices"
	"strconv"

	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// This file reads the keywords that apply to values of one type.

func (r *reader) numbers(f *fields) *Numbers {
	n := &Numbers{MultipleOf: r.number(f.of[kMultipleOf])}
	if n.MultipleOf != nil && n.MultipleOf.Sign() <= 0 {
		r.fail(refusal.Malformed, f.of[kMultipleOf], "expected a number greater than 0")
	}
	n.Min, n.ExclusiveMin = r.bound(f, kMinimum, kExclusiveMinimum, +1)
	n.Max, n.ExclusiveMax = r.bound(f, kMaximum, kExclusiveMaximum, -1)
	return n
}

// bound returns the tighter of two bounds, and whether it is exclusive. A bound tightens in the given direction.
func (r *reader) bound(f *fields, inclusive, exclusive keyword, direction int) (*decimal.Decimal, bool) {
	closed := r.number(f.of[inclusive])
	if v := f.of[exclusive]; isBoolean(v) {
		// In draft 4, the exclusive keyword is a flag on the inclusive one.
		if closed == nil {
			r.noteWithout(f, keywords[inclusive].name, exclusive)
		}
		return closed, closed != nil && v.Kind == jsonvalue.True
	}
	open := r.number(f.of[exclusive])
	if open == nil {
		return closed, false
	}
	if closed != nil && closed.Cmp(*open)*direction > 0 {
		return closed, false
	}
	return open, true
}

func (r *reader) number(v *jsonvalue.Value) *decimal.Decimal {
	if !r.expect(v, jsonvalue.Number) {
		return nil
	}
	number, err := decimal.Parse(v.Text)
	if err != nil {
		r.fail(refusal.TooLarge, v, "%v", err)
		return nil
	}
	return &number
}

// size reads a count of characters, items or properties. Gemini's API writes these as strings of digits.
func (r *reader) size(v *jsonvalue.Value, absent int) int {
	if v == nil {
		return absent
	}
	if n, err := strconv.ParseUint(v.Text, 10, 64); err == nil {
		return int(min(n, Unbounded))
	}
	if number := r.number(v); number == nil || !number.IsInteger() || number.Sign() < 0 {
		r.fail(refusal.Malformed, v, "expected a whole number that is not negative")
		return absent
	}
	n, _ := strconv.ParseFloat(v.Text, 64) // exact below Unbounded, infinite when out of range
	return int(min(n, Unbounded))
}

func (r *reader) strings(f *fields) *Strings {
	s := Strings{MinLength: r.size(f.of[kMinLength], 0), MaxLength: r.size(f.of[kMaxLength], Unbounded)}
	if pattern := f.of[kPattern]; r.expect(pattern, jsonvalue.String) {
		s.Pattern = jsonvalue.EscapeSurrogates(pattern.Text)
	}
	if format := f.of[kFormat]; r.expect(format, jsonvalue.String) {
		if isStandardFormat(format.Text) {
			s.Format = format.Text
		} else {
			note := Note{Code: UnknownFormat, Written: format.Text}
			r.noteAs(note, format, "unknown format %.40q is an annotation, and is not enforced", format.Text)
		}
	}
	if s == (Strings{MaxLength: Unbounded}) {
		return nil
	}
	return new(s)
}

func (r *reader) arrays(f *fields) *Arrays {
	a := &Arrays{
		MinItems:    r.size(f.of[kMinItems], 0),
		MaxItems:    r.size(f.of[kMaxItems], Unbounded),
		UniqueItems: r.flag(f.of[kUniqueItems]),
		MaxContains: Unbounded,
	}
	// Before draft 2020-12, a tuple is an array under items, and its further items are under additionalItems.
	prefix, rest := f.of[kPrefixItems], f.of[kItems]
	if !rest.Is(jsonvalue.Array) {
		r.noteWithout(f, "an array as items", kAdditionalItems)
	} else if prefix == nil {
		prefix = rest
		rest = f.of[kAdditionalItems]
	}
	a.PrefixItems = r.list(prefix, f.in)
	a.Items = r.schema(rest, f.in)

	a.Contains = r.schema(f.of[kContains], f.in)
	if a.Contains == nil {
		r.noteWithout(f, "contains", kMinContains, kMaxContains)
	} else {
		a.MinContains = r.size(f.of[kMinContains], 1)
		a.MaxContains = r.size(f.of[kMaxContains], Unbounded)
		if f.in.draft < draft2020 {
			r.contains2019 = f.of[kContains]
		}
	}
	a.Unevaluated = r.schema(f.of[kUnevaluatedItems], f.in)
	if a.Unevaluated != nil {
		r.unevaluatedItems = true
	}
	return a
}

func (r *reader) objects(f *fields) *Objects {
	o := &Objects{
		Properties:        r.named(f.of[kProperties], f.in),
		PatternProperties: r.named(f.of[kPatternProperties], f.in),
		Additional:        r.schema(f.of[kAdditionalProperties], f.in),
		Required:          requiredInPlace(r.keys(f.of[kRequired]), f.of[kProperties]),
		PropertyNames:     r.schema(f.of[kPropertyNames], f.in),
		MinProperties:     r.size(f.of[kMinProperties], 0),
		MaxProperties:     r.size(f.of[kMaxProperties], Unbounded),
		DependentSchemas:  r.named(f.of[kDependentSchemas], f.in),
		Unevaluated:       r.schema(f.of[kUnevaluatedProperties], f.in),
	}
	for i, property := range o.PatternProperties {
		o.PatternProperties[i].Name = jsonvalue.EscapeSurrogates(property.Name)
	}
	// The older keyword "dependencies" holds both lists of keys and schemas.
	for _, k := range []keyword{kDependencies, kDependentRequired} {
		if !r.expect(f.of[k], jsonvalue.Object) {
			continue
		}
		for _, member := range f.of[k].Members {
			if k == kDependentRequired || member.Value.Kind == jsonvalue.Array {
				o.DependentRequired = append(o.DependentRequired, Dependency{member.Name, r.keys(member.Value)})
			} else {
				o.DependentSchemas = append(o.DependentSchemas, Named{member.Name, r.schema(member.Value, f.in)})
			}
		}
	}
	if ordering := r.keys(f.of[kPropertyOrdering]); ordering != nil {
		reorder(o.Properties, ordering)
	}
	return o
}

// reorder moves the listed properties to the front, in the list's order.
func reorder(properties []Named, ordering []string) {
	rank := make(map[string]int, len(ordering))
	for i, name := range ordering {
		rank[name] = i - len(ordering) // below the 0 of those that are not listed
	}
	slices.SortStableFunc(properties, func(a, b Named) int { return cmp.Compare(rank[a.Name], rank[b.Name]) })
}

// named reads an object of schemas.
func (r *reader) named(v *jsonvalue.Value, in *resource) []Named {
	if !r.expect(v, jsonvalue.Object) {
		return nil
	}
	named := make([]Named, len(v.Members))
	for i, member := range v.Members {
		named[i] = Named{member.Name, r.schema(member.Value, in)}
	}
	return named
}

// keys reads an array of property names, and drops repeats.
func (r *reader) keys(v *jsonvalue.Value) []string {
	if !r.expect(v, jsonvalue.Array) {
		return nil
	}
	names := make([]string, 0, len(v.Items))
	var seen map[string]bool // only for a list that is too long to search
	if len(v.Items) > jsonvalue.FewMembers {
		seen = make(map[string]bool, len(v.Items))
	}
	for _, item := range v.Items {
		if !r.expect(item, jsonvalue.String) {
			continue
		}
		if seen[item.Text] || seen == nil && slices.Contains(names, item.Text) {
			continue
		}
		names = append(names, item.Text)
		if seen != nil {
			seen[item.Text] = true
		}
	}
	return names
}
