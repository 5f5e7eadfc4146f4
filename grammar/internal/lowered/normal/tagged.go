package normal

import (
	"maps"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// This file negates the branches of a union that a tag tells apart. A tag is a key whose value each branch takes from a
// list of strings. One by one, the negated branches would put a need each on the object, and a key that many of them
// describe could meet those in any combination. But the tag's value already rules out all branches but one or two. So
// the objects are split into cases by it, and each case negates only the branches that are left.

// fewBranches are negated one by one, whatever their keys.
const fewBranches = 4

// A tag is a key, and what each branch says of it.
type tag struct {
	name     string
	taggings []tagging
}

// A tagging says what the objects of one branch hold under a key.
type tagging struct {
	lists    bool // any value that the key has is one of words
	words    []string
	required bool
}

// noneOf returns the values of context that are in no branch.
func (n *normalizer) noneOf(context *shapes, branches []*schema.Schema) *shapes {
	if tag := n.findTag(context, branches); tag != nil {
		return n.withoutTagged(context, branches, tag)
	}
	return n.without(context, branches)
}

// withoutTagged is noneOf that goes by the cases of a tag.
func (n *normalizer) withoutTagged(context *shapes, branches []*schema.Schema, tag *tag) *shapes {
	taggings := tag.taggings
	others := *context
	others.objects = nil
	parts := []*shapes{n.without(&others, branches)}
	addCase := func(value *node, isLeft func(tagging) bool) {
		present := value != n.nothing
		having := n.objectsWith(prop{name: tag.name, value: value, required: present, supposed: present})
		objects := n.intersectObjects(context.objects, having)
		if len(objects) == 0 {
			return
		}
		var left []*schema.Schema
		n.work.Spend(len(branches))
		for i, t := range taggings {
			if isLeft(t) {
				left = append(left, branches[i])
			}
		}
		parts = append(parts, n.without(&shapes{objects: objects}, left))
	}

	var words []string
	for _, t := range taggings {
		words = append(words, t.words...)
	}
	words = sortedSet(words)
	for _, group := range n.groupWords(words, taggings) {
		addCase(n.asTest(listSchema(group)), func(t tagging) bool { return t.allows(group[0]) })
	}
	addCase(n.not(listSchema(words)), func(t tagging) bool { return !t.lists })
	addCase(n.nothing, func(t tagging) bool { return !t.required })
	return n.union(parts...)
}

// without is noneOf that negates the branches one by one.
func (n *normalizer) without(context *shapes, branches []*schema.Schema) *shapes {
	for _, branch := range branches {
		context = n.intersect(context, n.shapesOf(n.not(branch)))
	}
	return context
}

func (t tagging) allows(word string) bool {
	_, listed := slices.BinarySearch(t.words, word)
	return listed || !t.lists
}

// groupWords puts together the words that the same branches allow.
func (n *normalizer) groupWords(words []string, taggings []tagging) (groups [][]string) {
	indexes := map[string]int{}
	for _, word := range words {
		n.work.Spend(4 + len(taggings)/4)
		allowedBy := make([]byte, len(taggings))
		for i, t := range taggings {
			if t.allows(word) {
				allowedBy[i] = 1
			}
		}
		index, known := indexes[string(allowedBy)]
		if !known {
			index = len(groups)
			indexes[string(allowedBy)] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], word)
	}
	return groups
}

// listSchema returns the schema {"enum": words}.
func listSchema(words []string) *schema.Schema {
	s := &schema.Schema{Types: schema.AnyType, Enum: []*jsonvalue.Value{}}
	for _, word := range words {
		s.Enum = append(s.Enum, &jsonvalue.Value{Kind: jsonvalue.String, Text: word})
	}
	return s
}

// findTag returns the key that tells most branches apart, or nil if that is few.
func (n *normalizer) findTag(context *shapes, branches []*schema.Schema) (found *tag) {
	if len(branches) <= fewBranches || len(context.objects) == 0 {
		return nil
	}
	all := make([]*shapes, len(branches))
	candidates := map[string]int{} // how many branches name each key
	for i, branch := range branches {
		all[i] = n.shapesIfReady(n.of(branch))
		if all[i] != nil && len(all[i].objects) > 0 {
			n.work.Spend(len(all[i].objects[0].props))
			for _, p := range all[i].objects[0].props {
				candidates[p.name]++
			}
		}
	}
	best := 0
	for _, name := range slices.Sorted(maps.Keys(candidates)) {
		if candidates[name] <= fewBranches {
			continue
		}
		tried := make([]tagging, len(all))
		for i, s := range all {
			tried[i] = n.taggingOf(s, name)
		}
		if apart := countToldApart(tried); apart > best {
			best = apart
			found = &tag{name, tried}
		}
	}
	return found
}

// countToldApart returns how many branches list words that no earlier one does, or 0 if they are few.
func countToldApart(taggings []tagging) (count int) {
	seen := map[string]bool{}
	for _, t := range taggings {
		if len(t.words) > 0 && !slices.ContainsFunc(t.words, func(word string) bool { return seen[word] }) {
			count++
		}
		for _, word := range t.words {
			seen[word] = true
		}
	}
	if count < fewBranches {
		return 0
	}
	return count
}

// taggingOf returns what is sure of a key in the objects of s, which is nil if it is not known yet.
func (n *normalizer) taggingOf(s *shapes, name string) tagging {
	if s == nil || s.partial {
		return tagging{}
	}
	t := tagging{lists: true, required: true}
	for _, o := range s.objects {
		p := n.propOf(o, name)
		values := n.shapesIfReady(p.value)
		t.required = t.required && p.required
		t.lists = t.lists && values != nil && values.isOnlyWords()
		if t.lists {
			n.work.Spend(len(values.words))
			t.words = append(t.words, values.words...)
		}
	}
	if !t.lists {
		return tagging{required: t.required}
	}
	t.words = sortedSet(t.words)
	return t
}
