package grammar

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/internal/spec/refusal"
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

// A phase is a point from which a grammar with reasoning can start.
type phase uint8

const (
	undecided phase = iota // the model may open its reasoning, or answer at once
	reasoning              // the reasoning is open
	mustEnd                // it has had all its tokens, and the end marker comes next
	answering              // it is over
)

// A reasoningSource is a spec that says itself how the model reasons. A tools spec does, by its format's file.
type reasoningSource interface {
	Reasoning(*vocab.Vocabulary) (start, end string, maxTokens int)
}

// think returns the caller's reasoning, or else the one that the spec itself asks for.
func (s *Source) think(v *vocab.Vocabulary) Think {
	think := s.options.Think
	if own, ok := s.general.(reasoningSource); ok && think.End == "" {
		think.Start, think.End, think.MaxTokens = own.Reasoning(v)
	}
	return think
}

// checkEnd refuses an end marker that would end the whole output.
func (t Think) checkEnd(v *vocab.Vocabulary) error {
	if end, ok := v.Added(t.End); ok && slices.Contains(v.Stops(), end) {
		return refusal.New(refusal.Unsupported, refusal.Place{}, "reasoning cannot end with %s, which is a stop token", t.End)
	}
	return nil
}

// before puts reasoning before body. It returns a root for each phase, and a text that is being read
// for just as long as the model reasons.
func (t Think) before(b *cfg.Builder, body *cfg.Node) (roots []*cfg.Node, watch *cfg.Node) {
	x := b.Exprs
	endsWithMarker := x.Concat(x.Anything(), x.Literal(t.End))
	goesPastMarker := x.Concat(endsWithMarker, x.Not(x.Empty()))
	watch = cfg.Text(x.And(endsWithMarker, x.Not(goesPastMarker))) // any text up to the first marker
	thoughts, end := watch, cfg.Text(x.Literal(t.End))
	if tokens := inTokens(b, t.End); tokens != nil {
		// The marker may also come in its own tokens, after text that does not spell it.
		end = tokens
		lacksMarker := x.Not(x.Concat(endsWithMarker, x.Anything()))
		thoughts = cfg.Choice(watch, cfg.Sequence(cfg.Text(lacksMarker), end))
	}
	answer := cfg.Sequence(blanks(b, maxBlanksAfterReasoning), body)
	roots = []*cfg.Node{reasoning: cfg.Sequence(thoughts, answer), mustEnd: cfg.Sequence(end, answer), answering: body}
	roots[undecided] = roots[reasoning]
	if t.Start != "" {
		marker := t.bareStart()
		start := cfg.Text(x.Literal(marker))
		if tokens := inTokens(b, marker); tokens != nil {
			start = cfg.Choice(start, tokens)
		}
		if lead := strings.TrimSuffix(t.Start, marker); lead != "" {
			start = cfg.Sequence(cfg.Repeat(cfg.Text(x.Literal(lead)), 0, 1), start)
		}
		roots[undecided] = cfg.Choice(cfg.Sequence(start, roots[reasoning]), body)
	}
	return roots, watch
}

// bareStart returns the start marker without the blanks before it, which a prompt or a model may leave out.
func (t Think) bareStart() string { return cmp.Or(strings.TrimLeft(t.Start, leaf.Blanks), t.Start) }

// inTokens returns a marker as its own token, or else with the control tokens that it holds, as
// <|close|>think<|sep|> holds two. It returns nil if the marker can only be text.
func inTokens(b *cfg.Builder, marker string) *cfg.Node {
	v := b.Vocabulary
	if token, ok := v.Added(marker); ok {
		return cfg.Token(token)
	}
	for at := range marker {
		token, length := v.AddedPrefix(marker[at:])
		if length == 0 || !v.IsControl(token) || slices.Contains(v.Stops(), token) {
			continue
		}
		rest := cmp.Or(inTokens(b, marker[at+length:]), cfg.Text(b.Exprs.Literal(marker[at+length:])))
		return cfg.Sequence(cfg.Text(b.Exprs.Literal(marker[:at])), cfg.Token(token), rest)
	}
	return nil
}

// blanks returns a run of at most so many blanks.
func blanks(b *cfg.Builder, most int) *cfg.Node {
	var class []regular.Range
	for _, blank := range leaf.Blanks {
		class = append(class, regular.Range{Lo: blank, Hi: blank})
	}
	return cfg.Text(b.Exprs.Repeat(b.Exprs.Class(class...), 0, most))
}

// phaseAfter returns the phase in which a prompt leaves the model.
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
	case endsWith(t.bareStart()):
		return reasoning
	}
	return undecided
}

// countThought returns m, which has just taken a token after before, with the limit on reasoning applied.
func (m Matcher) countThought(before Matcher) Matcher {
	g := m.grammar
	if wasReasoning, _ := g.machine.reasoning(before.state); !wasReasoning {
		return m
	}
	m.thoughts++
	inside, betweenCharacters := g.machine.reasoning(m.state)
	if inside && betweenCharacters && m.thoughts >= g.think.MaxTokens {
		m.state = g.starts[mustEnd]
	}
	return m
}
