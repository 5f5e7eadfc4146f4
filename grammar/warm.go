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

	records []record
	states  int // records that are held
	masks   []*mask.Mask
	partial bool
}

// A record is a state that warm-up visited. It gives the path there and not the state, so that Resident can
// find out what an output would meet.
type record struct {
	input input // that leads here
	from  int32 // the index of an earlier record, or the complement of a start's index
	held  bool  // its mask is held, and no earlier record has the same state
}

// An input is a text, or else a token that the grammar names.
type input struct {
	text  string
	token int32
}

// Warm computes the masks of the states that outputs are likely to reach, the likeliest first, until they take
// about budget bytes or some seconds have passed. It yields to other goroutines as it goes.
// Its only errors are those of ctx and of its [CompileTrace], to which it reports the memory that it holds as work.
func (g *Grammar) Warm(ctx context.Context, budget int64) (*Warmth, error) {
	w := &Warmth{grammar: g, hold: g.compiler.shared.Memos.NewHold()}
	finished := false
	defer func() {
		if !finished { // cancelled, or in a panic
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

// missing returns the indexes of the held records that an output would find without their mask.
func (w *Warmth) missing() (lost []int) {
	starts := w.grammar.allStarts()
	reached := make([]Matcher, len(w.records)) // the zero value where a path cannot be followed
	for i, r := range w.records {
		if r.from < 0 {
			reached[i] = starts[^r.from]
		} else if m := reached[r.from]; m.grammar != nil && m.follow(r.input) {
			reached[i] = m
		}
		if r.held && (reached[i].grammar == nil || !w.grammar.machine.knowsMask(reached[i].state)) {
			lost = append(lost, i)
		}
	}
	return lost
}

// allStarts returns a matcher for each phase, with the answer before the reasoning.
func (g *Grammar) allStarts() (starts []Matcher) {
	for _, start := range slices.Backward(g.starts) {
		starts = append(starts, Matcher{grammar: g, state: start})
	}
	return starts
}

// follow moves m past an input, and reports whether the grammar allows it. If not, m is undefined.
func (m *Matcher) follow(in input) (ok bool) {
	var err error
	if in.text != "" {
		ok, err = m.feed([]byte(in.text))
	} else {
		m.state, ok, err = m.grammar.machine.feedNamed(m.state, in.token, m.effort)
	}
	return ok && err == nil
}
