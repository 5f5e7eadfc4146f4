package grammar

import (
	"context"
	"slices"

	"logitgate/grammar/internal/store/memo"
	"logitgate/mask"
)

// Warmth is masks that were computed ahead of use. Until it is released they stay with their grammar,
// whatever the compiler's stores forget. It is safe for concurrent use.
type Warmth struct {
	grammar   *Grammar
	hold      *memo.Hold
	footprint int64

	trail   []stop
	states  int
	masks   []*mask.Mask
	partial bool
}

// A stop is a state that warm-up came to, given by the way there, so that it can be looked for again.
type stop struct {
	leg
	from int32 // an earlier stop, or the complement of a start's index
	kept bool  // its mask is held, and no earlier stop has the same
}

// A leg is a text, or else a control token.
type leg struct {
	text  string
	token int32
}

// Warm computes the masks of the states that outputs are likely to reach, the likeliest first, until they take
// about budget bytes or some seconds have passed. It yields to other goroutines as it goes. Its only error is ctx's.
func (g *Grammar) Warm(ctx context.Context, budget int64) (*Warmth, error) {
	w := &Warmth{grammar: g, hold: g.compiler.shared.Memos.NewHold()}
	finished := false
	defer func() {
		if !finished {
			w.Release()
		}
	}()
	if err := newExplorer(w).explore(ctx, budget); err != nil {
		return nil, err
	}
	w.footprint = w.hold.Bytes()
	finished = true
	return w, nil
}

// WarmBytes returns what every Warmth of the compiler's grammars keeps alive, with what they share counted once.
// It is outside the compiler's budget.
func (c *Compiler) WarmBytes() int64 { return c.shared.Memos.Held() }

// Release lets the compiler forget the masks. It may be called again.
func (w *Warmth) Release() { w.hold.Release() }

// Footprint returns about how many bytes w keeps alive, with those that it shares.
func (w *Warmth) Footprint() int64 { return w.footprint }

// Partial reports whether a limit left likely states out.
func (w *Warmth) Partial() bool { return w.partial }

// Masks returns the distinct masks, those of the most states first. The caller must not change the list.
func (w *Warmth) Masks() []*mask.Mask { return w.masks }

// States returns the number of states whose masks were computed.
func (w *Warmth) States() int { return w.states }

// Resident follows each of those states from the start again, as an output would, and returns how many have their mask.
func (w *Warmth) Resident() int { return w.states - len(w.missing()) }

// missing returns the indexes of the kept stops that an output would find without their mask.
func (w *Warmth) missing() (lost []int) {
	starts, reached := w.grammar.allStarts(), make([]Matcher, len(w.trail))
	for i, s := range w.trail {
		m := &reached[i]
		if s.from < 0 {
			*m = starts[^s.from]
		} else if *m = reached[s.from]; m.grammar == nil || !m.follow(s.leg) {
			*m = Matcher{}
		}
		if s.kept && (m.grammar == nil || !m.knowsMask()) {
			lost = append(lost, i)
		}
	}
	return lost
}

func (g *Grammar) allStarts() []Matcher {
	if g.json != nil {
		return []Matcher{g.Start()}
	}
	var starts []Matcher
	for _, start := range slices.Backward(g.starts) { // the answer before the reasoning
		starts = append(starts, Matcher{grammar: g, general: start})
	}
	return starts
}

// follow moves m along a leg, and reports whether the grammar allows it. If not, m is spoiled.
func (m *Matcher) follow(l leg) (ok bool) {
	var err error
	if l.text != "" {
		ok, err = m.feed([]byte(l.text))
	} else {
		m.general, ok, err = m.grammar.general.FeedControl(m.general, l.token)
	}
	return ok && err == nil
}

func (m *Matcher) knowsMask() bool {
	if m.grammar.general != nil {
		return m.general.Knows()
	}
	return m.grammar.json.KnowsMask(&m.json)
}
