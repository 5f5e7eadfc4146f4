package jsonmachine

import (
	"slices"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/machine/witness"
	"logitgate/internal/spec/schema"
)

// This file spells the suggestions, which are JSON, in a machine's style.

// valueStarts has a start for each kind of value, the shortest first.
var valueStarts = strings.Fields(`0 1 2 3 4 5 6 7 8 9 " null true false - [ {`)

// appendPiece appends the next piece of a short ending, and moves s past it. It reports whether it knows one.
func (t *suggester) appendPiece(text []witness.Symbol, s *State) (_ []witness.Symbol, ok bool) {
	if !t.IsStyled() {
		piece := t.suggest(*s)
		return witness.AppendText(text, piece), piece != "" && t.feed(s, []byte(piece))
	}
	// Some JSON is spelled with nothing, as the comma is between tags.
	for before := len(text); len(text) == before && !t.Accepting(s); {
		text, ok = t.appendStyledPiece(text, s)
		if !ok {
			return text, false
		}
	}
	return text, true
}

func (t *suggester) appendStyledPiece(text []witness.Symbol, s *State) (_ []witness.Symbol, ok bool) {
	if p := t.pointOf(s); p != nil && p.isMarkup() {
		return t.spell(text, s, "")
	}
	json := t.suggest(*s)
	// An escape is spelled as the character that it stands for, so it must be whole.
	for ahead := *s; !s.inGap() && s.point != inJSON && unfinishedEscape(json) != ""; ahead = *s {
		if !t.write(&ahead, json) {
			return text, false
		}
		json += t.suggest(ahead)
	}
	candidates := []string{json}
	if s.AwaitsValue() { // the markup so far may allow only some types, and not the one that is suggested
		candidates = append(candidates, valueStarts...)
	}
	for _, candidate := range candidates {
		next := *s
		if longer, ok := t.spell(text, &next, candidate); ok && candidate != "" {
			*s = next
			return longer, true
		}
	}
	return text, false
}

func (p *point) isMarkup() bool { return p.reads == readsMark || p.reads == readsKeyAgain }

// spell appends a text for which the route writes json, with the markup that must follow, and moves s past it.
// If there is none, s is undefined.
func (t *suggester) spell(text []witness.Symbol, s *State, json string) (_ []witness.Symbol, ok bool) {
	for {
		t.work.Spend(8)
		p := t.pointOf(s)
		if json == "" && (p == nil || !p.isMarkup()) {
			return text, true
		}
		own, size := t.ownBytes(s, p, json)
		if own == "" {
			return t.spellAlongEdges(text, s, p, json)
		}
		for i := range len(own) {
			if !t.read(s, t.pointOf(s), own[i]) {
				return text, false
			}
		}
		if p != nil && p.reads == readsMark {
			text = t.appendMarkup(text, own)
		} else {
			text = witness.AppendText(text, own)
		}
		json = json[size:]
	}
}

// ownBytes returns the bytes that a point would read next on the way to writing json, and how much of it they write.
func (t *suggester) ownBytes(s *State, p *point, json string) (own string, size int) {
	switch {
	case p == nil:
		return json[:1], 1
	case p.reads == readsMark:
		return p.markup(), 0
	case p.reads == readsKeyAgain:
		key, _, _ := strings.Cut(s.keysToRepeat(), keyEnd)
		return key, 0
	case p.reads == readsNumber:
		own = json[:1]
		size = 1
	case p.reads == readsString && json[0] != '"':
		own, size = leadingCharacter(json)
	}
	if own == "" || !p.takes.Has(own[0]) {
		return "", 0
	}
	return own, size
}

// leadingCharacter returns the character of the escape that json starts with, or else its first byte, and its size in json.
func leadingCharacter(json string) (text string, size int) {
	if r, size := leadingEscape(json); size > 0 {
		return string(r), size
	}
	return json[:1], 1
}

// spellAlongEdges is spell by the first edge of p that fits.
func (t *suggester) spellAlongEdges(text []witness.Symbol, s *State, p *point, json string) (_ []witness.Symbol, ok bool) {
	if r, size := leadingEscape(json); size > 0 && r < utf8.RuneSelf {
		json = escaped[r] + json[size:] // as an edge writes it
	}
	for i := range p.edges {
		e, next := &p.edges[i], *s
		shared := len(commonStart(e.writes, json))
		fits := (shared == len(e.writes) || shared == len(json)) && (e.needs == 0 || json == "" || beginsOneOf(json[0], e.needs))
		if !fits || !t.cross(&next, e) {
			continue
		}
		if longer, ok := t.spell(text, &next, json[shared:]); ok {
			*s = next
			return longer, true
		}
	}
	return text, false
}

func beginsOneOf(b byte, types schema.Types) bool {
	return slices.ContainsFunc(firstBytes, func(first typeStart) bool {
		return first.types&types != 0 && strings.IndexByte(first.bytes, b) >= 0
	})
}

// appendMarkup appends markup, with the token of each marker in it.
func (t *suggester) appendMarkup(text []witness.Symbol, markup string) []witness.Symbol {
	v := t.Leaves.Vocabulary
	for markup != "" {
		token, length := v.AddedPrefix(markup)
		if length > 0 && slices.Contains(t.styling.Markers, token) {
			text = append(text, witness.FirstControl+token)
		} else {
			text = append(text, witness.Symbol(markup[0]))
			length = 1
		}
		markup = markup[length:]
	}
	return text
}
