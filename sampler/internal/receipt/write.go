package receipt

import (
	"slices"
	"strings"
	"unicode/utf8"

	"logitgate/grammar"
	pb "logitgate/proto/logitgate/v1"
)

// A writer goes through a ledger's tokens once, to make its receipt.
type writer struct {
	*Ledger
	outline
	receipt           *pb.Receipt
	structure, values removed // from the whole output
	spans             []*span
}

// A span is one token, or the few that it takes to complete a character, with what was removed there.
type span struct {
	text             []byte
	structure, value removed
	field            *field
	unmeasured       bool
}

// Receipt writes the receipt of the sequence as it stands. Only the caller knows whether a budget closed it.
func (l *Ledger) Receipt(forceClosed bool) *pb.Receipt {
	l = l.beforeAbstention()
	w := &writer{Ledger: l, receipt: l.heading(l.ending(forceClosed))}
	end := l.last.after.Metered(l.Meter)
	if l.singleValue {
		w.scalar = w.begin(nil)
	}
	for _, e := range l.output() {
		w.take(e)
	}
	if next := firstMeasurement(l.lookahead); next != nil && l.Abstains() {
		w.charge(end, next) // no token was drawn there, but it is why the sequence ended
	}
	w.finish(end)
	if l.Meter != nil && l.Meter.Err() != nil {
		return l.heading(pb.Ending_ENDING_FAILED) // its fields cannot be trusted
	}
	return w.encode()
}

// heading returns a receipt with no tokens.
func (l *Ledger) heading(ending pb.Ending) *pb.Receipt {
	return &pb.Receipt{
		GrammarId:  l.grammarID,
		RequestId:  l.Options.RequestId,
		SchemaName: l.Options.SchemaName,
		Threshold:  l.Options.Threshold,
		Ending:     ending,
	}
}

// output returns the entries in order, up to the first stop token. More stop tokens are padding.
func (l *Ledger) output() (entries []*entry) {
	for e := l.last; e.previous != nil; e = e.previous {
		if !e.previous.stopped {
			entries = append(entries, e)
		}
	}
	slices.Reverse(entries)
	return entries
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

// take adds one token to the spans and the fields.
func (w *writer) take(e *entry) {
	w.receipt.Tokens++
	if e.measured == nil {
		w.receipt.UnmeasuredTokens++
	}
	at := e.previous.after.Metered(w.Meter)
	s := w.charge(at, e.measured)
	var text []byte
	if !e.stopped {
		text = w.index.textAt(at, e.token)
		s.text = append(s.text, at.Matcher().Text(e.token)...)
	}
	if w.singleValue {
		w.scalar.text = append(w.scalar.text, text...)
		return
	}

	// A token may touch several values. It belongs to the open scalar, or else to the first value that it begins.
	owner := w.scalar
	written := 0
	if owner != nil {
		written = len(owner.text)
	}
	if !e.stopped {
		// The ledger has taken this token at this position, so there is no error.
		_, _ = at.Advance(e.token, func(b grammar.JSONByte) {
			begun := w.follow(b)
			if owner == nil {
				owner = begun
			}
		})
	}
	if owner != nil {
		s.field = owner
		w.split(owner, string(owner.text[:written]), at, e.draw)
	}
}

// charge adds a position's measurement to its span and its fields, and returns the span.
func (w *writer) charge(at grammar.JSONPosition, m *measurement) *span {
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
		w.chargeValue(at, m.value)
	}
	return s
}

// chargeValue adds what was removed at a position to the value that its likeliest token would have gone on with.
func (w *writer) chargeValue(at grammar.JSONPosition, lost removed) {
	if array := w.overfullArray(at, lost.token); array != nil {
		array.value.add(lost)
		return
	}
	f := w.openOrNext()
	if lost.tokenMass > f.value.tokenMass {
		f.wanted = slices.Concat(f.text, w.valuePart(at, lost.token))
	}
	f.value.add(lost)
}

// valuePart returns what a token would add to the value that is open at a position, or next.
func (w *writer) valuePart(at grammar.JSONPosition, token int32) []byte {
	text := w.index.textAt(at, token)
	if w.singleValue {
		return text
	}
	syntax, inJSON := at.Syntax()
	if !inJSON {
		return nil // a client's measurement can name any token
	}
	part, _ := syntax.ValuePart(text)
	return text[part.From:max(part.From, part.To)]
}

// endsWithCharacter is false for a text that ends in the middle of one.
func endsWithCharacter(text []byte) bool {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) {
			return utf8.FullRune(text[i:])
		}
	}
	return true
}

func (w *writer) encode() *pb.Receipt {
	r := w.receipt
	r.Structure = w.encodeRemoved(w.structure)
	r.Values = w.encodeRemoved(w.values)
	if w.Options.FlaggedOnly {
		w.spans = nil
	}
	for _, s := range w.spans {
		encoded := &pb.Span{
			Text: validUTF8(s.text), Unmeasured: s.unmeasured,
			Structure: w.encodeRemoved(s.structure), Value: w.encodeRemoved(s.value),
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
			Path: f.path, Document: f.document, Text: validUTF8(f.text), Enum: f.enum, Flagged: w.passesThreshold(f.value.mass),
			Structure: w.encodeRemoved(f.structure), Value: w.encodeRemoved(f.value), Wanted: validUTF8(f.wanted),
		})
	}
	if w.Options.FlaggedOnly {
		r.Fields = slices.DeleteFunc(r.Fields, func(f *pb.Field) bool { return !f.Flagged })
	}
	return r
}

func (w *writer) encodeRemoved(r removed) *pb.Removed {
	if float32(r.mass) == 0 {
		return nil
	}
	return &pb.Removed{
		Mass:         float32(r.mass),
		BlockedToken: r.token,
		BlockedText:  validUTF8(w.index.vocabulary.Bytes(r.token)),
		BlockedMass:  float32(r.tokenMass),
	}
}

func validUTF8(text []byte) string { return strings.ToValidUTF8(string(text), "\uFFFD") }
