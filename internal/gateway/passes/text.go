package passes

import (
	"slices"
	"strings"

	"logitgate/internal/spec/toolformat"
)

// This file looks for markers in a text that arrives in pieces, so that any marker may be cut in two.

const blanks = " \t\r\n"

func isBlank(text string) bool { return strings.TrimLeft(text, blanks) == "" }

// indexAny returns where the first of the markers begins, or -1.
func indexAny(text string, markers []string) int {
	first := -1
	for _, marker := range markers {
		if at := strings.Index(text, marker); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	return first
}

// overlap returns the length of the longest end of a text that a marker begins with.
func overlap(text string, markers ...string) (longest int) {
	for _, marker := range markers {
		for n := min(len(text), len(marker)-1); n > longest; n-- {
			if strings.HasSuffix(text, marker[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// A holdback lets out a growing text up to the first sign of a call. It keeps back an end that may be the start of a
// sign: of "So <tool" it releases "So ". It also keeps a start that is all blanks, since those often come before a call.
type holdback struct {
	signs    []string
	released int // bytes of the text
}

// release takes the whole text so far, and returns what can be sent of it that has not been.
func (h *holdback) release(text string) string {
	rest := text[h.released:]
	// Once it stands at a sign, it looks no further, so that its work stays linear.
	if slices.ContainsFunc(h.signs, func(sign string) bool { return strings.HasPrefix(rest, sign) }) {
		return ""
	}
	end := indexAny(rest, h.signs)
	if end < 0 {
		end = len(rest) - overlap(rest, h.signs...)
	}
	if h.released == 0 && isBlank(rest[:end]) {
		return ""
	}
	h.released += end
	return rest[:end]
}

// A splitter takes the reasoning off the start of a growing text: of "<think>Hm.</think> Yes." it makes the reasoning
// "Hm." and the text "Yes.".
type splitter struct {
	stage   stage
	closer  string // the marker that ends the reasoning, once that has begun
	pending string // what has come, and has not been returned
}

type stage int

const (
	beforeReasoning stage = iota
	inReasoning
	afterReasoning // in the blanks that follow it
	inText
)

// split takes the next piece, and returns as much of the reasoning and of the text as is certain.
func (s *splitter) split(piece string, isLast bool) (reasoning, text string) {
	s.pending += piece
	if s.stage == beforeReasoning {
		s.readOpener(isLast)
	}
	if s.stage == inReasoning {
		reasoning = s.readReasoning(isLast)
	}
	if s.stage == afterReasoning {
		s.pending = strings.TrimLeft(s.pending, blanks)
		if s.pending != "" {
			s.stage = inText
		}
	}
	if s.stage == inText {
		text = s.pending
		s.pending = ""
	}
	return reasoning, text
}

// readOpener moves on as soon as it is certain whether the text begins with reasoning.
func (s *splitter) readOpener(isLast bool) {
	head := strings.TrimLeft(s.pending, blanks)
	mayOpen := false
	for _, markers := range toolformat.Reasonings() {
		if rest, opens := strings.CutPrefix(head, markers.Start); opens {
			*s = splitter{stage: inReasoning, closer: markers.End, pending: rest}
			return
		}
		mayOpen = mayOpen || strings.HasPrefix(markers.Start, head)
	}
	if isLast || !mayOpen {
		s.stage = inText
	}
}

// readReasoning takes what is pending up to the closer, or up to what may be the closer's start.
func (s *splitter) readReasoning(isLast bool) string {
	reasoning, rest, closes := strings.Cut(s.pending, s.closer)
	if closes {
		s.stage = afterReasoning
	} else if !isLast {
		end := len(reasoning) - overlap(reasoning, s.closer)
		rest = reasoning[end:]
		reasoning = reasoning[:end]
	}
	s.pending = rest
	return reasoning
}
