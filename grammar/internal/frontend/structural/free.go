package structural

import (
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// maxSearched bounds the bytes of triggers, ends and exclusions that lowering goes through, which is quadratic where
// they may overlap. A model's format takes some dozens for each free text or string parameter.
const maxSearched = 4 << 20

// search counts going through texts some times, and reports whether that is within the limit.
func (l *lowerer) search(texts []string, times int) bool {
	for _, text := range texts {
		l.searched += len(text) * times
	}
	if l.searched > maxSearched {
		l.Fail(refusal.TooLarge, nil, "the tag's free texts have too many triggers, ends and exclusions")
	}
	return l.err == nil
}

// free returns the texts that hold none of banned, and do not end with any of heads. Equal lists in any order give
// the same expression, so all the grammars of a model's format share its automaton and its masks.
func (l *lowerer) free(banned, heads []string) *regular.Expr {
	s := l.Exprs
	if !l.search(banned, 1) || !l.search(heads, 1) {
		return s.Nothing()
	}
	sorted := func(texts []string) *regular.Expr {
		return s.OneOf(slices.Compact(slices.Sorted(slices.Values(texts))))
	}
	free := s.Not(s.Concat(s.Anything(), sorted(banned), s.Anything()))
	if len(heads) > 0 {
		free = s.And(free, s.Not(s.Concat(s.Anything(), sorted(heads))))
	}
	return free
}

// Overlaps returns the texts that, put before one of next, make a banned string that starts in them and ends in it.
func Overlaps(banned []string, next ...string) []string {
	var heads []string
	for _, b := range banned {
		for _, text := range next {
			for cut := range b {
				if cut > 0 && strings.HasPrefix(text, b[cut:]) {
					heads = append(heads, b[:cut])
				}
			}
		}
	}
	return heads
}

// spellings returns the texts of those markers that are not tokens or empty.
func spellings(lists ...[]Marker) []string {
	var texts []string
	for _, m := range slices.Concat(lists...) {
		if !m.isToken && m.Text != "" {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// heads returns what free text must not end with, lest its tag seem to end sooner than it does.
func (l *lowerer) heads(in scope) []string {
	ends := spellings(in.ends)
	if !in.last || !l.search(ends, len(ends)) {
		return nil
	}
	return Overlaps(ends, ends...)
}

func (l *lowerer) anyText(n *Node, in scope) *cfg.Node {
	text := l.free(spellings(n.Excludes, in.ends), l.heads(in))
	if n.maxChars != nil {
		text = l.Exprs.And(text, l.lengths(0, *n.maxChars))
	}
	return &cfg.Node{Op: cfg.OpText, Text: text, Place: place(n.At)}
}

func (l *lowerer) lengths(least, most int) *regular.Expr {
	return l.Exprs.Repeat(l.Exprs.Class(regular.Complement(nil)...), least, most)
}

// An entry is some ways out of free text, and the free text that may come before them.
type entry struct{ free, tags *cfg.Node }

// textDispatch lowers a node in which strings end free text.
func (l *lowerer) textDispatch(n *Node, in scope) *cfg.Node {
	triggers := slices.Concat(n.triggers, n.ruleTriggers())
	banned := spellings(triggers, n.Excludes, in.ends)
	if !l.search(banned, len(triggers)) {
		return cfg.Choice()
	}
	var frees []*regular.Expr
	groups := map[*regular.Expr][]branch{}
	anywhere := l.free(banned, nil)
	for i, trigger := range triggers {
		free := anywhere
		if heads := Overlaps(banned, trigger.Text); len(heads) > 0 {
			free = l.free(banned, heads)
		}
		if !slices.Contains(frees, free) {
			frees = append(frees, free)
		}
		if n.Type == dispatch {
			groups[free] = append(groups[free], branch{trigger.Text, l.lower(n.rules[i].content, scope{ends: in.ends})})
		}
		for _, tag := range n.Elements {
			if tag.startsWith(trigger) {
				groups[free] = append(groups[free], branch{tag.Begin.Text, l.afterBegin(tag)})
			}
		}
	}
	at := place(n.At)
	last := &cfg.Node{Op: cfg.OpText, Text: l.free(banned, l.heads(in)), Place: at}
	entries := make([]entry, len(frees))
	for i, free := range frees {
		entries[i] = entry{last, l.factor(groups[free])}
		if free != last.Text {
			entries[i].free = &cfg.Node{Op: cfg.OpText, Text: free, Place: at}
		}
	}
	return alternate(n, last, entries)
}

// alternate lowers free text and tags in turn. The last free text is the one that no tag follows.
func alternate(n *Node, last *cfg.Node, entries []entry) *cfg.Node {
	var tags, led []*cfg.Node
	for _, e := range entries {
		tags, led = append(tags, e.tags), append(led, cfg.Sequence(e.free, e.tags))
	}
	tag, once := either(tags...), n.StopAfterFirst || !n.loop && len(n.rules) > 0
	// Where one free text serves throughout, the parser need not guess whether a tag will follow it.
	uniform := len(entries) == 1 && entries[0].free == last
	var rest *cfg.Node
	switch {
	case once && n.AtLeastOne:
		return tag
	case once && uniform:
		return cfg.Sequence(last, cfg.Repeat(tag, 0, 1))
	case once:
		return cfg.Choice(append(led, last)...)
	case uniform:
		rest = cfg.Sequence(last, cfg.Repeat(cfg.Sequence(tag, last), 0, cfg.Unbounded))
	default:
		rest = cfg.Sequence(cfg.Repeat(either(led...), 0, cfg.Unbounded), last)
	}
	if n.AtLeastOne {
		return cfg.Sequence(tag, rest)
	}
	return rest
}

// A run is a node for the control tokens that may stand in free text, which are known only once all is lowered.
type run struct {
	node     *cfg.Node
	excluded []int32
}

// anyTokens lowers any text and control tokens, but for the excluded tokens and the one that ends the scope.
func (l *lowerer) anyTokens(n *Node, excludes []Marker, in scope) *cfg.Node {
	r := run{node: cfg.Token(), excluded: l.resolveAll(n, slices.Concat(excludes, in.ends))}
	l.runs = append(l.runs, r)
	text := cfg.Text(l.Exprs.Anything())
	parts := []*cfg.Node{text, cfg.Repeat(cfg.Sequence(r.node, text), 0, cfg.Unbounded)}
	for _, id := range r.excluded {
		// Naming a token keeps it from matching as text.
		parts = append(parts, cfg.Repeat(l.token(id), 0, 0))
	}
	return cfg.Sequence(parts...)
}

func (l *lowerer) fillRuns() {
	if len(l.runs) == 0 {
		return
	}
	v, stops := l.Vocabulary, l.Vocabulary.Stops()
	control := l.named
	for id := range int32(v.Size()) {
		if v.IsControl(id) && len(v.Bytes(id)) > 0 && !slices.Contains(stops, id) {
			control = append(control, id)
		}
	}
	control = slices.Compact(slices.Sorted(slices.Values(control)))
	for _, r := range l.runs {
		r.node.Tokens = slices.DeleteFunc(slices.Clone(control), func(id int32) bool { return slices.Contains(r.excluded, id) })
		if len(r.node.Tokens) == 0 {
			*r.node = *cfg.Choice()
		}
	}
}
