package normal

import (
	"slices"

	"logitgate/grammar/internal/store/work"
)

// A Turn is a named key that may come next.
type Turn struct {
	Key      int // its index in Keys
	Required bool
	Skipped  bool // the schema lists it before a key that has come

	order int32
}

// FirstTurns returns the named keys that may come next and that keep accepts, in the order in which a model is likeliest
// to write them. It returns only as many as turns has room for, and reports whether no named key has come yet.
func (o *Object) FirstTurns(p Progress, budget *work.Budget, keep func(key int) bool, turns []Turn) (_ []Turn, isEmpty bool) {
	budget.Spend(4 + len(o.Keys))
	furthest := int32(-1)
	for i := range o.Keys {
		if o.settled(p, i) {
			furthest = max(furthest, o.Keys[i].position)
		}
	}
	o.NextKeys(p, budget, func(key int) {
		k := &o.Keys[key]
		turn := Turn{Key: key, Required: k.required, Skipped: k.position < furthest, order: k.position}
		if turn.Skipped {
			turn.order += int32(len(o.Keys))
		}
		at := len(turns)
		for at > 0 && turns[at-1].order > turn.order {
			at--
		}
		if at < cap(turns) && keep(key) {
			turns = slices.Insert(turns[:min(len(turns), cap(turns)-1)], at, turn)
		}
	})
	return turns, furthest < 0
}
