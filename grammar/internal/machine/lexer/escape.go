package lexer

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// In a JSON string, a comment that ends at \n goes on at \", so a backslash cannot tell whether a lexeme has ended.
// The lexer therefore reads a whole escape as the one byte that it stands for, and its guards and proofs are those of
// the decoded text. Only its edges are of written bytes: they spell each escape through states that have no winners.
//
// After a backslash an output is thus at two places, one in the old lexemes and one in those that follow. Their
// escapes are disjoint, so at most one is left at the end of the escape.

// escapeOf has the escape of each byte of escapable, and "" for the others.
var escapeOf, escapable = func() (escapes [256]string, bytes trie.ByteSet) {
	for c, escape := range cfg.Escapes() {
		escapes[c] = escape
		bytes.Add(byte(c))
	}
	return escapes, bytes
}()

var backslash = trie.SetOf(`\`)

// An escape is what is left to write of one, and the state after it.
type escape struct {
	rest string
	next *State
}

// Decoded returns the bytes that a cursor of an escaped lexeme takes, given the written ones.
func Decoded(leaves *leaf.Store, c leaf.Cursor, written trie.ByteSet, budget *work.Budget) trie.ByteSet {
	if !written.Has('\\') {
		return written
	}
	bytes := written.Without(&backslash)
	for b, escape := range escapeOf[:utf8.RuneSelf] {
		if escape == "" {
			continue
		}
		if _, ok := stepText(leaves, c, escape, budget); ok {
			bytes.Add(byte(b))
		}
	}
	return bytes
}

// written returns some decoded bytes, and the backslash if one of them may be written as an escape.
func (l *Lexer) written(bytes trie.ByteSet) trie.ByteSet {
	if l.escapes && bytes.Intersects(&escapable) {
		bytes.Add('\\')
	}
	return bytes
}

func stepText(leaves *leaf.Store, c leaf.Cursor, text string, budget *work.Budget) (_ leaf.Cursor, ok bool) {
	budget.Spend(len(text))
	for _, b := range []byte(text) {
		c, ok = leaves.Step(c, b, budget)
		if !ok {
			break
		}
	}
	return c, ok
}

// stepScan returns a scan's cursor after a decoded byte.
func (l *Lexer) stepScan(scan Scan, b byte, budget *work.Budget) (leaf.Cursor, bool) {
	if escapeOf[b] != "" && l.Lexemes[scan.Lexeme].Escaped {
		return stepText(l.leaves, scan.Cursor, escapeOf[b], budget)
	}
	return l.leaves.Step(scan.Cursor, b, budget)
}

// Barred returns the written bytes with which nothing can begin after the state's winners.
func (s *State) Barred() trie.ByteSet {
	if s.escaped {
		return s.Guard.Without(&backslash)
	}
	return s.Guard
}

// withoutEscapes returns a start that does not begin with the escapes of a guard.
func (l *Lexer) withoutEscapes(start *State, guard *trie.ByteSet, budget *work.Budget) *State {
	barred := guard.Common(&escapable)
	barred = barred.Common(&start.Guard)
	if barred.IsEmpty() {
		return start
	}
	budget.Spend(2 * lookupWork)
	key := []byte{narrowedKind}
	for _, word := range barred {
		key = binary.AppendUvarint(key, word)
	}
	key = append(key, start.key...)
	if known := l.states.Find(string(key)); known != nil {
		return known
	}
	budget.Spend(keepWork)
	s := *start
	s.ID = lastStateID.Add(1)
	s.key = string(key)
	s.Guard = start.Guard.Without(&barred)
	s.covers = nil // their summaries have the barred escapes too
	return l.states.Keep(l.account, s.key, &s, s.Footprint())
}

// addEscapes adds the edges by the next byte of some escapes. The scans are those from before the backslash.
func (l *Lexer) addEscapes(e *edges, scans []Scan, escapes []escape, budget *work.Budget) {
	for _, first := range escapes {
		b := first.rest[0]
		if e.index[b] != 0 {
			continue
		}
		budget.Spend(len(escapes))
		var rests []escape
		for _, other := range escapes {
			if other.rest[0] == b {
				rests = append(rests, escape{other.rest[1:], other.next})
			}
		}
		if rests[0].rest == "" {
			e.add(b, rests[0].next)
		} else {
			e.add(b, l.inEscape(scans, rests, budget))
		}
	}
}

// inEscape returns the state that waits for the rest of one of some escapes.
func (l *Lexer) inEscape(scans []Scan, escapes []escape, budget *work.Budget) *State {
	budget.Spend(lookupWork + 2*len(escapes) + 2*len(scans))
	key := []byte{escapeKind, byte(len(escapes))}
	for _, e := range escapes {
		key = binary.AppendUvarint(key, e.next.ID)
		key = append(key, byte(len(e.rest)))
		key = append(key, e.rest...)
	}
	key = appendKey(key, scans)
	if known := l.states.Find(string(key)); known != nil {
		return known
	}
	budget.Spend(keepWork)
	s := &State{ID: lastStateID.Add(1), key: string(key), Scans: scans, escaped: true, escapes: escapes}
	s.Sure = slices.ContainsFunc(escapes, func(e escape) bool { return e.next.Sure })
	return l.states.Keep(l.account, s.key, s, s.Footprint())
}
