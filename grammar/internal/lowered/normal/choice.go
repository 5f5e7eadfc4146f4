package normal

import (
	"slices"

	"logitgate/internal/spec/schema"
)

// The functions of this file take a context: the values that the other keywords of the same schema allow. Applying a
// choice to those, and not to all values, lets contradictions drop out before the alternatives multiply.

// anyOf returns the values of context that are in at least one branch.
func (n *normalizer) anyOf(context *shapes, branches []*schema.Schema, annotate bool) *shapes {
	var parts []*shapes
	for _, s := range branches {
		branch := n.inPlace(s, annotate)
		if annotate {
			// Every branch that passes adds its annotations, so each combination is an alternative.
			containers := &shapes{arrays: branch.arrays, objects: branch.objects}
			parts = append(parts, n.intersect(n.union(parts...), containers))
		}
		parts = append(parts, n.intersect(context, branch))
	}
	return n.union(parts...)
}

// oneOf returns the values of context that are in exactly one branch. It negates a branch only for the
// alternatives that cannot be proved to miss it.
func (n *normalizer) oneOf(context *shapes, branches []*schema.Schema, annotate bool) *shapes {
	all := make([]*shapes, len(branches))
	for i, s := range branches {
		all[i] = n.inPlace(s, annotate)
	}
	if words := wordsListedOnce(all); words != nil {
		return n.intersect(context, words)
	}
	var parts []*shapes
	for i := range branches {
		for _, part := range n.intersect(context, all[i]).split() {
			parts = append(parts, n.withoutOthers(part, branches, all, i))
		}
	}
	return n.union(parts...)
}

// withoutOthers returns the values of a part of one branch that are in no other. all has the shapes of each.
func (n *normalizer) withoutOthers(part *shapes, branches []*schema.Schema, all []*shapes, own int) *shapes {
	var overlapping []*schema.Schema
	var theirs []*shapes
	for i, other := range all {
		if i != own && !n.disjointShapes(part, other, maxProofDepth) {
			overlapping = append(overlapping, branches[i])
			theirs = append(theirs, other)
		}
	}
	if tag := n.findTag(part, overlapping); tag != nil {
		return n.withoutTagged(part, overlapping, tag)
	}
	for i, branch := range overlapping {
		if i == 0 || !n.disjointShapes(part, theirs[i], maxProofDepth) { // one negation may make another needless
			part = n.intersect(part, n.shapesOf(n.not(branch)))
		}
	}
	return part
}

// wordsListedOnce settles the enum that is written as a oneOf of titled constants, without comparing
// every pair. It returns nil for any other oneOf.
func wordsListedOnce(branches []*shapes) *shapes {
	var words []string
	for _, branch := range branches {
		if !branch.isOnlyWords() {
			return nil
		}
		words = append(words, branch.words...)
	}
	slices.Sort(words)
	once := &shapes{}
	for i, word := range words {
		repeated := i > 0 && words[i-1] == word || i+1 < len(words) && words[i+1] == word
		if !repeated {
			once.words = append(once.words, word)
		}
	}
	return once
}

// split returns sets whose union is s: its listed values, and each of its other alternatives.
func (s *shapes) split() []*shapes {
	parts := []*shapes{{constants: s.constants, words: s.words, partial: s.partial}}
	for i := range s.texts {
		parts = append(parts, &shapes{texts: s.texts[i : i+1]})
	}
	for i := range s.numbers {
		parts = append(parts, &shapes{numbers: s.numbers[i : i+1]})
	}
	for i := range s.arrays {
		parts = append(parts, &shapes{arrays: s.arrays[i : i+1]})
	}
	for i := range s.objects {
		parts = append(parts, &shapes{objects: s.objects[i : i+1]})
	}
	return parts
}

// ifThenElse returns the values of context that pass the "if" of s and its "then", or fail the "if" and pass the "else".
func (n *normalizer) ifThenElse(context *shapes, s *schema.Schema, annotate bool) *shapes {
	passing := n.intersect(context, n.condition(s.If, annotate))
	passing = n.intersect(passing, n.inPlace(s.Then, annotate))
	failing := n.intersect(context, n.shapesOf(n.not(s.If)))
	failing = n.intersect(failing, n.inPlace(s.Else, annotate))
	return n.union(passing, failing)
}

// dependentSchema returns the values of context that lack the key or satisfy the schema.
func (n *normalizer) dependentSchema(context *shapes, dependent schema.Named, annotate bool) *shapes {
	without := n.everything
	without.objects = n.objectsWith(prop{name: dependent.Name, value: n.nothing})
	with := n.intersect(n.having(dependent.Name), n.inPlace(dependent.Schema, annotate))
	return n.intersect(context, n.union(&without, with))
}

// having returns the objects that have the key.
func (n *normalizer) having(name string) *shapes {
	return &shapes{objects: n.objectsWith(prop{name: name, value: n.anything, required: true})}
}

func (n *normalizer) objectsWith(p prop) []*object {
	o := n.anyObject()
	o.props = []prop{p}
	return []*object{&o}
}
