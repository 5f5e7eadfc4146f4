package normal

import (
	"cmp"
	"slices"

	"logitgate/internal/spec/schema"
)

// Closing is the narrowing that keeps a model from inventing keys and items. It looks at one alternative at a
// time, after allOf and $ref are merged, so {"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}
// takes a and b, and nothing else.
//
// A schema under if, not or contains is a test: it asks a question about a value that something else describes.
// So at no depth does it close anything. docs/reference/json-schema.md states the whole rule, which internal/rules/validate
// follows too.

// asTest returns the node of a schema that is applied as a test.
func (n *normalizer) asTest(s *schema.Schema) *node {
	return n.intern(atom{schema: s, test: true})
}

// condition returns the values that pass the schema under if.
func (n *normalizer) condition(s *schema.Schema, annotate bool) *shapes {
	wasInTest := n.inTest
	n.inTest = true
	defer func() { n.inTest = wasInTest }()
	return n.inPlace(s, annotate)
}

// combinations returns the objects of context that pass several of the branches. They are in the anyOf already,
// but closing would leave each alternative of that only the keys of its own branch.
func (n *normalizer) combinations(context *shapes, branches []*schema.Schema) *shapes {
	var single, several []*object // the objects that pass one of the branches so far, and those that pass more
	for _, s := range branches {
		branch := n.shapesOf(n.of(s)).objects
		if !slices.ContainsFunc(branch, func(o *object) bool { return addsKeys(o, context.objects) }) {
			continue
		}
		several = append(several, n.intersectObjects(slices.Concat(single, several), branch)...)
		single = append(single, n.intersectObjects(context.objects, branch)...)
	}
	return &shapes{objects: several}
}

// addsKeys reports whether o may admit a key, at any depth, that closing would keep from one of the others.
// It is false for a branch that only requires declared keys.
func addsKeys(o *object, others []*object) bool {
	if o.evaluatedAll || o.evaluatedKeys != nil || o.describesNames {
		return true
	}
	for _, p := range o.props {
		lacksKey := func(other *object) bool {
			i := other.find(p.name)
			return i < 0 || !other.props[i].survivesClosing()
		}
		// A key that o gives a schema may have new keys inside its value.
		if p.evaluated || p.survivesClosing() && slices.ContainsFunc(others, lacksKey) {
			return true
		}
	}
	return false
}

// ownObjects returns the objects that the keywords of s allow, apart from its applicators.
func (n *normalizer) ownObjects(s *schema.Schema) []*object {
	var mentioned []string
	if !n.Open {
		mentioned = s.MentionedKeys()
	}
	if s.Objects == nil && mentioned == nil {
		return n.everything.objects
	}
	o := n.objectOf(cmp.Or(s.Objects, &schema.Objects{MaxProperties: Unbounded}))
	unnamed := slices.DeleteFunc(slices.Clone(mentioned), o.hasProp)
	n.addProps(o, unnamed, false)
	for _, name := range mentioned {
		o.props[o.find(name)].mentioned = true
	}
	return []*object{o}
}

func (o *object) hasProp(name string) bool { return o.find(name) >= 0 }

// survivesClosing reports whether a closed object may have the key.
func (p prop) survivesClosing() bool { return p.evaluated || p.isAskedFor() || p.mentioned }

func (p prop) isAskedFor() bool { return p.required && !p.supposed }

// closes reports whether o takes only the keys that it names or has a pattern for.
func (n *normalizer) closes(o *object) bool {
	if n.Open || !o.declares || o.describesNames {
		return false
	}
	keys := 0
	for _, p := range o.props {
		if p.declared || p.mentioned {
			keys++
		}
	}
	// An object that must have more keys than it names stays open, unless a pattern can supply them.
	return o.min <= keys || o.evaluatedKeys != nil
}

// lowerObjects lowers the alternatives of one value. If closing would leave none of them an instance, the schema
// needs keys that it does not declare, and they stay open.
func (n *normalizer) lowerObjects(objects []*object) (lowered []*Object) {
	rivals := n.rivalsByKey(objects)
	for _, o := range objects {
		lowered = append(lowered, n.lowerObject(*o, n.closes(o), rivals))
	}
	if !slices.ContainsFunc(objects, n.closes) || slices.ContainsFunc(lowered, n.hasKeysEnough) {
		return lowered
	}
	for i, o := range objects {
		lowered[i] = n.lowerObject(*o, false, rivals)
	}
	return lowered
}

// hasKeysEnough reports whether the object could be finished if each of its values had an instance.
func (n *normalizer) hasKeysEnough(o *Object) bool { return n.work.search(o.canBeFinished) }

// mostItems returns how many items the array may have. A tuple ends with its last declared item, unless the
// schema needs more or counts them.
func (n *normalizer) mostItems(a *array) int {
	if n.Open || !a.tuple || a.min > a.evaluated || len(a.counts)+len(a.evaluatedBy) > 0 {
		return a.max
	}
	return min(a.max, a.evaluated)
}
