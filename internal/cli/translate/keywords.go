package translate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

// A keyword is one without subschemas, as draft 2020-12 spells it.
type keyword struct {
	name      string
	value     *jsonvalue.Value
	at        *jsonvalue.Value // in the source, for listing a change
	appliesTo schema.Types
}

func countKeyword(name string, n int, at *jsonvalue.Value) keyword {
	return keyword{name, jsonvalue.NewInteger(n), at, schema.AnyType}
}

// keywordsOf returns those that are in effect in s. Numbers keep their text.
func keywordsOf(s *schema.Schema) (all []keyword) {
	source := s.Source()
	add := func(name string, types schema.Types, inEffect bool) {
		if inEffect {
			all = append(all, keyword{name, source.Get(name), source.Get(name), types})
		}
	}
	addCounts := func(suffix string, types schema.Types, least, most int) {
		if least > 0 {
			all = append(all, keyword{"min" + suffix, jsonvalue.NewInteger(least), source.Get("min" + suffix), types})
		}
		if most < schema.Unbounded {
			all = append(all, keyword{"max" + suffix, jsonvalue.NewInteger(most), source.Get("max" + suffix), types})
		}
	}
	if x := s.Numbers; x != nil {
		for _, side := range [][2]string{{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}} {
			closed, open := source.Get(side[0]), source.Get(side[1])
			if closed != nil && open != nil && open.Kind == jsonvalue.True { // draft 4
				all = append(all, keyword{side[1], closed, open, schema.Number})
				continue
			}
			add(side[0], schema.Number, closed != nil)
			add(side[1], schema.Number, open != nil && open.Kind == jsonvalue.Number)
		}
		add("multipleOf", schema.Number, x.MultipleOf != nil)
	}
	if x := s.Strings; x != nil {
		add("format", schema.String, x.Format != "")
		add("pattern", schema.String, x.Pattern != "")
		addCounts("Length", schema.String, x.MinLength, x.MaxLength)
	}
	if x := s.Arrays; x != nil {
		addCounts("Items", schema.Array, x.MinItems, x.MaxItems)
		add("uniqueItems", schema.Array, x.UniqueItems)
	}
	if x := s.Objects; x != nil {
		addCounts("Properties", schema.Object, x.MinProperties, x.MaxProperties)
	}
	return all
}

// addKeywords gives n the keywords of the parts that bear on its types.
func (b *builder) addKeywords(n *node, parts schemafile.Parts) {
	var all []keyword
	for _, part := range parts {
		all = append(all, keywordsOf(part)...)
		format := part.Source().Get("format")
		isStandard := part.Strings != nil && part.Strings.Format != ""
		if n.types&schema.String != 0 && format != nil && !isStandard {
			n.hint("format", format) // the model may know it
		}
	}
	// Where only one rule can apply to a string, the one that says most comes first.
	precedence := map[string]int{"format": -2, "pattern": -1}
	slices.SortStableFunc(all, func(x, y keyword) int { return precedence[x.name] - precedence[y.name] })
	for _, k := range all {
		if schemafile.Intersect(k.appliesTo, n.types) != 0 && b.spend(k.at, weight(k.value)) {
			b.addKeyword(n, k)
		}
	}
}

// addKeyword gives n a keyword, or as much of it as the dialect holds.
func (b *builder) addKeyword(n *node, k keyword) {
	drop := func(what string) {
		b.list(k.at, Widens, "dropped", "%s cannot hold %s", b.target, what)
		n.hint(k.name, k.value)
	}
	held := jsonvalue.NewObjectOf(n.keywords)
	earlier := held.Get(k.name)
	isBound := strings.HasPrefix(k.name, "min") || strings.HasPrefix(k.name, "max") || strings.HasPrefix(k.name, "exclusive")
	switch {
	case strings.HasPrefix(k.name, "exclusive") && !b.supports(k.name) && b.supports("minimum"):
		if n.types&schema.Number != 0 {
			drop(k.name + ", so the bound itself is now allowed")
		}
		b.addKeyword(n, inclusive(k, n.types))
	case k.name == "format" && !slices.Contains(b.formats, k.value.Text):
		drop("the format " + k.value.Text)
	case k.name != "format" && !b.supports(k.name):
		drop(k.name)
	case k.name == "pattern" && !isPlainPattern(k.value.Text):
		drop("a pattern with lookaround, a backreference or a word boundary")
	case k.name == "minItems" && b.maxMinItems > 0 && compare(k.value, jsonvalue.NewInteger(b.maxMinItems)) > 0:
		drop("minItems above " + strconv.Itoa(b.maxMinItems))
		b.addKeyword(n, countKeyword(k.name, b.maxMinItems, k.at))
	case earlier != nil && jsonvalue.Equal(earlier, k.value):
	case earlier != nil && !isBound:
		drop("a second " + k.name + " on one value")
	case b.oneStringRule && k.appliesTo == schema.String && (held.Get("format") != nil || held.Get("pattern") != nil):
		drop(k.name + " beside a format or a pattern")
	case earlier == nil || isTighter(k, earlier):
		held.Set(k.name, k.value)
		n.keywords = held.Members
	}
}

// isTighter reports whether a bound allows less than another value of the same keyword.
func isTighter(k keyword, other *jsonvalue.Value) bool {
	if isLowerBound(k.name) {
		return compare(k.value, other) > 0
	}
	return compare(k.value, other) < 0
}

func isLowerBound(name string) bool {
	return strings.HasPrefix(name, "min") || name == "exclusiveMinimum"
}

func compare(a, b *jsonvalue.Value) int { return decimalOf(a).Cmp(decimalOf(b)) }

func decimalOf(v *jsonvalue.Value) decimal.Decimal {
	d, _ := decimal.Parse(v.Text) // the parser has read it
	return d
}

// inclusive returns the inclusive bound nearest to an exclusive one. For integers it means the same.
func inclusive(k keyword, types schema.Types) keyword {
	one, bound := decimal.FromInt(1), decimalOf(k.value)
	if isLowerBound(k.name) {
		k.name = "minimum"
		bound = bound.Floor(one).Add(one)
	} else {
		k.name = "maximum"
		bound = bound.Ceil(one).Add(one.Neg())
	}
	if types&schema.Number == 0 {
		k.value = jsonvalue.NewNumber(bound.String())
	}
	return k
}

// patternPieces matches a class, an escape or the opening of a lookaround.
var patternPieces = regexp.MustCompile(`(?s)\[(?:\\.|[^\]\\])*\]|\\.|\(\?<?[=!]`)

// isPlainPattern reports whether a pattern keeps to what the providers' regular expressions share.
func isPlainPattern(pattern string) bool {
	return !slices.ContainsFunc(patternPieces.FindAllString(pattern, -1), func(piece string) bool {
		return piece[0] == '(' || piece[0] == '\\' && strings.ContainsAny(piece[1:], "123456789kbB")
	})
}
