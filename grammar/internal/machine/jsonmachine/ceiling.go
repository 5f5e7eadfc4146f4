package jsonmachine

import (
	"hash/maphash"
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/store/work"
)

// This file bounds the bytes that the suggestions take to finish a value after any one token.
//
// The suggester always takes the way that normal.Costs finds cheapest, so its ending costs no more than any one
// thread's. After a token, the stack is some of the frames that there are now, and a few that the token has opened.
// normal.Ceilings bounds the cost of each. What is left to bound here is keys and scalars.

const (
	// longestEscape is the most that a character in progress can take: a pair of surrogates.
	longestEscape = len(`\ud83d\ude00`)
	// widestCharacter is the most that a suggestion writes for a whole character.
	widestCharacter = len(`\u0000`)
)

// markupStretch returns the most bytes that the machine's spelling takes for one that normal.Costs counts.
func (m *Machine) markupStretch() float64 {
	stretch := 1.0
	if m.spacing == Spaced {
		stretch = 1.5 // an item of one byte, with its comma and space
	}
	if m.IsStyled() {
		stretch = max(stretch, m.route.stretch)
	}
	return stretch
}

// unfinishedMarkup returns the most markup that is still to come, after a token, for JSON that has been written.
func (f *Finisher) unfinishedMarkup(s *State, tokenBytes int) int {
	r := f.machine.route
	switch {
	case r == nil:
		return 0
	case r.repeatsKeys:
		return r.longestEntry + len(s.keysToRepeat()) + s.text.length() + f.longestKey + f.keyRest + tokenBytes
	}
	return r.longestEntry
}

// measure notes how long the markup of a syntax is.
func (r *route) measure(syntax *style.Syntax) {
	longestType := 0
	for _, name := range syntax.Types {
		longestType = max(longestType, len(name))
	}
	typeName := strings.Repeat("t", longestType)
	placeholders := strings.NewReplacer(style.Key, "k", style.Blanks, "", style.Space, "", style.Type, typeName)
	length := func(s style.Span) int { return len(placeholders.Replace(s.Open + s.Close)) }
	member := length(syntax.Member) + len(syntax.Separator)
	item := length(syntax.Item) + len(syntax.Separator)
	var quotes, longestQuotes int
	for _, span := range slices.Backward(syntax.Strings) {
		quotes = length(span) // the suggestions take the first
		longestQuotes = max(longestQuotes, quotes)
	}
	r.repeatsKeys = r.repeatsKeys || strings.Contains(syntax.Member.Close, style.Key)
	r.longestEntry = max(r.longestEntry, max(member, item)+longestQuotes+len("\n\n"))
	// Each is set against the least JSON that it spells. A container's bracket pays for the tag that closes it.
	r.stretch = max(r.stretch, float64(member)/float64(len(`"k":,`)), float64(item+1)/float64(len("0,")), float64(quotes)/2)
	if syntax.Item.Close != "" {
		r.stretch = max(r.stretch, float64(len(syntax.Item.Close)), float64(len(syntax.Member.Close)))
	}
}

// Ceiling implements witness.Machine.
func (f *Finisher) Ceiling(s State, budget *work.Budget) int {
	cost := 0
	if s.frame.isRoot() && s.phase != afterValue {
		cost = f.ceilings.OfValue(s.frame.threads[0].pending.value)
	}
	var taken, longestTaken, takenItems, longestFact int
	for at := s.frame; !at.isRoot(); at = at.parent {
		budget.Spend(3 * len(at.threads))
		var mostRest, mostInner int
		for i := range at.threads {
			rest, inner := f.ceilingsOf(&at.threads[i])
			mostRest = max(mostRest, rest)
			mostInner = max(mostInner, inner)
		}
		// The token ends further in, or else in an item or a member of this container.
		cost = max(cost, mostInner) + mostRest
		count, longest := at.used.extent()
		taken = max(taken, count)
		if at.draft != nil {
			takenItems += count
			_, longest := at.draft.facts.extent()
			longestFact = max(longestFact, longest)
		}
		longestTaken = max(longestTaken, longest)
	}
	if cost >= normal.Far {
		return witness.Never
	}
	// A unique text in progress may have to get past taken ones. Each turns it aside at most once, and none can once
	// it is longer than all. The token itself may add to them.
	_, tokenBytes := f.machine.Leaves.Vocabulary.Root.Reach()
	turns := f.namedKeys + taken + tokenBytes/2
	detour := min(turns*f.turn, max(f.longestKey, longestTaken, s.text.length()+tokenBytes))
	if f.ceilings.Detour > 0 {
		// So it is with a compared container, of which the token has a bracket for each that it adds.
		rivals := takenItems + f.machine.Leaves.Vocabulary.MostOpeners
		cost += rivals * (f.ceilings.Detour + min(rivals*f.turn, max(longestFact, s.text.length()+tokenBytes)+f.turn))
	}
	// A free key is chosen by its characters and not by its bytes, so it can cost more than the way that it beats.
	bytes := float64(1+cost+detour) * f.ceilings.Stretch * f.machine.markupStretch()
	bytes += float64(f.keyRest + detour + f.unfinishedMarkup(&s, tokenBytes))
	return int(min(bytes, witness.Never))
}

func (f *Finisher) ceilingsOf(th *thread) (rest, inner int) {
	if th.array != nil {
		return f.ceilings.OfArray(th.array, th.progress)
	}
	return f.ceilings.OfObject(th.object, th.progress)
}

// Fillers implements witness.Machine.
func (f *Finisher) Fillers(s State, budget *work.Budget) (taken uint64, bytes int) {
	if s.text.anonymous || s.text.tail == "" && s.frame.used.isAnonymous() {
		return 0, 0 // its plan serves for nearly all texts
	}
	inside := 0 // what it costs to close the frames so far
	for at := s.frame; !at.isRoot(); at = at.parent {
		budget.Spend(3 * len(at.threads))
		var most, lacking int
		for i := range at.threads {
			th := &at.threads[i]
			rest, _ := f.ceilingsOf(th)
			most = max(most, rest)
			lacking += th.lacking()
		}
		inside += most
		if lacking > 0 {
			bytes = inside
		}
		if at.used != nil {
			taken += at.used.hash[0] * uint64(2*at.depth+1)
		}
	}
	switch r := &s.reading; {
	case s.text.tail != "":
		taken += maphash.String(usedSeeds[1], s.text.tail)
	case !s.inGap() && !r.inLeaf() && r.lexeme.unique:
		taken += maphash.Comparable(usedSeeds[1], [2]int32{r.lo, r.hi})
	}
	return taken, bytes
}

// lacking returns at most how many fillers the thread's container needs.
func (th *thread) lacking() int {
	if th.array != nil {
		return th.array.Lacking(th.progress)
	}
	return th.object.Lacking(th.progress)
}

// extent returns how many texts the set has, and the bytes of the longest.
func (u *usedSet) extent() (count, longest int) {
	if u != nil {
		longest = int(u.longest)
	}
	for ; u != nil; u = u.older {
		count += len(u.run)
	}
	return count, longest
}

// textBounds are what a schema's unique texts may cost, beyond what normal.Ceilings counts.
type textBounds struct {
	keyRest    int // the most to finish a free key
	turn       int // the most that one taken text adds to a unique one
	namedKeys  int
	longestKey int // of those
}

// A measurer measures the keys and scalars of a schema for a new Finisher, whose lists of fillers it makes on the way.
type measurer struct {
	*suggester
	shortest map[normal.Text]int
	farthest map[normal.Text]int
}

// measure fills the finisher's tables.
func (t *suggester) measure() {
	f := t.finisher
	m := measurer{t, map[normal.Text]int{}, map[normal.Text]int{}}
	root := t.root.pending[0].value
	f.costs = normal.Measure(root, m.cost, &t.work)
	// One more container for a spelling that opens one with no bracket.
	f.ceilings = f.costs.Ceilings(root, t.Leaves.Vocabulary.MostOpeners+1, m, &t.work)
	for v := range f.costs {
		for _, a := range v.Arrays {
			for _, text := range a.UniqueTexts() {
				f.turn = max(f.turn, m.turn(text))
			}
		}
		for _, o := range v.Objects {
			f.namedKeys += len(o.Keys)
			for i := range o.Keys {
				f.longestKey = max(f.longestKey, len(o.Keys[i].Spelled))
			}
			for _, r := range o.Regions {
				f.turn = max(f.turn, m.turn(r.Keys))
				f.keyRest = max(f.keyRest, m.KeyRest(r.Keys))
			}
		}
	}
}

// cost returns the bytes of the scalar that is suggested for a value.
func (m measurer) cost(v *normal.Value) int {
	m.work.Spend(1 + len(v.Literals)/16)
	least := normal.Far
	for _, literal := range v.Literals {
		least = min(least, len(literal))
	}
	for _, text := range v.Texts {
		if _, known := m.shortest[text]; !known {
			m.shortest[text] = m.costOfText(text)
		}
		least = min(least, m.shortest[text])
	}
	for _, set := range v.Numbers {
		least = min(least, m.costOfNumbers(set))
	}
	return least
}

func (m measurer) costOfText(text normal.Text) int {
	if text.Expr == m.Leaves.Exprs.Anything() {
		return min(text.Min, normal.Far) + len(`""`)
	}
	if ending, ok := m.endLeaf(m.stringLeaf(text)); ok {
		return len(ending)
	}
	return normal.Far
}

func (m measurer) costOfNumbers(set number.Set) int {
	holdsZero := set.Min == nil && set.Max == nil && set.Values == nil && len(set.Except)+len(set.NotMultipleOf) == 0
	if holdsZero {
		return len("0")
	}
	if ending, ok := m.endLeaf(m.Leaves.Number(set)); ok {
		return len(ending)
	}
	return normal.Far
}

// Rest implements normal.Scalars.
func (m measurer) Rest(v *normal.Value) (most int) {
	for _, literal := range v.Literals {
		most = max(most, len(literal))
	}
	for _, text := range v.Texts {
		most = max(most, m.KeyRest(text))
	}
	for _, set := range v.Numbers {
		most = max(most, set.Longest())
	}
	return most
}

// KeyRest implements normal.Scalars. A suggestion reaches the least length, and then takes a shortest ending.
func (m measurer) KeyRest(text normal.Text) int {
	return len(`""`) + longestEscape + widestCharacter + m.width(text)*min(text.Min, normal.Far) + m.turn(text)
}

// turn returns the most bytes of one character and of a shortest ending after it.
func (m measurer) turn(text normal.Text) int {
	m.work.Spend(8)
	if _, known := m.farthest[text]; !known {
		m.farthest[text] = min(m.Leaves.Endings(text.Expr, &m.work).Farthest, text.Max, normal.Far)
	}
	return m.width(text) * (1 + m.farthest[text])
}

// width returns the most bytes that a suggestion writes for a character of the text.
func (m measurer) width(text normal.Text) int {
	if text.Expr == m.Leaves.Exprs.Anything() {
		return 1 // a letter does, but for the one character that turns aside from taken texts
	}
	return widestCharacter
}

// Items implements normal.Scalars.
func (m measurer) Items(v *normal.Value, count int) int {
	lists := m.finisher.itemFillers
	if len(lists[v]) < count {
		lists[v] = m.listItems(v, m.affordable(count, m.finisher.costs[v]))
	}
	if len(lists[v]) < count {
		return normal.Far
	}
	return len(lists[v][len(lists[v])-1])
}

// Keys implements normal.Scalars.
func (m measurer) Keys(keys normal.Text, count int) int {
	lists := m.finisher.keyFillers
	if len(lists[keys]) < count {
		lists[keys] = m.listTexts(m.freeKey(keys), m.affordable(count, m.costOfText(keys)))
	}
	if len(lists[keys]) < count {
		// The list may run out, and then a search finds any key that is left.
		return len(`""`) + widestCharacter*min(keys.Max, keys.Expr.Longest(), normal.Far)
	}
	return len(lists[keys][len(lists[keys])-1])
}

// affordable returns how many of count fillers are worth listing, at a cost for each.
func (measurer) affordable(count, cost int) int { return min(count, maxFillers, normal.Far/cost) }
