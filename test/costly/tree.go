package main

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// maxNumber bounds the numbers in a tree, and how often a part is repeated or nested.
const maxNumber = 1 << 20

// A tree is a template with a child for each hole. It is never changed, so mutants share their subtrees.
type tree struct {
	sort     string
	template string
	children []*tree
	number   int // the value of an «n», or how often the tree is written in a hole that repeats
	nesting  int // how often it is written again in place of its first child of the same sort
}

// hole finds the quote, the sort, the sign of repetition and the separator of a hole.
var hole = regexp.MustCompile(`«("?)(\w+)([*+]?)([^»]*)»`)

// grow returns a random tree of about the given depth.
func grow(random *rand.Rand, sort string, depth int) *tree {
	t := &tree{sort: sort, number: someNumber(random)}
	choices := templates[sort]
	if len(choices) == 0 {
		return t
	}
	t.template = choices[0]
	if depth > 0 {
		t.template = choices[random.IntN(len(choices))]
	}
	if len(choices) > 1 {
		depth--
	}
	for _, h := range holesOf[t.template] {
		t.children = append(t.children, grow(random, h.sort, depth))
	}
	return t
}

// A slot is a hole, with the text before it.
type slot struct {
	before, sort, separator string
	quoted, repeats, rules  bool
	end                     int // in the template
}

var holesOf = findHoles()

func findHoles() map[string][]slot {
	found := map[string][]slot{}
	for _, choices := range templates {
		for _, template := range choices {
			var slots []slot
			from := 0
			for _, at := range hole.FindAllStringIndex(template, -1) {
				part := hole.FindStringSubmatch(template[at[0]:at[1]])
				slots = append(slots, slot{
					before: template[from:at[0]], sort: part[2], separator: part[4],
					quoted: part[1] != "", repeats: part[3] != "", rules: part[3] == "+", end: at[1],
				})
				from = at[1]
			}
			found[template] = slots
		}
	}
	return found
}

// someNumber is mostly small, and now and then up to 64.
func someNumber(random *rand.Rand) int {
	return int(math.Exp2(6 * random.Float64() * random.Float64()))
}

// scaled returns a number from a quarter of n to 16 times as much.
func scaled(random *rand.Rand, n int) int {
	return int(math.Ceil(float64(max(n, 1)) * math.Exp2(6*random.Float64()-2)))
}

// subtrees returns t and all below it. Each comes with whether its number has an effect.
func (t *tree) subtrees() (all, numbered []*tree) {
	all = []*tree{t}
	for i, child := range t.children {
		if child.sort == "n" || holesOf[t.template][i].repeats {
			numbered = append(numbered, child)
		}
		below, numberedBelow := child.subtrees()
		all = append(all, below...)
		numbered = append(numbered, numberedBelow...)
	}
	return all, numbered
}

// mutated returns t with one change. It may take a subtree from the donor.
func (t *tree) mutated(random *rand.Rand, donor *tree) *tree {
	all, numbered := t.subtrees()
	all = slices.DeleteFunc(all, func(part *tree) bool { return part.template == "" })
	if len(all) == 0 {
		return t
	}
	old := pick(random, all)
	changed := *old
	switch draw := random.IntN(10); {
	case draw < 4 && len(numbered) > 0:
		old = pick(random, numbered)
		changed = *old
		changed.number = min(scaled(random, old.number), maxNumber)
	case draw < 5:
		changed.nesting = min(scaled(random, old.nesting), maxNumber)
	case draw < 6:
		donated, _ := donor.subtrees()
		changed = *pickOfSort(random, donated, old)
		changed.number = old.number
	case draw < 8:
		// The old subtree goes inside a new one.
		fresh := grow(random, old.sort, 2)
		inside, _ := fresh.subtrees()
		changed = *fresh.with(pickOfSort(random, inside[1:], old), old)
		changed.number = old.number
	default:
		changed = *grow(random, old.sort, 3)
		changed.number = old.number
	}
	return t.with(old, &changed)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// pickOfSort returns one of the trees that could stand in like's place, or else like.
func pickOfSort(random *rand.Rand, trees []*tree, like *tree) *tree {
	fitting := slices.DeleteFunc(trees, func(t *tree) bool { return t.sort != like.sort })
	if len(fitting) == 0 {
		return like
	}
	return pick(random, fitting)
}

// with returns t with one subtree replaced.
func (t *tree) with(old, replacement *tree) *tree {
	if t == old {
		return replacement
	}
	copied := *t
	copied.children = make([]*tree, len(t.children))
	for i, child := range t.children {
		copied.children[i] = child.with(old, replacement)
	}
	return &copied
}

// A writer writes a tree as text, until it has no room.
type writer struct {
	strings.Builder
	salt, room int
}

// A scope says which repetition and which rule a subtree is written in.
type scope struct{ index, rule, rules int }

// text returns what a tree spells, and false if that is longer than most.
func (t *tree) text(salt, most int) (string, bool) {
	w := &writer{salt: salt, room: most}
	w.write(t, t.nesting, scope{})
	return w.String(), w.room >= 0
}

func (w *writer) add(text string) {
	w.WriteString(text)
	w.room -= max(len(text), 1) // so that empty texts cannot repeat without end
}

func (w *writer) write(t *tree, nesting int, in scope) {
	if t.template == "" {
		w.add(w.word(t, in))
		return
	}
	slots := holesOf[t.template]
	nested := slices.IndexFunc(slots, func(s slot) bool { return s.sort == t.sort })
	end := 0
	for i, s := range slots {
		w.add(s.before)
		end = s.end
		child := t.children[i]
		if i == nested && nesting > 0 {
			w.fill(s, t, nesting-1, child.number, in)
		} else {
			w.fill(s, child, child.nesting, child.number, in)
		}
	}
	w.add(t.template[end:])
}

// fill writes a hole.
func (w *writer) fill(s slot, t *tree, nesting, times int, in scope) {
	if s.quoted {
		inner := &writer{salt: w.salt, room: w.room}
		inner.write(t, nesting, in)
		w.add(jsonvalue.NewString(inner.String()).Compact())
		w.room = min(w.room, inner.room)
		return
	}
	if !s.repeats {
		times = 1
	}
	for i := 0; i < times && w.room >= 0; i++ {
		if i > 0 {
			w.add(s.separator)
		}
		if s.rules {
			in = scope{rule: i, rules: times}
		}
		if s.repeats {
			in.index = i
		}
		w.write(t, nesting, in)
	}
}

// word returns the text of a hole that has no templates.
func (w *writer) word(t *tree, in scope) string {
	switch t.sort {
	case "n":
		return strconv.Itoa(t.number)
	case "i":
		return strconv.Itoa(in.index)
	case "c":
		return string(rune('a' + (in.index+t.number)%26))
	case "salt":
		return strconv.Itoa(w.salt)
	case "self":
		return "r" + strconv.Itoa(in.rule)
	case "next":
		if in.rule+1 >= in.rules {
			return "end"
		}
		return "r" + strconv.Itoa(in.rule+1)
	}
	return ""
}
