package randomwalk

import (
	"slices"

	"logitgate/internal/spec/schema"
)

// freshVisits is how often a walk explores one subschema. After that it writes only what is required,
// which ends recursion and keeps the output in proportion to the schema.
const freshVisits = 2

// A guide holds the subschemas that may apply to a value. The walk aims to satisfy the chosen ones, and
// turns to the others when the masks show that it is on another branch.
type guide struct{ chosen, others []*schema.Schema }

func (g guide) all() []*schema.Schema { return slices.Concat(g.chosen, g.others) }

// descend returns the guide to a part of the value, given what each schema applies to that part.
func (g guide) descend(part func(*schema.Schema) []*schema.Schema) (inner guide) {
	for _, s := range g.chosen {
		inner.chosen = append(inner.chosen, part(s)...)
	}
	for _, s := range g.others {
		inner.others = append(inner.others, part(s)...)
	}
	return inner
}

// expand follows references and applicators, in the order in which keys are declared, choosing one
// branch wherever there are several. It drops nil schemas.
func (w *Walker) expand(g guide) (expanded guide) {
	seen := map[*schema.Schema]bool{nil: true}
	rest := slices.Clone(g.others) // whichever of these is not chosen in the end is one of the others
	var choose func(schemas ...*schema.Schema)
	choose = func(schemas ...*schema.Schema) {
		for _, s := range schemas {
			if seen[s] {
				continue
			}
			seen[s] = true
			w.visits[s.Serial()]++
			w.turns[s.Serial()]++
			expanded.chosen = append(expanded.chosen, s)
			rest = append(rest, s.InPlace()...)
			choose(s.Ref)
			choose(s.AllOf...)
			choose(w.branch(s, s.AnyOf), w.branch(s, s.OneOf))
			if s.If != nil && w.chance(0.5) {
				choose(s.If, s.Then)
			} else {
				choose(s.Else)
			}
		}
	}
	choose(g.chosen...)
	for i := 0; i < len(rest); i++ {
		if s := rest[i]; !seen[s] {
			seen[s] = true
			expanded.others = append(expanded.others, s)
			rest = append(rest, s.InPlace()...)
		}
	}
	return expanded
}

// branch returns the next branch of s in turn or, once each has had its turns, one that ends soonest.
func (w *Walker) branch(s *schema.Schema, branches []*schema.Schema) *schema.Schema {
	if len(branches) == 0 {
		return nil
	}
	turn := w.turns[s.Serial()]
	best := branches[turn%len(branches)]
	if w.hurried() || w.visits[s.Serial()] > freshVisits*len(branches) {
		for i := range branches {
			if b := branches[(turn+i)%len(branches)]; w.heights[b.Serial()] < w.heights[best.Serial()] {
				best = b
			}
		}
	}
	return best
}

// curious reports whether to take up one optional part of s.
func (w *Walker) curious(s *schema.Schema) bool {
	return w.visits[s.Serial()] <= freshVisits && !w.hurried() && w.chance(w.curiosity)
}

// heights estimates, for each schema, how deeply its shallowest value nests.
func heights(document *schema.Document) []int {
	heights := slices.Repeat([]int{maxDepth}, document.Count)
	users := make([][]*schema.Schema, document.Count) // the schemas that have each as a subschema
	queue := slices.Collect(document.Root.All())
	for _, s := range queue {
		for _, sub := range s.Subschemas() {
			users[sub.Serial()] = append(users[sub.Serial()], s)
		}
	}
	// Every height starts at the most, and falls until none changes. The innermost schemas go first.
	slices.Reverse(queue)
	queued := slices.Repeat([]bool{true}, document.Count)
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		queued[s.Serial()] = false
		if h := height(s, heights); h < heights[s.Serial()] {
			heights[s.Serial()] = h
			for _, user := range users[s.Serial()] {
				if !queued[user.Serial()] {
					queued[user.Serial()] = true
					queue = append(queue, user)
				}
			}
		}
	}
	return heights
}

// height returns the height of s, given the estimates so far for its subschemas.
func height(s *schema.Schema, heights []int) int {
	if s.Types == 0 {
		return maxDepth
	}
	of := func(sub *schema.Schema) int {
		if sub == nil {
			return 0
		}
		return heights[sub.Serial()]
	}
	h := of(s.Ref)
	for _, sub := range s.AllOf {
		h = max(h, of(sub))
	}
	for _, branches := range [][]*schema.Schema{s.AnyOf, s.OneOf} {
		if len(branches) > 0 {
			h = max(h, of(slices.MinFunc(branches, func(a, b *schema.Schema) int { return of(a) - of(b) })))
		}
	}
	if a := s.Arrays; a != nil && a.MinItems > 0 {
		h = max(h, 1+of(a.Items))
		for _, item := range a.PrefixItems[:min(a.MinItems, len(a.PrefixItems))] {
			h = max(h, 1+of(item))
		}
	}
	if o := s.Objects; o != nil {
		required := set(o.Required)
		for _, property := range o.Properties {
			if required[property.Name] {
				h = max(h, 1+of(property.Schema))
			}
		}
	}
	return h
}

func set(names []string) map[string]bool {
	members := make(map[string]bool, len(names))
	for _, name := range names {
		members[name] = true
	}
	return members
}
