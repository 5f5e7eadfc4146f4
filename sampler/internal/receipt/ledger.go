package receipt

import (
	"errors"
	"slices"

	"logitgate/grammar"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

const (
	// MaxTokens bounds a sequence that keeps a receipt.
	MaxTokens = 1 << 17
	// TokenBytes is about what a ledger takes for each token.
	TokenBytes = 500
)

// A Ledger is the tokens of one sequence, each with what was measured where it was drawn. It never changes memory
// that a copy shares, so a copy is a fork.
type Ledger struct {
	Options *pb.ReceiptOptions // checked, and never changed
	Failed  bool               // the sequence's last row failed
	Meter   *grammar.Meter     // is charged with the grammar's work, if it is not nil

	index       *ValueIndex
	grammarID   string
	singleValue bool   // the whole output is one value, and not JSON
	last        *entry // of the last token; in an empty sequence, an entry of length 0

	// lookahead has the positions from the next one on, along drafts or tokens that were rolled back.
	// What was measured there holds for as long as the sequence takes the same tokens.
	lookahead []draw
}

// A draw is the token of one position, with the measurement of that position.
type draw struct {
	token    int32        // noToken if it is not known
	measured *measurement // nil if the position's logits were never seen
}

const noToken = -1

// An entry is one token of a sequence, in a list that runs backward. It never changes.
type entry struct {
	draw
	previous *entry
	length   int                  // of the sequence, with this token
	after    grammar.JSONPosition // where the output stands after the token
	stopped  bool                 // it is a stop token
	arrays   int                  // how many are open after it

	openMass  float64 // removed so far from the open value, or else from the next
	worstMass float64 // the most that any one value has lost so far
}

// NewLedger begins the ledger of a sequence, whose matcher has taken no token.
func NewLedger(index *ValueIndex, g *grammar.Grammar, grammarID string, start grammar.Matcher) Ledger {
	return Ledger{
		index:       index,
		grammarID:   grammarID,
		singleValue: g.Kind() == grammar.Regex || g.Kind() == grammar.Choice,
		last:        &entry{after: start.JSONPosition()},
	}
}

// extend returns the entry that follows e with one more token.
func (l *Ledger) extend(e *entry, d draw, stop bool) (_ *entry, err error) {
	next := &entry{draw: d, previous: e, length: e.length + 1, after: e.after, stopped: stop, arrays: e.arrays, openMass: e.openMass}
	if d.measured != nil {
		next.openMass = either(e.openMass, d.measured.value.mass)
	}
	next.worstMass = max(e.worstMass, next.openMass)
	if stop {
		return next, nil
	}
	next.after, err = e.after.Metered(l.Meter).Advance(d.token, func(b grammar.JSONByte) {
		if b.Boundary && !l.singleValue {
			next.openMass = 0 // another value is next
		}
		switch {
		case b.Role == grammar.ContainerStart && b.Byte == '[':
			next.arrays++
		case b.Role == grammar.ContainerEnd && b.Byte == ']':
			next.arrays--
		}
	})
	return next, err
}

// Rewrite makes the ledger its first keep tokens, then tokens, of which the client may have measured some.
// If it fails, nothing has changed.
func (l *Ledger) Rewrite(keep int, tokens []int32, given Measurements, isStop func(int32) bool) (err error) {
	last, lookahead := l.last, l.lookahead
	if keep < last.length {
		// The tokens that go are put at the front of the lookahead, since they may come again.
		lookahead = slices.Concat(make([]draw, last.length-keep), lookahead)
		for ; last.length > keep; last = last.previous {
			lookahead[last.length-keep-1] = last.draw
		}
	}
	for _, token := range tokens {
		d := draw{token: token, measured: given[last.length]}
		if d.measured == nil {
			d.measured = firstMeasurement(lookahead)
		}
		lookahead = lookaheadAfter(lookahead, token)
		last, err = l.extend(last, d, isStop(token))
		if err != nil {
			return err
		}
	}
	l.last = last
	l.lookahead = lookahead
	return nil
}

// firstMeasurement returns that of a lookahead's first position, or nil. It holds whichever token is drawn there.
func firstMeasurement(lookahead []draw) *measurement {
	if len(lookahead) == 0 {
		return nil
	}
	return lookahead[0].measured
}

// lookaheadAfter returns what is still true of a lookahead once a token is drawn at its first position.
func lookaheadAfter(lookahead []draw, token int32) []draw {
	if len(lookahead) == 0 || lookahead[0].token != token {
		return nil
	}
	return lookahead[1:]
}

// Probes returns a probe for the next position and for the one after each draft, as far as the first stop token.
// The masks are those of the same positions.
func (l *Ledger) Probes(drafts []int32, masks []*mask.Mask, isStop func(int32) bool) (probes []Probe, err error) {
	e := l.last
	for i := 0; !e.stopped; i++ {
		probes = append(probes, l.probe(e, masks[i]))
		if i == len(drafts) {
			break
		}
		e, err = l.extend(e, draw{token: drafts[i]}, isStop(drafts[i]))
		if err != nil {
			return nil, err
		}
	}
	return probes, nil
}

// Record takes the results of the probes' rows. A position with no usable logits stays unmeasured. NaN is an
// error only for a sequence that relies on its measurements to abstain.
func (l *Ledger) Record(drafts []int32, probes []Probe, results []sampler.Result) error {
	lookahead := make([]draw, len(probes))
	earlier := l.lookahead
	for i, p := range probes {
		measured, err := p.read(results[:p.RowCount()])
		if errors.Is(err, sampler.ErrNotFinite) && l.Options.Abstain {
			return err
		}
		results = results[p.RowCount():]

		// A row that is sent again may find its logits already masked. Then the first measurement is the true one.
		foundNothing := measured == nil || measured.mass() == 0
		if first := firstMeasurement(earlier); first != nil && foundNothing {
			measured = first
		}
		lookahead[i] = draw{token: noToken, measured: measured}
		if i < len(drafts) {
			lookahead[i].token = drafts[i]
		}
		earlier = lookaheadAfter(earlier, lookahead[i].token)
	}
	l.lookahead = lookahead
	return nil
}

// WithMeasurementsOf returns a ledger with l's tokens and options, and the measurements of another under the same
// grammar. They apply as far as the two sequences have the same tokens.
func (l *Ledger) WithMeasurementsOf(other Ledger, isStop func(int32) bool) *Ledger {
	joined := &other
	joined.Options = l.Options
	joined.Failed = l.Failed
	joined.Meter = l.Meter
	if joined.Failed || joined.Abstains() { // whatever the engine drew after that is no part of the output
		return joined
	}
	tokens := make([]int32, l.last.length)
	for e := l.last; e.previous != nil; e = e.previous {
		tokens[e.length-1] = e.token
	}
	if joined.Rewrite(0, tokens, nil, isStop) != nil {
		return l
	}
	return joined
}

func (l *Ledger) passesThreshold(mass float64) bool {
	return l.Options.Threshold > 0 && float32(mass) > l.Options.Threshold
}

// Abstains reports whether the sequence must end here. The next position counts too, if it has been measured.
func (l *Ledger) Abstains() bool {
	worst := l.last.worstMass
	if next := firstMeasurement(l.lookahead); next != nil {
		worst = max(worst, either(l.last.openMass, next.value.mass))
	}
	return l.Options.Abstain && l.passesThreshold(worst)
}

// beforeAbstention returns the ledger as it stood where it first passed its threshold. A client that measures for
// itself draws on past that point, and those tokens are no part of the output.
func (l *Ledger) beforeAbstention() *Ledger {
	cut := *l
	for cut.Options.Abstain && cut.passesThreshold(cut.last.worstMass) {
		cut.lookahead = []draw{cut.last.draw}
		cut.last = cut.last.previous
	}
	return &cut
}
