// Package cfgtest is a slow and plain recogniser, against which front ends and the parser are tested.
package cfgtest

import (
	"slices"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/testkit/validator"
)

// Accepts reports whether root matches all of text. The grammar may be ambiguous and recursive in any way.
//
// A token matches its spelling. A JSON node matches what an independent validator accepts, with any blanks inside
// and keys in any order: of its options, only Open counts. Accepts panics if the validator refuses a schema.
// A node that holds a normal form has no schema to validate with, so it matches what that form holds, in its key order.
func Accepts(b *cfg.Builder, root *cfg.Node, text string) bool {
	r := recogniser{builder: b, text: text, known: map[start]positions{}, validators: map[*cfg.Node]*validator.Schema{}}
	// A pass reads what is known so far of a rule that it is already inside, so passes repeat until nothing grows.
	for {
		r.seen = map[start]bool{}
		r.grew = false
		if r.ends(root, 0)[len(text)] {
			return true
		}
		if !r.grew {
			return false
		}
	}
}

type positions map[int]bool

type start struct {
	node *cfg.Node
	at   int
}

type recogniser struct {
	builder    *cfg.Builder
	text       string
	known      map[start]positions
	seen       map[start]bool // in this pass
	grew       bool
	validators map[*cfg.Node]*validator.Schema
}

// ends returns where a match of n that begins at a position is known to end.
func (r *recogniser) ends(n *cfg.Node, at int) positions {
	key := start{n, at}
	old, visited := r.known[key]
	if r.seen[key] || visited && len(n.Parts) == 0 {
		return old
	}
	r.seen[key] = true
	found := r.match(n, at)
	r.known[key] = found
	r.grew = r.grew || len(found) > len(old)
	return found
}

func (r *recogniser) match(n *cfg.Node, at int) positions {
	found := positions{}
	switch n.Op {
	case cfg.OpText:
		for end := at; end <= len(r.text); end++ {
			if piece := r.text[at:end]; utf8.ValidString(piece) && r.builder.Exprs.Matches(n.Text, piece) {
				found[end] = true
			}
		}
	case cfg.OpToken:
		return r.afterToken(n, at)
	case cfg.OpJSON:
		for end := at + 1; end <= len(r.text); end++ {
			if r.isValue(n, r.text[at:end]) {
				found[end] = true
			}
		}
	case cfg.OpSequence:
		found[at] = true
		for _, part := range n.Parts {
			found = r.after(part, found)
		}
	case cfg.OpChoice, cfg.OpRule:
		for _, part := range n.Parts {
			found.add(r.ends(part, at))
		}
	case cfg.OpRepeat:
		// Past one round for each byte, some round matches nothing, and it can be repeated at will.
		enough := len(r.text) + 1
		reached := positions{at: true}
		for count := 0; n.Min <= n.Max && count <= min(n.Max, enough) && len(reached) > 0; count++ {
			if count >= min(n.Min, enough) {
				found.add(reached)
			}
			reached = r.after(n.Parts[0], reached)
		}
	}
	return found
}

// afterToken is match for a node of tokens.
func (r *recogniser) afterToken(n *cfg.Node, at int) positions {
	found := positions{}
	v := r.builder.Vocabulary
	for token := range int32(v.Size()) {
		isOrdinary := n.AnyOrdinary && !v.IsControl(token) && !n.Excludes(token)
		isTaken := isOrdinary || slices.Contains(n.Tokens, token)
		if spelling := v.Bytes(token); isTaken && len(spelling) > 0 && strings.HasPrefix(r.text[at:], string(spelling)) {
			found[at+len(spelling)] = true
		}
	}
	return found
}

func (r *recogniser) after(n *cfg.Node, starts positions) positions {
	found := positions{}
	for at := range starts {
		found.add(r.ends(n, at))
	}
	return found
}

func (p positions) add(more positions) {
	for at := range more {
		p[at] = true
	}
}
