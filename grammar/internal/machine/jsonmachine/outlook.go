package jsonmachine

import (
	"strings"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/outlook"
	"logitgate/grammar/internal/store/work"
)

// The most keys of one alternative, and the most listed values, that an outlook gets.
const (
	keysInOutlook    = 12
	membersInOutlook = 24
)

// maxInside bounds the bytes of one way inside a string with a pattern.
const maxInside = 64

// A wayLister fills in the outlook of one state.
type wayLister struct {
	stepper
	*outlook.Outlook
}

// Look adds the ways from s to an outlook. It may panic with work.Exhausted.
func (m *Machine) Look(s *State, into *outlook.Outlook, budget *work.Budget) {
	l := wayLister{stepper{Machine: m, work: *budget}, into}
	defer l.settle(budget)
	l.work.Spend(20)
	l.InJSON = true
	l.Depth = s.frame.depth
	l.InKey = s.phase == inKey
	if p := l.pointOf(s); p != nil {
		l.Styled = true
		l.Lines = m.styling.Style.Outer.Newlines
		l.Escapes = m.styling.Style.Outer.Escapes
		l.styled(s, p, outlook.Way{})
		return
	}
	l.Escapes = true
	if s.inGap() {
		l.gap(s)
		return
	}
	l.scalar(s, `"`)
	if after := *s; s.InNumber() && l.finishScalar(&after) {
		l.gap(&after)
	}
}

func (l *wayLister) gap(s *State) {
	l.Blanks = l.Blanks || s.blanks > 0 || s.needsSpace
	switch f := s.frame; {
	case s.phase == afterKey:
		l.Add(":", outlook.Way{})
	case s.phase == beforeKey:
		l.Add(`"`, outlook.Way{})
	case s.phase == beforeValue:
		l.values(f)
	case f.isRoot():
	case f.isArray():
		if next := l.follow(f, nextItem); s.phase == opened {
			l.values(next)
		} else if next != noFrame {
			l.Add(",", outlook.Way{Role: outlook.More})
		}
		if f.canClose() {
			l.Add("]", outlook.Way{Role: outlook.Close})
		}
	default:
		if hasKey := l.hasNextKey(f); hasKey && s.phase == opened {
			l.Add(`"`, l.more(f))
		} else if hasKey {
			l.Add(",", l.more(f))
		}
		if f.canClose() {
			l.Add("}", outlook.Way{Role: outlook.Close})
		}
	}
}

// values adds the start of each kind of value that the frame expects.
func (l *wayLister) values(f *frame) {
	if f.starts.Has('"') {
		l.Add(`"`, outlook.Way{Role: outlook.OpenString})
	}
	if f.starts.Intersects(&numberStarts) {
		l.Add("", outlook.Way{Role: outlook.Digits})
	}
	for _, bracket := range [...]string{"{", "["} {
		if f.starts.Has(bracket[0]) {
			l.Add(bracket, outlook.Way{Role: outlook.OpenList})
		}
	}
	for _, word := range [...]string{"true", "false", "null"} {
		if f.starts.Has(word[0]) {
			l.Add(word, outlook.Way{Role: outlook.Member, Name: word})
		}
	}
}

// more returns the way to one more entry of a container, without its text.
func (l *wayLister) more(f *frame) outlook.Way {
	way := outlook.Way{Role: outlook.More}
	if f.table == nil {
		return way
	}
	object := f.threads[0].object
	var first [1]normal.Turn
	for _, turn := range l.turns(f, f.threads[0], func(int) bool { return true }, first[:0]) {
		way.Name = object.Keys[turn.Key].Spelled
		way.Required = turn.Required
		way.Skipped = turn.Skipped
	}
	return way
}

// turns is FirstTurns for a thread of a frame, whose object becomes that of the outlook if it has none.
func (l *wayLister) turns(f *frame, th thread, keep func(key int) bool, into []normal.Turn) []normal.Turn {
	turns, isEmpty := th.object.FirstTurns(th.progress, &l.work, keep, into)
	l.InUnion = l.InUnion || len(f.threads) > 1
	if l.Object == 0 && len(th.object.Keys) > 0 {
		// IDs begin anew in each schema of a grammar, so the first key helps to tell them apart.
		l.Object = uint64(th.object.ID)<<16 ^ uint64(len(th.object.Keys))
		first := th.object.Keys[0].Spelled
		for _, b := range []byte(first[:min(len(first), outlook.MaxName)]) {
			l.Object = l.Object*31 + uint64(b)
		}
		l.Object |= 1
		l.IsEmpty = isEmpty
	}
	return turns
}

// scalar adds the ways of each reading of a key or a scalar. A style has no quote, and ends a string along an edge.
func (l *wayLister) scalar(s *State, quote string) {
	for r := &s.reading; r != nil; r = r.next {
		switch {
		case r.inNumber():
			l.Add("", outlook.Way{Role: outlook.Digits})
		case r.inLeaf():
			l.characters(r, quote)
		case s.phase == inKey:
			l.keys(s.frame, r, quote)
		default:
			end := min(r.hi, r.lo+membersInOutlook)
			l.Left += int(r.hi - end)
			for _, literal := range r.lexeme.literals[r.lo:end] {
				l.literal(r, quote, outlook.Way{Role: outlook.Member, Name: literal})
			}
		}
	}
}

// literal adds the rest of a way's name, after what the reading has had.
func (l *wayLister) literal(r *reading, quote string, way outlook.Way) {
	l.work.Spend(4 + len(l.Ways)/4 + len(way.Name)/16)
	rest := way.Name[r.offset:]
	if quote == "" {
		rest = strings.TrimSuffix(rest, `"`)
	}
	if rest != "" && (quote != "" || !strings.Contains(rest, `\`)) {
		l.Add(rest, way)
	}
}

func (l *wayLister) keys(f *frame, r *reading, quote string) {
	var room [keysInOutlook]normal.Turn
	for _, th := range f.threads {
		if l.IsFull() {
			return
		}
		ranks := f.table.ranking(th.object).rankOf
		isInRange := func(key int) bool { return r.lo <= ranks[key] && ranks[key] < r.hi }
		for _, turn := range l.turns(f, th, isInRange, room[:0]) {
			name := th.object.Keys[turn.Key].Spelled
			l.literal(r, quote, outlook.Way{Role: outlook.Key, Name: name, Required: turn.Required, Skipped: turn.Skipped})
		}
	}
}

// characters adds the ways of a string that is not one of a list.
func (l *wayLister) characters(r *reading, quote string) {
	if end, ok := l.Leaves.Step(r.cursor, '"', &l.work); ok && end.Closed() && quote != "" {
		l.Add(quote, outlook.Way{Role: outlook.EndString})
	}
	if len(l.Leaves.PlainBytes(r.cursor, &l.work)) > 1 {
		l.Add("", outlook.Way{Role: outlook.Characters})
		return
	}
	mark := l.Mark()
	for cursor, ok := r.cursor, true; ok && l.Mark()-mark < maxInside; {
		l.work.Spend(2)
		bytes := l.Leaves.PlainBytes(cursor, &l.work)
		if len(bytes) != 1 || bytes[0] == '"' || bytes[0] == '\\' {
			break
		}
		l.WriteOne(bytes[0])
		cursor, ok = l.Leaves.Step(cursor, bytes[0], &l.work)
	}
	if l.Mark() > mark {
		l.AddFrom(mark, outlook.Way{Role: outlook.Inside})
	}
}

// styled adds the ways from a point of a style's route, and from those that its edges lead to. The edges that have led
// to the point give its markup the role that way has.
func (l *wayLister) styled(s *State, p *point, way outlook.Way) {
	l.work.Spend(4 + len(p.edges))
	switch p.reads {
	case readsMark:
		mark := l.Mark()
		for at := p; at.reads == readsMark; at = at.next {
			l.WriteOne(at.mark)
		}
		way.Rare = way.Rare || l.Lines && way.Role == outlook.EndString && p.mark != '\n'
		l.AddFrom(mark, way)
	case readsKeyAgain:
		if key, _, _ := strings.Cut(s.keysToRepeat(), keyEnd); key != "" {
			l.Add(key, way)
		}
	case readsBlanks:
		l.Blanks = true
	case readsNumber:
		l.Add("", outlook.Way{Role: outlook.Digits})
	case readsString:
		if p.spelling.NotFirst != "" && way.Role == outlook.OpenString {
			return // a template puts the string on the next line
		}
		l.InKey = s.phase == inKey
		l.scalar(s, "")
		if way.Role != outlook.Markup {
			return // the string has only just begun, and is unlikely to be empty
		}
	}
	for i := range p.edges {
		e, next := &p.edges[i], *s
		isEscape := p.reads == readsString && !strings.HasPrefix(e.writes, `"`)
		if !isEscape && l.cross(&next, e) {
			l.styled(&next, e.to, l.wayAlong(s, e, way))
		}
	}
}

// wayAlong returns a way with the role that an edge from s gives it. An earlier edge has the first say.
func (l *wayLister) wayAlong(s *State, e *edge, way outlook.Way) outlook.Way {
	if e.writes == "" || s.frame.isRoot() || way.Role != outlook.Markup && way.Role != outlook.EndString {
		return way
	}
	switch first := e.writes[0]; {
	case first == ',' || first == '"' && s.phase == opened && !s.frame.isArray():
		return l.more(s.frame)
	case first == '}' || first == ']':
		way.Role = outlook.Close
	case first == '{' || first == '[':
		way.Role = outlook.OpenList
	case first != '"':
		way.Role = outlook.Member
		way.Name = e.writes
	case s.AwaitsValue():
		way.Role = outlook.OpenString
	case !s.inGap() && s.reading.inLeaf():
		way.Role = outlook.EndString
	case s.phase == inValue:
		way.Rare = l.Lines && e.to.mark != '\n'
	}
	return way
}
