package structural

import (
	"errors"
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/format"
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// maxDepth bounds a chain of subschemas and references, and so stops a schema that is defined by itself.
const maxDepth = 200

func (y *styler) enter(s *schema.Schema) bool {
	if y.depth == maxDepth {
		y.refuse(refusal.TooLarge, s, "the schema is defined by itself, or nests more than %d deep", maxDepth)
	}
	if y.err != nil {
		return false
	}
	y.depth++
	return true
}

func (y *styler) leave() { y.depth-- }

func conjuncts(s *schema.Schema) []*schema.Schema {
	if s.Ref != nil {
		return append([]*schema.Schema{s.Ref}, s.AllOf...)
	}
	return s.AllOf
}

func withInteger(types schema.Types) schema.Types {
	if types&schema.Number != 0 {
		return types | schema.Integer
	}
	return types
}

var typesOfKind = map[jsonvalue.Kind]schema.Types{
	jsonvalue.Null: schema.Null, jsonvalue.False: schema.Boolean, jsonvalue.True: schema.Boolean,
	jsonvalue.Number: schema.Number | schema.Integer, jsonvalue.String: schema.String,
	jsonvalue.Array: schema.Array, jsonvalue.Object: schema.Object,
}

// typesOf returns the types that a value of s can have, and perhaps more. Number comes with Integer.
func (y *styler) typesOf(s *schema.Schema) schema.Types {
	if known, ok := y.possible[s]; ok || !y.enter(s) {
		return known
	}
	defer y.leave()
	types := withInteger(s.Types)
	if s.Enum != nil {
		var listed schema.Types
		for _, v := range s.Enum {
			listed |= typesOfKind[v.Kind]
		}
		types &= listed
	}
	for _, sub := range conjuncts(s) {
		types &= y.typesOf(sub)
	}
	for _, union := range [][]*schema.Schema{s.AnyOf, s.OneOf} {
		var some schema.Types
		for _, sub := range union {
			some |= y.typesOf(sub)
		}
		if union != nil {
			types &= some
		}
	}
	y.possible[s] = types
	return types
}

// rawString lowers the strings of a schema, written without escapes.
func (y *styler) rawString(s *schema.Schema) *cfg.Node {
	x := y.Exprs
	valid, ender := y.stringsOf(polar{s, false}), []string{y.ender}
	free := y.free(append(spellings(y.node.Excludes), y.ender), Overlaps(ender, y.ender))
	text := &cfg.Node{Op: cfg.OpText, Text: x.And(valid, free), Place: refusal.At(y.node.Schema.pointer)}
	if y.quote != "" {
		return cfg.Sequence(y.literal(y.quote), text, y.literal(y.quote))
	}
	if !y.newline || valid == x.Anything() {
		return text
	}
	// The reader of the call strips the newlines, so they must not help to meet the schema.
	newline := x.Literal("\n")
	text.Text = x.And(text.Text, x.Not(x.Concat(newline, x.Anything())), x.Not(x.Concat(x.Anything(), newline)))
	pad := cfg.Text(x.Repeat(newline, 0, 1))
	return cfg.Sequence(pad, text, pad)
}

// A polar is a schema, and whether its strings are wanted in order to be left out.
type polar struct {
	*schema.Schema
	negated bool
}

// stringsOf returns the strings of a schema. Formats are inexact, so it errs to the side that is safe.
func (y *styler) stringsOf(s polar) *regular.Expr {
	x := y.Exprs
	if known := y.texts[s]; known != nil {
		return known
	}
	if y.typesOf(s.Schema)&schema.String == 0 || !y.enter(s.Schema) {
		return x.Nothing()
	}
	defer y.leave()
	holds := func(sub *schema.Schema) *regular.Expr {
		if sub == nil {
			return x.Anything()
		}
		return y.stringsOf(polar{sub, s.negated})
	}
	fails := func(sub *schema.Schema) *regular.Expr { return x.Not(y.stringsOf(polar{sub, !s.negated})) }

	conditions := y.keywords(s)
	for _, sub := range conjuncts(s.Schema) {
		conditions = append(conditions, holds(sub))
	}
	if s.AnyOf != nil {
		var some []*regular.Expr
		for _, sub := range s.AnyOf {
			some = append(some, holds(sub))
		}
		conditions = append(conditions, x.Or(some...))
	}
	if s.OneOf != nil {
		one, none := x.Nothing(), x.Anything()
		for _, sub := range s.OneOf {
			one, none = x.Or(x.And(one, fails(sub)), x.And(none, holds(sub))), x.And(none, fails(sub))
		}
		conditions = append(conditions, one)
	}
	if s.Not != nil {
		conditions = append(conditions, fails(s.Not))
	}
	if s.If != nil {
		conditions = append(conditions, x.Or(x.And(holds(s.If), holds(s.Then)), x.And(fails(s.If), holds(s.Else))))
	}
	y.texts[s] = x.And(conditions...)
	return y.texts[s]
}

// keywords returns what a schema's own keywords ask of a string.
func (y *styler) keywords(s polar) []*regular.Expr {
	conditions := []*regular.Expr{y.Exprs.Anything()}
	if s.Enum != nil {
		var listed []string
		for _, v := range s.Enum {
			if v.Kind == jsonvalue.String {
				listed = append(listed, v.Text)
			}
		}
		conditions = append(conditions, y.Exprs.OneOf(slices.Compact(listed)))
	}
	t := s.Strings
	if t == nil {
		return conditions
	}
	most := t.MaxLength
	if f := format.Lookup(y.Exprs, t.Format); f.Exact != nil && s.negated {
		conditions = append(conditions, f.Superset)
	} else if f.Exact != nil {
		conditions = append(conditions, f.Exact)
		most = min(most, f.MaxLength)
	}
	found, err := pattern.Search(y.Exprs, t.Pattern)
	if why, ok := errors.AsType[*refusal.Error](err); ok {
		y.refuse(why.Cause, s.Schema, "pattern: %v", err)
		return conditions
	}
	return append(conditions, found, y.lengths(t.MinLength, most))
}
