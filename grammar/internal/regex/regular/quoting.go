package regular

import (
	"iter"
	"slices"
	"sort"
)

// A Quoting reads the substrings of a text byte by byte, in its index. It makes no expressions, of which a long text
// would need one for most tokens of a vocabulary.
type Quoting struct {
	passage *passage
	places  []int32
	read    int32
}

// Quoting returns the reader of an expression that Substrings has made, or of a derivative of one.
func (e *Expr) Quoting() (_ Quoting, ok bool) {
	if e.op != opQuote {
		return Quoting{}, false
	}
	return Quoting{e.quote.passage, e.quote.places, e.quote.read}, true
}

// Places returns how often what has been read occurs.
func (q Quoting) Places() int { return len(q.places) }

// Branches yields each byte that can come next, and the reader after it. Each takes one binary search.
func (q Quoting) Branches() iter.Seq2[byte, Quoting] {
	return func(yield func(byte, Quoting) bool) {
		text, places := q.passage.text, q.places
		if int(places[0]+q.read) == len(text) {
			places = places[1:]
		}
		for len(places) > 0 {
			b := text[places[0]+q.read]
			count := sort.Search(len(places), func(i int) bool { return text[places[i]+q.read] > b })
			if !yield(b, Quoting{q.passage, places[:count], q.read + 1}) {
				return
			}
			places = places[count:]
		}
	}
}

// Accepts reports whether what has been read is a run of whole chunks, and how many places it has looked at.
func (q Quoting) Accepts() (accepts bool, looked int) {
	i := slices.IndexFunc(q.places, func(place int32) bool {
		return int(place+q.read) == len(q.passage.text) || q.passage.isCut(place+q.read)
	})
	if i < 0 {
		return false, len(q.places)
	}
	return true, i + 1
}
