package leaf

import (
	"slices"

	"logitgate/grammar/internal/store/trie"
)

// The states of one automaton differ in few tokens. Take a string that must hold "github": whether "gi" or "git" has
// just been read, nearly every first letter of a token leads back to the same state. So the walk of a large subtree
// is remembered by its state, and serves every summary that reaches it. A walk that runs out of work also goes on
// from those that it has finished.

const (
	// minPartTokens is the fewest tokens below a node for which it pays to look for a part.
	minPartTokens = 128
	// minPartWork is the least work that a part must save to be kept.
	minPartWork = 1000
)

// A part is what a walk has found below one node of the vocabulary's trie, from one state. It is immutable.
type part struct {
	inside  []span
	exits   []trie.Node
	longest int // counted from the node
}

// walkPart is walkChildren for a subtree whose walk may be remembered.
func (m *summariser) walkPart(c Cursor, e *edges, node trie.Node, characters int) {
	m.work.Spend(lookupWork)
	key := summaryKey{c, node.ID()}
	m.store.summariesMu.RLock()
	known := m.store.parts[key]
	m.store.summariesMu.RUnlock()
	if known != nil {
		m.addPart(known, characters)
		return
	}

	if m.work < m.searchAt && m.start.mode == betweenChars && m.start.safe.Load() == nil {
		m.store.findSafeRun(m.start, &m.work)
	}
	spans, exits := len(m.inside), len(m.exits)
	longest := m.longest
	left := m.work
	m.longest = characters
	m.walkChildren(c, e, node, characters)
	// Where many tokens are refused, the spans are too many to keep for the work that they save.
	size := 16 * (len(m.inside) - spans + len(m.exits) - exits)
	if spent := int(left - m.work); spent >= max(minPartWork, size) {
		m.store.keepPart(key, size, &part{
			inside:  m.spansBelow(node, spans),
			exits:   slices.Clone(m.exits[exits:]),
			longest: m.longest - characters,
		})
		m.work.Spend(keepWork + size/32)
	}
	m.longest = max(m.longest, longest)
}

// spansBelow copies the spans that the walk below node has added to so many earlier ones.
func (m *summariser) spansBelow(node trie.Node, earlier int) []span {
	var spans []span
	// The first may have been joined to the one before it.
	if from := node.Offset() + len(node.Own()); earlier > 0 && m.inside[earlier-1].to > from {
		spans = append(spans, span{from, m.inside[earlier-1].to})
	}
	return append(spans, m.inside[earlier:]...)
}

func (m *summariser) addPart(p *part, characters int) {
	m.work.Spend(len(p.inside)/2 + len(p.exits)/2)
	for _, s := range p.inside {
		m.addInside(s.from, s.to-s.from)
	}
	m.exits = append(m.exits, p.exits...)
	m.longest = max(m.longest, characters+p.longest)
}

func (s *Store) keepPart(key summaryKey, size int, p *part) {
	s.summariesMu.Lock()
	s.parts[key] = p
	s.summariesMu.Unlock()
	s.size.Add(int64(160 + size))
}
