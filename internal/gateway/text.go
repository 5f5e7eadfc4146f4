package gateway

import "strings"

const (
	blanks                  = " \t\r\n"
	thinkOpens, thinkCloses = "<think>", "</think>"
	hermesOpens             = "<tool_call>"
)

// callMarkers begin a call in some model's format. A backend leaves them in the content when it cannot parse the
// call, and some clients would then run it unchecked.
var callMarkers = []string{
	hermesOpens, "<function=", "<function_call", "<|python_tag|>", "<|tool_call", "<｜tool▁call", "<｜DSML｜",
	"<minimax:tool_call>", "[TOOL_CALLS]", "to=functions.",
}

func blank(text string) bool { return strings.TrimLeft(text, blanks) == "" }

// HasCallMarkup reports whether a text holds the start of a call in some model's format.
func HasCallMarkup(text string) bool { return markupAt(text, callMarkers) >= 0 }

// markupAt returns where the first of the markers begins, or -1.
func markupAt(text string, markers []string) int {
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

// A valve lets a growing text out as far as it is safe. It holds blanks until more follows, since they often come
// before a call.
type valve struct {
	markers []string // at which it shuts
	sent    int
}

// release takes the whole text so far, and returns what can now be sent of it.
func (v *valve) release(text string) string {
	rest := text[v.sent:]
	if v.markers != nil {
		if at := markupAt(rest[:min(len(rest), longestMarker)], v.markers); at == 0 {
			return ""
		} else if at = markupAt(rest, v.markers); at >= 0 {
			rest = rest[:at]
		} else {
			rest = rest[:len(rest)-overlap(rest, v.markers...)]
		}
	}
	if v.sent == 0 && blank(rest) {
		return ""
	}
	v.sent += len(rest)
	return rest
}

// longestMarker is room for any of callMarkers. A shut valve looks no further, so that its work stays linear.
const longestMarker = 32

// A splitter takes the reasoning off the start of a growing text.
type splitter struct {
	stage   int
	pending string
}

const (
	beforeReasoning = iota
	inReasoning
	afterReasoning // in the blanks that follow it
	inText
)

func (s *splitter) split(piece string, last bool) (reasoning, text string) {
	s.pending += piece
	if s.stage == beforeReasoning {
		head := strings.TrimLeft(s.pending, blanks)
		if rest, opens := strings.CutPrefix(head, thinkOpens); opens {
			s.stage = inReasoning
			s.pending = rest
		} else if !last && strings.HasPrefix(thinkOpens, head) {
			return "", ""
		} else {
			s.stage = inText
		}
	}
	if s.stage == inReasoning {
		var closes bool
		reasoning, s.pending, closes = strings.Cut(s.pending, thinkCloses)
		if !closes {
			if !last {
				end := len(reasoning) - overlap(reasoning, thinkCloses)
				reasoning, s.pending = reasoning[:end], reasoning[end:]
			}
			return reasoning, ""
		}
		s.stage = afterReasoning
	}
	if s.stage == afterReasoning {
		s.pending = strings.TrimLeft(s.pending, blanks)
		if s.pending != "" {
			s.stage = inText
		}
	}
	text = s.pending
	s.pending = ""
	return reasoning, text
}
