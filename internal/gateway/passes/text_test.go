package passes

import (
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/internal/spec/toolformat"
)

// However a text is cut into chunks, the same reasoning is taken off it, and no call marker is let out.
func TestChunksDoNotMatter(t *testing.T) {
	const thinkOpens, thinkCloses = "<think>", "</think>"
	signs := toolformat.Known().Signs
	words := append([]string{thinkOpens, thinkOpens, thinkCloses, "<", "</th", "<tool", "to=", " ", "\n", "a", "é", "b c"}, signs...)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text string
		for range random.IntN(7) {
			text += words[random.IntN(1+random.IntN(len(words)))]
		}
		wantReasoning, wantText := "", text
		if rest, opens := strings.CutPrefix(strings.TrimLeft(text, blanks), thinkOpens); opens {
			wantReasoning, wantText, _ = strings.Cut(rest, thinkCloses)
			wantText = strings.TrimLeft(wantText, blanks)
		}

		var s splitter
		h := holdback{signs: signs}
		var reasoning, content, sent string
		for rest, last := text, false; !last; {
			last = rest == ""
			n := min(len(rest), 1+random.IntN(6))
			thought, piece := s.split(rest[:n], last)
			reasoning, content, rest = reasoning+thought, content+piece, rest[n:]
			sent += h.release(content)
		}
		safe := wantText[:len(wantText)-overlap(wantText, signs...)]
		if at := indexAny(wantText, signs); at >= 0 {
			safe = wantText[:at]
		}
		if isBlank(safe) {
			safe = ""
		}
		if reasoning != wantReasoning || content != wantText || sent != safe {
			t.Fatalf("%q gave the reasoning %q and the text %q, of which %q was sent", text, reasoning, content, sent)
		}
	}
}
