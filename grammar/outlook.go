package grammar

import (
	"unsafe"

	"logitgate/grammar/internal/machine/outlook"
	"logitgate/grammar/internal/store/work"
)

// This file serves a caller that guesses how an output goes on. It works on text, and leaves tokens to Advance.

type (
	// An Outlook is a sketch of the ways in which an output can go on from one position. It may lack some, and the
	// grammar may refuse one that it has. The zero value is ready for Matcher.Look.
	Outlook = outlook.Outlook
	// A Way is a text with which an output can go on, up to the next point at which there is a choice.
	Way = outlook.Way
	// A WayRole says what a way does.
	WayRole = outlook.Role
)

// The roles of ways. The last three have no text, since the model writes its own.
const (
	WayMarkup     = outlook.Markup     // fixed text that says nothing of the data, such as a colon
	WayMarker     = outlook.Marker     // a token that the grammar names
	WayReasoning  = outlook.Reasoning  // the marker that opens the model's reasoning
	WayMore       = outlook.More       // leads to one more key or item
	WayClose      = outlook.Close      // ends an object or an array
	WayKey        = outlook.Key        // the rest of a named key
	WayMember     = outlook.Member     // the rest of a listed value, or of a text that a grammar spells out
	WayOpenString = outlook.OpenString // begins a string
	WayOpenList   = outlook.OpenList   // begins an object or an array
	WayInside     = outlook.Inside     // bytes that a string's pattern demands
	WayEndString  = outlook.EndString  // ends a string or a free key
	WayCharacters = outlook.Characters // text in a string or a free key
	WayDigits     = outlook.Digits     // text in a number
	WayProse      = outlook.Prose      // text outside JSON
)

// Look replaces the content of an outlook with the ways from here. It reports false if that is too much work.
func (m *Matcher) Look(into *Outlook) (ok bool) {
	defer work.Recover(new(error))
	into.Reset()
	if m.finished {
		return true
	}
	g := m.grammar
	g.machine.look(m.state, into, m.effort.OrNew())
	into.Accepting = m.Accepting()
	if g.think.End == "" || into.InJSON && into.Depth > 0 {
		return true
	}
	into.Reasons, _ = g.machine.reasoning(m.state)
	start := g.think.bareStart()
	for i := range into.Ways {
		if way := &into.Ways[i]; start != "" && string(way.Text) == start {
			way.Role = WayReasoning
		}
	}
	return true
}

// Write moves m past some text, and reports whether an output can still come of it. If not, m is as it was. The
// spelling of a token that the grammar names counts as that token. As with AfterText, m then has no token budget.
func (m *Matcher) Write(text []byte) bool {
	if m.finished {
		return false
	}
	g := m.grammar
	at, written := m.state, 0
	feedUpTo := func(end int) (ok bool) {
		var err error
		if written < end {
			at, ok, err = g.machine.feed(at, text[written:end], m.effort)
			written = end
			return ok && err == nil
		}
		return true
	}
	for i := 0; g.kind != JSONSchema && i < len(text); i++ {
		token, length := g.compiler.vocabulary.AddedPrefix(unsafe.String(&text[i], len(text)-i)) // which keeps no text
		if length == 0 || !g.machine.names(token) {
			continue
		}
		if !feedUpTo(i) {
			return false
		}
		if next, ok, err := g.machine.feedNamed(at, token, m.effort); ok && err == nil {
			at = next
			written = i + length
			i = written - 1
		}
	}
	if !feedUpTo(len(text)) {
		return false
	}
	m.state = at
	m.budget = nil
	m.dropsSpace = false
	return true
}
