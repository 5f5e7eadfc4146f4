package grammar

import (
	"sync/atomic"

	"logitgate/grammar/internal/store/work"
)

// A Grammar is a compiled spec. It is safe for concurrent use, and gets faster as it is used.
type Grammar struct {
	compiler  *Compiler
	kind      Kind
	footprint int64
	notes     []Note

	machine machine
	starts  []state // by phase, or just one if there is no reasoning
	think   Think
	styled  bool // it has arguments in a style other than JSON

	// feedToken takes the place of the machine's feed in a grammar that sees where tokens end. In others it is nil.
	feedToken func(s state, token int32, text []byte, effort *work.Budget) (next state, ok bool, err error)

	planner atomic.Pointer[planner] // made for the first token budget

	beginnings *beginnings // nil unless the vocabulary drops a leading space
}

// Kind returns the language in which the grammar was written.
func (g *Grammar) Kind() Kind { return g.kind }

// Notes returns what the spec's author should know, beyond the notes of its Source. They depend on the vocabulary.
func (g *Grammar) Notes() []Note { return g.notes }

// Footprint returns about how many bytes the grammar holds, apart from the compiler's stores.
func (g *Grammar) Footprint() int64 { return g.footprint }

// Start returns a matcher that has taken no token, for a prompt that says nothing of reasoning.
func (g *Grammar) Start() Matcher { return g.StartAfter(nil) }

// StartAfter returns a matcher for the output that follows a prompt. Only the prompt's last 64 tokens
// matter, and only to a grammar with reasoning: they tell whether that has begun or ended.
func (g *Grammar) StartAfter(prompt []int32) Matcher {
	return Matcher{grammar: g, state: g.starts[g.phaseAfter(prompt)]}
}

// phaseAfter returns the index of the start that follows a prompt.
func (g *Grammar) phaseAfter(prompt []int32) phase {
	if g.think.End == "" {
		return 0
	}
	return g.think.phaseAfter(g.compiler.Vocabulary(), prompt)
}
