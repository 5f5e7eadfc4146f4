package jsonmachine

import (
	"math/bits"
	"slices"
	"strings"

	"logitgate/grammar/internal/store/work"
)

// A Move is a way in which outputs go on from a state. Warm-up follows the cheapest first.
type Move struct {
	Text   string
	Cost   int  // how unusual it is; what is paid inside a key, a scalar or a container is forgotten at its end
	Blanks bool // it leads to a state with the same moves, and only its length matters
}

// The costs. An output that has paid more than MaxCost is too unusual to prepare for.
const (
	MaxCost = 64

	digitCost     = 4
	exponentCost  = 56
	itemCost      = 8  // one more item, where the array counts them
	recursionCost = 24 // a container inside one of its own kind
	disorderCost  = 36 // a key out of turn, where keys have no fixed place; the sets of keys are too many
	freshCost     = 36 // a text of the model's own that later states depend on, so that only their leaves are of use
)

// indentWidths are those of a tab, and of the usual two and four spaces.
var indentWidths = []int{1, 2, 4}

var words = map[byte]string{'t': "true", 'f': "false", 'n': "null"}

// Depth grows at each open container, and within a key or a scalar.
func (s *State) Depth() int {
	if s.phase == inKey || s.phase == inValue {
		return 2*s.frame.depth + 1
	}
	return 2 * s.frame.depth
}

// A planner lists the moves of one state.
type planner struct {
	stepper
	moves []Move
}

// Moves returns texts that lead from s to each kind of state that can come next. The machine may refuse some.
func (m *Machine) Moves(s *State) (moves []Move) {
	p := planner{stepper: stepper{Machine: m, work: work.PerStep}}
	defer func() { moves = p.moves }()
	defer work.Recover(new(error))
	if s.phase == inKey || s.phase == inValue {
		p.scalar(s)
	} else {
		p.gap(s)
	}
	return p.moves
}

func (p *planner) add(text string, cost int) { p.moves = append(p.moves, Move{Text: text, Cost: cost}) }

func (p *planner) gap(s *State) {
	next := p.nextBytes(s)
	for _, b := range []byte(` :,"[]{}tfn-0123456789`) {
		if after := *s; next.Has(b) && p.step(&after, b) {
			text, isWord := words[b]
			if !isWord {
				text = string(b)
			}
			p.add(text, gapCost(s.frame, after.frame, b))
		}
	}
	if s.blanks > 0 && s.blanks == p.blanksIn(s.frame) {
		p.blanks(s)
	}
}

func gapCost(from, to *frame, b byte) int {
	switch {
	case b == '[' || b == '{':
		for outer := to.parent; outer.parent != nil; outer = outer.parent {
			if outer.threads[0].owner == to.threads[0].owner {
				return recursionCost
			}
		}
	case b == ',' && from.isArray() && from.canClose():
		if from.used != nil {
			return freshCost
		}
		return itemCost
	case numberBytes.Has(b):
		return 1
	}
	return 0
}

func (f *frame) canClose() bool {
	return slices.ContainsFunc(f.threads, func(t thread) bool {
		return t.array != nil && t.array.CanClose(t.progress) || t.object != nil && t.object.CanClose(t.progress)
	})
}

// blanks adds the places where a token can end in the blanks of spaced and indented JSON: after a space or a
// line break, after the indent, and before the indent's last blank, which tokenizers join to what follows.
func (p *planner) blanks(s *State) {
	f, lengths := s.frame, []int{1}
	indent := func(depth int) {
		for _, width := range indentWidths {
			lengths = append(lengths, max(1, depth*width), 1+depth*width)
		}
	}
	switch {
	case s.phase == afterKey:
		return
	case s.phase == afterValue && f.parent != nil && !f.canClose():
		return
	case s.phase == afterValue && f.parent != nil:
		indent(f.depth - 1)
	case s.phase != beforeValue || f.isArray():
		indent(f.depth)
	}
	slices.Sort(lengths)
	for _, length := range slices.Compact(lengths) {
		p.moves = append(p.moves, Move{Text: "\n" + strings.Repeat(" ", length-1), Blanks: true})
	}
}

func (p *planner) scalar(s *State) {
	named := false
	for way := &s.scalar; way != nil; way = way.other {
		switch {
		case way.cursor.State != nil && way.cursor.IsNumber():
			p.number(s, way)
		case way.cursor.State != nil:
			p.text(s, way, named)
		case s.phase == inKey:
			named = true
			p.keys(s.frame, way)
		default:
			for i, literal := range way.lexeme.literals[way.lo:way.hi] {
				p.add(literal[way.depth:], bits.Len(uint(i)))
			}
		}
	}
}

// keys adds the declared keys that may come, the next in turn first.
func (p *planner) keys(f *frame, way *scalar) {
	for _, th := range f.threads {
		var next []int
		th.object.NextKeys(th.progress, &p.work, func(key int) { next = append(next, key) })
		th.object.SortByTurn(th.progress, next)
		ranks := f.table.ranking(th.object)
		for skipped, key := range next {
			cost := bits.Len(uint(skipped))
			if skipped > 0 && !th.object.InOrder(key) {
				cost += disorderCost
			}
			if rank := ranks.rankOf[key]; way.lo <= rank && rank < way.hi {
				p.add(way.lexeme.literals[rank][way.depth:], cost)
			}
		}
	}
}

// text adds a character for each state that a string can go on to. The shortest way to its end is free.
func (p *planner) text(s *State, way *scalar, named bool) {
	freeKey := s.phase == inKey
	if named && s.scalar.depth > 1 {
		return
	}
	branches := p.Leaves.Branches(way.cursor)
	unseen := way.cursor.Min - p.Leaves.Clamp(way.cursor, p.Leaves.Vocabulary.Root).Min // characters that change no mask
	for i, branch := range branches {
		text, cost := string([]byte{branch.Byte}), min(i, 1)*bits.Len(uint(len(branches)-1))
		switch {
		case freeKey && branch.Next.Closed():
			if named || s.typed.suspect || p.nextKeys(s.frame).anyIn(0, int32(len(s.frame.table.named.literals))) {
				continue
			}
			if s.frame.canClose() {
				cost = freshCost
			}
		case branch.Next.State == way.cursor.State && unseen > 0:
			text = strings.Repeat(text, int(min(unseen+1, longestFilling)))
		}
		p.add(text, cost)
	}
}

// longestFilling bounds the text that is made up to meet a string's least length.
const longestFilling = 1 << 16

func (p *planner) number(s *State, way *scalar) {
	for i, branch := range p.Leaves.Branches(way.cursor) {
		switch {
		case branch.Byte == 'e' || branch.Byte == 'E':
			p.add("e", exponentCost)
		case i == 0 && !way.cursor.Accepting():
			p.add(string(branch.Byte), 0)
		default:
			p.add(string(branch.Byte), digitCost)
		}
	}
	if after := *s; way.cursor.Accepting() && p.finishScalar(&after) {
		p.gap(&after)
	}
}
