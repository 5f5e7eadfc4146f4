package leaf

import (
	"sync/atomic"

	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/invariants"
	"logitgate/mask"
)

const (
	// maxSparse is the most tokens that a summary lists; more become a mask.
	maxSparse = 2048
	// maxExits is the most exits that are worth walking one by one; more are merged into one trie.
	maxExits = 4
)

// jsonFollowers are the bytes that can come after a JSON string or number.
var jsonFollowers = trie.SetOf(",:]}" + Blanks)

// A Summary says what becomes of the tokens below a trie node, from one cursor. It is immutable.
type Summary struct {
	ID uint64 // no other summary has it

	// The tokens that stay inside the leaf are in one of these two.
	Sparse []int32
	Dense  *mask.Mask

	// Exits are where the leaf can end with bytes left over. The tokens below them are allowed if those
	// bytes fit what follows the leaf. For a text, see TextExits.
	Exits []trie.Node

	// longest is the most characters that a token takes, with the shortest ending after it. A Max that is no lower
	// takes none of the tokens away.
	longest int32
	bytes   int32 // the summary's size, apart from Dense
}

type summaryKey struct {
	cursor Cursor
	node   uint64
}

var lastSummaryID atomic.Uint64

// Clamp returns a cursor that treats every token below node as c does, without the bounds that no token can reach.
// Strings of up to 500 and up to 499 characters thus share a summary, and a mask.
func (s *Store) Clamp(c Cursor, node trie.Node, budget *work.Budget) Cursor {
	if !c.Bounded() {
		return c
	}
	longest := s.summaryOf(Cursor{c.State, 0, unbounded}, node, budget).longest
	if c.Max < longest {
		return c
	}
	// A least length is simple only for a repeated class such as [a-z]*, which has strings of every length. Others,
	// such as (ab)*, have gaps, and there it takes both bounds to tell which tokens lead to an ending.
	if c.Min == 0 || c.HasEveryLength() {
		c.Min = min(c.Min, longest+1)
		c.Max = unbounded
	}
	return c
}

// Summary returns the summary of the tokens below node.
func (s *Store) Summary(c Cursor, node trie.Node, budget *work.Budget) *Summary {
	return s.summaryOf(s.Clamp(c, node, budget), node, budget)
}

// summaryOf finds or makes a summary.
func (s *Store) summaryOf(c Cursor, node trie.Node, budget *work.Budget) *Summary {
	if node == s.Vocabulary.Root && !c.Bounded() {
		// The usual summary is kept on its state, and is found without a lock.
		summary := c.State.summary.Load()
		if summary == nil {
			summary = s.summarise(c, node, budget)
			s.mu.Lock()
			c.State.summary.Store(summary)
			s.cached = append(s.cached, c.State)
			s.mu.Unlock()
		}
		return summary
	}
	budget.Spend(lookupWork)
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
	store   *Store
	work    work.Budget
	inside  []span // the tokens that stay inside
	exits   []trie.Node
	longest int
	words   []uint32 // for a dense mask

	// These are for a walk of the whole vocabulary without bounds.
	sharesParts bool
	start       *State
	searchAt    work.Budget // what is left when it has become costly
}

// A span is a stretch of tokens, by their offsets in the trie's order.
type span struct{ from, to int }

// summarise makes a summary by walking the trie.
func (s *Store) summarise(c Cursor, node trie.Node, budget *work.Budget) *Summary {
	budget.Spend(keepWork)
	s.trim()
	m := s.summarisers.Get().(*summariser)
	m.work = *budget
	defer m.release(budget)
	m.inside = m.inside[:0]
	m.exits = m.exits[:0]
	m.longest = 0
	wholeVocabulary := node == s.Vocabulary.Root
	walked := node
	if wholeVocabulary && c.State.mode == betweenChars && c.State.expr.Folds() {
		walked = s.Vocabulary.Folded // the leaf treats all letters alike, so the smaller trie gives the same answer
	}
	m.sharesParts = walked == s.Vocabulary.Root && !c.Bounded()
	m.start = c.State
	m.searchAt = m.work - costlyWalk
	m.walk(c, walked, 0)

	summary := &Summary{ID: lastSummaryID.Add(1), longest: int32(min(m.longest, unbounded-1))}
	m.fillInside(summary, walked.Root().All(), wholeVocabulary)
	size := 160 + 4*len(summary.Sparse)
	// Merging keeps only the remainders that may follow a scalar. After blanks, anything may come.
	if len(m.exits) > maxExits && c.State.mode != inBlanks {
		m.work.Spend(mergeWork * len(m.exits))
		merged := trie.Merge(m.exits, &jsonFollowers)
		summary.Exits = []trie.Node{merged}
		size += merged.Footprint()
	} else {
		summary.Exits = append(summary.Exits, m.exits...)
	}
	size += 16 * len(summary.Exits)
	summary.bytes = int32(size)
	if summary.Dense != nil {
		size += summary.Dense.Footprint()
	}
	s.size.Add(int64(size))
	if invariants.Enabled {
		s.checkSummary(summary, c, node)
	}
	return summary
}

// release gives back what is left of the budget, and the summariser.
func (m *summariser) release(budget *work.Budget) {
	*budget = m.work
	m.start = nil // so that the pool does not keep it alive
	m.store.summarisers.Put(m)
}

// walk follows the leaf below node, which it reached in so many characters.
func (m *summariser) walk(c Cursor, node trie.Node, characters int) {
	m.work.Spend(nodeWork + len(c.State.afterChar)/2)
	m.longest = max(m.longest, characters+c.State.shortest())
	below := len(node.Below())
	if below == 0 {
		return
	}
	e := m.store.edgesOf(c.State, &m.work)
	r, height := e.runBelow(node)
	if r == nil {
		r, height = c.State.safeRunBelow(node)
	}
	if r != nil {
		// The state takes the whole subtree. So do the bounds, if they leave room for an ending after any token.
		needed := height + r.shortest
		// A run with no end can fill a string up to its least length.
		reachesMin := c.Min == 0 || c.HasEveryLength() || r.length == unbounded && int(c.Min)+r.shortest <= int(c.Max)
		if needed <= int(c.Max) && reachesMin {
			m.longest = max(m.longest, characters+needed)
			m.addInside(node.Offset()+len(node.Own()), below)
			return
		}
	}
	if below >= minPartTokens && m.sharesParts && node != m.store.Vocabulary.Root {
		m.walkPart(c, e, node, characters)
	} else {
		m.walkChildren(c, e, node, characters)
	}
}

// walkChildren steps into each child of node. The edges are those of the cursor's state.
func (m *summariser) walkChildren(c Cursor, e *edges, node trie.Node, characters int) {
	labels := node.Labels()
	m.work.Spend(len(labels) / 4)
	followed := false // some token goes on with a byte that could come after the leaf
	for i, label := range labels {
		if e.index[label] == 0 {
			followed = followed || c.State.mode == inBlanks || jsonFollowers.Has(label)
			continue
		}
		next, ok := e.step(c, label)
		if !ok {
			m.work.Spend(len(next.State.afterChar))
			continue
		}
		child := node.ChildAt(i)
		if own := len(child.Own()); own > 0 {
			m.addInside(child.Offset(), own)
		}
		if c.State.completesChar(next.State) {
			m.walk(next, child, characters+1)
		} else {
			m.walk(next, child, characters)
		}
	}
	if followed && c.State.accepting && !c.State.isText {
		m.exits = append(m.exits, node)
	}
}

// addInside notes that count tokens from an offset stay inside. The walk gives them in the trie's order.
func (m *summariser) addInside(offset, count int) {
	if last := len(m.inside) - 1; last >= 0 && m.inside[last].to == offset {
		m.inside[last].to += count
	} else {
		m.inside = append(m.inside, span{offset, offset + count})
	}
}

// fillInside gives the summary its Sparse or its Dense. The tokens are those of the walked trie, in its order.
func (m *summariser) fillInside(summary *Summary, tokens []int32, wholeVocabulary bool) {
	count := 0
	for _, s := range m.inside {
		count += s.to - s.from
	}
	m.work.Spend(len(m.inside) + min(count, len(tokens)-count)/4)
	if count <= maxSparse {
		summary.Sparse = make([]int32, 0, count)
		for _, s := range m.inside {
			summary.Sparse = append(summary.Sparse, tokens[s.from:s.to]...)
		}
		return
	}
	m.work.Spend(len(m.words) / 2)
	if wholeVocabulary && count > len(tokens)/2 {
		// Most stay inside, so it is less work to begin with all, and clear the gaps between the spans.
		m.store.Vocabulary.Text.Fill(m.words)
		gap := 0
		for _, s := range m.inside {
			flip(m.words, tokens[gap:s.from])
			gap = s.to
		}
		flip(m.words, tokens[gap:])
	} else {
		clear(m.words)
		for _, s := range m.inside {
			flip(m.words, tokens[s.from:s.to])
		}
	}
	summary.Dense = mask.New(m.words, m.store.plainString)
}

func flip(words []uint32, tokens []int32) {
	for _, token := range tokens {
		words[uint32(token)/32] ^= 1 << (uint32(token) % 32)
	}
}

// SummaryOfTokens returns a summary that has just these tokens inside, and may keep the slice. The store does not keep it.
func (s *Store) SummaryOfTokens(tokens []int32, budget *work.Budget) *Summary {
	budget.Spend(keepWork/4 + len(tokens)/4)
	summary := &Summary{ID: lastSummaryID.Add(1), bytes: 96}
	if len(tokens) <= 2*maxSparse {
		summary.Sparse = tokens
		summary.bytes += int32(4 * cap(tokens))
		return summary
	}
	words := make([]uint32, mask.Words(s.Vocabulary.Size()))
	budget.Spend(len(words) / 2)
	for _, token := range tokens {
		words[uint32(token)/32] |= 1 << (uint32(token) % 32)
	}
	summary.Dense = mask.New(words, s.plainString)
	return summary
}

// Footprint returns about how many bytes the summary takes.
func (s *Summary) Footprint() int {
	if s.Dense == nil {
		return int(s.bytes)
	}
	return int(s.bytes) + s.Dense.Footprint()
}
