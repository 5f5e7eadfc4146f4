package pattern

import (
	"slices"
	"strings"
	"unicode"

	"logitgate/grammar/internal/regex/regular"
)

//go:generate node tables.js

// derivedProperties are the binary properties that are unions of Go's tables.
var derivedProperties = map[string][]*unicode.RangeTable{
	"Alphabetic": {unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.Other_Lowercase, unicode.Other_Uppercase},
	"Cased":      {unicode.LC, unicode.Other_Lowercase, unicode.Other_Uppercase},
	"Lowercase":  {unicode.Ll, unicode.Other_Lowercase},
	"Uppercase":  {unicode.Lu, unicode.Other_Uppercase},
	"Math":       {unicode.Sm, unicode.Other_Math},
}

var propertyAliases = map[string]string{
	"Alpha": "Alphabetic", "Lower": "Lowercase", "Upper": "Uppercase", "space": "White_Space",
	"AHex": "ASCII_Hex_Digit", "Hex": "Hex_Digit", "Ideo": "Ideographic", "RI": "Regional_Indicator",
}

// property reads the braces after \p or \P. An unknown name is refused, since Annex B would read it as plain letters,
// which its author cannot have meant.
func (p *parser) property(negated bool, from int) ([]regular.Range, error) {
	name, _, closed := strings.Cut(p.source[p.pos:], "}")
	if !closed || !p.take("{") {
		return nil, p.malformed("invalid escape", from)
	}
	p.pos += len(name)
	ranges := propertyRanges(name[1:])
	if ranges == nil {
		return nil, p.unsupported("Unicode property", from)
	}
	p.ranges += len(ranges)
	if p.ranges > maxRanges {
		return nil, p.tooLarge("ranges in Unicode properties", maxRanges, from)
	}
	if negated {
		return regular.Complement(ranges), nil
	}
	return ranges, nil
}

// propertyRanges returns the characters with a property, or nil if it is unknown.
func propertyRanges(name string) []regular.Range {
	switch key, value, _ := strings.Cut(name, "="); key {
	case "General_Category", "gc":
		return rangesOf(category(value))
	case "Script", "sc":
		return rangesOf(unicode.Scripts[value])
	}
	if long, found := propertyAliases[name]; found {
		name = long
	}
	switch name {
	case "Any":
		return pairs(0, unicode.MaxRune)
	case "ASCII":
		return pairs(0, unicode.MaxASCII)
	case "Assigned":
		return regular.Complement(rangesOf(unicode.Cn))
	}
	if bounds, found := emojiProperties[name]; found {
		return pairs(bounds...)
	}
	return slices.Concat(rangesOf(category(name), unicode.Properties[name]), rangesOf(derivedProperties[name]...))
}

func category(name string) *unicode.RangeTable {
	if short, found := unicode.CategoryAliases[name]; found {
		name = short
	}
	return unicode.Categories[name]
}

// rangesOf lists the characters of the tables that are not nil.
func rangesOf(tables ...*unicode.RangeTable) []regular.Range {
	var ranges []regular.Range
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			ranges = append(ranges, regular.Range{Lo: lo, Hi: hi})
			return
		}
		for c := lo; c <= hi; c += stride {
			ranges = append(ranges, regular.Range{Lo: c, Hi: c})
		}
	}
	for _, table := range tables {
		if table == nil {
			continue
		}
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return ranges
}
