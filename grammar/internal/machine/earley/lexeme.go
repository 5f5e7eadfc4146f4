package earley

import (
	"slices"

	"logitgate/grammar/internal/machine/lexer"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// This file follows the terminals that take the longest match, with package lexer.

// A place is where the lexer is: the row in which its lexemes began, and their state. That is nil before the first byte.
//
// A grammar of lexemes alone is always at one place. Each other terminal that ends starts a place of its own.
type place struct {
	row   *row
	state *lexer.State
}

// stateID returns the ID of the place's state, or 0.
func (p place) stateID() uint64 {
	if p.state == nil {
		return 0
	}
	return p.state.ID
}

// A boundary is a point at which lexemes may begin: a row, and the lexemes that have ended there, if any have.
type boundary struct {
	row    *row
	ended  *lexer.State
	barred trie.ByteSet
}

// boundaryOf returns the boundary at a place. Its row is noRow if no lexeme can end there.
func (t *stepper) boundaryOf(p place) boundary {
	if p.state == nil {
		return boundary{row: p.row}
	}
	return boundary{t.rowAfter(p), p.state, p.state.Barred()}
}

// rowAfter returns the row that follows the winners of a place that has begun.
func (t *stepper) rowAfter(p place) *row {
	winners := p.state.Winners
	switch len(winners) {
	case 0:
		return noRow
	case 1:
		return t.rowAfterLexeme(p.row, winners[0])
	}
	t.work.Spend(lookupWork)
	if known := t.tiedRows.Find(p); known != nil {
		return known
	}
	var kernel []item
	for _, winner := range winners {
		kernel = append(kernel, t.rowAfterLexeme(p.row, winner).kernel...)
	}
	t.work.Spend(keepWork + 2*len(kernel))
	return t.tiedRows.Keep(t.account, p, t.internRow(kernel), 0)
}

// rowAfterLexeme is nextRow for a lexeme. Between two lexemes, ignored text leads back to the row in which it began,
// which has the same future and is known already.
func (t *stepper) rowAfterLexeme(r *row, lexeme int32) *row {
	followsLexeme := func(it item) bool {
		t.work.Spend(1)
		before := t.bodies[it.dot-1]
		return before > endSymbol && t.symbols[before].isLexeme && !t.symbols[before].nullable
	}
	if t.skips && t.lexer.Lexemes[lexeme].Skipped && slices.ContainsFunc(r.kernel, followsLexeme) {
		return r
	}
	return t.nextRow(r, t.lexemeSymbols[lexeme])
}

// lexerStart returns the state of a row's lexemes before their first byte.
func (t *stepper) lexerStart(r *row) *lexer.State {
	r = t.local(r)
	t.work.Spend(lookupWork)
	if known := t.lexerStarts.Find(r); known != nil {
		return known
	}
	t.work.Spend(keepWork + 4*len(r.lexemes))
	scans := make([]lexer.Scan, len(r.lexemes))
	for i, id := range r.lexemes {
		s := &t.symbols[id]
		scans[i] = lexer.Scan{Cursor: s.text, Lexeme: s.lexeme, Trusted: t.proof.Safe[s.lexeme] && t.endsCleanly(r, id)}
	}
	slices.SortFunc(scans, func(a, b lexer.Scan) int { return int(a.Lexeme - b.Lexeme) })
	return t.lexerStarts.Keep(t.account, r, t.lexer.Start(scans, &t.work), 0)
}

// startAt is lexerStart for the lexemes that begin at a boundary.
func (t *stepper) startAt(at boundary) *lexer.State {
	return t.lexer.After(at.ended, t.lexerStart(at.row), &t.work)
}

// endsCleanly reports whether clean lexemes can finish the output after a terminal that a row waits for.
func (t *stepper) endsCleanly(r *row, symbol int32) bool {
	return t.cleanCosts == nil || t.cleanCosts.costOf(r, &t.work).after[symbol] < tooLong
}

// stepPlace calls visit with each live place after a byte. There are two only at the start of an escape.
func (t *stepper) stepPlace(p place, b byte, visit func(place)) {
	step := func(from place) {
		next := place{from.row, t.lexer.Step(from.state, b, &t.work)}
		if next.state != nil && t.isLive(next) {
			visit(next)
		}
	}
	if p.state != nil {
		step(p)
		if barred := p.state.Barred(); barred.Has(b) {
			return
		}
	}
	if at := t.boundaryOf(p); at.row.starts.Has(b) && len(at.row.lexemes) > 0 {
		step(place{at.row, t.startAt(at)})
	}
}

// Lexes reports whether any terminal takes the longest match, which none does where that cannot matter.
func (m *Machine) Lexes() bool { return m.lexer != nil }

// An arrival gathers what has ended at one point of the output, and the places of the lexer there.
type arrival struct {
	kernel []item
	places []place
}

// arrive adds the row that follows a terminal which is no lexeme.
func (t *stepper) arrive(a *arrival, next *row) {
	t.work.Spend(2 * len(next.kernel))
	a.kernel = work.Append(a.kernel, next.kernel...)
	if t.lexer != nil {
		t.addPlace(a, place{row: next})
	}
}

// arriveWith adds all that a configuration has.
func (t *stepper) arriveWith(a *arrival, c *configuration) {
	t.work.Spend(2 * len(c.row.kernel))
	a.kernel = append(a.kernel, c.row.kernel...)
	for _, p := range c.places {
		t.addPlace(a, p)
	}
}

func (t *stepper) addPlace(a *arrival, p place) {
	t.work.Spend(len(a.places))
	if !slices.Contains(a.places, p) {
		a.places = append(a.places, p)
	}
}

// stepPlaces adds the places after a byte, and what follows their winners. Only lexemes have to heed a guard, so
// the configuration's row has that for the other terminals and for the end of the output.
func (t *stepper) stepPlaces(a *arrival, places []place, b byte) {
	for _, p := range places {
		t.stepPlace(p, b, func(next place) {
			t.addPlace(a, next)
			kernel := t.rowAfter(next).kernel
			t.work.Spend(2 * len(kernel))
			a.kernel = append(a.kernel, kernel...)
		})
	}
}

// walkPlace walks the lexemes of a place from the vocabulary's root.
func (w *walker) walkPlace(p place) {
	root := w.Leaves.Vocabulary.Root
	if p.state != nil {
		w.walkSplit(p.row, w.lexer.Split(p.state, root, trie.ByteSet{}, &w.work))
	}
	w.walkLexemes(w.boundaryOf(p), root)
}

// splitAt returns the split of the lexemes that begin at a node, or nil if no token goes on with one.
func (t *stepper) splitAt(at boundary, node trie.Node) *lexer.Split {
	if len(at.row.lexemes) == 0 {
		return nil
	}
	open := at.row.starts.Without(&at.barred)
	t.work.Spend(2 + len(node.Labels())/8)
	if !slices.ContainsFunc(node.Labels(), open.Has) {
		return nil
	}
	return t.lexer.Split(t.startAt(at), node, at.barred, &t.work)
}

// walkLexemes walks the lexemes that begin at node.
func (w *walker) walkLexemes(at boundary, node trie.Node) {
	if split := w.splitAt(at, node); split != nil {
		w.walkSplit(at.row, split)
	}
}

// walkSplit walks lexemes that began in a row, given their split at some node.
func (w *walker) walkSplit(origin *row, split *lexer.Split) {
	known := w.reachOf(w.local(origin), split)
	w.work.Spend(4 + 4*len(known.allowed))
	for _, tokens := range known.allowed {
		w.recipe.AddInside(tokens)
	}
	for _, stay := range split.Unsure {
		if w.isLive(place{origin, stay.State}) {
			w.recipe.AddInside(stay.Tokens)
		}
	}
	for _, exit := range known.open {
		at := w.boundaryOf(place{origin, exit.State})
		others := w.mended(at.row)
		for _, node := range exit.Nodes {
			w.walkLexemes(at, node)
			w.walkTerminals(others, node)
		}
	}
}
