package earley

import (
	"slices"

	"logitgate/grammar/internal/machine/outlook"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

const (
	// maxLiteral bounds the bytes of one way.
	maxLiteral = 96
	// classBytes is how many bytes must lead to one state to count as a class, in which the model writes what it likes.
	classBytes = 8
	// freeBytes is from how many next bytes on a text counts as free, so that only textEnds are tried.
	freeBytes = 96
	// textEnds are the bytes with which a free text is most often ended.
	textEnds = "\"'\n"
)

var blankBytes = trie.SetOf(leaf.Blanks)

// A wayLister fills in the outlook of one state.
type wayLister struct {
	stepper
	*outlook.Outlook
	role outlook.Role // of the texts
}

// Look adds the ways from s to an outlook. It may panic with work.Exhausted.
func (m *Machine) Look(s State, into *outlook.Outlook, budget *work.Budget) {
	r := s.config.row
	for i := range s.values {
		s.values[i].machine.Look(&s.values[i].state, into, budget)
		into.InUnion = into.InUnion || s.values[i].machine != s.values[0].machine
	}
	for _, id := range r.values[:min(len(r.values), outlook.MaxWays)] {
		start := m.symbols[id].value.Start()
		m.symbols[id].value.Look(&start, into, budget)
	}
	into.InUnion = into.InUnion || len(r.values) > 1
	if s.config.isEmpty() {
		return
	}

	l := wayLister{stepper{m, *budget}, into, outlook.Member}
	defer l.settle(budget)
	l.work.Spend(10 + len(r.tokens) + len(r.texts))
	markers := outlook.Marker
	// A style's object may have no closing bracket, and then ends with whatever follows it.
	if slices.ContainsFunc(into.Ways, func(w outlook.Way) bool { return w.Role == outlook.More }) {
		l.role = outlook.Close
		markers = outlook.Close
	}
	for _, id := range r.tokens {
		if symbol := &m.symbols[id]; symbol.ordinary == nil && len(symbol.tokens) == 1 {
			mark := l.Mark()
			for _, b := range m.Leaves.Vocabulary.Bytes(symbol.tokens[0]) {
				l.WriteOne(b)
			}
			l.AddFrom(mark, outlook.Way{Role: markers})
		}
	}
	for _, scan := range s.config.scans {
		l.text(scan.cursor)
	}
	for _, id := range r.texts {
		l.text(m.symbols[id].text)
	}
	for _, p := range s.config.places {
		l.place(p)
	}
}

// place adds the ways of the lexemes in progress, and of those that may begin.
func (l *wayLister) place(p place) {
	if p.state != nil {
		for _, scan := range p.state.Scans {
			l.text(scan.Cursor)
		}
	}
	for _, id := range l.boundaryOf(p).row.lexemes {
		if symbol := &l.symbols[id]; !l.lexer.Lexemes[symbol.lexeme].Ignored {
			l.text(symbol.text)
		} else if symbol.starts.Has(' ') {
			l.Blanks = true
		}
	}
}

// text adds the ways of one text.
func (l *wayLister) text(c leaf.Cursor) {
	if l.IsFull() {
		l.Left++
		return
	}
	bytes := l.Leaves.PlainBytes(c, &l.work)
	switch {
	case len(bytes) == 1 && !c.Accepting():
		l.literal(c, bytes[0], false)
	case len(bytes) >= freeBytes:
		l.freeText(c)
	default:
		l.branches(c, bytes)
	}
}

// freeText adds the ways of a text that takes nearly any byte.
func (l *wayLister) freeText(c leaf.Cursor) {
	l.work.Spend(10)
	l.Add("", outlook.Way{Role: outlook.Prose})
	for _, b := range []byte(textEnds) {
		next, ok := l.Leaves.Step(c, b, &l.work)
		if ok && len(l.Leaves.PlainBytes(next, &l.work)) < freeBytes {
			l.literal(c, b, false)
		} else if ok && b == '\n' {
			l.Blanks = true
		}
	}
}

// branches adds a way for each of some bytes, or one for all those of a class.
func (l *wayLister) branches(c leaf.Cursor, bytes []byte) {
	l.work.Spend(4 + len(bytes)*(1+len(bytes)/32))
	var states [freeBytes]*leaf.State
	for i, b := range bytes {
		if next, ok := l.Leaves.Step(c, b, &l.work); ok {
			states[i] = next.State
		}
	}
	for i, b := range bytes {
		if states[i] == nil {
			continue
		}
		alike := 0
		for j := i; j < len(bytes) && len(bytes) >= classBytes; j++ {
			if states[j] == states[i] {
				alike++
			}
		}
		switch {
		case alike >= classBytes:
			l.Add("", outlook.Way{Role: outlook.Prose})
			for j, class := i, states[i]; j < len(bytes); j++ {
				if states[j] == class {
					states[j] = nil
				}
			}
		case blankBytes.Has(b):
			l.Blanks = true
			if b == ' ' && !c.Accepting() { // the grammar may demand it
				l.literal(c, b, true)
			}
		default:
			l.literal(c, b, false)
		}
	}
}

// literal adds the way that begins with a byte, and goes on for as long as the text has no choice.
func (l *wayLister) literal(c leaf.Cursor, b byte, isRare bool) {
	mark := l.Mark()
	for {
		l.work.Spend(2)
		next, ok := l.Leaves.Step(c, b, &l.work)
		if !ok {
			break
		}
		l.WriteOne(b)
		c = next
		if c.Accepting() || l.Mark()-mark == maxLiteral {
			break
		}
		bytes := l.Leaves.PlainBytes(c, &l.work)
		if len(bytes) != 1 {
			break
		}
		b = bytes[0]
	}
	if l.Mark() > mark {
		l.AddFrom(mark, outlook.Way{Role: l.role, Rare: isRare})
	}
}
