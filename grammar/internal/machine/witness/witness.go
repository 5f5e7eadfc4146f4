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

// AppendText appends the symbols of some bytes.
func AppendText[T string | []byte](symbols []Symbol, text T) []Symbol {
	for i := range len(text) {
		symbols = append(symbols, Symbol(text[i]))
	}
	return symbols
}

// A Witness is a text that finishes an output, and its split into the fewest tokens. It is immutable.
//
// It is a linked list with a node for each symbol, so the witnesses of nearby states share their ends. Each node is
// the witness of the text from there on. The field next leads through the symbols, and Rest through the tokens.
type Witness struct {
	Tokens int32    // how many it takes, without a stop token, or Never
	First  int32    // the first of them, if there are any
	Rest   *Witness // what follows First

	symbol Symbol
	length int32 // in symbols
	next   *Witness
}

var (
	empty   = &Witness{}                                 // of an output that is whole
	unknown = &Witness{Tokens: Never, length: MaxLength} // where none was found
)

// prepend returns the witness of a symbol followed by next, in the fewest tokens that are not barred.
//
// This is one step of dynamic programming from the end of the text. Every later node has its best split already,
// so it is enough to try each token with which the text begins.
func prepend(symbol Symbol, next *Witness, root trie.Node, barred func(token int32, asText bool) bool) *Witness {
	if next.length == MaxLength {
		return unknown
	}
	w := &Witness{Tokens: Never, symbol: symbol, length: next.length + 1, next: next}
	asText := symbol < FirstControl
	consider := func(token int32, rest *Witness) {
		// A tie goes to the later token, which is the longer.
		if rest.Tokens < w.Tokens && rest.Tokens < Never && !barred(token, asText) {
			w.Tokens = rest.Tokens + 1
			w.First = token
			w.Rest = rest
		}
	}
	if !asText {
		consider(symbol-FirstControl, next)
		return w
	}
	node := root
	for at := w; at != empty && at.symbol < FirstControl; at = at.next {
		child, found := node.Child(byte(at.symbol))
		if !found {
			break
		}
		node = child
		for _, token := range node.Own() {
			consider(token, at.next)
		}
	}
	return w
}

// bytes returns the witness's text without its control tokens.
func (w *Witness) bytes() (text []byte) {
	for ; w.next != nil; w = w.next {
		if w.symbol < FirstControl {
			text = append(text, byte(w.symbol))
		}
	}
	return text
}
