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

	// batchPrefixes bounds the room of all the groups of a batch, which tells a client that never releases them.
	batchPrefixes = 1 << 22
	// leastRoom is what the smallest group counts for, so that their number is bounded too.
	leastRoom = 256
)

// A group is the samples of one prompt that are aligned together.
type group struct {
	terms
	tree *futures.Tree // nil once released
}

// terms are what the members of a group must have in common, as far as a batch can tell: it never sees the model's input.
type terms struct {
	language
	stops    string
	prefixes int
}

// A language is the part of a Start that says which outputs are valid.
type language struct {
	grammar   string
	maxTokens int
}

func (t terms) room() int { return max(t.prefixes, leastRoom) }

// groups are those of one batch, by id.
type groups struct {
	byID map[uint64]*group
	room int
}

func (gs *groups) release(ids []uint64) {
	for _, id := range ids {
		if g := gs.byID[id]; g != nil {
			gs.room = gs.room - g.room()
			g.tree = nil
			delete(gs.byID, id)
		}
	}
}

// join returns the sequence's membership of the group that its options name, and makes the group if it is new.
func (gs *groups) join(q *sequence, s *Sampling) (member, error) {
	if s.AlignedGroup == 0 && s.AlignedPrefixes == 0 {
		return member{}, nil
	}
	if err := checkAligned(q, s); err != nil {
		return member{}, err
	}
	wanted := terms{q.language, q.extraStops.key, cmp.Or(s.AlignedPrefixes, DefaultGroupPrefixes)}
	g := gs.byID[s.AlignedGroup]
	switch {
	case g == nil && gs.room+wanted.room() > batchPrefixes:
		return member{}, fmt.Errorf("%w: the aligned groups of a stream may have room for %d prefixes in all: release those that have ended",
			ErrLimit, batchPrefixes)
	case g == nil:
		g = &group{wanted, futures.New(wanted.prefixes)}
		gs.byID[s.AlignedGroup], gs.room = g, gs.room+g.room()
	case g.terms != wanted:
		return member{}, fmt.Errorf("%w: aligned group %d began with another grammar, token budget, set of stop tokens or number of prefixes",
			ErrInvalid, s.AlignedGroup)
	}
	return member{group: g}, nil
}

// checkAligned refuses the options that would change the distribution which the group is to approach.
func checkAligned(q *sequence, s *Sampling) error {
	var option string
	switch {
	case s.AlignedGroup == 0:
		return fmt.Errorf("%w: aligned prefixes need an aligned group", ErrInvalid)
	case s.AlignedPrefixes < 0 || s.AlignedPrefixes > MaxGroupPrefixes:
		return fmt.Errorf("%w: an aligned group may have up to %d prefixes, not %d", ErrInvalid, MaxGroupPrefixes, s.AlignedPrefixes)
	case !q.constrained:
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

// A member is a sequence's place in its group's tree. The zero value is in no group.
type member struct {
	group  *group
	prefix futures.Prefix // the sequence's first depth tokens
	depth  int
	beyond bool // the tree had no room for the next token, and never will
}

func (m *member) active() bool { return m.group != nil && m.group.tree != nil }

// rollBack notes that only the sequence's first keep tokens are as they were.
func (m *member) rollBack(keep int) {
	if !m.active() || keep > m.depth {
		return
	}
	for m.beyond = false; m.depth > keep; m.depth-- {
		m.prefix = m.group.tree.Parent(m.prefix)
	}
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
	if next, ok := m.group.tree.Extend(m.prefix, token); ok {
		m.prefix = next
		m.depth = m.depth + 1
	} else {
		m.beyond = true
	}
}
