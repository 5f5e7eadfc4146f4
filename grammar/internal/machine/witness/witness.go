// Package witness keeps an output within a number of tokens.
//
// A witness is a short run of tokens that finishes an output. A machine suggests its text, the planner
// feeds that to the machine to be sure of it, and then splits it into the fewest tokens (planner.go).
// A survey gives each token of the vocabulary the length of the witness after it (survey.go), and a mask
// keeps those for which there is room (narrow.go).
package witness

import "logitgate/grammar/internal/store/trie"

const (
	// MaxLength is the most symbols in a witness, which one step's work can still find.
	MaxLength = 1 << 15
	// Never is the number of tokens where no witness is known.
	Never = 1 << 30
)

// A Symbol is a byte, or a control token plus FirstControl.
type Symbol = int32

// FirstControl is the symbol of control token 0.
const FirstControl = 256

// A Witness is an immutable list of symbols, so the witnesses of nearby states share their ends.
type Witness struct {
	Tokens int32    // how many it takes, without a stop token
	First  int32    // the first of them, if there are any
	Rest   *Witness // what follows First

	symbol, length int32
	next           *Witness
}

var (
	empty   = &Witness{}
	unknown = &Witness{Tokens: Never, length: MaxLength}
)

// prepend returns the witness of a symbol followed by next, in the fewest tokens that are not barred.
func prepend(symbol Symbol, next *Witness, node trie.Node, barred func(token int32, asText bool) bool) *Witness {
	if next.length == MaxLength {
		return unknown
	}
	w := &Witness{Tokens: Never, symbol: symbol, length: next.length + 1, next: next}
	consider := func(token int32, rest *Witness) {
		if rest.Tokens < w.Tokens && rest.Tokens < Never && !barred(token, symbol < FirstControl) {
			w.Tokens = rest.Tokens + 1
			w.First = token
			w.Rest = rest
		}
	}
	if symbol >= FirstControl {
		consider(symbol-FirstControl, next)
	}
	for at := w; at != empty && at.symbol < FirstControl; at = at.next {
		var found bool
		node, found = node.Child(byte(at.symbol))
		if !found {
			break
		}
		for _, token := range node.Own() {
			consider(token, at.next)
		}
	}
	return w
}

func (w *Witness) bytes() (text []byte) {
	for ; w.next != nil; w = w.next {
		if w.symbol < FirstControl {
			text = append(text, byte(w.symbol))
		}
	}
	return text
}
