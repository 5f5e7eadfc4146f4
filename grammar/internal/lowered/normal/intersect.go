package normal

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/format"
	"logitgate/grammar/internal/regex/number"
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/refusal"
)

const (
	// maxDivisors bounds the search for a number that is a multiple of none of them, which tries one after another.
	maxDivisors = 64
	// maxStepDigits keeps a least common multiple as short as a number in the schema.
	maxStepDigits = 4096
)

// intersect returns the values that are in both a and b. The declared keys of a come first.
func (n *normalizer) intersect(a, b *shapes) *shapes {
	if a == &n.everything {
		return b
	}
	if b == &n.everything {
		return a
	}
	both := &shapes{
		constants: a.constants & b.constants,
		texts:     product(n, a.texts, b.texts, n.everything.texts[0], n.intersectText),
		numbers:   product(n, a.numbers, b.numbers, n.everything.numbers[0], n.intersectNumbers),
		arrays:    n.intersectArrays(a.arrays, b.arrays),
		objects:   n.intersectObjects(a.objects, b.objects),
		partial:   a.partial || b.partial,
	}
	n.keepWords(both, a.words, b)
	n.keepWords(both, b.words, a)
	both.words = sortedSet(both.words)
	return both
}

// product intersects two unions of alternatives of one type. every is the alternative that holds the whole type.
// meet intersects two others, and returns nil if it sees that the result is empty.
func product[T any](n *normalizer, as, bs []*T, every *T, meet func(a, b *T) *T) (both []*T) {
	if len(as) == 1 && as[0] == every {
		return slices.Clip(bs)
	}
	if len(bs) == 1 && bs[0] == every {
		return slices.Clip(as)
	}
	for _, a := range as {
		for _, b := range bs {
			n.work.Spend(8)
			if a == every || a == b {
				both = append(both, b)
			} else if b == every {
				both = append(both, a)
			} else if met := meet(a, b); met != nil {
				both = append(both, met)
			}
		}
		if len(both) > max(maxAlternatives, len(as), len(bs)) {
			n.refuse("", refusal.TooLarge, "the choices here multiply to more than %d alternatives", maxAlternatives)
		}
	}
	return both
}

// keepWords adds to both those of the listed strings that other has too.
func (n *normalizer) keepWords(both *shapes, words []string, other *shapes) {
	if len(other.words)+len(other.texts) == 0 {
		return
	}
	for _, word := range words {
		if n.generates(other, word) {
			both.words = append(both.words, word)
		} else if n.mayHold(other, word) {
			// The string may be valid, but it lies outside the part of a format that is generated.
			both.partial = true
			n.narrowedAt = cmp.Or(n.narrowedAt, n.at)
		}
	}
}

// generates reports whether the string is in s once formats are narrowed.
func (n *normalizer) generates(s *shapes, word string) bool {
	return n.holds(s, word, func(f format.Format) bool {
		return utf8.RuneCountInString(word) <= f.MaxLength && n.store.Matches(f.Exact, word)
	})
}

// mayHold reports whether any validator could find the string in s.
func (n *normalizer) mayHold(s *shapes, word string) bool {
	return n.holds(s, word, func(f format.Format) bool { return n.store.Matches(f.Superset, word) })
}

// holds reports whether the string is in s, where inFormat says whether it has a format.
func (n *normalizer) holds(s *shapes, word string, inFormat func(format.Format) bool) bool {
	n.work.Spend(1 + len(s.texts))
	n.work.compare(word)
	if _, listed := slices.BinarySearch(s.words, word); listed {
		return true
	}
	length := utf8.RuneCountInString(word)
	return slices.ContainsFunc(s.texts, func(t *text) bool {
		if _, excepted := slices.BinarySearch(t.except, word); excepted || length < t.min || length > t.max {
			return false
		}
		if t.expr != n.store.Anything() && !n.store.Matches(t.expr, word) {
			return false
		}
		return !slices.ContainsFunc(t.formats, func(f format.Format) bool { return !inFormat(f) })
	})
}

func (n *normalizer) intersectText(a, b *text) *text {
	n.work.Spend(4 + len(a.except) + len(b.except))
	n.work.compare(a.except...)
	n.work.compare(b.except...)
	both := &text{
		expr: n.store.And(a.expr, b.expr), min: max(a.min, b.min), max: min(a.max, b.max),
		except: sortedSet(slices.Concat(a.except, b.except)), formats: distinct(slices.Concat(a.formats, b.formats)),
		terse: a.terse || b.terse, at: cmp.Or(a.at, b.at),
	}
	if both.min > both.max || both.expr == n.store.Nothing() {
		return nil
	}
	return both
}

func (n *normalizer) intersectNumbers(a, b *number.Set) *number.Set {
	divisions := divisionCost(a) + divisionCost(b)
	listed := len(a.Values) + len(b.Values) + len(a.Except) + len(b.Except)
	n.work.Spend(divisions + listed*(1+divisions/16))
	n.work.Spend(longDivisions(a, b))
	both := a.Intersect(*b)
	if len(both.NotMultipleOf) > maxDivisors {
		n.refuse("", refusal.TooLarge, "more than %d negated multipleOf keywords apply to one number", maxDivisors)
	}
	if both.MultipleOf != nil && len(both.MultipleOf.Digits()) > maxStepDigits {
		n.refuse("", refusal.TooLarge, "the multipleOf keywords here have no common multiple of at most %d digits", maxStepDigits)
	}
	if both.IsEmpty() {
		return nil
	}
	return &both
}

// written returns the digits of a number that is spelled with no exponent.
func written(d decimal.Decimal) int { return max(d.Point(), 0) + max(d.Scale(), 0) }

// longDivisions returns the work of dividing the sets' long members and bounds, such as 1e4000, by their divisors.
func longDivisions(sets ...*number.Set) int {
	const digitsPerStep, shortDigits = 8, 24
	const boundDivisions = 24 // to find the first and the last member
	divisors, digits := 0, 0
	count := func(numbers ...decimal.Decimal) {
		for _, d := range numbers {
			digits += max(written(d)-shortDigits, 0)
		}
	}
	for _, set := range sets {
		divisors += len(set.NotMultipleOf)
		if set.MultipleOf != nil {
			divisors++
		}
		count(set.Values...)
		count(set.Except...)
		for _, end := range [...]*number.Bound{set.Min, set.Max} {
			if end != nil {
				digits += boundDivisions * max(written(end.Value)-shortDigits, 0)
			}
		}
	}
	return divisors * digits / digitsPerStep
}

// divisionCost returns the digits, written out, of the numbers by which a set divides its members.
func divisionCost(set *number.Set) (digits int) {
	if set.MultipleOf != nil {
		digits = written(*set.MultipleOf)
	}
	for _, d := range set.NotMultipleOf {
		digits += written(d)
	}
	return digits
}

func (n *normalizer) intersectArrays(as, bs []*array) []*array {
	return product(n, as, bs, n.everything.arrays[0], func(a, b *array) *array {
		if n.disjointArrays(a, b, 1) {
			return nil
		}
		n.work.Spend(2*(len(a.counts)+len(b.counts)) + len(a.evaluatedBy) + len(b.evaluatedBy))
		both := &array{
			rest: n.and(a.rest, b.rest), min: max(a.min, b.min), max: min(a.max, b.max),
			counts: distinct(slices.Concat(a.counts, b.counts)), unique: cmp.Or(a.unique, b.unique),
			evaluated: max(a.evaluated, b.evaluated), evaluatedBy: slices.Concat(a.evaluatedBy, b.evaluatedBy),
			repeats: a.repeats || b.repeats, tuple: a.tuple || b.tuple, refusal: cmp.Or(a.refusal, b.refusal),
		}
		for i := range max(len(a.prefix), len(b.prefix)) {
			n.work.Spend(1)
			both.prefix = append(both.prefix, n.and(a.item(i), b.item(i)))
		}
		return both
	})
}

func (n *normalizer) intersectObjects(as, bs []*object) []*object {
	return product(n, as, bs, n.everything.objects[0], func(a, b *object) *object {
		if n.disjointObjects(a, b, 1) {
			return nil
		}
		n.work.Spend(len(a.rules) + len(b.rules) + len(a.evaluatedKeys) + len(b.evaluatedKeys) + 2*(len(a.needs)+len(b.needs)))
		return &object{
			props: n.intersectProps(a, b), rules: slices.Concat(a.rules, b.rules), names: n.and(a.names, b.names),
			min: max(a.min, b.min), max: min(a.max, b.max), needs: distinct(slices.Concat(a.needs, b.needs)),
			refusal: cmp.Or(a.refusal, b.refusal),

			annotated:      a.annotated || b.annotated,
			declares:       a.declares || b.declares,
			describesNames: a.describesNames || b.describesNames,
			evaluatedAll:   a.evaluatedAll || b.evaluatedAll,
			evaluatedKeys:  slices.Concat(a.evaluatedKeys, b.evaluatedKeys),
		}
	})
}

// intersectProps merges the named keys of two objects. Each key stays where it was first declared.
func (n *normalizer) intersectProps(a, b *object) []prop {
	props := make([]prop, 0, len(a.props)+len(b.props))
	add := func(p, q prop) {
		props = append(props, prop{
			name: p.name, value: n.and(p.value, q.value),
			required: p.required || q.required, declared: p.declared || q.declared, evaluated: p.evaluated || q.evaluated,
			mentioned: p.mentioned || q.mentioned, supposed: !p.isAskedFor() && !q.isAskedFor() && (p.required || q.required),
		})
	}
	for _, p := range a.props {
		q := n.propOf(b, p.name)
		declaredOnlyInB := q.declared && !p.declared
		if !declaredOnlyInB {
			add(p, q)
		}
	}
	for _, q := range b.props {
		p := n.propOf(a, q.name)
		declaredOnlyInB := q.declared && !p.declared
		if declaredOnlyInB || !a.hasProp(q.name) {
			add(p, q)
		}
	}
	return props
}
