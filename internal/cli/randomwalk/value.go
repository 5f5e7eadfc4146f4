package randomwalk

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"logitgate/internal/spec/schema"
)

const (
	digits = "0123456789"
	// A zero stands for every first byte of a number. A byte that is repeated is the more likely.
	scalarOpeners = `"""000tfn`
	numberOpeners = "-" + digits
	valueOpeners  = `{["tfn` + numberOpeners
)

// blanks takes the blank that the whitespace style may demand before one of the given bytes, and now and
// then one that it merely allows.
func (w *Walker) blanks(next string) {
	if _, ok := w.choose(next); !ok {
		w.takeByte(' ')
	} else if w.chance(0.03) {
		w.takeOneOf("    \n\t")
	}
}

// value writes one JSON value, with the blanks before it.
func (w *Walker) value(g guide) {
	w.depth++
	if w.depth > maxDepth {
		w.fail(ErrUnfinished)
	}
	defer func() { w.depth-- }()
	w.blanks(valueOpeners)
	if w.err != nil {
		return
	}
	g = w.expand(g)
	if w.constant(g) || w.multiple(g) {
		return
	}
	w.countOpen(g, +1)
	defer w.countOpen(g, -1)
	switch w.opener(g) {
	case '{':
		w.object(g)
	case '[':
		w.array(g)
	case '"':
		w.string(g, nil)
	case '0':
		w.number()
	case 't':
		w.literal("true")
	case 'f':
		w.literal("false")
	case 'n':
		w.literal("null")
	default:
		w.deadEnd("no value can start")
	}
}

// countOpen counts the references of a value that begins or ends, and gives up a runaway recursion.
func (w *Walker) countOpen(g guide, change int) {
	for _, s := range g.all() {
		if s.Ref != nil {
			w.open[s.Serial()] += change
			if w.open[s.Serial()] > w.recursion {
				w.fail(ErrUnfinished)
			}
		}
	}
}

// isRecursing reports whether a value lies inside another that one of its references applies to.
func (w *Walker) isRecursing(g guide) bool {
	return slices.ContainsFunc(g.all(), func(s *schema.Schema) bool { return w.open[s.Serial()] > 1 })
}

func (w *Walker) literal(text string) {
	if !w.write(text) {
		w.deadEnd(text + " can start but not finish")
	}
}

// constant tries a value that a chosen schema lists. That keeps a tagged union on the chosen branch.
func (w *Walker) constant(g guide) bool {
	for _, s := range slices.Backward(g.chosen) {
		if len(s.Enum) > 0 && w.writeValue(pick(w, s.Enum).Compact()) {
			return true
		}
	}
	return false
}

// multiple often tries a number that every multipleOf divides. An array may be waiting for one, and random
// digits rarely give it.
func (w *Walker) multiple(g guide) bool {
	step, least := int64(1), int64(0)
	for _, s := range g.all() {
		if n := s.Numbers; n != nil && n.MultipleOf != nil {
			if divisor, ok := n.MultipleOf.Int64(); ok && step%divisor != 0 && divisor < math.MaxInt32/step {
				step *= divisor
			}
			if n.Min != nil {
				bound, _ := n.Min.Int64()
				least = max(least, bound)
			}
		}
	}
	if step == 1 || !w.chance(0.7) {
		return false
	}
	factor := least/step + w.random.Int64N(9)
	return w.writeValue(strconv.FormatInt(factor*step, 10))
}

// writeValue writes a text if the masks take it as a whole value.
func (w *Walker) writeValue(text string) bool {
	start := w.position
	if w.write(text) && w.canEndValue() {
		return true
	}
	w.position = start
	return false
}

func (w *Walker) canEndValue() bool {
	_, ok := w.choose(",]}")
	return ok || w.canStop()
}

// opener picks the first byte of a value among those allowed, or returns 0.
func (w *Walker) opener(g guide) byte {
	types := schema.AnyType
	var explore string
	for _, s := range g.chosen {
		types &= s.Types
		if s.Objects != nil && w.curious(s) {
			explore += "{"
		}
		if s.Arrays != nil && w.curious(s) {
			explore += "["
		}
	}
	if w.depth < shallow && w.chance(0.2) {
		explore = cmp.Or(explore, "{[")
	}
	container := "{"
	if types&schema.Object == 0 {
		container = "["
	}
	// The first of these that the mask allows at all decides. Scalars come before containers, since they end a recursion.
	for _, openers := range []string{explore, scalarOpeners, container, "[{"} {
		var allowed []byte
		for _, b := range []byte(openers) {
			if w.canOpen(b) {
				allowed = append(allowed, b)
			}
		}
		if len(allowed) > 0 {
			return pick(w, allowed)
		}
	}
	return 0
}

func (w *Walker) canOpen(opener byte) bool {
	if opener != '0' {
		return w.allowsByte(opener)
	}
	return strings.ContainsFunc(numberOpeners, func(c rune) bool { return w.allowsByte(byte(c)) })
}

func (w *Walker) number() {
	w.takeOneOf(numberOpeners)
	// Short numbers are read exactly even by those who check the output with floats.
	for more := 0.7; w.err == nil; more *= 0.8 {
		canEnd := w.canEndValue()
		if canEnd && !w.chance(more) {
			return
		}
		if w.chance(0.03) && w.takeOneOf("eE") {
			w.takeOneOf("+-" + digits)
			more = 0
			continue
		}
		if w.takeOneOf(digits+"...") || canEnd {
			continue
		}
		if !w.takeOneOf("eE+-") {
			w.deadEnd("a number can neither end nor go on")
		}
	}
}

func (w *Walker) array(g guide) {
	w.takeByte('[')
	wanted := 0 // items; the masks may demand more, or allow fewer
	for _, s := range g.chosen {
		if a := s.Arrays; a != nil && w.curious(s) {
			wanted = max(wanted, len(a.PrefixItems)+1+w.random.IntN(2)+branchesOf(a.Items))
		}
	}
	if wanted == 0 && w.depth < shallow && !w.hurried() {
		wanted = w.random.IntN(3)
	}
	for i := 0; w.err == nil; i++ {
		next := ","
		if i == 0 {
			next = valueOpeners
		}
		w.blanks(next + "]")
		_, canGoOn := w.choose(next)
		if (i >= wanted || !canGoOn) && w.takeByte(']') {
			return
		}
		if i > 0 && !w.takeByte(',') {
			w.deadEnd("an array can neither end nor go on")
		}
		item := g.descend(func(s *schema.Schema) []*schema.Schema { return w.itemSchemas(s, i) })
		if i > wanted+2 && w.chance(0.5) { // the array waits for an item that the chosen schemas do not describe
			item.chosen = append(item.chosen, w.oneOf(item.others))
		}
		w.value(item)
	}
}

// branchesOf returns how many further items it takes to try the branches of an item, within reason.
func branchesOf(s *schema.Schema) int {
	const most = 8
	if s == nil {
		return 0
	}
	if s.Ref != nil {
		s = s.Ref
	}
	return min(most, max(len(s.AnyOf), len(s.OneOf), 1)-1)
}

// itemSchemas returns what s applies to the item at an index, and now and then its contains.
func (w *Walker) itemSchemas(s *schema.Schema, i int) []*schema.Schema {
	a := s.Arrays
	if a == nil {
		return nil
	}
	schemas := []*schema.Schema{cmp.Or(a.Items, a.Unevaluated)}
	if i < len(a.PrefixItems) {
		schemas[0] = a.PrefixItems[i]
	}
	if a.Contains != nil && w.chance(0.5) {
		schemas = append(schemas, a.Contains)
	}
	return schemas
}

func (w *Walker) oneOf(schemas []*schema.Schema) *schema.Schema {
	if len(schemas) == 0 {
		return nil
	}
	return pick(w, schemas)
}
