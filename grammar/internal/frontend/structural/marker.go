package structural

import (
	"slices"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/refusal"
)

// markerAt returns the marker token whose spelling starts text, and that spelling's length, or else a length of 0.
// An added token that is not special counts only if it is in brackets, since some tokenizers add runs of blanks.
func (l *lowerer) markerAt(text string) (int32, int) {
	id, length := l.Vocabulary.AddedPrefix(text)
	if length == 0 || l.Vocabulary.IsControl(id) {
		return id, length
	}
	if brackets := text[:1] + text[length-1:length]; brackets != "<>" && brackets != "[]" {
		return 0, 0
	}
	return id, length
}

// literal lowers a fixed text. Each marker in it may be its token, or be spelled in others.
func (l *lowerer) literal(text string) *cfg.Node {
	if known := l.literals[text]; known != nil {
		return known
	}
	var parts []*cfg.Node
	start := 0 // of the text since the last marker
	flush := func(end int) {
		if start < end {
			parts = append(parts, cfg.Text(l.Exprs.Literal(text[start:end])))
		}
	}
	for i := 0; i < len(text); {
		id, length := l.markerAt(text[i:])
		if length == 0 {
			i++
			continue
		}
		flush(i)
		spelling := text[i : i+length]
		if l.literals[spelling] == nil {
			l.literals[spelling] = cfg.Choice(l.token(id), cfg.Text(l.Exprs.Literal(spelling)))
		}
		parts = append(parts, l.literals[spelling])
		i += length
		start = i
	}
	flush(len(text))
	if len(parts) == 1 {
		l.literals[text] = parts[0]
	} else {
		l.literals[text] = cfg.Sequence(parts...)
	}
	return l.literals[text]
}

func (l *lowerer) marker(at *Node, m Marker) *cfg.Node {
	if m.isToken {
		return l.token(l.resolve(at, m))
	}
	return l.literal(m.Text)
}

// token lowers one token. Nothing follows a stop token, so it matches nothing here, and withStops gives it its meaning.
func (l *lowerer) token(id int32) *cfg.Node {
	if slices.Contains(l.Vocabulary.Stops(), id) {
		stop := cfg.Choice()
		l.stops[stop] = true
		return stop
	}
	l.tokenSets.Name(id)
	return cfg.Token(id)
}

// resolve returns the id of a marker that is a token.
func (l *lowerer) resolve(at *Node, m Marker) int32 {
	if m.id != nil {
		if len(l.Vocabulary.Bytes(int32(*m.id))) == 0 {
			l.Fail(refusal.Malformed, at.At, "the vocabulary has no token %d", *m.id)
		}
		return int32(*m.id)
	}
	if id, ok := l.Vocabulary.Added(m.Text); ok {
		return id
	}
	ids, err := l.Vocabulary.Encode(m.Text)
	if err != nil || len(ids) != 1 {
		l.Fail(refusal.Malformed, at.At, "%q is not one token of the vocabulary", m.Text)
		return 0
	}
	return ids[0]
}

// resolveAll returns the ids of those markers that are tokens.
func (l *lowerer) resolveAll(at *Node, markers []Marker) []int32 {
	var ids []int32
	for _, m := range markers {
		if m.isToken {
			ids = append(ids, l.resolve(at, m))
		}
	}
	return ids
}

// A branch is a fixed text and what follows it.
type branch struct {
	begin string
	rest  *cfg.Node
}

// factor lowers a choice of branches so that the parser follows their common start once. It does not go on to a
// full trie, whose short pieces would cost more to leave than whole names cost to try.
func (l *lowerer) factor(branches []branch) *cfg.Node {
	if shared := l.sharedLength(branches); shared > 0 {
		rests := make([]branch, len(branches))
		for i, b := range branches {
			rests[i] = branch{b.begin[shared:], b.rest}
		}
		return cfg.Sequence(l.literal(branches[0].begin[:shared]), l.factor(rests))
	}
	// With no start common to all, those that start with the same marker may still have one.
	var markers []string
	groups := map[string][]branch{}
	for _, b := range branches {
		_, length := l.markerAt(b.begin)
		marker := b.begin[:length]
		if groups[marker] == nil {
			markers = append(markers, marker)
		}
		groups[marker] = append(groups[marker], b)
	}
	var parts []*cfg.Node
	if len(markers) > 1 {
		for _, marker := range markers {
			parts = append(parts, l.factor(groups[marker]))
		}
		return cfg.Choice(parts...)
	}
	for _, b := range branches {
		parts = append(parts, cfg.Sequence(l.literal(b.begin), b.rest))
	}
	return either(parts...)
}

// sharedLength returns the length of the branches' common start, which cuts no character and no marker.
func (l *lowerer) sharedLength(branches []branch) int {
	if len(branches) < 2 {
		return 0
	}
	first, shared := branches[0].begin, 0
	for shared < len(first) {
		_, markerLength := l.markerAt(first[shared:])
		_, size := utf8.DecodeRuneInString(first[shared:])
		piece := first[shared : shared+max(markerLength, size)]
		for _, b := range branches[1:] {
			rest := b.begin[shared:]
			_, otherLength := l.markerAt(rest)
			if otherLength != markerLength || !strings.HasPrefix(rest, piece) {
				return shared
			}
		}
		shared += len(piece)
	}
	return shared
}
