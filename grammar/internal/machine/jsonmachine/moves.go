package jsonmachine

import (
	"math/bits"
	"slices"
	"strings"

	"logitgate/grammar/internal/store/work"
)

// This file tells warm-up how outputs are likely to go on. Nothing here can make a mask wrong: a move that is
// missing leaves a state cold, and one too many is refused.

// A Move is a text with which outputs go on from a state. Warm-up follows the cheapest first.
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
	uniqueCost    = 36 // a text of the model's own that later states depend on, so that only their leaves are of use
)

// maxFiller bounds the text that is made up to meet a string's least length.
const maxFiller = 1 << 16

// indentWidths are those of a tab, and of the usual two and four spaces.
var indentWidths = []int{1, 2, 4}

var words = map[byte]string{'t': "true", 'f': "false", 'n': "null"}

// nthCost is the cost of the choice at an index of a list. It grows with the logarithm, and the first is free.
func nthCost(index int) int { return bits.Len(uint(index)) }

// A moveLister lists the moves of one state.
type moveLister struct {
	stepper
	moves []Move
}

// Moves returns texts that lead from s to each kind of state that can come next. The machine may refuse some.
// If one step's work is not enough, it returns those that it has found.
func (m *Machine) Moves(s *State) []Move {
	l := moveLister{stepper: stepper{Machine: m, work: work.PerStep}}
	l.list(s)
	return l.moves
}

func (l *moveLister) list(s *State) {
	defer work.Recover(new(error))
	switch p := l.pointOf(s); {
	case p != nil:
		l.styled(s, p, 0)
	case s.inGap():
		l.gap(s)
	default:
		l.scalar(s)
	}
}

func (l *moveLister) add(text string, cost int) {
	l.moves = append(l.moves, Move{Text: text, Cost: cost})
}

// gap adds each punctuation mark, word and first byte of a number that may come.
func (l *moveLister) gap(s *State) {
	next := l.nextBytes(s)
	for _, b := range []byte(` :,"[]{}tfn-0123456789`) {
		after := *s
		if !next.Has(b) || !l.step(&after, b) {
			continue
		}
		text, isWord := words[b]
		if !isWord {
			text = string(b)
		}
		l.add(text, gapCost(s.frame, after.frame, b))
	}
	if s.blanks > 0 && s.blanks == l.blanksIn(s.frame) { // at the start of the gap
		l.blanks(s)
	}
}

// gapCost returns the cost of a byte that leads from one frame to another.
func gapCost(from, to *frame, b byte) int {
	switch {
	case b == '[' || b == '{':
		for outer := to.parent; !outer.isRoot(); outer = outer.parent {
			if outer.threads[0].owner == to.threads[0].owner {
				return recursionCost
			}
		}
	case b == ',' && from.isArray() && from.canClose():
		if from.used != nil {
			return uniqueCost
		}
		return itemCost
	case numberBytes.Has(b):
		return 1
	}
	return 0
}

// blanks adds the points where a token can end in the blanks of spaced and indented JSON: after a space or a
// line break, after the indent, and before the indent's last blank, which tokenizers join to what follows.
func (l *moveLister) blanks(s *State) {
	f, lengths := s.frame, []int{1}
	indent := func(depth int) {
		for _, width := range indentWidths {
			lengths = append(lengths, max(1, depth*width), 1+depth*width)
		}
	}
	switch {
	case s.phase == afterKey: // nobody writes a blank before a colon
		return
	case s.phase == afterValue && !f.isRoot() && !f.canClose(): // or before a comma
		return
	case s.phase == afterValue && !f.isRoot(): // the line of the closing bracket
		indent(f.depth - 1)
	case s.phase != beforeValue || f.isArray(): // the line of a key or an item
		indent(f.depth)
	}
	slices.Sort(lengths)
	for _, length := range slices.Compact(lengths) {
		l.moves = append(l.moves, Move{Text: "\n" + strings.Repeat(" ", length-1), Blanks: true})
	}
}

// scalar adds the moves of each reading of a key or a scalar.
func (l *moveLister) scalar(s *State) {
	mayBeNamed := false // the text may still be a key of the table, whose reading comes first
	for r := &s.reading; r != nil; r = r.next {
		switch {
		case r.inNumber():
			l.number(s, r)
		case r.inLeaf():
			l.text(s, r, mayBeNamed)
		case s.phase == inKey:
			mayBeNamed = true
			l.keys(s.frame, r)
		default:
			for i, literal := range r.lexeme.literals[r.lo:r.hi] {
				l.add(literal[r.offset:], nthCost(i))
			}
		}
	}
}

// keys adds the rest of each declared key that may come, the next in turn first.
func (l *moveLister) keys(f *frame, r *reading) {
	for _, th := range f.threads {
		var next []int
		th.object.NextKeys(th.progress, &l.work, func(key int) { next = append(next, key) })
		th.object.SortByTurn(th.progress, next)
		ranks := f.table.ranking(th.object)
		for skipped, key := range next {
			cost := nthCost(skipped)
			if skipped > 0 && !th.object.InOrder(key) {
				cost += disorderCost
			}
			if rank := ranks.rankOf[key]; r.lo <= rank && rank < r.hi {
				l.add(r.lexeme.literals[rank][r.offset:], cost)
			}
		}
	}
}

// text adds a character for each state that a string can go on to. The shortest way to its end is free.
func (l *moveLister) text(s *State, r *reading, mayBeNamed bool) {
	if mayBeNamed && s.reading.offset > 1 {
		return // a free key is tried from the opening quote, and not from within each named one
	}
	f := s.frame
	branches := l.Leaves.Branches(r.cursor, &l.work)
	// While the least length is out of any token's reach, characters change no mask.
	filler := r.cursor.Min - l.Leaves.Clamp(r.cursor, l.Leaves.Vocabulary.Root, &l.work).Min
	for i, branch := range branches {
		text, cost := string([]byte{branch.Byte}), 0
		if i > 0 {
			cost = nthCost(len(branches) - 1)
		}
		switch {
		case s.phase == inKey && branch.Next.Closed():
			// A free key is finished only where no named one is left.
			if mayBeNamed || s.text.mayCollide || l.nextKeys(f).anyIn(0, int32(len(f.table.named.literals))) {
				continue
			}
			if f.canClose() {
				cost = uniqueCost
			}
		case branch.Next.State == r.cursor.State && filler > 0:
			text = strings.Repeat(text, int(min(filler+1, maxFiller)))
		}
		l.add(text, cost)
	}
}

// number adds a byte for each state that a number can go on to, and what can follow it if it may end.
func (l *moveLister) number(s *State, r *reading) {
	for i, branch := range l.Leaves.Branches(r.cursor, &l.work) {
		switch {
		case branch.Byte == 'e' || branch.Byte == 'E':
			l.add("e", exponentCost)
		case i == 0 && !r.cursor.Accepting(): // the shortest way to an end
			l.add(string(branch.Byte), 0)
		default:
			l.add(string(branch.Byte), digitCost)
		}
	}
	after := *s
	if r.cursor.Accepting() && l.finishScalar(&after) {
		l.gap(&after)
	}
}

// styled adds the moves from a point of a style's route, and from those that its edges lead to, at some cost more.
func (l *moveLister) styled(s *State, p *point, cost int) {
	first := len(l.moves)
	switch {
	case p.reads == readsMark:
		l.add(p.markup(), 0)
	case p.reads == readsKeyAgain:
		key, _, _ := strings.Cut(s.keysToRepeat(), keyEnd)
		l.add(key, 0)
	case p.reads == readsBlanks && int(s.blanks) == l.styling.Blanks:
		blank := " "
		if p.takes.Has('\n') {
			blank = "\n"
		}
		l.moves = append(l.moves, Move{Text: blank, Blanks: true})
	case p.reads == readsNumber && s.inGap():
		l.gap(s)
	case p.reads == readsNumber, p.reads == readsString:
		l.scalar(s)
	}
	// The moves of JSON lose their closing quotes. Those that are left with nothing, or with an escape, go.
	kept := l.moves[:first]
	for _, move := range l.moves[first:] {
		if p.reads == readsString {
			move.Text = strings.TrimSuffix(move.Text, `"`)
		}
		if move.Text != "" && p.takes.Has(move.Text[0]) && (p.reads != readsString || !strings.Contains(move.Text, `\`)) {
			move.Cost += cost
			kept = append(kept, move)
		}
	}
	l.moves = kept
	for i := range p.edges {
		e, next := &p.edges[i], *s
		if l.cross(&next, e) {
			l.styled(&next, e.to, cost+l.edgeCost(s, &next, e))
		}
	}
}

// edgeCost returns the cost of an edge that leads from one state to another.
func (l *moveLister) edgeCost(from, to *State, e *edge) int {
	switch {
	case from.phase == inKey && from.reading.inLeaf():
		return uniqueCost
	case e.writes == "" || from.frame.isRoot():
		return 0
	case !from.inGap() && !to.inGap(): // an escape
		return exponentCost
	}
	return gapCost(from.frame, to.frame, e.writes[0])
}
