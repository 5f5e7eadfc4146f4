package grammar

import (
	"bytes"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/vocab"
)

const (
	// maxMarker is far above any model's marker, and keeps the automaton that searches for one small.
	maxMarker = 256
	// promptTail is how many of a prompt's last tokens are searched for markers. Earlier ones belong to other turns.
	promptTail = 64
	// maxBlanksAfterReasoning allows the blank line that templates put there, and no loop.
	maxBlanksAfterReasoning = 8
)

// Think lets a model reason freely before the grammar applies. A marker is accepted as its own token, if
// the vocabulary has one, and spelled in ordinary tokens.
type Think struct {
	// End ends the reasoning, as </think> does. If it is empty there is none.
	End string
	// Start opens it, as <think> does. With it, reasoning is the model's choice unless the prompt has
	// opened or closed it. Without it, the output begins with reasoning unless the prompt ends with End.
	Start string
	// MaxTokens, if not 0, is how many tokens of reasoning there may be before End must come.
	// A character that is cut off at that point is finished first.
	MaxTokens int
}

// A phase is a place from which a grammar with reasoning can start.
type phase int

const (
	undecided phase = iota
	reasoning
	mustEnd
	answering
)

// think returns the caller's reasoning, or else the one that the spec itself asks for.
func (s *Source) think(v *vocab.Vocabulary) Think {
	think := s.options.Think
	if own, ok := s.general.(interface {
		Reasoning(*vocab.Vocabulary) (start, end string, maxTokens int)
	}); ok && think.End == "" {
		think.Start, think.End, think.MaxTokens = own.Reasoning(v)
	}
	return think
}

// before puts reasoning before body. It returns a root for each phase, and a text that is being read
// for just as long as the model reasons.
func (t Think) before(b *cfg.Builder, body *cfg.Node) (roots []*cfg.Node, watch *cfg.Node) {
	x := b.Exprs
	spelled := x.Concat(x.Anything(), x.Literal(t.End))
	watch = cfg.Text(x.And(spelled, x.Not(x.Concat(spelled, x.Not(x.Empty())))))
	thoughts, end := watch, cfg.Text(x.Literal(t.End))
	if token, ok := b.Vocabulary.Added(t.End); ok {
		end = cfg.Token(token)
		thoughts = cfg.Choice(watch, cfg.Sequence(cfg.Text(x.Not(x.Concat(spelled, x.Anything()))), end))
	}
	answer := cfg.Sequence(blanks(b, maxBlanksAfterReasoning), body)
	roots = []*cfg.Node{reasoning: cfg.Sequence(thoughts, answer), mustEnd: cfg.Sequence(end, answer), answering: body}
	roots[undecided] = roots[reasoning]
	if t.Start != "" {
		start := cfg.Text(x.Literal(t.Start))
		if token, ok := b.Vocabulary.Added(t.Start); ok {
			start = cfg.Choice(start, cfg.Token(token))
		}
		roots[undecided] = cfg.Choice(cfg.Sequence(start, roots[reasoning]), body)
	}
	return roots, watch
}

func blanks(b *cfg.Builder, most int) *cfg.Node {
	var class []regular.Range
	for _, blank := range leaf.Blanks {
		class = append(class, regular.Range{Lo: blank, Hi: blank})
	}
	return cfg.Text(b.Exprs.Repeat(b.Exprs.Class(class...), 0, most))
}

func (t Think) phaseAfter(v *vocab.Vocabulary, prompt []int32) phase {
	var tail []byte
	for _, token := range prompt[max(len(prompt)-promptTail, 0):] {
		if token >= 0 && int(token) < v.Size() {
			tail = append(tail, v.Bytes(token)...)
		}
	}
	// Only the very end counts: a marker with text after it may be the user's, or an earlier turn's.
	tail = bytes.TrimRight(tail, leaf.Blanks)
	endsWith := func(marker string) bool {
		text := bytes.TrimRight([]byte(marker), leaf.Blanks)
		return len(text) > 0 && bytes.HasSuffix(tail, text)
	}
	switch {
	case endsWith(t.End):
		return answering
	case endsWith(t.Start):
		return reasoning
	}
	return undecided
}

// countThought returns m, which has just taken a token after before, with the budget for reasoning applied.
func (m Matcher) countThought(before Matcher) Matcher {
	g := m.grammar
	if was, _ := g.general.Watching(before.general); was {
		m.thoughts++
		if inside, between := g.general.Watching(m.general); inside && between && m.thoughts >= g.think.MaxTokens {
			m.general = g.starts[mustEnd]
		}
	}
	return m
}
