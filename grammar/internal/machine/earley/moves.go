package earley

import (
	"hash/maphash"
	"slices"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/work"
)

// hashMultiplier spreads the bits of a hash.
const hashMultiplier = 0x9E3779B97F4A7C15

// Moves are samples of how an output can go on from a state: one for each kind of state that can come next.
// A caller that follows them all visits the states that outputs will.
type Moves struct {
	Bytes  []byte  // one for each class of bytes that the texts treat alike
	Tokens []int32 // one for each terminal of control tokens
	JSON   []jsonmachine.Move
}

// Moves returns the moves from s.
func (m *Machine) Moves(s State) Moves {
	moves := Moves{Bytes: m.distinctBytes(s.config)}
	for _, id := range s.config.row.tokens {
		moves.Tokens = append(moves.Tokens, m.symbols[id].tokens[0])
	}
	for i := range s.values {
		v := &s.values[i]
		moves.JSON = append(moves.JSON, v.machine.Moves(&v.state)...)
	}
	for _, id := range s.config.row.values {
		machine := m.symbols[id].value
		start := machine.Start()
		moves.JSON = append(moves.JSON, machine.Moves(&start)...)
	}
	return moves
}

// distinctBytes returns the lowest byte of each class that leads the texts of a configuration to the same states.
// It returns none if that is too much work.
func (m *Machine) distinctBytes(config *configuration) (bytes []byte) {
	defer work.Recover(new(error))
	budget := work.NewCall()
	// A class is a hash of the edges that a byte takes, or 0 if it takes none. A collision only loses a move.
	var classes [256]uint64
	classify := func(c leaf.Cursor) {
		for _, b := range m.Leaves.PlainBytes(c, budget) {
			next, _ := m.Leaves.Step(c, b, budget)
			classes[b] = classes[b]*hashMultiplier + c.ID()<<32 + next.ID()
		}
	}
	for _, scan := range config.scans {
		classify(scan.cursor)
	}
	for _, id := range config.row.texts {
		classify(m.symbols[id].text)
	}
	t := stepper{m, *budget}
	for _, p := range config.places {
		for b := range classes {
			t.stepPlace(p, byte(b), func(next place) {
				classes[b] = classes[b]*hashMultiplier + next.row.id<<32 + next.stateID()
			})
		}
	}
	for b, class := range classes {
		if class != 0 && !slices.Contains(classes[:b], class) {
			bytes = append(bytes, byte(b))
		}
	}
	return bytes
}

// Depth returns how deeply the deepest JSON value in progress is nested.
func (s State) Depth() (depth int) {
	for i := range s.values {
		depth = max(depth, s.values[i].state.Depth())
	}
	return depth
}

// Hash writes what tells s apart from the states that have other masks.
func (s State) Hash(h *maphash.Hash) {
	maphash.WriteComparable(h, s.config)
	for _, v := range s.values {
		v.state = v.machine.MaskKey(&v.state)
		maphash.WriteComparable(h, v)
	}
}
