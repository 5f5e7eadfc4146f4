package jsonmachine

import (
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/work"
)

// A Transcript turns a text in a style into the JSON that it stands for, as the text is read. Where the text has
// several readings, it gives what they agree on, and the rest once the others have failed. It is an immutable value,
// and the zero one is outside any object.
type Transcript struct {
	readings []transcribed
	ended    string // the JSON that is still to be given if the object is over, or never began

	// The JSON that has been given, as the schema reads it.
	machine *Machine
	given   State
}

// transcribed is one reading of the text, and its JSON that has not been given yet.
type transcribed struct {
	machine *Machine
	state   State
	json    string
}

// A Piece is the next byte of a text, or a marker's token.
type Piece struct {
	Text     []byte
	IsMarker bool
	Begins   []*Machine // the styled machines whose objects may begin with it
	Outside  bool       // the grammar around those has a reading of it too
}

// InObject reports whether the last piece may have been part of an object.
func (t Transcript) InObject() bool { return len(t.readings) > 0 }

// Read returns the transcript after a piece. It calls give with each byte of JSON that is now certain, and with the sets
// of values of which one may begin at that byte.
func (t Transcript) Read(piece Piece, budget *work.Budget, give func(b byte, awaited []*normal.Value)) (_ Transcript, err error) {
	defer work.Recover(&err)
	t.readings = readPiece(t.readings, piece, budget)
	if len(t.readings) == 0 {
		t.give(t.ended, budget, give)
		var starts []transcribed
		for _, m := range piece.Begins {
			starts = append(starts, transcribed{machine: m, state: m.Start()})
		}
		t = Transcript{readings: readPiece(starts, piece, budget)}
		if !t.InObject() {
			return t, nil
		}
		t.machine = t.readings[0].machine
		t.given = State{frame: t.machine.root, phase: beforeValue}
	}
	agreed := t.readings[0].json
	for _, r := range t.readings {
		agreed = commonStart(agreed, r.json)
		if rest, whole := r.machine.unwritten(&r.state); whole {
			t.ended = r.json + rest
		}
	}
	if piece.Outside {
		agreed = commonStart(agreed, t.ended)
	} else {
		t.ended = ""
	}
	t.ended = strings.TrimPrefix(t.ended, agreed)
	for i := range t.readings {
		t.readings[i].json = t.readings[i].json[len(agreed):]
	}
	t.give(agreed, budget, give)
	return t, nil
}

func commonStart(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

func (t *Transcript) give(json string, budget *work.Budget, give func(byte, []*normal.Value)) {
	for i := range len(json) {
		var awaited []*normal.Value
		if t.machine != nil && (!t.given.inGap() || !blankBytes.Has(json[i])) {
			awaited = t.machine.AppendAwaited(nil, &t.given, budget)
			t.follow(json[i:i+1], budget)
		}
		give(json[i], awaited)
	}
}

// follow moves t.given past some JSON. If that fails, the object was another machine's.
func (t *Transcript) follow(json string, budget *work.Budget) {
	s := stepper{Machine: t.machine, work: *budget}
	defer s.settle(budget)
	if !s.write(&t.given, json) {
		t.machine = nil
	}
}

// readPiece returns a new list of the readings after a piece.
func readPiece(readings []transcribed, piece Piece, budget *work.Budget) []transcribed {
	t := stepper{work: *budget}
	defer t.settle(budget)
	for _, b := range piece.Text {
		var next []transcribed
		for _, r := range readings {
			t.Machine = r.machine
			t.work.Spend(len(r.json) / 32)
			t.branch(&r.state, input{b: b, isMarkup: piece.IsMarker, transcribe: true}, r.json, func(s State, json string) {
				next = t.appendReadings(next, s, json)
			})
		}
		readings = next
	}
	return readings
}

// appendReadings appends a state, or at a fork those that it leads to, so that JSON is given as soon as it is certain.
func (t *stepper) appendReadings(readings []transcribed, s State, json string) []transcribed {
	p := t.pointOf(&s)
	if p == nil || len(p.edges) == 0 || p.reads != readsNothing {
		// Readings that meet were of a text such as 5, which is both a string and a number. Parsers take the later.
		readings = slices.DeleteFunc(readings, func(r transcribed) bool { return r.state == s })
		return append(readings, transcribed{t.Machine, s, json})
	}
	for i := range p.edges {
		next := s
		if e := &p.edges[i]; t.cross(&next, e) {
			readings = t.appendReadings(readings, next, json+e.writes)
		}
	}
	return readings
}
