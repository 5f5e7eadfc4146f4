package normal

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"logitgate/grammar/internal/regex/number"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
)

// maxInline is the longest text of a value that is written where it is used, and not under a name of its own.
const maxInline = 80

// Print writes root as a list of definitions for people to read. The first has the given name, and the values inside
// it are name.1, name.2 and so on. Each is written once, so the text is linear in the size of the graph.
//
//	json =
//	  | null
//	  | object
//	      "id": integer(>= 1)
//	      "tags"?: json.1
//
// A question mark follows a key that is not required. "any" is every JSON value, and "never" is none.
func Print(root *Value, name string) string {
	p := printer{prefix: name, references: map[*Value]string{root: name}, pending: []*Value{root}}
	for i := 0; i < len(p.pending); i++ {
		p.define(p.pending[i])
	}
	return p.out.String()
}

type printer struct {
	out        strings.Builder
	prefix     string
	references map[*Value]string // what stands for a value where it is used: its name, or its whole text
	pending    []*Value          // the values that have a name, in order
}

func (p *printer) linef(format string, args ...any) { fmt.Fprintf(&p.out, format+"\n", args...) }

// inline returns the text of a value that is short enough to need no name, or else "".
func inline(v *Value) string {
	switch {
	case v.isAny:
		return "any"
	case v.IsEmpty():
		return "never"
	case v.hasContainers():
		return ""
	}
	if text := strings.Join(describeScalars(v), " | "); len(text) <= maxInline {
		return text
	}
	return ""
}

func (p *printer) reference(v *Value) string {
	if p.references[v] == "" {
		p.references[v] = inline(v)
	}
	if p.references[v] == "" {
		p.references[v] = fmt.Sprintf("%s.%d", p.prefix, len(p.pending))
		p.pending = append(p.pending, v)
	}
	return p.references[v]
}

func (p *printer) define(v *Value) {
	if text := inline(v); text != "" {
		p.linef("%s = %s", p.references[v], text)
		return
	}
	p.linef("%s =", p.references[v])
	for _, scalar := range describeScalars(v) {
		p.linef("  | %s", scalar)
	}
	for _, a := range v.Arrays {
		p.array(a)
	}
	for _, o := range v.Objects {
		p.object(o)
	}
}

func (p *printer) array(a *Array) {
	traits := describeBounds("length", a.min, a.max)
	if a.Unique {
		traits = append(traits, "unique")
	}
	for i, c := range a.counts {
		traits = append(traits, describeBounds(fmt.Sprint("count ", i+1), c.min, c.max)...)
	}
	p.linef("  | %s", withTraits("array", traits))
	for i, options := range a.items {
		indexes := strconv.Itoa(i)
		if i == len(a.items)-1 && a.max > len(a.items) {
			indexes += "..."
		}
		p.linef("      [%s]: %s", indexes, p.options(options, "adds to count"))
	}
}

func (p *printer) object(o *Object) {
	traits := describeBounds("keys", o.min, o.max)
	hasOthers := len(o.Keys) > o.ordered || len(o.Regions) > 0
	switch {
	case o.ordered > 0 && hasOthers && !o.loose:
		traits = append(traits, fmt.Sprintf("first %d in order and before the rest", o.ordered))
	case o.ordered > 1:
		traits = append(traits, fmt.Sprintf("first %d in order", o.ordered))
	}
	if o.needs != 0 {
		traits = append(traits, "must meet need "+describeBits(o.needs))
	}
	p.linef("  | %s", withTraits("object", traits))
	for _, key := range o.Keys {
		name := quote(key.Spelled)
		values := p.options(key.Options, "meets need")
		if !key.required {
			name += "?"
			if key.absentMeets != 0 {
				values += " | absent [meets need " + describeBits(key.absentMeets) + "]"
			}
		}
		p.linef("      %s: %s", name, values)
	}
	for _, r := range o.Regions {
		p.linef("      other %s: %s", describeText(r.Keys), p.options(r.Options, "meets need"))
	}
}

// options writes the ways to fill a key or an item. The verb says what the bits of Meets stand for.
func (p *printer) options(options []Option, verb string) string {
	if len(options) == 0 {
		return "never"
	}
	texts := make([]string, len(options))
	for i, option := range options {
		text := p.reference(option.Value)
		if option.Meets != 0 {
			if strings.Contains(text, " | ") {
				text = "(" + text + ")"
			}
			text += " [" + verb + " " + describeBits(option.Meets) + "]"
		}
		texts[i] = text
	}
	return strings.Join(texts, " | ")
}

func describeScalars(v *Value) []string {
	var texts []string
	for _, literal := range v.Literals {
		texts = append(texts, quote(literal))
	}
	for _, t := range v.Texts {
		texts = append(texts, describeText(t))
	}
	for _, set := range v.Numbers {
		if set.Values == nil {
			texts = append(texts, describeNumbers(set))
		}
		for _, listed := range set.Values {
			texts = append(texts, listed.String())
		}
	}
	return texts
}

// quote respells a JSON string as Go would, because JSON leaves alone some characters that a terminal acts on.
func quote(literal string) string {
	if literal[0] != '"' {
		return literal
	}
	return strconv.Quote(jsonvalue.MustParse(literal).Text)
}

func describeText(t Text) string {
	traits := describeBounds("length", t.Min, t.Max)
	if pattern := t.Expr.String(); pattern != ".*" {
		traits = append(traits, "matches "+pattern)
	}
	return withTraits("string", traits)
}

func describeNumbers(set number.Set) string {
	var traits []string
	addBound := func(relation string, b *number.Bound) {
		if b == nil {
			return
		}
		if !b.Exclusive {
			relation += "="
		}
		traits = append(traits, relation+" "+b.Value.String())
	}
	addEach := func(label string, numbers []decimal.Decimal) {
		for _, d := range numbers {
			traits = append(traits, label+" "+d.String())
		}
	}
	addBound(">", set.Min)
	addBound("<", set.Max)
	if step := set.MultipleOf; step != nil && (!set.Bare || step.Cmp(one) != 0) {
		traits = append(traits, "multiple of "+step.String())
	}
	addEach("no multiple of", set.NotMultipleOf)
	addEach("not", set.Except)
	if set.Bare {
		return withTraits("integer", traits)
	}
	return withTraits("number", traits)
}

// describeBounds returns one trait, or none if the bounds leave out nothing.
func describeBounds(what string, least, most int) []string {
	switch {
	case least == 0 && most == Unbounded:
		return nil
	case most == Unbounded:
		return []string{fmt.Sprintf("%s >= %d", what, least)}
	case least == most:
		return []string{fmt.Sprintf("%s = %d", what, least)}
	}
	return []string{fmt.Sprintf("%s %d to %d", what, least, most)}
}

// describeBits lists the bits that are set, counted from 1.
func describeBits(set uint64) string {
	var numbers []string
	for ; set != 0; set &= set - 1 {
		numbers = append(numbers, strconv.Itoa(1+bits.TrailingZeros64(set)))
	}
	return strings.Join(numbers, " and ")
}

func withTraits(kind string, traits []string) string {
	if len(traits) == 0 {
		return kind
	}
	return kind + "(" + strings.Join(traits, ", ") + ")"
}
