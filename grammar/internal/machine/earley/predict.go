package earley

import (
	"cmp"
	"encoding/binary"
	"slices"

	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// An offer is what may come next in a row.
type offer struct {
	texts, lexemes, tokens, values []int32      // the terminals that the items wait for, by kind
	starts                         trie.ByteSet // the bytes with which they can begin
	accepting                      bool         // an item waits for endSymbol
}

// A prediction is all that follows from the symbols that a kernel waits for. Many rows share one.
type prediction struct {
	offer
	dots []int32 // of the items that begin in the row, sorted by the symbol that they wait for
}

func (m *Machine) compareAwaited(a, b item) int { return cmp.Compare(m.awaitedBy(a), m.awaitedBy(b)) }

// predict adds to a new row, whose items are its kernel, those that begin in it, and gives it its offer.
func (t *stepper) predict(r *row) {
	kernel := r.items
	slices.SortFunc(kernel, t.compareAwaited)
	p := t.predictionFor(kernel)
	t.work.Spend(keepWork + work.Sorting(len(kernel)) + len(p.dots))
	r.offer = p.offer
	r.items = make([]item, 0, len(kernel)+len(p.dots))
	for _, dot := range p.dots {
		for len(kernel) > 0 && t.awaitedBy(kernel[0]) <= t.bodies[dot] {
			r.items = append(r.items, kernel[0])
			kernel = kernel[1:]
		}
		r.items = append(r.items, item{dot, r})
	}
	r.items = append(r.items, kernel...)
}

// predictionFor returns the prediction for items that are sorted by the symbol that they wait for.
func (t *stepper) predictionFor(kernel []item) *prediction {
	key := make([]byte, 0, 64)
	for i, it := range kernel {
		if i == 0 || t.awaitedBy(it) != t.awaitedBy(kernel[i-1]) {
			key = binary.AppendUvarint(key, uint64(t.awaitedBy(it)))
		}
	}
	if known := t.predictions.Find(string(key)); known != nil {
		return known
	}
	p := &prediction{}
	items := slices.Clone(kernel)
	predicted := map[int32]bool{}
	for i := 0; i < len(items); i++ { // items grows
		t.work.Spend(8)
		id := t.awaitedBy(items[i])
		if predicted[id] {
			continue
		}
		t.work.Spend(20)
		t.work.Require(work.Sorting(len(items) - len(kernel)))
		predicted[id] = true
		p.add(id, &t.symbols[id])
		for _, dot := range t.symbols[id].productions {
			// A production that ends here matched nothing. The items that wait for its symbol have skipped that already.
			items, _ = t.appendItem(items, item{dot: dot})
		}
	}
	items = items[len(kernel):]
	t.work.Spend(keepWork + work.Sorting(len(items)))
	slices.SortFunc(items, t.compareAwaited)
	p.dots = make([]int32, len(items))
	for i, it := range items {
		p.dots[i] = it.dot
	}
	return t.predictions.Keep(t.account, string(key), p, 192+len(key)+4*len(items)+8*len(predicted))
}

// add offers a symbol, if it is a terminal or endSymbol.
func (o *offer) add(id int32, s *symbol) {
	o.starts.AddAll(&s.starts)
	switch {
	case id == endSymbol:
		o.accepting = true
	case s.isLexeme:
		o.lexemes = append(o.lexemes, id)
	case s.isText():
		o.texts = append(o.texts, id)
	case s.tokens != nil:
		o.tokens = append(o.tokens, id)
	case s.value != nil:
		o.values = append(o.values, id)
	}
}
