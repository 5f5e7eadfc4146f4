package earley

import (
	"cmp"
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// Most grammars see only the bytes of an ordinary token. This file has the two kinds of terminal that also see where
// it ends: a text with a limit on its tokens, and any one token, whatever its bytes.

// SeesTokens reports whether ordinary tokens must go to FeedToken, and not to Feed.
func (m *Machine) SeesTokens() bool { return m.seesTokens }

// FeedToken is Feed for the whole text of a token that is not a control token.
func (m *Machine) FeedToken(s State, token int32, text []byte, budget *work.Budget) (_ State, ok bool, err error) {
	next, ok, err := m.Feed(s, text, budget)
	if err != nil {
		return s, false, err
	}
	defer work.Recover(&err)
	t := stepper{m, *budget}
	defer t.settle(budget)

	var scans []textScan
	var ended arrival
	if ok {
		scans = t.countToken(next.config.scans)
		t.arriveWith(&ended, next.config)
	} else {
		next = State{config: s.config, passed: s.passed}
	}
	for _, id := range s.config.row.tokens {
		if t.takesWhole(id, token) {
			t.arrive(&ended, t.nextRow(s.config.row, id))
			ok = true
		}
	}
	config := t.internConfig(scans, ended)
	return State{config: config, values: next.values, passed: next.passedAt(config.row)}, ok, nil
}

// takesWhole reports whether a terminal takes a token that is not a control token, whatever its bytes.
func (m *Machine) takesWhole(id, token int32) bool {
	ordinary := m.symbols[id].ordinary
	return ordinary != nil && ordinary.Has(token) && !m.IsControl(token)
}

// countToken returns the scans after a token has ended. A text that has had all its tokens is dropped as soon as it
// can end, which leaves the row that follows it.
func (t *stepper) countToken(scans []textScan) (counted []textScan) {
	t.work.Spend(4*len(scans) + 2*work.Sorting(len(scans)))
	for _, scan := range scans {
		if limit := t.symbols[scan.symbol].maxTokens; limit > 0 {
			scan.tokens = min(scan.tokens, limit-1) + 1
			if scan.tokens == limit && scan.cursor.Accepting() {
				continue
			}
		}
		counted = append(counted, scan)
	}
	return counted
}

// compareScans orders scans by all but their counts of tokens.
func compareScans(a, b textScan) int {
	return cmp.Or(cmp.Compare(a.symbol, b.symbol), cmp.Compare(a.cursor.ID(), b.cursor.ID()), cmp.Compare(a.next.id, b.next.id))
}

// distinctScans sorts scans and drops repeats. Of two that differ only in their counts, the lower can do all that the
// other can.
func distinctScans(scans []textScan) []textScan {
	slices.SortFunc(scans, func(a, b textScan) int { return cmp.Or(compareScans(a, b), cmp.Compare(a.tokens, b.tokens)) })
	return slices.CompactFunc(scans, func(a, b textScan) bool { return compareScans(a, b) == 0 })
}

// addCounted adds the symbol of a text with a limit on its tokens.
func (c *compiler) addCounted(n *cfg.Node) int32 {
	c.seesTokens = true
	id := c.addText(n.Text, n)
	c.symbols[id].maxTokens = int32(n.MaxTokens)
	if n.Lexeme != nil {
		c.countedNodes = append(c.countedNodes, n)
	}
	return id
}

// tokenSymbol returns the symbol of a node of tokens.
func (c *compiler) tokenSymbol(n *cfg.Node) symbol {
	s := symbol{tokens: c.nameTokens(n)}
	if !n.AnyOrdinary {
		return s
	}
	c.seesTokens = true
	v := c.Leaves.Vocabulary
	c.meter.Spend(v.Size() / 16)
	words := make([]uint32, mask.Words(v.Size()))
	sample := int32(-1)
	for token := range int32(v.Size()) {
		if !v.IsControl(token) {
			words[token/32] |= 1 << (token % 32)
		}
		if sample < 0 && !v.IsControl(token) && !n.Excludes(token) && !slices.Contains(n.Tokens, token) {
			sample = token
		}
	}
	s.except = n.Except
	s.ordinary = mask.New(words, nil).With(nil, n.Except)
	// Listing one of them gives token budgets and warm-up a way past the symbol.
	if sample >= 0 {
		s.tokens = append([]int32{sample}, s.tokens...)
	}
	return s
}
