package grammar

import (
	"hash/maphash"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
	"logitgate/mask"
)

// compileJSON gives g the machine for a JSON Schema that is the whole output.
func (c *Compiler) compileJSON(g *Grammar, s *Source, b *cfg.Builder) error {
	compiled, err := c.compileSchema(b, cfg.JSON(s.schema, b.Options, refusal.Place{}), false)
	if err != nil {
		return err
	}
	g.machine = jsonMachine{compiled.machine}
	g.starts = []state{{json: compiled.machine.Start()}}
	g.footprint = compiled.footprint
	return nil
}

// A compiledSchema is the JSON machine of a schema, and about how many bytes that holds.
type compiledSchema struct {
	machine   *jsonmachine.Machine
	footprint int64
	exprs     *regular.Tally // beside the footprint; only for an embedded schema
}

// compileSchema compiles a JSON node, which is embedded if it is a part of a larger grammar.
func (c *Compiler) compileSchema(b *cfg.Builder, n *cfg.Node, embedded bool) (compiledSchema, error) {
	values, err := n.Normalize(b)
	if err != nil {
		return compiledSchema{}, err
	}
	spacing := jsonmachine.Flexible
	switch {
	case n.Options.Compact:
		spacing = jsonmachine.Compact
	case n.Options.Spaced:
		spacing = jsonmachine.Spaced
	}
	compiled := compiledSchema{footprint: 1024 + 2*values.Footprint}
	if n.Options.Style == nil {
		compiled.machine = jsonmachine.New(c.shared, values.Root, spacing, embedded)
	} else {
		styling := jsonmachine.Styling{Style: n.Options.Style, Blanks: n.Options.Blanks, Markers: n.Tokens}
		compiled.machine = jsonmachine.NewStyled(c.shared, values.Root, spacing, styling)
	}
	return compiled, nil
}

// A jsonMachine is a JSON machine as a machine. It has no reasoning, and names no tokens.
type jsonMachine struct{ *jsonmachine.Machine }

func (m jsonMachine) feed(s state, text []byte, effort *work.Budget) (state, bool, error) {
	ok, err := m.Feed(&s.json, text, effort.OrNew())
	if ok && s.json.Nesting() > MaxNesting {
		return s, false, errTooManyContainers
	}
	return s, ok, err
}

func (jsonMachine) names(int32) bool { return false }

func (jsonMachine) feedNamed(s state, _ int32, _ *work.Budget) (state, bool, error) {
	return s, false, nil
}

func (m jsonMachine) accepting(s state) bool { return m.Accepting(&s.json) }

func (m jsonMachine) mask(s state, effort *work.Budget) (*mask.Mask, error) {
	allowed, err := m.Allowed(&s.json, effort.OrNew())
	if err != nil {
		return nil, err
	}
	return allowed.Mask, nil
}

func (m jsonMachine) forced(s state, limit int, effort *work.Budget) []byte {
	return m.Forced(s.json, limit, effort)
}

func (m jsonMachine) look(s state, into *Outlook, effort *work.Budget) { m.Look(&s.json, into, effort) }

func (jsonMachine) key(s state) any { return s.json }

func (jsonMachine) bytes(s state) int64 { return s.json.Bytes() }

func (jsonMachine) reasoning(state) (inside, betweenCharacters bool) { return false, false }

func (m jsonMachine) awaited(s state, effort *work.Budget) []*normal.Value {
	return m.AppendAwaited(nil, &s.json, effort.OrNew())
}

func (jsonMachine) document(s state) (jsonmachine.State, bool) { return s.json, true }

func (jsonMachine) styles(state) ([]*jsonmachine.Machine, bool) { return nil, true }

func (m jsonMachine) newPlanner(c *Compiler, avoided []int32, effort *work.Budget) planner {
	return plannerOf[jsonmachine.State, jsonmachine.State]{
		Planner: witness.NewPlanner(jsonmachine.NewFinisher(m.Machine, effort), c.vocabulary, c.shared.Memos, avoided),
		own:     func(s state) jsonmachine.State { return s.json },
	}
}

func (m jsonMachine) moves(s state) moves { return moves{json: m.Moves(&s.json)} }

func (jsonMachine) depth(s state) int { return s.json.Depth() }

func (m jsonMachine) hash(seed maphash.Seed, s state) uint64 {
	return maphash.Comparable(seed, m.MaskKey(&s.json))
}

func (m jsonMachine) holdState(h *memo.Hold, s state) { m.Hold(h, &s.json) }

func (m jsonMachine) holdMask(h *memo.Hold, s state) bool { return m.HoldMask(h, &s.json) }

func (m jsonMachine) knowsMask(s state) bool { return m.KnowsMask(&s.json) }
