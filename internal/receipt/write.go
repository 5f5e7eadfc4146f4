package receipt

import (
	"slices"
	"strings"
	"unicode/utf8"

	pb "logitgate/proto/logitgate/v1"
)

// A writer goes through a ledger's tokens once, to make its receipt.
type writer struct {
	*Ledger
	outline
	receipt           *pb.Receipt
	structure, values removed
	spans             []*span
}

type span struct {
	text             []byte
	structure, value removed
	field            *field
	unmeasured       bool
}

// Receipt writes the receipt of the sequence as it stands.
func (l *Ledger) Receipt(forceClosed bool) *pb.Receipt {
	l = l.beforeAbstention()
	o := l.Options
	w := &writer{Ledger: l, receipt: &pb.Receipt{
		GrammarId: l.grammarID, RequestId: o.RequestId, SchemaName: o.SchemaName, Threshold: o.Threshold, Ending: l.ending(forceClosed),
	}}
	var entries []*entry
	for e := l.last; e.previous != nil; e = e.previous {
		if !e.previous.stopped { // more stop tokens are padding
			entries = append(entries, e)
		}
	}
	if l.plain {
		w.scalar = w.begin(nil)
	}
	for _, e := range slices.Backward(entries) {
		w.take(e)
	}
	if m := l.next(); m != nil && w.receipt.Ending == pb.Ending_ENDING_ABSTAINED {
		w.charge(l.last.place, m)
	}
	w.finish(l.last.place)
	return w.encode()
}

func (l *Ledger) ending(forceClosed bool) pb.Ending {
	switch {
	case l.Abstains():
		return pb.Ending_ENDING_ABSTAINED
	case l.Failed:
		return pb.Ending_ENDING_FAILED
	case !l.last.stopped:
		return pb.Ending_ENDING_CUT_SHORT
	case forceClosed:
		return pb.Ending_ENDING_FORCE_CLOSED
	}
	return pb.Ending_ENDING_FINISHED
}

func (w *writer) take(e *entry) {
	w.receipt.Tokens++
	if e.measure == nil {
		w.receipt.UnmeasuredTokens++
	}
	at := e.previous.place
	s := w.charge(at, e.measure)
	var text []byte
	if !e.stopped {
		text = w.lexicon.text(e.token)
		s.text = append(s.text, w.lexicon.vocabulary.Bytes(e.token)...)
	}
	if w.plain {
		w.scalar.text = append(w.scalar.text, text...)
		return
	}
	first, written := w.scalar, 0
	if first != nil {
		written = len(first.text)
	}
	at.read(text, func(i int, r role, boundary bool) {
		if begun := w.follow(at, text, i, r, boundary); first == nil {
			first = begun
		}
	})
	if first != nil {
		s.field = first
		w.split(first, string(first.text[:written]), at.entered(), e.turn)
	}
}

// charge adds a position's measure to its span and its fields, and returns the span.
func (w *writer) charge(at place, m *measure) *span {
	if n := len(w.spans); n == 0 || endsWithCharacter(w.spans[n-1].text) {
		w.spans = append(w.spans, &span{field: w.owner(at)})
	}
	s := w.spans[len(w.spans)-1]
	if m == nil {
		s.unmeasured = true
		return s
	}
	s.structure.add(m.structure)
	s.value.add(m.value)
	w.structure.add(m.structure)
	w.values.add(m.value)
	if f := w.owner(at); f != nil {
		f.structure.add(m.structure)
	}
	if m.value.mass > 0 {
		w.openOrNext().value.add(m.value)
	}
	return s
}

func endsWithCharacter(text []byte) bool {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) {
			return utf8.FullRune(text[i:])
		}
	}
	return true
}

func (r *removed) add(other removed) {
	r.mass = either(r.mass, other.mass)
	if other.tokenMass > r.tokenMass {
		r.token = other.token
		r.tokenMass = other.tokenMass
	}
}

func (w *writer) encode() *pb.Receipt {
	r := w.receipt
	r.Structure, r.Values = w.encodeRemoved(w.structure), w.encodeRemoved(w.values)
	for _, s := range w.spans {
		encoded := &pb.Span{
			Text: valid(s.text), Structure: w.encodeRemoved(s.structure), Value: w.encodeRemoved(s.value), Unmeasured: s.unmeasured,
		}
		if s.field != nil {
			encoded.Field = s.field.index
		}
		r.Spans = append(r.Spans, encoded)
	}
	for _, f := range w.fields {
		if f.enum != nil {
			f.enum.OutsideMass = float32(f.value.mass)
		}
		r.Fields = append(r.Fields, &pb.Field{
			Path: f.path, Document: f.document, Text: valid(f.text), Enum: f.enum, Flagged: w.flags(f.value.mass),
			Structure: w.encodeRemoved(f.structure), Value: w.encodeRemoved(f.value),
		})
	}
	return r
}

func (w *writer) encodeRemoved(r removed) *pb.Removed {
	if float32(r.mass) == 0 {
		return nil
	}
	return &pb.Removed{
		Mass: float32(r.mass), BlockedToken: r.token, BlockedText: valid(w.lexicon.vocabulary.Bytes(r.token)), BlockedMass: float32(r.tokenMass),
	}
}

func valid(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }
