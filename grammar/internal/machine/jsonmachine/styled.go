package jsonmachine

import (
	"slices"
	"strings"
	"unique"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/invariants"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// This file moves a state along a style's route. The state is one of JSON, after all that the route has written, and
// a point. A text may have several such readings for some bytes: after "a<" in qwen_xml the string may be going on, or
// its closing tag may have begun. So a byte leads to any number of states, and the caller keeps them all.

// A Styling is how a machine writes its object, if that is not as JSON.
type Styling struct {
	Style   *style.Style
	Blanks  int     // the most in a row, in the style's own gaps
	Markers []int32 // tokens that stand for parts of the style's markup, and for nothing else
}

// NewStyled returns an embedded machine for objects in a style. They must have been normalised for that style.
// Its states move by Next and NextMarked, and not by Feed.
func NewStyled(shared *Shared, objects *normal.Value, spacing Spacing, styling Styling) *Machine {
	m := New(shared, objects, spacing, true)
	m.styling = styling
	m.route = routes[styling.Style]()
	return m
}

// IsStyled reports whether the machine came from NewStyled.
func (m *Machine) IsStyled() bool { return m.route != nil }

// openKeys is the keys that closing tags must repeat, the innermost first. Each is followed by keyEnd.
type openKeys = unique.Handle[string]

// No key that must be repeated has either of these bytes.
const (
	keyEnd       = "\x00"
	anonymousKey = "\x01"
)

func (s *State) keysToRepeat() string {
	if s.keys == (openKeys{}) {
		return ""
	}
	return s.keys.Value()
}

func (t *stepper) setKeysToRepeat(s *State, keys string) {
	t.work.Spend(200 + len(keys)/2) // interning copies the text, and has the collector watch it
	s.keys = openKeys{}
	if keys != "" {
		s.keys = unique.Make(keys)
	}
}

// escaped is how JSON spells each byte in a string. It is the spelling of listed strings and named keys too.
var escaped = func() (spellings [256]string) {
	for b := range spellings {
		quoted := jsonvalue.AppendQuoted(nil, string([]byte{byte(b)}))
		spellings[b] = string(quoted[1 : len(quoted)-1])
	}
	return spellings
}()

// A typeStart is the bytes with which JSON's values of some types begin.
type typeStart struct {
	types schema.Types
	bytes string
}

var firstBytes = []typeStart{
	{schema.Null, "n"}, {schema.Boolean, "tf"}, {schema.Number, "0123456789-"},
	{schema.String, `"`}, {schema.Array, "["}, {schema.Object, "{"},
}

// pointOf returns the point of a state, or nil if it reads JSON as it is.
func (m *Machine) pointOf(s *State) *point {
	switch {
	case s.point != inJSON:
		return m.route.points[s.point]
	case m.route != nil && s.frame.depth == 1: // the JSON inside a parameter has just ended
		return m.route.closed
	}
	return nil
}

// Next calls yield with each state that a byte leads to from s. It may panic with work.Exhausted.
func (m *Machine) Next(s *State, b byte, budget *work.Budget, yield func(State)) {
	t := stepper{Machine: m, work: *budget}
	defer t.settle(budget)
	if t.IsStyled() {
		t.branch(s, input{b: b}, "", func(next State, _ string) { t.lend(budget, yield, next) })
		return
	}
	next := *s
	if !t.step(&next, b) {
		return
	}
	if invariants.Enabled {
		checkState(&next)
	}
	t.lend(budget, yield, next)
}

// FeedInside moves s past the first bytes of a text, for as long as each leads to just one state, at which the value
// cannot end. It returns how many those are. It may panic with work.Exhausted.
func (m *Machine) FeedInside(s *State, text []byte, budget *work.Budget) int {
	t := stepper{Machine: m, work: *budget}
	defer t.settle(budget)
	for i, b := range text {
		t.work.Spend(4)
		next, p := *s, t.pointOf(s)
		if p != nil && p.leaves.Has(b) || !t.read(&next, p, b) || next.frame.isRoot() {
			return i
		}
		if p := t.pointOf(&next); p != nil && p.mayEnd {
			return i
		}
		if invariants.Enabled {
			checkState(&next)
		}
		*s = next
	}
	return len(text)
}

// NextMarked is Next for a token, which leads nowhere unless it is a marker and all of it is markup here.
func (m *Machine) NextMarked(s *State, token int32, budget *work.Budget, yield func(State)) {
	t := stepper{Machine: m, work: *budget}
	defer t.settle(budget)
	t.branchMarked(s, m.markerText(token), func(next State) { t.lend(budget, yield, next) })
}

// markerText returns the spelling of a token that is one of the machine's markers, and otherwise nil.
func (m *Machine) markerText(token int32) []byte {
	if !slices.Contains(m.styling.Markers, token) {
		return nil
	}
	return m.Leaves.Vocabulary.Bytes(token)
}

// branchMarked calls yield with each state that some markup leads to from s. There is none for no markup.
func (t *stepper) branchMarked(s *State, markup []byte, yield func(State)) {
	if len(markup) == 0 {
		return
	}
	t.branch(s, input{b: markup[0], isMarkup: true}, "", func(next State, _ string) {
		if len(markup) == 1 {
			yield(next)
		}
		t.branchMarked(&next, markup[1:], yield)
	})
}

// An input is the next byte, and what is asked about it.
type input struct {
	b          byte
	isMarkup   bool // it belongs to a marker's token
	transcribe bool // the JSON that it stands for is wanted
}

// branch calls yield with each state that the input leads to from s. If the input asks for it, that comes with the
// JSON that has been written on the way, after that given.
func (t *stepper) branch(s *State, in input, json string, yield func(State, string)) {
	t.work.Spend(2)
	p := t.pointOf(s)
	next := *s
	mayRead := !in.isMarkup || p != nil && p.reads == readsMark
	if mayRead && t.read(&next, p, in.b) {
		if invariants.Enabled {
			checkState(&next)
		}
		if in.transcribe {
			yield(next, json+p.transcribe(in.b))
		} else {
			yield(next, "")
		}
	}
	if p == nil || !p.leaves.Has(in.b) {
		return
	}
	for i := range p.edges {
		e := &p.edges[i]
		if !e.to.starts.Has(in.b) {
			continue
		}
		next = *s
		switch {
		case !t.cross(&next, e):
		case in.transcribe:
			t.branch(&next, in, json+e.writes, yield)
		default:
			t.branch(&next, in, "", yield)
		}
	}
}

// transcribe returns the JSON for a byte that is read at p, which is nil in JSON itself.
func (p *point) transcribe(b byte) string {
	switch {
	case p == nil || p.reads == readsNumber:
		return string([]byte{b})
	case p.reads == readsString:
		return escaped[b]
	}
	return ""
}

// read moves s past a byte that its point p reads itself.
func (t *stepper) read(s *State, p *point, b byte) bool {
	if p == nil {
		return t.step(s, b)
	}
	if !p.takes.Has(b) {
		return false
	}
	switch p.reads {
	case readsBlanks:
		s.blanks--
		return s.blanks >= 0
	case readsString, readsNumber:
		if !t.write(s, p.transcribe(b)) {
			return false
		}
	case readsKeyAgain:
		keys := s.keysToRepeat()
		if strings.HasPrefix(keys, anonymousKey) {
			t.unsure = true
			return false
		}
		if keys[0] != b || strings.HasPrefix(keys, keyEnd) {
			return false
		}
		t.setKeysToRepeat(s, keys[1:])
	}
	if b == '\n' && p.afterNewline != nil {
		t.moveTo(s, p.afterNewline)
	} else {
		t.moveTo(s, p.next)
	}
	return true
}

// cross moves s along an edge.
func (t *stepper) cross(s *State, e *edge) bool {
	if e.needs != 0 && !t.mayBegin(s, e.needs) || !t.act(s, e.does) || !t.write(s, e.writes) {
		return false
	}
	t.moveTo(s, e.to)
	return true
}

func (m *Machine) moveTo(s *State, p *point) {
	s.point = p.id
	switch {
	case p.id == inJSON:
		s.blanks = m.blanksIn(s.frame)
	case p.reads == readsBlanks:
		s.blanks = int32(m.styling.Blanks)
	default:
		s.blanks = 0
	}
}

// write moves s past some JSON. It leaves the point undefined.
func (t *stepper) write(s *State, json string) bool {
	keys := s.keys
	for i := range len(json) {
		if !t.step(s, json[i]) {
			return false
		}
		s.needsSpace = false // a style has its own blanks
	}
	s.keys = keys
	return true
}

// mayBegin reports whether a value of one of the types can come next.
func (t *stepper) mayBegin(s *State, types schema.Types) bool {
	var next State // declared in the loop, it would go on the heap
	for _, first := range firstBytes {
		for i := 0; types&first.types != 0 && i < len(first.bytes); i++ {
			next = *s
			if t.step(&next, first.bytes[i]) {
				return true
			}
		}
	}
	return false
}

func (t *stepper) act(s *State, a action) bool {
	switch a {
	case endsNumber:
		keys := s.keys
		ok := t.finishScalar(s)
		s.keys = keys
		return ok
	case keepsKey:
		t.setKeysToRepeat(s, s.keySoFar()+keyEnd+s.keysToRepeat())
	case dropsKey:
		rest, isOver := strings.CutPrefix(s.keysToRepeat(), keyEnd)
		if isOver {
			t.setKeysToRepeat(s, rest)
		}
		return isOver
	case checksOutermost:
		return s.frame.depth == 1
	case checksInObject:
		return s.frame.depth > 1 && !s.frame.isArray()
	case checksInArray:
		return s.frame.isArray()
	}
	return true
}

// keySoFar returns what has been read of a key.
func (s *State) keySoFar() string {
	switch r := &s.reading; {
	case !r.inLeaf():
		return unquote(r.lexeme.literals[r.lo][:r.offset] + `"`)
	case s.text.anonymous:
		return anonymousKey
	}
	return unquote(s.text.String() + `"`)
}

// ending returns the JSON that is still to be written if the text ends at s, and whether it may.
func (t *stepper) ending(s *State) (json string, ok bool) {
	p := t.pointOf(s)
	if p == nil || !p.mayEnd {
		return "", false
	}
	var next State // declared in the loop, it would go on the heap
	for i := range p.edges {
		e := &p.edges[i]
		next = *s
		if !e.to.mayEnd || !t.cross(&next, e) {
			continue
		}
		if rest, ok := t.ending(&next); ok {
			return e.writes + rest, true
		}
	}
	return "", p == t.route.end
}

// unwritten reports whether the text so far is a whole object, and returns the JSON with which that ends.
func (m *Machine) unwritten(s *State) (json string, whole bool) {
	t := stepper{Machine: m, work: work.PerCall} // it ends at most a number, a string and a frame
	return t.ending(s)
}
