package earley

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A configuration is the texts in progress at a point of the output, and the row of what may begin there.
// Equal ones are one object. JSON values stay outside it, because their states hold text, and seldom come again.
type configuration struct {
	scans  []textScan
	places []place // of the lexer, which are all live
	row    *row
	mask   atomic.Pointer[mask.Mask] // of the state that has no JSON value in progress; nil until it is needed
	key    string                    // in Machine.configs

	history
}

// A textScan is a text in progress. It keeps the row that will follow it, and not the one where it began,
// so that many ways to split the same output become one scan.
type textScan struct {
	cursor leaf.Cursor
	symbol int32
	tokens int32 // that it has had a part in; counted only if the symbol limits them
	next   *row
}

// A valueScan is a JSON value in progress, and the row that will follow it.
type valueScan struct {
	machine *jsonmachine.Machine
	state   jsonmachine.State
	next    *row
}

// An edge is a configuration and the next byte.
type edge struct {
	from *configuration
	b    byte
}

// internConfig returns the one configuration with this content. It reorders the scans, and may keep them.
func (t *stepper) internConfig(scans []textScan, a arrival) *configuration {
	r := t.internRow(a.kernel)
	t.work.Spend(8 + 4*len(scans) + work.Sorting(len(scans)))
	scans = distinctScans(scans)
	if t.lexer == nil { // or else the lexemes of two rows would become rivals, which could strand both
		scans = t.mergeScans(scans)
	}
	key := binary.AppendUvarint(make([]byte, 0, 32), r.id)
	key = binary.AppendUvarint(key, uint64(len(a.places)))
	for _, p := range a.places {
		key = binary.AppendUvarint(key, p.row.id)
		key = binary.AppendUvarint(key, p.stateID())
	}
	for _, scan := range scans {
		key = binary.AppendUvarint(key, uint64(scan.symbol))
		key = binary.AppendUvarint(key, scan.cursor.ID())
		key = binary.AppendUvarint(key, scan.next.id)
		key = binary.AppendUvarint(key, uint64(scan.tokens))
	}
	if known := t.configs.Find(string(key)); known != nil {
		return known
	}
	c := &configuration{key: string(key), scans: scans, places: a.places, row: t.mended(r)}
	c.measure()
	t.work.Spend(keepWork)
	return t.configs.Keep(t.account, c.key, c, c.footprint())
}

func (c *configuration) footprint() int { return 256 + len(c.key) + 32*cap(c.scans) + 16*cap(c.places) }

// isEmpty reports whether no text is in progress, and nothing may begin.
func (c *configuration) isEmpty() bool { return len(c.scans)+len(c.places) == 0 && c.row == noRow }

// feed is step for each byte of a text. The scans of values stay on the stack until its end, so it allocates once.
func (t *stepper) feed(s State, text []byte) (State, bool) {
	var rooms [2][3]valueScan
	values, spare := append(rooms[0][:0], s.values...), rooms[1][:0]
	at := State{config: s.config, passed: s.passed}
	for len(text) > 0 {
		if at.config.isEmpty() && len(values) == 1 {
			text = text[values[0].machine.FeedInside(&values[0].state, text, &t.work):]
			if len(text) == 0 {
				break
			}
		}
		config, next := t.stepParts(at.config, values, text[0], spare)
		if len(next) == 0 && config.isEmpty() {
			return State{config: config}, false
		}
		at = State{config: config, passed: at.passedAt(config.row)}
		spare = values[:0]
		values = next
		text = text[1:]
	}
	at.values = append(at.values, values...)
	return at, true
}

// step returns the state after a byte, and whether an output can still come of it.
func (t *stepper) step(s State, b byte) (State, bool) {
	config, values := t.stepParts(s.config, s.values, b, nil)
	return State{config: config, values: values, passed: s.passedAt(config.row)}, len(values) > 0 || !config.isEmpty()
}

// stepParts returns the configuration after a byte, and appends the scans of values to next.
func (t *stepper) stepParts(from *configuration, values []valueScan, b byte, next []valueScan) (*configuration, []valueScan) {
	config := t.stepTexts(from, b)

	// The byte also goes to each value in progress, and to each that may begin with it.
	var ended arrival
	took := func(v valueScan) { next = t.addValue(next, v, &ended) }
	for i := range values {
		t.feedValue(values[i], b, took)
	}
	t.work.Spend(1 + len(from.row.values)/2)
	for _, id := range from.row.values {
		if t.symbols[id].starts.Has(b) {
			t.feedValue(t.beginValue(from.row, id), b, took)
		}
	}
	if ended.kernel != nil {
		// Texts may end at the same byte, and there is one row for all.
		t.arriveWith(&ended, config)
		config = t.internConfig(slices.Clone(config.scans), ended)
	}
	return config, next
}

// addValue adds a scan to those of a state that is being made. If the value can end there, it adds what follows to ended.
func (t *stepper) addValue(values []valueScan, v valueScan, ended *arrival) []valueScan {
	t.work.Spend(12 + len(values))
	if slices.Contains(values, v) {
		return values
	}
	if v.machine.Accepting(&v.state) {
		t.arrive(ended, v.next)
	}
	return append(values, v)
}

// beginValue returns the scan of a value that begins in a row, before its first byte.
func (t *stepper) beginValue(origin *row, symbol int32) valueScan {
	machine := t.symbols[symbol].value
	return valueScan{machine, machine.Start(), t.nextRow(origin, symbol)}
}

// feedValue calls took with each scan that v becomes after a byte. Only a value in a style can become several.
func (t *stepper) feedValue(v valueScan, b byte, took func(valueScan)) {
	t.work.Spend(2)
	v.machine.Next(&v.state, b, &t.work, func(next jsonmachine.State) { took(valueScan{v.machine, next, v.next}) })
}

// feedMarker calls took with each scan that the values of s, and those that may begin there, become after a control token.
func (t *stepper) feedMarker(s State, token int32, took func(valueScan)) {
	feed := func(v valueScan) {
		v.machine.NextMarked(&v.state, token, &t.work, func(next jsonmachine.State) { took(valueScan{v.machine, next, v.next}) })
	}
	for _, v := range s.values {
		feed(v)
	}
	for _, id := range s.config.row.values {
		if t.symbols[id].value.IsStyled() {
			feed(t.beginValue(s.config.row, id))
		}
	}
}

// markersAt returns the control tokens that the values in a style can take at s. It may repeat one.
func (t *stepper) markersAt(s State) (tokens []int32) {
	for i := range s.values {
		v := &s.values[i]
		tokens = append(tokens, v.machine.MarkersAt(&v.state, &t.work)...)
	}
	for _, id := range s.config.row.values {
		machine := t.symbols[id].value
		start := machine.Start()
		tokens = append(tokens, machine.MarkersAt(&start, &t.work)...)
	}
	return tokens
}

// stepTexts returns the configuration after a byte, as if the grammar had no JSON values.
func (t *stepper) stepTexts(from *configuration, b byte) *configuration {
	if from.isEmpty() {
		return from
	}
	t.work.Spend(lookupWork)
	if known := t.edges.Find(edge{from, b}); known != nil {
		return known
	}
	t.work.Spend(keepWork + 2*len(from.scans) + 2*len(from.row.texts))
	var scans []textScan
	var ended arrival
	t.stepPlaces(&ended, from.places, b)
	// A text that has taken the byte may end here, go on, or both.
	took := func(scan textScan) {
		if scan.cursor.Accepting() {
			t.arrive(&ended, scan.next)
		}
		if !scan.cursor.Accepting() || len(t.Leaves.PlainBytes(scan.cursor, &t.work)) > 0 {
			scans = append(scans, scan)
		}
	}
	for _, scan := range from.scans {
		if scan.cursor.Excludes(b) {
			continue
		}
		if cursor, ok := t.Leaves.Step(scan.cursor, b, &t.work); ok {
			took(textScan{cursor, scan.symbol, scan.tokens, scan.next})
		}
	}
	for _, id := range from.row.texts {
		if !t.symbols[id].starts.Has(b) {
			continue
		}
		if cursor, ok := t.Leaves.Step(t.symbols[id].text, b, &t.work); ok {
			took(textScan{cursor, id, 0, t.nextRow(from.row, id)})
		}
	}
	to := t.internConfig(scans, ended)
	return t.edges.Keep(t.account, edge{from, b}, to, 0)
}

// stepControl is step for a control token. No text goes on across one, and no value unless its style has it as markup.
func (t *stepper) stepControl(s State, token int32) (State, bool) {
	var ended arrival
	for _, id := range s.config.row.tokens {
		t.work.Spend(1 + len(t.symbols[id].tokens)/16)
		if slices.Contains(t.symbols[id].tokens, token) || t.takesWhole(id, token) {
			t.arrive(&ended, t.nextRow(s.config.row, id))
		}
	}
	var next State
	t.feedMarker(s, token, func(v valueScan) { next.values = t.addValue(next.values, v, &ended) })
	next.config = t.internConfig(nil, ended)
	next.passed = s.passedAt(next.config.row)
	return next, ended.kernel != nil || len(next.values) > 0
}
