package structural

import (
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// maxSearched bounds the bytes of triggers, ends and exclusions that lowering goes through, which is quadratic where
// they may overlap. A model's format takes some dozens for each free text or string parameter.
const maxSearched = 4 << 20

// chargeSearch counts some passes over the texts against the limit. It reports whether lowering may go on.
func (l *lowerer) chargeSearch(texts []string, times int) bool {
	for _, text := range texts {
		l.searched += len(text) * times
	}
	if l.searched > maxSearched {
		l.Fail(refusal.TooLarge, nil, "the tag's free texts have too many triggers, ends and exclusions")
	}
	return l.err == nil
}

// free returns the texts that hold none of banned, and do not end with any of badEndings. Equal lists in any order
// give the same expression, so all the grammars of a model's format share its automaton and its masks.
func (l *lowerer) free(banned, badEndings []string) *regular.Expr {
	s := l.Exprs
	if !l.chargeSearch(banned, 1) || !l.chargeSearch(badEndings, 1) {
		return s.Nothing()
	}
	sorted := func(texts []string) *regular.Expr {
		return s.OneOf(slices.Compact(slices.Sorted(slices.Values(texts))))
	}
	free := s.Not(s.Concat(s.Anything(), sorted(banned), s.Anything()))
	if len(badEndings) > 0 {
		free = s.And(free, s.Not(s.Concat(s.Anything(), sorted(badEndings))))
	}
	return free
}

// Overlaps returns the texts that, put before one of next, make a banned string that starts in them and ends in it.
// If "]]" is both banned and next, the result is "]": in "]]]", a reader would find the end one character too soon.
func Overlaps(banned []string, next ...string) []string {
	var badEndings []string
	for _, b := range banned {
		for _, text := range next {
			for cut := range b {
				if cut > 0 && strings.HasPrefix(text, b[cut:]) {
					badEndings = append(badEndings, b[:cut])
				}
			}
		}
	}
	return badEndings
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

// badEndings returns what free text must not end with, lest its tag seem to end sooner than it does.
func (l *lowerer) badEndings(in scope) []string {
	ends := spellings(in.ends)
	if !in.last || !l.chargeSearch(ends, len(ends)) {
		return nil
	}
	return Overlaps(ends, ends...)
}

func (l *lowerer) anyText(n *Node, in scope) *cfg.Node {
	text := l.free(spellings(n.Excludes, in.ends), l.badEndings(in))
	if n.maxChars != nil {
		text = normal.Text{Expr: text, Max: *n.maxChars}.AsExpr(l.Exprs)
	}
	node := &cfg.Node{Op: cfg.OpText, Text: text, Place: placeOf(n.At)}
	if n.maxTokens == nil {
		return node
	}
	if *n.maxTokens == 0 {
		return cfg.Sequence()
	}
	node.MaxTokens = *n.maxTokens
	return node
}

// An exit is a choice of tags, with the free text that may come before them. That depends on their trigger, since the
// text must not end with something that the trigger would complete to a banned string.
type exit struct{ free, tags *cfg.Node }

// textDispatch lowers a node in which strings end free text.
func (l *lowerer) textDispatch(n *Node, in scope) *cfg.Node {
	triggers := slices.Concat(n.triggers, n.ruleTriggers())
	banned := spellings(triggers, n.Excludes, in.ends)
	if !l.chargeSearch(banned, len(triggers)) {
		return cfg.Choice()
	}
	// Group the tags by the free text that may come before them. Usually one serves for all.
	var frees []*regular.Expr
	groups := map[*regular.Expr][]branch{}
	anywhere := l.free(banned, nil)
	for i, trigger := range triggers {
		free := anywhere
		if badEndings := Overlaps(banned, trigger.Text); len(badEndings) > 0 {
			free = l.free(banned, badEndings)
		}
		if !slices.Contains(frees, free) {
			frees = append(frees, free)
		}
		if n.Type == dispatch {
			content := l.lower(n.rules[i].content, scope{ends: in.ends})
			groups[free] = append(groups[free], branch{trigger.Text, content})
		}
		for _, tag := range n.Elements {
			if tag.startsWith(trigger) {
				groups[free] = append(groups[free], branch{tag.Begin.Text, l.afterBegin(tag)})
			}
		}
	}
	at := placeOf(n.At)
	last := &cfg.Node{Op: cfg.OpText, Text: l.free(banned, l.badEndings(in)), Place: at}
	exits := make([]exit, len(frees))
	for i, free := range frees {
		exits[i] = exit{free: last, tags: l.factor(groups[free])}
		if free != last.Text {
			exits[i].free = &cfg.Node{Op: cfg.OpText, Text: free, Place: at}
		}
	}
	return alternate(n, last, exits)
}

// alternate lowers free text and tags in turn. The last free text is the one that no tag follows.
func alternate(n *Node, last *cfg.Node, exits []exit) *cfg.Node {
	var tags, afterFree []*cfg.Node
	for _, e := range exits {
		tags = append(tags, e.tags)
		afterFree = append(afterFree, cfg.Sequence(e.free, e.tags))
	}
	tag := either(tags...)
	once := n.StopAfterFirst || !n.loop && len(n.rules) > 0
	// Where one free text serves throughout, the parser need not guess whether a tag will follow it.
	uniform := len(exits) == 1 && exits[0].free == last
	var rest *cfg.Node
	switch {
	case once && n.AtLeastOne:
		return tag
	case once && uniform:
		return cfg.Sequence(last, cfg.Repeat(tag, 0, 1))
	case once:
		return cfg.Choice(append(afterFree, last)...)
	case uniform:
		rest = cfg.Sequence(last, cfg.Repeat(cfg.Sequence(tag, last), 0, cfg.Unbounded))
	default:
		rest = cfg.Sequence(cfg.Repeat(either(afterFree...), 0, cfg.Unbounded), last)
	}
	if n.AtLeastOne {
		return cfg.Sequence(tag, rest)
	}
	return rest
}
