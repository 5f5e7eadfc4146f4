package cfg

import "slices"

// TokenSets makes the nodes for all tokens but some. A token that a grammar names is a control token everywhere in it,
// so these nodes are whole only once all is lowered. The zero value is empty.
type TokenSets struct {
	named []int32
	sets  []*Node
}

// Name records tokens that the grammar names.
func (t *TokenSets) Name(tokens ...int32) { t.named = append(t.named, tokens...) }

// AnyBut returns a node for any one token but the excluded ones and the stop tokens.
func (t *TokenSets) AnyBut(excluded []int32) *Node {
	n := t.ControlBut(excluded)
	n.AnyOrdinary = true
	return n
}

// ControlBut is AnyBut for the control tokens alone.
func (t *TokenSets) ControlBut(excluded []int32) *Node {
	n := &Node{Op: OpToken, Except: slices.Sorted(slices.Values(excluded))}
	t.sets = append(t.sets, n)
	return n
}

// Fill gives each node its control tokens.
func (t *TokenSets) Fill(b *Builder) {
	if len(t.sets) == 0 {
		return
	}
	v, stops := b.Vocabulary, b.Vocabulary.Stops()
	control := t.named
	for id := range int32(v.Size()) {
		if v.IsControl(id) && len(v.Bytes(id)) > 0 && !slices.Contains(stops, id) {
			control = append(control, id)
		}
	}
	control = slices.Compact(slices.Sorted(slices.Values(control)))
	for _, n := range t.sets {
		b.Meter.Spend(len(control) / 4)
		n.Tokens = slices.DeleteFunc(slices.Clone(control), n.Excludes)
		if len(n.Tokens) == 0 && !n.AnyOrdinary {
			*n = *Choice()
		}
	}
}

// Excludes reports whether a token is in Except.
func (n *Node) Excludes(token int32) bool {
	_, found := slices.BinarySearch(n.Except, token)
	return found
}
