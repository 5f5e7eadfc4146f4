package normal

import (
	"cmp"

	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// A deferredCheck is an array or object that may be impossible to enforce. Whether that matters is known only after
// pruning, since it may turn out to occur in no output.
type deferredCheck struct {
	array    *Array // one of these two is set
	object   *Object
	refusal  *refusal.Error // set if it stands in for a negation that cannot be described
	uniqueAt *schema.Schema // set if it is an array with uniqueItems: the schema that says so
}

func (d deferredCheck) id() uint32 {
	if d.array != nil {
		return d.array.ID
	}
	return d.object.ID
}

// refuseUnenforced refuses the schema if an output of root, which is pruned, can hold what cannot be enforced.
func (n *normalizer) refuseUnenforced(root *Value) {
	var occurs map[uint32]bool // found only when it is needed, which is seldom
	for _, d := range n.deferred {
		n.at = cmp.Or(d.uniqueAt, n.at)
		obstacle := ""
		if d.refusal == nil {
			obstacle = n.uniqueObstacle(d.array)
			if obstacle == "" {
				continue
			}
		}
		if occurs == nil {
			occurs = containersIn(root)
		}
		if !occurs[d.id()] {
			continue
		}
		if d.refusal != nil {
			panic(d.refusal)
		}
		panic(n.errorAt(d.uniqueAt, "uniqueItems", refusal.Unsupported, "uniqueItems is not supported where %s", obstacle))
	}
}

// containersIn returns the IDs of the arrays and objects that can occur in an instance of root.
func containersIn(root *Value) map[uint32]bool {
	ids := map[uint32]bool{}
	values, _ := root.reachable()
	for _, v := range values {
		for _, a := range v.Arrays {
			ids[a.ID] = true
		}
		for _, o := range v.Objects {
			ids[o.ID] = true
		}
	}
	return ids
}

// uniqueObstacle says why the matcher could not keep a unique array out of a dead end, if it could not.
// It picks each item without planning for those that follow.
func (n *normalizer) uniqueObstacle(a *Array) string {
	if !a.Unique {
		return ""
	}
	for i, options := range a.items {
		needed := a.distinctNeeded(i)
		for _, option := range options {
			if needed > 1 && n.countAtLeast(option.Value, needed) < needed {
				return "the distinct items could run out before the array is complete"
			}
		}
	}
	return ""
}

// distinctNeeded returns how many values an entry of items must have for one to be left whenever the
// array cannot do without it.
func (a *Array) distinctNeeded(i int) int {
	switch {
	case a.counts != nil:
		return a.max
	case i >= a.min:
		return 0
	case i < len(a.items)-1:
		return i + 1
	}
	return a.min
}
