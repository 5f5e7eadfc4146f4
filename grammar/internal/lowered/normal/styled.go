package normal

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/schema"
)

// This file leaves out the values that a style cannot spell, or that a parser would read back as invalid ones. That
// happens before pruning, so whatever needs such a value goes too, and a machine meets no dead end.

// A level is how deep a value lies in the object that a style writes.
type level uint8

const (
	unstyled  level = iota // there is no style
	outermost              // the object itself
	inOuter                // one of its values
	inInner                // a value in one of those
)

// A site is all that a style's narrowing of a value depends on. A node has a Value for each site where it occurs.
type site struct {
	level level
	// rivals are the types that the value has in other alternatives of its container. A parser knows no alternatives,
	// and takes the types of all.
	rivals schema.Types
	unique bool // the value is an item that must differ from the others, or lies in one
}

type sitedNode struct {
	*node
	site
}

// inside returns the site of the values in a container at s, without their rivals.
func (s site) inside() site {
	if s.level == unstyled {
		return s
	}
	return site{level: min(s.level+1, inInner)}
}

// These are patterns for the strings that a parser takes for another type, as Python's int, float and json.loads do.
const (
	digits    = `\p{Nd}+(_\p{Nd}+)*`
	nulls     = `[nN][uU][lL][lL]|None`
	booleans  = `[tT][rR][uU][eE]|[fF][aA][lL][sS][eE]`
	integers  = `[+-]?` + digits
	fractions = `[+-]?(` + digits + `(\.(` + digits + `)?)?|\.` + digits + `)([eE][+-]?` + digits + `)?`
	// No pattern describes JSON's arrays and objects, so this goes by how they begin and end.
	containers = `\[\s*(([-0-9"'\[{]|` + booleans + `|` + nulls + `)[^]*)?\]|\{\s*(["'][^]*)?\}|"[^]*"`
	blank      = `[\s\x1c-\x1f\x85]`
	stripped   = blank + `*`
)

// syntaxAt returns the syntax of the containers at a level, or nil for JSON.
func (n *normalizer) syntaxAt(l level) *style.Syntax {
	switch l {
	case unstyled:
		return nil
	case outermost:
		return n.Style.Outer
	}
	return n.Style.Inner
}

// spellable returns the part of s that is left at the current site. Its texts are narrowed later, by narrowText, to
// those that are not among misread.
func (n *normalizer) spellable(x *node, s *shapes) (_ *shapes, misread *regular.Expr) {
	switch n.site.level {
	case unstyled:
		return s, nil
	case outermost:
		return &shapes{objects: s.objects}, nil
	}
	part := *s
	misread = n.store.Nothing()
	reach := n.Style.Retyped
	if reach == style.Everywhere || reach == style.InOuter && n.site.level == inOuter {
		types := s.types() | n.site.rivals
		if n.Style.AlwaysNull {
			types |= schema.Null
		}
		misread = n.misreadStrings(x, s, types)
		if types&(schema.String|schema.Number) == schema.String {
			part.numbers = bare(s.numbers) // 5.0 would be read as a string
		}
	}
	if n.Style.Stripped && n.site.level == inOuter && !n.survivesStripping(s) {
		misread = n.store.Or(misread, n.ownPattern(pattern.Full, blank+`[^]*|[^]*`+blank))
	}
	part.words = slices.DeleteFunc(slices.Clone(s.words), func(word string) bool {
		return !n.canSpell(word) || misread != n.store.Nothing() && n.store.Matches(misread, word)
	})
	return &part, misread
}

// survivesStripping reports whether s has whatever is left of one of its strings without the blanks at its ends.
func (n *normalizer) survivesStripping(s *shapes) bool {
	isChoosy := func(t *text) bool {
		return t.min > 0 || t.expr != n.store.Anything() || len(t.except)+len(t.formats) > 0
	}
	return len(s.words) == 0 && !slices.ContainsFunc(s.texts, isChoosy)
}

// types returns the types of s. It has Number only if some number may have a fraction.
func (s *shapes) types() (types schema.Types) {
	add := func(t schema.Types, present bool) {
		if present {
			types |= t
		}
	}
	add(schema.Null, s.constants&hasNull != 0)
	add(schema.Boolean, s.constants&(hasFalse|hasTrue) != 0)
	add(schema.String, len(s.words)+len(s.texts) > 0)
	add(schema.Array, len(s.arrays) > 0)
	add(schema.Object, len(s.objects) > 0)
	for _, set := range s.numbers {
		add(schema.Integer, true)
		add(schema.Number, !set.OnlyIntegers())
	}
	return types
}

func bare(sets []*number.Set) (plain []*number.Set) {
	for _, set := range sets {
		integers := *set
		integers.Bare = true
		plain = append(plain, &integers)
	}
	return plain
}

// misreadStrings returns the strings that a parser would read as a value of one of the types, and that s may not have.
// Where s has every value of a type, such a reading does no harm.
func (n *normalizer) misreadStrings(x *node, s *shapes, types schema.Types) *regular.Expr {
	if types&schema.String == 0 || x == n.anything && !n.site.unique {
		return n.store.Nothing()
	}
	var patterns []string
	add := func(source string, read schema.Types, harmless bool) {
		if types&read != 0 && (!harmless || n.site.unique) {
			patterns = append(patterns, source)
		}
	}
	const asJSON = schema.Array | schema.Object // for these types it reads any JSON
	everyBoolean := s.constants&(hasFalse|hasTrue) == hasFalse|hasTrue
	add(nulls, schema.Null|asJSON, s.constants&hasNull != 0)
	add(booleans, schema.Boolean|asJSON, everyBoolean)
	add(`0|1`, schema.Boolean, everyBoolean)
	add(integers, schema.Integer, slices.ContainsFunc(s.numbers, (*number.Set).HasEveryInteger))
	add(fractions, schema.Number|asJSON, slices.ContainsFunc(s.numbers, (*number.Set).HasEveryNumber))
	add(containers, asJSON, false)
	if patterns == nil {
		return n.store.Nothing()
	}
	return n.ownPattern(pattern.Full, stripped+"("+strings.Join(patterns, "|")+")"+stripped)
}

// ownPattern compiles a pattern that is not the schema's.
func (n *normalizer) ownPattern(compile func(*regular.Store, string) (*regular.Expr, error), source string) *regular.Expr {
	expr, err := compile(n.store, source)
	if err != nil {
		panic(err) // a refusal: the caller's exclusions are too many
	}
	return expr
}

// banned returns a pattern that matches in no string or key, or "" if there is none.
func (n *normalizer) banned() string {
	if n.Style.Banned == "" || n.Excluded == "" {
		return n.Style.Banned + n.Excluded
	}
	return n.Style.Banned + "|" + n.Excluded
}

// canSpell reports whether the style has a string.
func (n *normalizer) canSpell(word string) bool { return n.lacks(word, n.banned()) }

// lacks reports whether a word is UTF-8, and has no match of a pattern, which may be "".
func (n *normalizer) lacks(word, source string) bool {
	n.work.Spend(1 + len(word)/8)
	ok := utf8.ValidString(word) && (source == "" || !n.store.Matches(n.ownPattern(pattern.Search, source), word))
	if !ok {
		n.narrowedAt = cmp.Or(n.narrowedAt, n.at)
	}
	return ok
}

// narrowText returns t without the strings that are banned or among others, and reports whether any are left.
func (n *normalizer) narrowText(t Text, others *regular.Expr) (Text, bool) {
	if n.site.level == unstyled {
		return t, true
	}
	narrow := t
	// No style bans a run of letters. The caller's exclusions may.
	narrow.Roomy = (t.Roomy || t.Expr == n.store.Anything()) && n.Excluded == ""
	narrow.Expr = n.store.And(t.Expr, n.store.Not(others))
	if source := n.banned(); source != "" {
		openers := n.openers(source)
		if !t.Expr.Avoids(openers) { // most patterns and formats do, and so keep the automaton that they have in JSON
			withoutOpeners := n.store.And(narrow.Expr, n.store.Repeat(n.store.Class(regular.Complement(openers)...), 0, Unbounded))
			narrow.Expr = n.store.And(narrow.Expr, n.store.Not(n.ownPattern(pattern.Search, source)))
			if n.tryProve(narrow.Expr, t.Min, t.Max) != nil {
				narrow.Expr = withoutOpeners // fewer strings, but no more states than t has
			}
		}
	}
	narrow.Roomy = narrow.Roomy && narrow.Expr != n.store.Anything() // which shares its summaries with JSON
	if !n.inhabited(narrow, nil) {
		n.narrowedAt = cmp.Or(n.narrowedAt, n.at)
		return narrow, false
	}
	return narrow, true
}

// openers returns the characters with which a match of a pattern can begin.
func (n *normalizer) openers(source string) (ranges []regular.Range) {
	expr := n.ownPattern(pattern.Full, source)
	n.hasStrings(expr) // which proves it
	for _, edge := range n.store.Edges(expr) {
		ranges = append(ranges, regular.Range{Lo: edge.Lo, Hi: edge.Hi})
	}
	return ranges
}

// canSpellKey reports whether an object at the current site can have a named key.
func (n *normalizer) canSpellKey(name string) bool {
	if n.site.level == unstyled {
		return true
	}
	if syntax := n.syntaxAt(n.site.level); syntax != nil && syntax.Keys != "" {
		if !n.store.Matches(n.ownPattern(pattern.Full, syntax.Keys), name) {
			n.narrowedAt = cmp.Or(n.narrowedAt, n.at)
			return false
		}
	}
	if n.site.level == outermost {
		return n.lacks(name, n.Style.Banned) // a parameter's own name is markup, which the caller's exclusions leave alone
	}
	return n.canSpell(name)
}

// narrowKeys is narrowText for the free keys of an object at the current site.
func (n *normalizer) narrowKeys(keys Text) (Text, bool) {
	others := n.store.Nothing()
	if syntax := n.syntaxAt(n.site.level); syntax != nil && syntax.Keys != "" {
		spellable := n.ownPattern(pattern.Full, syntax.Keys)
		keys.Roomy = keys.Expr == n.store.Anything()
		keys.Expr = n.store.And(keys.Expr, spellable)
		if syntax.HidesContainers() && n.site.level != outermost {
			others = n.store.Literal(syntax.ItemKey())
		}
	}
	return n.narrowText(keys, others)
}

// leastEntries returns how many entries the containers of a value must have, if they are not to be read as a string
// that it lacks.
func (n *normalizer) leastEntries(v *Value, s *shapes) int {
	syntax := n.syntaxAt(n.site.level)
	if syntax == nil || !syntax.HidesContainers() {
		return 0
	}
	types := s.types() | n.site.rivals
	if n.site.unique && bits.OnesCount(uint(types&(schema.String|schema.Array|schema.Object))) > 1 {
		return 1 // when they are empty they are spelled alike, and would be read as equal
	}
	if types&schema.String == 0 {
		return 0
	}
	holdsEmpty := func(t Text) bool { return t.Holds(n.store, "") }
	if slices.Contains(v.Literals, `""`) || slices.ContainsFunc(v.Texts, holdsEmpty) {
		return 0
	}
	return 1
}

// rivalsByKey returns the types that each named key has in any of the objects, where the style needs to know.
func (n *normalizer) rivalsByKey(objects []*object) map[string]schema.Types {
	if n.site.level == unstyled || n.Style.Retyped == style.Nowhere || len(objects) < 2 {
		return nil
	}
	rivals := map[string]schema.Types{}
	for _, o := range objects {
		for _, p := range o.props {
			if p.value != n.anything { // an alternative that says nothing of a key gives a parser no type
				rivals[p.name] |= n.shapesOf(p.value).types()
			}
		}
	}
	return rivals
}

// optionsAt is options for the entries of a container at the current site.
func (n *normalizer) optionsAt(variants []variant, rivals schema.Types, unique bool) []Option {
	outer := n.site
	n.site = outer.inside()
	if outer.level != unstyled {
		n.site.rivals = rivals
		n.site.unique = unique || outer.unique
	}
	if outer.level != unstyled && len(variants) > 1 {
		for _, v := range variants {
			if v.value != n.anything {
				n.site.rivals |= n.shapesOf(v.value).types()
			}
		}
	}
	options := n.options(variants)
	n.site = outer
	return options
}
