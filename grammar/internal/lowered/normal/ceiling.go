package normal

import (
	"math"
	"math/bits"

	"logitgate/grammar/internal/store/work"
)

// Ceilings are upper bounds on what Costs can say of the rest of a container, wherever an output goes in it.
// They stop at Far.
//
// An ending that always takes the cheapest way has no more bytes than Costs gave it, but for texts that must not
// repeat: Costs counts the shortest each time. Stretch makes up for that.
type Ceilings struct {
	// Stretch is the most bytes that an ending writes for one that Costs counts. It may be infinite.
	Stretch float64
	// Detour is the most that one taken array or object adds to the cost of an item that must differ from it.
	Detour int

	costs   Costs
	values  map[*Value]int
	arrays  map[*Array]containerCeiling
	objects map[*Object]containerCeiling
}

// What it takes to add a container's ceiling to its map, and to visit one there, in the units of work.Budget.
const keepWork, visitWork = 64, 16

// A containerCeiling is what bounds the rest of one array or object.
type containerCeiling struct {
	member   int // the cost of its costliest item or member
	required int // the cost of all its required keys
	extra    int // the cost of all that its counts or needs may ask for
	key      int // the most bytes to finish a key, and to write its punctuation
	inner    int // the most to finish an item or a member that has begun, or that a comma has promised
}

// Scalars tells how many bytes an ending may write for keys and scalars.
type Scalars interface {
	// Rest returns the most to finish a scalar of v that has begun.
	Rest(v *Value) int
	// KeyRest returns the most to finish a free key that has begun.
	KeyRest(keys Text) int
	// Items returns the most for any of so many distinct scalars of v.
	Items(v *Value, count int) int
	// Keys returns the most for any of so many distinct free keys.
	Keys(keys Text, count int) int
}

// Ceilings returns the ceilings for an output that may yet open so many containers, one within the other.
func (c Costs) Ceilings(root *Value, opens int, scalars Scalars, budget *work.Budget) *Ceilings {
	all := &Ceilings{
		Stretch: 1,
		costs:   c,
		values:  map[*Value]int{},
		arrays:  map[*Array]containerCeiling{},
		objects: map[*Object]containerCeiling{},
	}
	values, _ := root.reachable()
	namedKeys := 0
	for _, v := range values {
		for _, o := range v.Objects {
			namedKeys += len(o.Keys)
		}
	}
	for _, v := range values {
		budget.Spend(16)
		all.values[v] = min(max(c[v], scalars.Rest(v)), Far)
		for _, a := range v.Arrays {
			all.measureArray(a, scalars, budget)
		}
		for _, o := range v.Objects {
			all.measureObject(o, namedKeys, scalars, budget)
		}
	}
	// Each round allows for one more container to open.
	all.measureInner(budget)
	for round := 0; round < opens && all.deepen(values, budget); round++ {
		all.measureInner(budget)
	}
	for a := range all.arrays {
		for v := range a.comparedItems() {
			all.measureDetour(a, v, budget)
		}
	}
	return all
}

// measureDetour raises Detour for the items of a unique array that may be containers. A detour takes one step aside in
// one container, and may rule out the cheapest alternative of each that is open.
func (c *Ceilings) measureDetour(unique *Array, item *Value, budget *work.Budget) {
	most, choices := 0, 1
	count := func(rest, inner int, hasChoices bool) {
		most = max(most, rest+inner)
		if hasChoices {
			choices++
		}
	}
	values, _ := item.reachable()
	for _, v := range values {
		budget.Spend(16 + 4*(len(v.Arrays)+len(v.Objects)))
		for _, a := range v.Arrays {
			rest, inner := c.OfArray(a, a.Start())
			count(rest, inner, len(v.Arrays) > 1 || a.counts != nil)
			for range a.comparedItems() {
				c.Stretch = math.Inf(1) // each detour may add an item that needs detours of its own
			}
		}
		for _, o := range v.Objects {
			rest, inner := c.OfObject(o, o.Start())
			count(rest, inner, len(v.Objects) > 1 || o.needs != 0)
		}
	}
	c.Detour = max(c.Detour, min(most*choices, Far))
	if unique.min > 1 || c.Detour == Far {
		c.Stretch = math.Inf(1)
	}
}

func (c *Ceilings) measureArray(a *Array, scalars Scalars, budget *work.Budget) {
	budget.Spend(keepWork)
	ceiling := containerCeiling{key: len(",")}
	for _, options := range a.items {
		budget.Spend(2 * len(options))
		for _, option := range options {
			cost := c.costs[option.Value]
			ceiling.member = max(ceiling.member, 1+cost)
			if a.Unique && a.min > 1 {
				c.stretch(1+scalars.Items(option.Value, a.min), 1+cost)
			}
		}
	}
	if lacking := a.totalShortfall(a.Start()); lacking > 0 {
		ceiling.extra = (len(a.items) + lacking) * ceiling.member
		if a.Unique {
			c.Stretch = math.Inf(1) // any number of items may be taken before one that counts
		}
	}
	c.arrays[a] = ceiling
}

// measureObject takes the number of keys that the schema names, since a free key must differ from those too.
func (c *Ceilings) measureObject(o *Object, namedKeys int, scalars Scalars, budget *work.Budget) {
	var ceiling containerCeiling
	budget.Spend(keepWork + 2*(len(o.Keys)+len(o.Regions)))
	for i := range o.Keys {
		k := &o.Keys[i]
		cost := len(k.Spelled) + len(":,") + c.costliest(k.Options)
		ceiling.key = max(ceiling.key, len(k.Spelled)+len(":,"))
		ceiling.member = max(ceiling.member, cost)
		if k.required {
			ceiling.required += cost
		} else if o.needs != 0 {
			ceiling.extra += cost
		}
	}
	for _, r := range o.Regions {
		ceiling.key = max(ceiling.key, scalars.KeyRest(r.Keys)+len(":,"))
		ceiling.member = max(ceiling.member, r.Keys.cost()+len(":,")+c.costliest(r.Options))
		if o.tooFew(o.Start()) > 0 {
			c.stretch(scalars.Keys(r.Keys, o.min+namedKeys)+len(":,"), r.Keys.cost()+len(":,"))
		}
		if anyMeets(r.Options)&o.needs != 0 {
			c.Stretch = math.Inf(1) // any number of keys may be taken before one that meets the need
		}
	}
	c.objects[o] = ceiling
}

func (c *Ceilings) costliest(options []Option) (most int) {
	for _, option := range options {
		most = max(most, c.costs[option.Value])
	}
	return most
}

// stretch notes that an ending may write so many bytes for a cost.
func (c *Ceilings) stretch(bytes, cost int) {
	c.Stretch = max(c.Stretch, float64(bytes)/float64(cost))
	if bytes >= Far {
		c.Stretch = math.Inf(1)
	}
}

// measureInner brings each container's inner ceiling up to those of its values.
func (c *Ceilings) measureInner(budget *work.Budget) {
	budget.Spend(visitWork * (len(c.arrays) + len(c.objects)))
	raise := func(ceiling *containerCeiling, options []Option) {
		budget.Spend(4 + 20*len(options))
		for _, option := range options {
			ceiling.inner = max(ceiling.inner, ceiling.key+c.values[option.Value])
		}
	}
	for a, ceiling := range c.arrays {
		for _, options := range a.items {
			raise(&ceiling, options)
		}
		c.arrays[a] = ceiling
	}
	for o, ceiling := range c.objects {
		for i := range o.Keys {
			raise(&ceiling, o.Keys[i].Options)
		}
		for _, r := range o.Regions {
			raise(&ceiling, r.Options)
		}
		c.objects[o] = ceiling
	}
}

// deepen brings each value's ceiling up to those of its containers, and reports whether any rose.
func (c *Ceilings) deepen(values []*Value, budget *work.Budget) (rose bool) {
	for _, v := range values {
		budget.Spend(visitWork * (1 + len(v.Arrays) + len(v.Objects)))
		most := c.values[v]
		for _, a := range v.Arrays {
			rest, inner := c.OfArray(a, a.Start())
			most = max(most, min(rest+inner, Far))
		}
		for _, o := range v.Objects {
			rest, inner := c.OfObject(o, o.Start())
			most = max(most, min(rest+inner, Far))
		}
		rose = rose || most > c.values[v]
		c.values[v] = most
	}
	return rose
}

// OfValue returns the most that it costs to write or to finish an instance of v.
func (c *Ceilings) OfValue(v *Value) int { return c.values[v] }

// OfArray returns the most that it costs to close an array between two items, from p or any later progress, and
// the most to finish one item.
func (c *Ceilings) OfArray(a *Array, p Progress) (rest, inner int) {
	ceiling := c.arrays[a]
	return min(1+ceiling.extra+max(a.min-int(p.length), 0)*ceiling.member, Far), ceiling.inner
}

// OfObject is OfArray for an object.
func (c *Ceilings) OfObject(o *Object, p Progress) (rest, inner int) {
	ceiling := c.objects[o]
	required := min(ceiling.required, int(p.requiredLeft)*ceiling.member)
	return min(1+required+ceiling.extra+o.tooFew(p)*ceiling.member, Far), ceiling.inner
}

// tooFew returns how many keys the object lacks beyond the required ones.
func (o *Object) tooFew(p Progress) int { return max(o.min-int(p.length+p.requiredLeft), 0) }

// Lacking returns at most how many free keys an ending must still write.
func (o *Object) Lacking(p Progress) int {
	if len(o.Regions) == 0 {
		return 0
	}
	var meets uint64
	for _, r := range o.Regions {
		meets |= anyMeets(r.Options)
	}
	return o.tooFew(p) + bits.OnesCount64(p.unmet&meets)
}

// Lacking returns at most how many distinct items an ending must still write.
func (a *Array) Lacking(p Progress) int {
	if !a.Unique {
		return 0
	}
	return max(a.min-int(p.length), 0) + a.totalShortfall(p)
}

// UniqueTexts returns the sets of strings whose members must not repeat in the array.
func (a *Array) UniqueTexts() (texts []Text) {
	for i := 0; a.Unique && i < len(a.items); i++ {
		for _, option := range a.items[i] {
			texts = append(texts, option.Value.Texts...)
		}
	}
	return texts
}
