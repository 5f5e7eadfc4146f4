package batch

import (
	"cmp"
	"fmt"
	"slices"

	"logitgate/sampler/internal/futures"
)

const (
	// DefaultGroupPrefixes is room for 64 samples of 256 tokens that have none in common. A prefix takes 40 bytes.
	DefaultGroupPrefixes = 1 << 14
	// MaxGroupPrefixes bounds one group.
	MaxGroupPrefixes = 1 << 20

	// prefixBytes is what a prefix takes, with the room that a growing tree has to spare.
	prefixBytes = 50

	// batchPrefixes bounds the room of all the groups of a batch, which tells a client that never releases them.
	batchPrefixes = 1 << 22
	// leastRoom is what the smallest group counts for, so that their number is bounded too.
	leastRoom = 256
)

// A group is the samples of one prompt that are aligned together.
type group struct {
	terms
	tree    *futures.Tree // nil once released
	account *account
}

// terms are what the members of a group must have in common, as far as a batch can tell: it never sees the model's input.
type terms struct {
	grammarID string
	maxTokens int
	stops     string
	prefixes  int
}

func (t terms) room() int { return max(t.prefixes, leastRoom) }

// groups are those of one batch, by id.
type groups struct {
	byID map[uint64]*group
	room int // in prefixes, of them all
}

func (gs *groups) release(ids []uint64) {
	for _, id := range ids {
		if g := gs.byID[id]; g != nil {
			gs.room -= g.room()
			g.tree = nil
			g.account.close()
			delete(gs.byID, id)
		}
	}
}

// joinGroup makes a sequence a member of the group that its sampling options name. A fork with no options of its own
// stays in its parent's.
func (b *Batch) joinGroup(q *sequence, start *Start) error {
	s := start.Sampling
	if s == nil {
		return nil
	}
	if inherited := featureOf[*member](q); inherited != nil {
		q.features = slices.DeleteFunc(q.features, func(f feature) bool { return f == inherited })
	}
	if s.AlignedGroup == 0 && s.AlignedPrefixes == 0 {
		return nil
	}
	if err := checkAligned(q, s); err != nil {
		return err
	}
	g, err := b.groups.open(s.AlignedGroup, terms{
		grammarID: q.grammarID,
		maxTokens: q.maxTokens(),
		stops:     q.extraStops.key,
		prefixes:  cmp.Or(s.AlignedPrefixes, DefaultGroupPrefixes),
	})
	if err != nil {
		return err
	}
	if g.account == nil {
		g.account = b.openAccount()
	}
	q.features = append(q.features, &member{group: g})
	return nil
}

// open returns the group that has an id, and makes it if it is new.
func (gs *groups) open(id uint64, wanted terms) (*group, error) {
	if g := gs.byID[id]; g != nil {
		if g.terms != wanted {
			return nil, fmt.Errorf("%w: aligned group %d began with another grammar, token budget, "+
				"set of stop tokens or number of prefixes", ErrInvalid, id)
		}
		return g, nil
	}
	if gs.room+wanted.room() > batchPrefixes {
		return nil, fmt.Errorf("%w: the aligned groups of a stream may have room for %d prefixes in all: release those that have ended",
			ErrLimit, batchPrefixes)
	}
	g := &group{terms: wanted, tree: futures.New(wanted.prefixes)}
	gs.byID[id] = g
	gs.room += g.room()
	return g, nil
}

// checkAligned refuses the options that would change the distribution which the group is to approach.
func checkAligned(q *sequence, s *Sampling) error {
	var option string
	switch {
	case s.AlignedGroup == 0:
		return fmt.Errorf("%w: aligned prefixes need an aligned group", ErrInvalid)
	case s.AlignedPrefixes < 0 || s.AlignedPrefixes > MaxGroupPrefixes:
		return fmt.Errorf("%w: an aligned group may have up to %d prefixes, not %d", ErrInvalid, MaxGroupPrefixes, s.AlignedPrefixes)
	case q.grammar == nil:
		return fmt.Errorf("%w: aligned sampling needs a grammar", ErrInvalid)
	case s.Temperature != 1:
		option = "temperature but 1: divide the logits instead"
	case s.TopK != 0:
		option = "top-k"
	case s.TopP != 0 && s.TopP != 1:
		option = "top-p"
	case s.MinP != 0:
		option = "min-p"
	case len(s.LogitBias) > 0:
		option = "logit bias: add it to the logits instead"
	case s.penalizes():
		option = "penalty"
	default:
		return nil
	}
	return fmt.Errorf("%w: aligned sampling follows the model's own distribution, and takes no %s", ErrInvalid, option)
}

// A member is the feature of a sequence in an aligned group. It tracks the sequence's prefix in the group's tree, and
// may lag behind the sequence until catchUp.
type member struct {
	noHooks
	group  *group
	prefix futures.Prefix // the sequence's first depth tokens
	depth  int
	beyond bool // the tree had no room for the next token, and never will
}

// active is false once the group is released, and for a nil member.
func (m *member) active() bool { return m != nil && m.group.tree != nil }

func (m *member) fork(bool) feature { return new(*m) }

// commit climbs the tree to the last token that the edit keeps.
func (m *member) commit(e edit) {
	if !m.active() || e.keep > m.depth {
		return
	}
	m.beyond = false
	for ; m.depth > e.keep; m.depth-- {
		m.prefix = m.group.tree.Parent(m.prefix)
	}
}

// reserve claims room in the group's tree for a sequence that will have so many tokens.
func (m *member) reserve(length int) error {
	prefixes := min(m.group.tree.Len()+length-m.depth, m.group.prefixes)
	return m.group.account.reserve(int64(prefixes) * prefixBytes)
}

// catchUp follows the tokens that the sequence has gained.
func (m *member) catchUp(h *history) {
	if m.beyond {
		return
	}
	for _, token := range slices.Backward(slices.Collect(h.after(m.depth))) {
		m.follow(token)
	}
}

func (m *member) follow(token int32) {
	if m.beyond {
		return
	}
	next, fits := m.group.tree.Extend(m.prefix, token)
	if !fits {
		m.beyond = true
		return
	}
	m.prefix = next
	m.depth++
}
