package leaf

import (
	"sync/atomic"

	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

const (
	// maxSparse is the most tokens that a summary lists; more become a mask.
	maxSparse = 2048
	// maxExits is the most places to leave from that are worth walking one by one.
	maxExits = 4
)

// followers are the bytes that can come after a JSON string or number.
var followers = trie.SetOf(",:]}" + Blanks)

// A Summary says what becomes of the tokens below a trie node, from one cursor. It is immutable.
type Summary struct {
	ID uint64

	// The tokens that stay inside the leaf are in one of these two.
	Sparse []int32
	Dense  *mask.Mask

	// Exits are where the leaf can end with bytes left over. The tokens below them are allowed if those
	// bytes fit what follows the leaf. For a text, see TextExits.
	Exits []trie.Node

	reach int32 // the smallest upper bound on length that takes none of the tokens away
	bytes int32 // apart from Dense
}

type summaryKey struct {
	cursor Cursor
	node   uint64
}

var lastSummary atomic.Uint64

// Clamp returns a cursor that treats every token as c does, and is the same for as many others as it can be.
func (s *Store) Clamp(c Cursor, node trie.Node) Cursor {
	if !c.bounded() {
		return c
	}
	reach := s.lookup(Cursor{c.State, 0, unbounded}, node, nil).reach
	if c.Max >= reach && (c.Min == 0 || c.State.mode <= body && c.State.expr.IsLoop()) {
		c.Min = min(c.Min, reach+1)
		c.Max = unbounded
	}
	return c
}

// Summary returns the summary of the tokens below node.
func (s *Store) Summary(c Cursor, node trie.Node) *Summary {
	return s.lookup(s.Clamp(c, node), node, nil)
}

// lookup charges a new summary to the budget, if there is one.
func (s *Store) lookup(c Cursor, node trie.Node, budget *work.Budget) *Summary {
	if node == s.Vocabulary.Root && !c.bounded() {
		summary := c.State.summary.Load()
		if summary == nil {
			summary = s.summarise(c, node, budget)
			s.mu.Lock()
			c.State.summary.Store(summary)
			s.touched = append(s.touched, c.State)
			s.mu.Unlock()
		}
		return summary
	}
	key := summaryKey{c, node.ID()}
	s.summariesMu.RLock()
	summary := s.summaries[key]
	s.summariesMu.RUnlock()
	if summary == nil {
		summary = s.summarise(c, node, budget)
		s.summariesMu.Lock()
		s.summaries[key] = summary
		s.summariesMu.Unlock()
	}
	return summary
}

// A summariser is the scratch space for making one summary.
type summariser struct {
	store *Store
	spans []span // of the tokens that stay inside, in the trie's order
	exits []trie.Node
	reach int
	words []uint32
}

type span struct{ from, to int }

func (s *Store) summarise(c Cursor, node trie.Node, budget *work.Budget) *Summary {
	if budget != nil {
		budget.Spend(len(node.Below()) / 8)
	}
	s.trim()
	m := s.scratch.Get().(*summariser)
	m.spans = m.spans[:0]
	m.exits = m.exits[:0]
	m.reach = 0
	whole := node == s.Vocabulary.Root
	if whole && c.State.mode == body && c.State.expr.Folds() {
		node = s.Vocabulary.Folded
	}
	m.walk(c, node, 0)

	summary := &Summary{ID: lastSummary.Add(1), reach: int32(min(m.reach, unbounded-1))}
	size := 160 + m.collect(summary, node.Root().All(), whole)
	if len(m.exits) > maxExits && c.State.mode != inBlanks {
		summary.Exits = []trie.Node{trie.Merge(m.exits, &followers)}
		size += summary.Exits[0].Footprint()
	} else {
		summary.Exits = append(summary.Exits, m.exits...)
	}
	size += 16 * len(summary.Exits)
	summary.bytes = int32(size)
	if summary.Dense != nil {
		size += summary.Dense.Footprint()
	}
	s.size.Add(int64(size))
	s.scratch.Put(m)
	return summary
}

// walk follows the leaf below node, which it reached in so many characters.
func (m *summariser) walk(c Cursor, node trie.Node, characters int) {
	m.reach = max(m.reach, characters+c.State.shortest())
	labels := node.Labels()
	if len(labels) == 0 {
		return
	}
	e, leaves := m.store.edgesOf(c.State), false
	if r, height := e.runBelow(node); r != nil && height+r.shortest <= int(c.Max) && (c.Min == 0 || c.State.expr.IsLoop()) {
		m.reach = max(m.reach, characters+height+r.shortest)
		m.keep(node.Offset()+len(node.Own()), len(node.Below()))
		return
	}
	for i, label := range labels {
		if e.index[label] == 0 {
			leaves = leaves || c.State.mode == inBlanks || followers.Has(label)
			continue
		}
		next, ok := e.step(c, label)
		if !ok {
			continue
		}
		child := node.ChildAt(i)
		if own := len(child.Own()); own > 0 {
			m.keep(child.Offset(), own)
		}
		if c.State.completes(next.State) {
			m.walk(next, child, characters+1)
		} else {
			m.walk(next, child, characters)
		}
	}
	if leaves && c.State.accepting && !c.State.bare {
		m.exits = append(m.exits, node)
	}
}

func (m *summariser) keep(offset, count int) {
	if last := len(m.spans) - 1; last >= 0 && m.spans[last].to == offset {
		m.spans[last].to += count
	} else {
		m.spans = append(m.spans, span{offset, offset + count})
	}
}

// collect puts the spans of tokens into the summary, and returns the bytes that a list of them takes.
func (m *summariser) collect(summary *Summary, tokens []int32, whole bool) int {
	count := 0
	for _, s := range m.spans {
		count += s.to - s.from
	}
	if count <= maxSparse {
		summary.Sparse = make([]int32, 0, count)
		for _, s := range m.spans {
			summary.Sparse = append(summary.Sparse, tokens[s.from:s.to]...)
		}
		return 4 * count
	}
	if whole && count > len(tokens)/2 {
		m.store.Vocabulary.Text.Fill(m.words)
		from := 0
		for _, s := range m.spans {
			flip(m.words, tokens[from:s.from])
			from = s.to
		}
		flip(m.words, tokens[from:])
	} else {
		clear(m.words)
		for _, s := range m.spans {
			flip(m.words, tokens[s.from:s.to])
		}
	}
	summary.Dense = mask.New(m.words, m.store.plainText)
	return 0
}

func flip(words []uint32, tokens []int32) {
	for _, token := range tokens {
		words[uint32(token)/32] ^= 1 << (uint32(token) % 32)
	}
}
