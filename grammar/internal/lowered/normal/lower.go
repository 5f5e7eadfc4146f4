package normal

import (
	"cmp"
	"slices"
	"unsafe"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

const (
	// maxNeeds is the width of Option.Meets.
	maxNeeds = 64
	// maxOptions bounds the ways in which one value can meet needs, since the matcher follows each.
	maxOptions = 256
	// maxShortfall bounds the items that a count may ask for, since a search for them may go one by one.
	maxShortfall = 100_000
)

// These estimate what the parts of a value hold, for its footprint.
const (
	literalBytes   = 16 // beside its text
	numberSetBytes = 128
	numberBytes    = 48 // in a list
	entryBytes     = 96 // a key, a region or an item
	optionBytes    = 16
)

// lower returns the Value of a node, and lowers every node that it can reach.
func (n *normalizer) lower(x *node) *Value {
	if known := n.knownValue(x); known != nil {
		return known
	}
	outer := n.at
	if x != n.anything && x != n.nothing {
		n.at = x.atoms()[0].schema
	}
	s, misread := n.spellable(x, n.shapesOf(x))
	v := &Value{ID: n.newID(), Literals: n.literals(s), isAny: x == n.anything && n.site.level != outermost}
	n.keepValue(x, v) // before the children are lowered, since they may lead back here
	for _, t := range s.texts {
		lowered, ok := n.lowerText(t)
		if ok {
			lowered, ok = n.narrowText(lowered, misread)
		}
		if ok && !slices.Contains(v.Texts, lowered) {
			v.Texts = append(v.Texts, lowered)
		}
	}
	v.Texts = n.uniteTexts(v.Texts)
	for _, set := range s.numbers {
		v.Numbers = append(v.Numbers, n.prepareNumbers(*set))
		n.keep(numberSetBytes + numberBytes*len(set.Values))
	}
	least := n.leastEntries(v, s)
	for _, a := range s.arrays {
		lowered := n.lowerArray(a)
		lowered.min = max(lowered.min, least)
		v.Arrays = append(v.Arrays, lowered)
	}
	v.Objects = n.lowerObjects(s.objects)
	for _, o := range v.Objects {
		o.min = max(o.min, least)
	}
	n.lowered = append(n.lowered, v)
	n.at = outer
	return v
}

// knownValue returns the Value that a node has been given at the current site, or nil.
func (n *normalizer) knownValue(x *node) *Value {
	if n.site.level == unstyled {
		return x.value
	}
	return n.sited[sitedNode{x, n.site}]
}

func (n *normalizer) keepValue(x *node, v *Value) {
	if n.site.level == unstyled {
		x.value = v
	} else {
		n.sited[sitedNode{x, n.site}] = v
	}
}

// keep counts bytes of the result, before they are allocated. Alternatives that multiply each get their own.
func (n *normalizer) keep(bytes int) {
	n.footprint += int64(bytes)
	n.work.spec.Hold(int64(bytes))
}

func (n *normalizer) newID() uint32 {
	n.keep(int(unsafe.Sizeof(Value{})))
	n.lastID++
	return n.lastID
}

// spelledConstants has the sorted spellings of each set of constants.
var spelledConstants = [8][]string{
	hasNull: {"null"}, hasFalse: {"false"}, hasTrue: {"true"},
	hasFalse | hasNull: {"false", "null"}, hasFalse | hasTrue: {"false", "true"}, hasNull | hasTrue: {"null", "true"},
	hasFalse | hasNull | hasTrue: {"false", "null", "true"},
}

func (n *normalizer) literals(s *shapes) []string {
	if len(s.words) == 0 {
		return spelledConstants[s.constants]
	}
	spelled := make([]string, 0, len(s.words)+3)
	for _, word := range s.words {
		n.keep(literalBytes + spelledSize(word))
		spelled = append(spelled, spell(word))
	}
	slices.Sort(spelled)
	return append(spelled, spelledConstants[s.constants]...) // a quote sorts before a letter
}

// spelledSize returns about the length of spell's result, in which a control character takes up to six bytes.
func spelledSize(word string) int {
	size := len(word) + 2
	for i := range len(word) {
		if word[i] < ' ' {
			size += 5
		}
	}
	return size
}

func spell(word string) string {
	return string(jsonvalue.AppendQuoted(make([]byte, 0, 64), word))
}

// lowerText narrows the formats, and reports whether any string is left.
func (n *normalizer) lowerText(t *text) (Text, bool) {
	lowered := Text{Expr: t.expr, Min: t.min, Max: t.max, Terse: t.terse}
	if t == n.everything.texts[0] {
		return lowered, true
	}
	for _, f := range t.formats {
		lowered.Expr = n.store.And(lowered.Expr, f.Exact)
		lowered.Max = min(lowered.Max, f.MaxLength)
	}
	// A machine counts a length more cheaply than an automaton does.
	loop, least, most := n.store.LiftLength(lowered.Expr)
	lowered = Text{Expr: loop, Min: max(lowered.Min, least), Max: min(lowered.Max, most), Terse: t.terse}
	if t.except != nil {
		lowered.Expr = n.store.And(lowered.Expr, n.store.Not(n.store.OneOf(t.except)))
	}
	inhabited := lowered.Min <= lowered.Max && n.inhabited(lowered, t.at)
	if !inhabited && t.formats != nil && n.narrowedAt == nil && n.mayHaveStrings(t) {
		// The text is empty only because a format is generated in part.
		n.narrowedAt = cmp.Or(t.at, n.at)
	}
	return lowered, inhabited
}

// mayHaveStrings reports whether any validator could find a string in t.
func (n *normalizer) mayHaveStrings(t *text) bool {
	expr := t.expr
	for _, f := range t.formats {
		expr = n.store.And(expr, f.Superset)
	}
	return t.min <= t.max && (n.tryProve(expr, t.min, t.max) != nil || expr.Fits(t.min, t.max))
}

// inhabited proves t, and reports whether it has a string. It refuses the schema if the proof is too large.
func (n *normalizer) inhabited(t Text, at *schema.Schema) bool {
	if n.tryProve(t.Expr, t.Min, t.Max) != nil {
		panic(n.errorAt(cmp.Or(at, n.at), "", refusal.TooLarge,
			"the patterns, formats and lengths here need too large an automaton"))
	}
	return t.Expr.Fits(t.Min, t.Max)
}

// tryProve has the store explore an expression, after which its Fits is exact. The cost counts as this call's work.
func (n *normalizer) tryProve(expr *regular.Expr, least, most int) error {
	const proofStepsPerStep = 5 // theirs are that much quicker
	spent := 0
	err := n.store.ProveCounting(expr, least, most, &spent)
	n.work.Spend(8)
	n.work.schema.Spend(spent / proofStepsPerStep) // the store has charged the spec
	return err
}

// lowerArray lowers one alternative for an array.
func (n *normalizer) lowerArray(a *array) *Array {
	if len(a.counts) > maxNeeds {
		n.refuse("", refusal.TooLarge, "more than %d conditions count the items of one array", maxNeeds)
	}
	most := n.mostItems(a)
	lowered := &Array{ID: n.newID(), min: a.min, max: most, Unique: a.unique != nil && most > 1}
	uniformFrom := len(a.prefix) // the index from which all items are alike
	for _, c := range a.counts {
		if c.min > maxShortfall {
			n.refuse("", refusal.TooLarge, "a condition here asks for more than %d matching items", maxShortfall)
		}
		lowered.counts = append(lowered.counts, bounds{c.min, c.max})
		uniformFrom = max(uniformFrom, c.from)
	}
	for i := range min(uniformFrom+1, most) {
		variants := []variant{{value: a.item(i)}}
		for j, c := range a.counts {
			switch {
			case i < c.from:
			case c.max == Unbounded:
				// With no upper bound, an item that matches without being counted does no harm.
				variants = n.mayMeet(variants, 1<<j, c.yes)
			default:
				variants = n.mustDecide(variants, 1<<j, c)
			}
		}
		lowered.items = append(lowered.items, n.optionsAt(variants, 0, lowered.Unique))
	}
	if a.refusal != nil || lowered.Unique {
		n.deferred = append(n.deferred, deferredCheck{array: lowered, refusal: a.refusal, uniqueAt: a.unique})
	}
	return lowered
}
