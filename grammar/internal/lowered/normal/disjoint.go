package normal

import (
	"slices"

	"logitgate/grammar/internal/regex/number"
)

// maxProofDepth is how far into required keys and items a proof looks for a difference.
// Giving up costs only the work of an exact negation.
const maxProofDepth = 4

// disjoint reports whether no value that we generate for a can be valid for b. Like every proof in this
// file, it says false when it cannot tell.
func (n *normalizer) disjoint(a, b *node, depth int) bool {
	if a == n.nothing || b == n.nothing {
		return true
	}
	if depth == 0 || a == b {
		return false
	}
	pair := [2]*node{a, b}
	proved, known := n.disjointPairs[pair]
	if known {
		return proved
	}
	x, y := n.shapesIfReady(a), n.shapesIfReady(b)
	if x == nil || y == nil {
		return false
	}
	proved = !x.partial && n.disjointShapes(x, y, depth-1)
	// A failure is worth remembering only if a deeper search could not do better.
	if proved || depth == maxProofDepth {
		if n.disjointPairs == nil {
			n.disjointPairs = map[[2]*node]bool{}
		}
		n.disjointPairs[pair] = proved
	}
	return proved
}

// shapesIfReady returns nil when the shapes of x depend on the ones that the proof is part of.
func (n *normalizer) shapesIfReady(x *node) (ready *shapes) {
	if x.shapes != nil || x.busyLevel > 0 {
		return x.shapes
	}
	at, nesting := n.at, n.nesting
	n.proofs++
	defer func() {
		n.proofs--
		if failure := recover(); failure == (notYet{}) {
			// The panic has skipped the calls of leave.
			n.at = at
			n.nesting = nesting
		} else if failure != nil {
			panic(failure)
		}
	}()
	return n.shapesOf(x)
}

func (n *normalizer) disjointShapes(a, b *shapes, depth int) bool {
	n.work.Spend(1)
	if b.partial {
		return a.isEmpty() // b has valid values that its shapes do not show
	}
	mayBeInA := func(word string) bool { return n.mayHold(a, word) }
	mayBeInB := func(word string) bool { return n.mayHold(b, word) }
	if a.constants&b.constants != 0 || slices.ContainsFunc(a.words, mayBeInB) {
		return false
	}
	if len(a.texts) > 0 && slices.ContainsFunc(b.words, mayBeInA) {
		return false
	}
	// Texts come last, since their proofs cost the most.
	return allPairs(a.numbers, b.numbers, func(x, y *number.Set) bool { return n.intersectNumbers(x, y) == nil }) &&
		allPairs(a.arrays, b.arrays, func(x, y *array) bool { return n.disjointArrays(x, y, depth) }) &&
		allPairs(a.objects, b.objects, func(x, y *object) bool { return n.disjointObjects(x, y, depth) }) &&
		allPairs(a.texts, b.texts, n.disjointTexts)
}

func allPairs[T any](as, bs []T, holds func(a, b T) bool) bool {
	for _, a := range as {
		for _, b := range bs {
			if !holds(a, b) {
				return false
			}
		}
	}
	return true
}

func (n *normalizer) disjointTexts(a, b *text) bool {
	both := n.intersectText(a, b)
	if both == nil {
		return true
	}
	if a.expr == n.store.Anything() || b.expr == n.store.Anything() {
		return false
	}
	return n.tryProve(both.expr, both.min, both.max) == nil && !both.expr.Fits(both.min, both.max)
}

func (n *normalizer) disjointArrays(a, b *array, depth int) bool {
	least := max(a.min, b.min)
	if least > min(a.max, b.max) || a.repeats && b.unique != nil || b.repeats && a.unique != nil {
		return true
	}
	// Only the items that both arrays must have can tell them apart. One index past the prefixes stands for the rest.
	for i := range min(least, max(len(a.prefix), len(b.prefix))+1) {
		n.work.Spend(1)
		if n.disjoint(a.item(i), b.item(i), depth) {
			return true
		}
	}
	return false
}

func (n *normalizer) disjointObjects(a, b *object, depth int) bool {
	n.work.Spend(1 + (len(a.props)+len(b.props))/16)
	if max(a.min, b.min) > min(a.max, b.max) {
		return true
	}
	for _, p := range a.props {
		if p.required && n.disjointRequired(p.value, n.propOf(b, p.name).value, depth) {
			return true
		}
	}
	for _, q := range b.props {
		if q.required {
			if p := n.propOf(a, q.name); !p.required && n.disjointRequired(p.value, q.value, depth) {
				return true
			}
		}
	}
	return false
}

// disjointRequired is disjoint for a required key. It does not look into a value that only one side describes.
func (n *normalizer) disjointRequired(a, b *node, depth int) bool {
	if a == n.anything && b.parts == nil || b == n.anything && a.parts == nil {
		depth = 0
	}
	return n.disjoint(a, b, depth)
}
