package validate

import (
	"slices"
	"strings"
	"unicode/utf8"

	"logitgate/internal/observe/redact"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// checkKeywords applies each keyword of s to v. After a wrong type or a wrong constant, the rest would only be noise.
func (j *judge) checkKeywords(v *jsonvalue.Value, s *schema.Schema) {
	switch {
	case s.Types == 0:
		j.fail(v, "no value is allowed here")
		return
	case !j.hasType(v, s):
		j.fail(v, "expected %s, found %s", typeNames(s.Types), kindName(v.Kind))
		return
	case !j.inEnum(v, s):
		j.fail(v, "expected %s", enumValues(s.Enum))
		return
	case v.Kind == jsonvalue.Number && s.Numbers != nil:
		j.checkNumber(v, s.Numbers)
	case v.Kind == jsonvalue.String && s.Strings != nil:
		j.checkString(v, s.Strings)
	case v.Kind == jsonvalue.Array && s.Arrays != nil:
		j.checkArray(v, s.Arrays)
	case v.Kind == jsonvalue.Object && s.Objects != nil:
		j.checkObject(v, s)
	}
	j.checkApplicators(v, s)
	j.checkUnevaluated(v, s)
}

var typeOfKind = [...]schema.Types{
	jsonvalue.Null: schema.Null, jsonvalue.False: schema.Boolean, jsonvalue.True: schema.Boolean, jsonvalue.Number: schema.Number,
	jsonvalue.String: schema.String, jsonvalue.Array: schema.Array, jsonvalue.Object: schema.Object,
}

func (j *judge) hasType(v *jsonvalue.Value, s *schema.Schema) bool {
	if v.Kind != jsonvalue.Number || s.Types&schema.Integer == 0 {
		return s.Types&typeOfKind[v.Kind] != 0
	}
	return j.number(v).IsInteger() && (!s.BareIntegers || !strings.ContainsAny(v.Text, ".eE"))
}

func (j *judge) number(v *jsonvalue.Value) decimal.Decimal {
	j.spend(len(v.Text) / bytesPerStep)
	n, _ := decimal.Parse(v.Text) // Parse has checked it
	return n
}

func (j *judge) inEnum(v *jsonvalue.Value, s *schema.Schema) bool {
	return s.Enum == nil || j.nodes[s.Serial()].enum[j.canonical(v)]
}

// canonical returns the form of appendCanonical, and counts the work.
func (j *judge) canonical(v *jsonvalue.Value) string {
	if j.stuck != nil {
		return ""
	}
	text := appendCanonical(nil, v)
	j.spend(1 + max(len(text), len(v.Text))/4)
	return string(text)
}

// appendCanonical appends a form that equal values share, and no others.
func appendCanonical(dst []byte, v *jsonvalue.Value) []byte {
	switch v.Kind {
	case jsonvalue.Number:
		if n, err := decimal.Parse(v.Text); err == nil {
			return append(dst, n.String()...)
		}
	case jsonvalue.Array:
		dst = append(dst, '[')
		for _, item := range v.Items {
			dst = append(appendCanonical(dst, item), ',')
		}
		return append(dst, ']')
	case jsonvalue.Object:
		dst = append(dst, '{')
		byName := func(a, b jsonvalue.Member) int { return strings.Compare(a.Name, b.Name) }
		for _, member := range slices.SortedFunc(slices.Values(v.Members), byName) {
			dst = appendCanonical(jsonvalue.AppendQuoted(dst, member.Name), member.Value)
		}
		return append(dst, '}')
	}
	return jsonvalue.AppendCompact(dst, v)
}

func (j *judge) checkNumber(v *jsonvalue.Value, k *schema.Numbers) {
	n := j.number(v)
	switch {
	case k.Min != nil && k.ExclusiveMin && n.Cmp(*k.Min) <= 0:
		j.fail(v, "must be more than %s", k.Min)
	case k.Min != nil && n.Cmp(*k.Min) < 0:
		j.fail(v, "must be at least %s", k.Min)
	case k.Max != nil && k.ExclusiveMax && n.Cmp(*k.Max) >= 0:
		j.fail(v, "must be less than %s", k.Max)
	case k.Max != nil && n.Cmp(*k.Max) > 0:
		j.fail(v, "must be at most %s", k.Max)
	}
	step := k.MultipleOf
	if step == nil {
		return
	}
	// Division takes time by the digits that it has to spell out.
	digits := max(n.Point(), step.Point()) + step.Scale()
	if j.spend(max(0, digits)) && !n.IsMultipleOf(*step) {
		j.fail(v, "must be a multiple of %s", step)
	}
}

func (j *judge) checkString(v *jsonvalue.Value, k *schema.Strings) {
	j.spend(len(v.Text) / bytesPerStep)
	j.checkCount(v, utf8.RuneCountInString(v.Text), k.MinLength, k.MaxLength, "characters")
	if k.Pattern != "" && !j.done() && !j.matches(k.Pattern, v.Text) {
		j.fail(v, "must match the pattern %s", k.Pattern)
	}
	if k.Format != "" && !j.done() && j.spend(16+len(v.Text)) && !j.hasFormat(v, k.Format) {
		j.fail(v, "must have the format %s%s", redact.Safe(k.Format), redact.Safe(formatExamples[k.Format]))
	}
}

func (j *judge) checkCount(v *jsonvalue.Value, count, least, most int, what redact.Safe) {
	if count < least {
		j.fail(v, "too few %s: found %d, and the least allowed is %d", what, count, least)
	} else if count > most {
		j.fail(v, "too many %s: found %d, and the most allowed is %d", what, count, most)
	}
}

// itemSchema returns the schema for the item at index i, or nil.
func itemSchema(k *schema.Arrays, i int) *schema.Schema {
	if i < len(k.PrefixItems) {
		return k.PrefixItems[i]
	}
	return k.Items
}

func (j *judge) checkArray(v *jsonvalue.Value, k *schema.Arrays) {
	j.checkCount(v, len(v.Items), k.MinItems, k.MaxItems, "items")
	contained, seen := 0, map[string]int{}
	for i, item := range v.Items {
		if j.done() || !j.spend(1) {
			return
		}
		j.check(item, itemSchema(k, i))
		if k.Contains != nil && j.passes(item, k.Contains) {
			contained++
		}
		if k.UniqueItems {
			text := j.canonical(item)
			if earlier, repeated := seen[text]; repeated {
				j.fail(item, "repeats item %d, and items must be unique", earlier)
			} else {
				seen[text] = i
			}
		}
	}
	j.checkCount(v, contained, k.MinContains, k.MaxContains, `items that fit the schema under "contains"`)
}

// declared returns the schemas that properties and patternProperties give a key.
func (j *judge) declared(s *schema.Schema, key string) (schemas []*schema.Schema) {
	j.spend(1 + len(key)/bytesPerStep)
	if property := j.nodes[s.Serial()].properties[key]; property != nil {
		schemas = append(schemas, property)
	}
	for _, property := range s.Objects.PatternProperties {
		if j.matches(property.Name, key) {
			schemas = append(schemas, property.Schema)
		}
		if j.stuck != nil {
			break
		}
	}
	return schemas
}

// has reports whether an object has a key. Models write small objects, so it searches.
func (j *judge) has(v *jsonvalue.Value, key string) bool {
	return j.spend(1+len(v.Members)/bytesPerStep+len(key)/bytesPerStep) && v.Get(key) != nil
}

func (j *judge) checkObject(v *jsonvalue.Value, s *schema.Schema) {
	k := s.Objects
	for _, key := range k.Required {
		if !j.has(v, key) {
			j.fail(v, "the required key %q is missing", redact.Safe(key))
		}
		if j.done() {
			return
		}
	}
	for _, member := range v.Members {
		if j.done() {
			return
		}
		j.checkMember(member, s)
	}
	j.checkCount(v, len(v.Members), k.MinProperties, k.MaxProperties, "keys")
	for _, dependency := range k.DependentRequired {
		if j.has(v, dependency.Name) {
			for _, key := range dependency.Required {
				if !j.has(v, key) {
					j.fail(v, "the key %q is missing, which %q requires", redact.Safe(key), redact.Safe(dependency.Name))
				}
			}
		}
	}
	for _, dependent := range k.DependentSchemas {
		if j.has(v, dependent.Name) {
			j.check(v, dependent.Schema)
		}
	}
}

func (j *judge) checkMember(member jsonvalue.Member, s *schema.Schema) {
	if names := s.Objects.PropertyNames; names != nil {
		if f := j.firstFinding(jsonvalue.NewString(member.Name), names); f != nil {
			j.fail(member.Value, "this key's name is not allowed: "+f.format, f.args...)
		}
	}
	schemas := j.declared(s, member.Name)
	for _, sub := range schemas {
		j.check(member.Value, sub)
	}
	switch {
	case schemas != nil:
	case isFalse(s.Objects.Additional):
		j.failKey(member.Value, shape{{Schema: s}})
	default:
		j.check(member.Value, s.Objects.Additional)
	}
}

func (j *judge) failKey(member *jsonvalue.Value, in shape) {
	j.fail(member, "this key is not allowed%s", keyNames(in))
}

// isFalse reports whether there is a schema, and it allows nothing.
func isFalse(s *schema.Schema) bool { return s != nil && s.Types == 0 }
