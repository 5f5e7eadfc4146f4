package jsonmachine

import (
	"sync"
	"unsafe"

	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/invariants"
	"logitgate/mask"
)

// Allowed is what can come next in a state. It is immutable.
type Allowed struct {
	// Mask has the vocabulary's stop tokens if the state is accepting, unless the machine is embedded.
	Mask *mask.Mask

	// For an embedded machine, Ends are the trie nodes at which the value is complete while tokens go on. The
	// grammar around the value judges those tokens. If EndsInexact is set, some may be missing or wrong.
	Ends        []trie.Node
	EndsInexact bool

	// Markers are those of a styled machine that can come next. The mask may have any of them, for its spelling.
	Markers []int32
}

// Allowed returns the tokens that can come next.
func (m *Machine) Allowed(s *State, budget *work.Budget) (_ *Allowed, err error) {
	defer work.Recover(&err)
	key := m.maskKey(s, budget)
	if known := m.masks.Find(key); known != nil {
		if invariants.Enabled && key != *s {
			m.checkMask(s, known.Mask, rememberedSample)
		}
		return known, nil
	}
	return m.computeAllowed(*s, key, budget), nil
}

// MaskKey returns the state under which the mask of s is remembered. It leaves out what no token can notice,
// so that all the states of a long string, for example, have one key. If that is too much work to tell, it is s.
func (m *Machine) MaskKey(s *State) (key State) {
	defer work.Recover(new(error))
	key = *s
	return m.maskKey(s, work.NewCall())
}

func (m *Machine) maskKey(s *State, budget *work.Budget) State {
	key := *s
	if key.text.mayCollide {
		return key // whether it can still differ from the taken texts depends on the text and its exact bounds
	}
	// A bound on length makes no difference until a token can reach it.
	switch {
	case !key.reading.inLeaf():
	case key.point != inJSON:
		key.reading.cursor = m.clampStyled(key.reading.cursor, m.pointOf(s), budget)
	default:
		key.reading.cursor = m.Leaves.Clamp(key.reading.cursor, m.Leaves.Vocabulary.Root, budget)
	}
	if key.text.tail != "" {
		key.text = uniqueText{anonymous: true}
	}
	return key
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

// computeAllowed walks the vocabulary from key, which is the MaskKey of s.
func (m *Machine) computeAllowed(s, key State, budget *work.Budget) *Allowed {
	w := walkers.Get().(*walker)
	w.reset(m, *budget)
	defer w.release(budget)
	w.work.Spend(100)
	w.walk(&key, m.Leaves.Vocabulary.Root)
	w.settleUndecided(&s)
	if !m.embedded && m.Accepting(&s) {
		w.recipe.AddTokens(m.Leaves.Vocabulary.Stops())
	}
	allowed := &Allowed{
		Mask:        m.Masks.Mask(&w.recipe, &w.work),
		Ends:        append([]trie.Node(nil), w.ends...),
		EndsInexact: w.endsInexact || len(w.undecided) > 0 && !m.IsStyled(),
		Markers:     w.markersAt(&s),
	}
	if invariants.Enabled {
		m.checkMask(&s, allowed.Mask, computedSample)
	}
	// Undecided tokens were judged by the text of s, so the mask is wrong for the others that share the key.
	dependsOnText := len(w.undecided) > 0 && key.text.anonymous
	if !dependsOnText {
		// Masks are shared between grammars, so each entry answers for a part of one.
		bytes := int(unsafe.Sizeof(key)) + len(key.text.tail) + allowed.Mask.Footprint()/4
		m.masks.Keep(m.account, key, allowed, bytes)
	}
	return allowed
}

// release gives back what is left of the budget, and the walker.
func (w *walker) release(budget *work.Budget) {
	w.settle(budget)
	w.latest = crossing{}
	w.Machine = nil // so that the pool does not keep it alive
	walkers.Put(w)
}
