package normal

import (
	"slices"

	"logitgate/grammar/internal/regex/format"
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// A shapes is a set of JSON values: for each type, a union of alternatives. It is immutable once built.
//
// The types of this file are the working forms of Value, Text, Array and Object. Their keys and items are nodes, and
// they keep what intersection, closing and the unevaluated keywords must know.
type shapes struct {
	constants constants
	words     []string // strings that are listed one by one, sorted
	texts     []*text
	numbers   []*number.Set
	arrays    []*array
	objects   []*object

	// partial is set where a negation had to leave values out. The rest is still sound to generate,
	// but proves nothing about disjointness.
	partial bool
}

// A constants is a subset of null, false and true.
type constants uint8

const (
	hasNull constants = 1 << iota
	hasFalse
	hasTrue
)

// A text is a set of strings.
type text struct {
	expr     *regular.Expr
	min, max int
	except   []string        // strings that are not in it, sorted
	formats  []format.Format // those of which we generate only a part, so they wait for lowering
	terse    bool            // as in Text
	at       *schema.Schema  // where a refusal points
}

// An array is a set of arrays.
type array struct {
	prefix   []*node // the leading items
	rest     *node   // each item after those
	min, max int
	counts   []count
	unique   *schema.Schema // the schema that asks for unique items, if any
	repeats  bool           // some item must repeat, which only a unique array can rule out

	tuple       bool             // it declares its leading items, so it may be closed
	evaluated   int              // leading items that unevaluatedItems skips
	evaluatedBy []*schema.Schema // it also skips the items that match one of these

	refusal *refusal.Error // set if this is only a superset of what was meant, and must be refused if it survives
}

// A count bounds the number of items, from some index on, that are in yes. The others are in no.
type count struct {
	yes, no        *node
	from, min, max int
}

// An object is a set of objects.
type object struct {
	props    []prop         // the named keys
	index    map[string]int // of props by name; built on demand for long lists
	rules    []rule         // for the keys that props does not name
	names    *node          // every key is in it
	min, max int
	needs    []*need
	only     *need // set when the object is this one need and nothing else

	annotated      bool            // some of the fields below, or a flag of a prop other than required, may be set
	declares       bool            // it declares a property or a pattern of keys, so it may be closed
	describesNames bool            // it has propertyNames, which speaks of keys that it does not declare
	evaluatedAll   bool            // every key that props does not name is evaluated
	evaluatedKeys  []*regular.Expr // or else those that match one of these are

	refusal *refusal.Error // as for arrays
}

// A prop is all that an object says of one key.
type prop struct {
	name      string
	value     *node // nothing, if the key is forbidden
	required  bool
	supposed  bool // it is required only as one case of a tag, which gives a closed object no new key
	declared  bool // listed under properties, so an Order applies to it
	evaluated bool // unevaluatedProperties skips it
	mentioned bool // it is among the MentionedKeys of a schema
}

// A rule speaks of the values of the keys that match its pattern, if it has one, and none of unless.
type rule struct {
	pattern *regular.Expr
	unless  []*regular.Expr
	value   *node
}

// A need is met when at least one of its parts holds. Keeping these disjunctions whole is what stops an
// overlapping oneOf from multiplying out.
type need struct {
	absent   []string   // the key is not there
	present  []prop     // the key is there, with a value in the node
	rules    []needRule // some key that the rule speaks of has a value in the node
	badNames []*node    // some key is in the node
}

// A needRule is a rule that skips some keys by name, as additionalProperties skips the declared ones.
type needRule struct {
	rule
	exempt []schema.Named
}

// everything returns the shapes of all values.
func everything(store *regular.Store, anything *node) shapes {
	return shapes{
		constants: hasNull | hasFalse | hasTrue,
		texts:     []*text{{expr: store.Anything(), max: Unbounded}},
		numbers:   []*number.Set{{}},
		arrays:    []*array{{rest: anything, max: Unbounded}},
		objects:   []*object{{names: anything, max: Unbounded}},
	}
}

func (n *normalizer) anyText() text     { return *n.everything.texts[0] }
func (n *normalizer) anyObject() object { return *n.everything.objects[0] }

func (s *shapes) isEmpty() bool {
	return s.constants == 0 && len(s.words)+len(s.texts)+len(s.numbers)+len(s.arrays)+len(s.objects) == 0
}

// isOnlyWords reports whether s has nothing but listed strings, and has left nothing out.
func (s *shapes) isOnlyWords() bool {
	others := *s
	others.words = nil
	return others.isEmpty() && !s.partial
}

// union returns the values that are in any of the parts.
func (n *normalizer) union(parts ...*shapes) *shapes {
	all := &shapes{}
	for _, part := range parts {
		n.work.Spend(1 + len(part.words)/4 + len(part.texts) + len(part.numbers) + len(part.arrays) + len(part.objects))
		n.work.compare(part.words...)
		all.constants |= part.constants
		all.words = append(all.words, part.words...)
		all.texts = append(all.texts, part.texts...)
		all.numbers = append(all.numbers, part.numbers...)
		all.arrays = append(all.arrays, part.arrays...)
		all.objects = append(all.objects, part.objects...)
		all.partial = all.partial || part.partial
	}
	all.words = sortedSet(all.words)
	all.texts = distinct(all.texts)
	all.numbers = distinct(all.numbers)
	all.arrays = distinct(all.arrays)
	all.objects = distinct(all.objects)
	// "Every string" absorbs other strings, and so for numbers. Arrays and objects stay, since they carry annotations.
	if slices.Contains(all.texts, n.everything.texts[0]) {
		all.words = nil
		all.texts = n.everything.texts
	}
	if slices.Contains(all.numbers, n.everything.numbers[0]) {
		all.numbers = n.everything.numbers
	}
	return all
}

func sortedSet(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}

// distinct removes repeats in place, keeping the order.
func distinct[T comparable](list []T) []T {
	if len(list) < 2 {
		return list
	}
	seen := make(map[T]bool)
	return slices.DeleteFunc(list, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

func (a *array) item(i int) *node {
	if i < len(a.prefix) {
		return a.prefix[i]
	}
	return a.rest
}

// find returns the index of the named prop, or -1.
func (o *object) find(name string) int {
	const longList = 24
	if len(o.props) <= longList {
		return slices.IndexFunc(o.props, func(p prop) bool { return p.name == name })
	}
	if o.index == nil {
		o.index = make(map[string]int, len(o.props))
		for i, p := range o.props {
			o.index[p.name] = i
		}
	}
	if i, ok := o.index[name]; ok {
		return i
	}
	return -1
}

// propOf returns what o says of a key, whether or not it names it.
func (n *normalizer) propOf(o *object, name string) prop {
	n.work.Spend(1)
	n.work.compare(name)
	if i := o.find(name); i >= 0 {
		return o.props[i]
	}
	n.work.Spend(len(o.rules))
	matches := n.matcherOf(name)
	p := prop{name: name, value: n.anything, evaluated: o.evaluatedAll || slices.ContainsFunc(o.evaluatedKeys, matches)}
	for _, r := range o.rules {
		if r.covers(matches) {
			p.value = n.and(p.value, r.value)
		}
	}
	return p
}

// matcherOf returns a function that reports whether a pattern matches the key.
func (n *normalizer) matcherOf(name string) func(*regular.Expr) bool {
	return func(pattern *regular.Expr) bool {
		n.work.Spend(1 + len(name)/4)
		return n.store.Matches(pattern, name)
	}
}

// covers reports whether the rule speaks of a key, given which patterns that key matches.
func (r rule) covers(matches func(*regular.Expr) bool) bool {
	return (r.pattern == nil || matches(r.pattern)) && !slices.ContainsFunc(r.unless, matches)
}
