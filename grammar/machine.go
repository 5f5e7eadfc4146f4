package grammar

import (
	"hash/maphash"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/earley"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A machine is what this package needs of a matching engine. It is safe for concurrent use.
//
// A new machine is one file like machine_json.go, which implements this interface and has the function that
// compiles for it. It needs a field in state, and a case in Compiler.Compile.
//
// States go in and out by value. A pointer that passes through an interface escapes, and every step would allocate.
// For the same reason an effort may be nil, and the machine then makes one for the call.
type machine interface {
	// feed returns the state after text, and whether an output can still come of it.
	feed(s state, text []byte, effort *work.Budget) (next state, ok bool, err error)
	// names reports whether the grammar names the token as a terminal. Such a token never matches as text.
	names(token int32) bool
	// feedNamed is feed for a token that the grammar names.
	feedNamed(s state, token int32, effort *work.Budget) (next state, ok bool, err error)
	// accepting reports whether the text so far is a whole output.
	accepting(s state) bool
	// mask returns the tokens that may come next, with the vocabulary's stop tokens if the state is accepting.
	mask(s state, effort *work.Budget) (*mask.Mask, error)
	// forced returns at most limit bytes with which every output goes on, or as many as the effort finds.
	forced(s state, limit int, effort *work.Budget) []byte
	// look adds the ways from the state to an outlook. It may panic with work.Exhausted.
	look(s state, into *Outlook, effort *work.Budget)
	// key returns a comparable value. States with equal keys take the same texts.
	key(s state) any
	// bytes returns about how much memory the state keeps alive.
	bytes(s state) int64
	// Charge counts bytes against the budget of what the machine remembers.
	Charge(bytes int64)

	// reasoning reports whether the model is reasoning, and if so whether the state is between characters.
	reasoning(s state) (inside, betweenCharacters bool)
	// awaited returns the sets of JSON values of which one may begin here. It may panic with work.Exhausted.
	awaited(s state, effort *work.Budget) []*normal.Value
	// document returns the state as that of a JSON machine, if the whole output is one JSON document.
	document(s state) (jsonmachine.State, bool)
	// styles returns the machines of the objects in a style that may begin here, and whether the text so far has a
	// reading that is inside no such object.
	styles(s state) (begin []*jsonmachine.Machine, outside bool)

	// newPlanner returns the planner for token budgets, whose endings do without the avoided tokens.
	// It may panic with work.Exhausted.
	newPlanner(c *Compiler, avoided []int32, effort *work.Budget) planner

	warmable
}

// warmable is the part of a machine that warm-up needs.
type warmable interface {
	// moves returns what leads to each kind of state that can come next.
	moves(s state) moves
	// depth grows at each open JSON container, and within a key or a scalar.
	depth(s state) int
	// hash is equal for held states that share a remembered mask.
	hash(seed maphash.Seed, s state) uint64
	// holdState keeps what makes the state itself, so that its text leads to an equal one whatever the stores forget.
	holdState(h *memo.Hold, s state)
	// holdMask keeps the computed mask of a held state, and reports whether it is one that can be remembered.
	holdMask(h *memo.Hold, s state) bool
	// knowsMask reports whether the state's mask is remembered.
	knowsMask(s state) bool
}

// A state is a machine's position in an output. Each machine uses only its own field. The fields lie side by
// side, and not behind an interface, so that a Matcher is copied and advanced without an allocation.
type state struct {
	json   jsonmachine.State
	earley earley.State
}

// moves are the inputs that warm-up tries from one state.
type moves struct {
	bytes  []byte  // outside JSON, one for each set of bytes that are treated alike
	tokens []int32 // that the grammar names
	json   []jsonmachine.Move
}
