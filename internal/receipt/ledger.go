// Package receipt records where a grammar overruled the model. A Ledger follows one sequence and writes its
// receipt, and a Desk keeps and counts the receipts of a sidecar. Receipts hold users' text: never log them.
package receipt

import (
	"errors"
	"slices"

	"logitgate/grammar"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// MaxTokens bounds a sequence that keeps a receipt, which takes about 500 bytes a token.
const MaxTokens = 1 << 17

// A Ledger follows one sequence. It is a persistent value: a copy is a fork.
type Ledger struct {
	Options *pb.ReceiptOptions // checked, and never changed
	Failed  bool               // the sequence's last row failed

	lexicon   *Lexicon
	grammarID string
	plain     bool // the output is one value, and not JSON
	last      *entry
	// ahead begins with the position after last, and goes on along drafts or tokens that were rolled back.
	// What was measured there holds for as long as the sequence takes the same tokens.
	ahead []turn
	loan  *Ledger // what it has lent to a linked one
}

// A turn is a position, and the token that follows it.
type turn struct {
	token   int32    // -1 if none is known
	measure *measure // nil if its logits were never seen
}

// An entry is a token of the sequence, with the place after it. It never changes.
type entry struct {
	turn
	previous *entry
	length   int
	place    place
	stopped  bool

	open, worst float64 // the mass removed from the open or next value, and the most from any
}

// NewLedger begins the ledger of a sequence that follows a prompt.
func NewLedger(x *Lexicon, g *grammar.Grammar, grammarID string, prompt []int32) *Ledger {
	return &Ledger{
		lexicon: x, grammarID: grammarID, plain: g.Kind() == grammar.Regex || g.Kind() == grammar.Choice,
		last: &entry{place: place{matcher: g.StartAfter(prompt)}},
	}
}

// either returns the chance that one of two independent things happens.
func either(a, b float64) float64 { return a + b - a*b }

// after returns the entry that follows another. The sequence has taken the token, or could.
func (l *Ledger) after(e *entry, t turn, stop bool) (_ *entry, err error) {
	next := &entry{turn: t, previous: e, length: e.length + 1, place: e.place, stopped: stop, open: e.open}
	if t.measure != nil {
		next.open = either(e.open, t.measure.value.mass)
	}
	next.worst = max(e.worst, next.open)
	if stop {
		return next, nil
	}
	if !l.plain {
		next.place.lexer = e.place.read(l.lexicon.text(t.token), func(_ int, _ role, boundary bool) {
			if boundary {
				next.open = 0
			}
		})
	}
	next.place.matcher, err = e.place.matcher.Advance(t.token)
	return next, err
}

// Rewrite makes the ledger its first keep tokens, then tokens, of which the client may have measured some.
// If it fails, nothing has changed.
func (l *Ledger) Rewrite(keep int, tokens []int32, measured Measurements, isStop func(int32) bool) (err error) {
	last, ahead := l.last, l.ahead
	if keep < last.length {
		ahead = slices.Concat(make([]turn, last.length-keep), ahead)
		for ; last.length > keep; last = last.previous {
			ahead[last.length-keep-1] = last.turn
		}
	}
	for _, token := range tokens {
		t := turn{token: token}
		if len(ahead) > 0 {
			t.measure = ahead[0].measure
		}
		if m := measured[last.length]; m != nil {
			t.measure = m
		}
		if len(ahead) > 0 && ahead[0].token == token {
			ahead = ahead[1:]
		} else {
			ahead = nil
		}
		last, err = l.after(last, t, isStop(token))
		if err != nil {
			return err
		}
	}
	l.last = last
	l.ahead = ahead
	return nil
}

// Probes returns a probe for the next position and for the one after each draft, as far as the first stop token.
func (l *Ledger) Probes(drafts []int32, masks []*mask.Mask, isStop func(int32) bool) (probes []Probe, err error) {
	for e := l.last; !e.stopped; {
		i := len(probes)
		probes = append(probes, l.probe(e, masks[i]))
		if i == len(drafts) {
			break
		}
		e, err = l.after(e, turn{token: drafts[i]}, isStop(drafts[i]))
		if err != nil {
			return nil, err
		}
	}
	return probes, nil
}

// Record takes the results of the probes' rows. A position with no usable logits stays unmeasured. NaN is an
// error only for a sequence that relies on the measure to abstain.
func (l *Ledger) Record(drafts []int32, probes []Probe, results []sampler.Result) error {
	ahead, earlier := make([]turn, len(probes)), l.ahead
	for i, p := range probes {
		m, err := p.read(results[:p.RowCount()])
		if errors.Is(err, sampler.ErrNotFinite) && l.Options.Abstain {
			return err
		}
		results = results[p.RowCount():]
		ahead[i] = turn{-1, m}
		if i < len(drafts) {
			ahead[i].token = drafts[i]
		}
		if len(earlier) > 0 && earlier[0].measure != nil && (m == nil || m.mass() == 0) {
			ahead[i].measure = earlier[0].measure // a row that is sent again may find its logits masked
		}
		if len(earlier) > 0 && earlier[0].token == ahead[i].token {
			earlier = earlier[1:]
		} else {
			earlier = nil
		}
	}
	l.ahead = ahead
	l.lend()
	return nil
}

// next returns the measure of the position after the last token, if there is one.
func (l *Ledger) next() *measure {
	if len(l.ahead) == 0 {
		return nil
	}
	return l.ahead[0].measure
}

func (l *Ledger) flags(mass float64) bool {
	return l.Options.Threshold > 0 && float32(mass) > l.Options.Threshold
}

// Abstains reports whether the sequence must end here.
func (l *Ledger) Abstains() bool {
	worst := l.last.worst
	if m := l.next(); m != nil {
		worst = max(worst, either(l.last.open, m.value.mass))
	}
	return l.Options.Abstain && l.flags(worst)
}

// beforeAbstention returns the ledger as it stood where it first passed its threshold. A client that measures for
// itself draws on past that point, and those tokens are no part of the output.
func (l *Ledger) beforeAbstention() *Ledger {
	cut := *l
	for cut.Options.Abstain && cut.flags(cut.last.worst) {
		cut.ahead = []turn{cut.last.turn}
		cut.last = cut.last.previous
	}
	return &cut
}
