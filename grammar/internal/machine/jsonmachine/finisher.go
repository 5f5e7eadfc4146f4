package jsonmachine

import (
	"strings"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/work"
)

// A Finisher is a machine as a witness.Machine: it suggests short ways to finish a value, so that an output can
// be kept within a number of tokens. It is safe for concurrent use.
type Finisher struct {
	machine  *Machine
	costs    normal.Costs
	ceilings *normal.Ceilings
	textBounds

	itemFillers map[*normal.Value][]string
	keyFillers  map[normal.Text][]string

	account     *memo.Account
	threadCosts memo.Table[*frame, []int] // see suggester.threadCosts
}

// NewFinisher measures the machine's schema.
func NewFinisher(m *Machine, budget *work.Budget) *Finisher {
	f := &Finisher{machine: m, itemFillers: map[*normal.Value][]string{}, keyFillers: map[normal.Text][]string{}}
	t := suggester{stepper{Machine: m, work: *budget}, f}
	defer func() { *budget = t.work }()
	t.measure()
	f.account = m.Memos.Open(func() { f.threadCosts.Clear() })
	return f
}

// Key implements witness.Machine.
func (f *Finisher) Key(s State) State { return s }

// Accepts implements witness.Machine.
func (f *Finisher) Accepts(s State) bool { return f.machine.Accepting(&s) }

// Controls implements witness.Machine. JSON has no control tokens.
func (f *Finisher) Controls(State, *work.Budget) []int32 { return nil }

// IsControl implements witness.Machine.
func (f *Finisher) IsControl(int32) bool { return false }

// Step implements witness.Machine. For a styled machine, which has no one next state, only unsure means anything.
func (f *Finisher) Step(s State, symbol witness.Symbol, budget *work.Budget) (_ State, ok, unsure bool) {
	t := stepper{Machine: f.machine, work: *budget}
	defer func() { *budget = t.work }()
	switch {
	case symbol >= witness.FirstControl:
		t.branchMarked(&s, t.markerText(symbol-witness.FirstControl), func(State) {})
		return s, false, t.unsure
	case t.IsStyled():
		t.branch(&s, input{b: byte(symbol)}, "", func(State, string) {})
		return s, false, t.unsure
	}
	ok = t.step(&s, byte(symbol))
	inNamedKey := ok && s.phase == inKey && !s.reading.inLeaf() // such a key is never an anonymous text
	return s, ok, t.unsure && !inNamedKey
}

// Relax implements witness.Machine. It lifts the limits on blanks and on a string's length, which is safe because
// no suggestion has a blank to spare, or a longer string than it must.
func (f *Finisher) Relax(s State) State {
	switch {
	case s.blanks > 0:
		s.blanks = MaxBlanks
	case s.InString() && s.reading.next == nil && !s.text.mayCollide:
		s.reading.cursor = f.relaxLength(s.reading.cursor)
	}
	return f.Anonymous(s)
}

// Anonymous is State.Anonymous, but it keeps a key that its closing tag must repeat.
func (f *Finisher) Anonymous(s State) State {
	if f.machine.IsStyled() && f.machine.route.repeatsKeys && s.phase == inKey {
		return s
	}
	if f.dropsNumber(&s) {
		s.text = uniqueText{anonymous: true}
	}
	return s.Anonymous()
}

// dropsNumber reports whether Relax drops a number in progress. In a compared container, each would otherwise need an
// ending of its own.
func (f *Finisher) dropsNumber(s *State) bool {
	return s.frame.draft.isCompared() && !f.machine.IsStyled() && s.inClearNumber()
}

// relaxLength is Relax for the bounds on a string's length. It raises a least length that no token can get past.
func (f *Finisher) relaxLength(c leaf.Cursor) leaf.Cursor {
	v := f.machine.Leaves.Vocabulary
	_, longest := v.Root.Reach()
	_, closing := v.Quoted.Reach()
	if f.machine.IsStyled() {
		closing = longest // it takes no quote to end a string
	}
	if int(c.Min) <= closing {
		return c.WithoutMax()
	}
	return c.WithRoundMin(longest)
}

// Verbatim implements witness.Machine.
func (f *Finisher) Verbatim(s State) bool {
	if s.inGap() && !f.machine.IsStyled() {
		return false // they may begin a number, which has other spellings
	}
	for r := &s.reading; r != nil; r = r.next {
		if r.inLeaf() && !r.cursor.BetweenCharacters() {
			return false
		}
	}
	return true
}

// Dropped implements witness.Machine.
func (f *Finisher) Dropped(texts []string, s State) []string {
	if f.dropsNumber(&s) {
		return append(texts, canonical(s.text.tail))
	}
	if s.text == (uniqueText{}) || s.text.mayCollide {
		return texts
	}
	first := s.text.tail
	for c := s.text.head; c != nil; c = c.before {
		first = c.text
	}
	plain, _, _ := strings.Cut(first, `\`) // an escape has other spellings
	if f.machine.IsStyled() {
		plain = strings.TrimPrefix(plain, `"`)
	}
	return append(texts, plain)
}

// Detach implements witness.Machine.
func (f *Finisher) Detach(s State, budget *work.Budget) (d witness.Detached[State], ok bool) {
	written := s.text.tail
	if r := &s.reading; written == "" && !s.inGap() && !r.inLeaf() && r.lexeme.unique {
		written = r.lexeme.literals[r.lo][:r.offset]
	}
	if written == "" || s.text.head != nil || f.machine.IsStyled() {
		return d, false
	}
	for at := s.frame; at != nil; at = at.parent {
		if at.used.isAnonymous() || at.draft != nil && at.draft.anonymous {
			return d, false
		}
	}
	t := suggester{stepper{Machine: f.machine, work: *budget}, f}
	defer func() { *budget = t.work }()
	ending, ok := t.endScalar(s)
	next := s
	if !ok || !t.feed(&next, []byte(ending)) || !next.inGap() && !t.finishScalar(&next) || next.frame.draft.mayRepeat() {
		return d, false
	}
	used := s.frame.used
	if next.frame.used != used {
		used = used.withAnonymous()
	} else if s.phase == inKey || !s.frame.draft.isCompared() {
		return d, false
	}
	draftAfter := t.draftAfterScalar
	if s.phase == inKey {
		draftAfter = t.draftAfterKey
	}
	next.frame = t.intern(s.frame.parent, s.frame.table, used, draftAfter(s.frame.draft, unknownText), next.frame.threads)
	return witness.Detached[State]{Ending: ending, Text: canonical(written + ending), Next: next}, true
}

// Suggest implements witness.Machine. It goes no further than one key or scalar.
func (f *Finisher) Suggest(text []witness.Symbol, s State, budget *work.Budget) []witness.Symbol {
	t := suggester{stepper{Machine: f.machine, work: *budget}, f}
	defer func() { *budget = t.work }()
	if !t.IsStyled() {
		return witness.AppendText(text, t.suggest(s))
	}
	if longer, ok := t.appendPiece(text, &s); ok {
		return longer
	}
	return text
}

// Ending follows the suggestions to the end of the value, and reports whether they got there.
func (f *Finisher) Ending(s State, budget *work.Budget) (text []witness.Symbol, ok bool) {
	t := suggester{stepper{Machine: f.machine, work: *budget}, f}
	defer func() { *budget = t.work }()
	ok = true
	for ok && !f.machine.Accepting(&s) {
		before := len(text)
		text, ok = t.appendPiece(text, &s)
		t.work.Spend(16 + 4*(len(text)-before))
		ok = ok && len(text) <= witness.MaxLength
	}
	return text, ok
}
