package grammar

import (
	"errors"
	"fmt"
	"hash/maphash"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/earley"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
	"logitgate/mask"
)

// compileEarley gives g the machine for any source, with its reasoning if it has any.
func (c *Compiler) compileEarley(g *Grammar, s *Source, b *cfg.Builder, exprs *regular.Tally) error {
	body, err := s.lower(b)
	if err != nil {
		return err
	}
	for _, note := range b.Notes {
		g.notes = append(g.notes, Note{Pointer: note.Pointer, Message: note.Message})
	}
	lowered := earley.Grammar{Roots: []*cfg.Node{body}, Meter: b.Meter, Exprs: b.Exprs}
	lowered.Value = func(n *cfg.Node) (*jsonmachine.Machine, error) {
		compiled, err := c.embeddedSchema(b, n, exprs)
		g.footprint += compiled.footprint
		g.styled = g.styled || n.Options.Style != nil
		if compiled.machine == nil && err == nil && n.Options.Style != nil {
			g.notes = append(g.notes, Note{Pointer: n.Place.Pointer, Message: fmt.Sprintf(
				"the style %s can spell no valid arguments of this schema, so its tool is never called", n.Options.Style.Name)})
		}
		return compiled.machine, err
	}
	g.think = s.think(b.Vocabulary)
	if g.think.End != "" {
		if err := g.think.checkEnd(b.Vocabulary); err != nil {
			return err
		}
		lowered.Roots, lowered.Watch = g.think.before(b, body)
	}
	m, starts, err := earley.Compile(c.shared, lowered)
	if err != nil {
		return err
	}
	g.machine = earleyMachine{m}
	if m.SeesTokens() {
		g.feedToken = earleyMachine{m}.feedToken
		if g.beginnings != nil {
			g.beginnings.excepted = exceptedTokens(lowered.Roots)
		}
	}
	g.footprint += m.Footprint()
	g.starts = make([]state, len(starts))
	for i, start := range starts {
		g.starts[i].earley = start
	}
	return nil
}

// lexes is cfg.Builder.Lexes.
func (c *Compiler) lexes(b *cfg.Builder, root *cfg.Node) (bool, error) {
	m, _, err := earley.Compile(c.shared, earley.Grammar{Roots: []*cfg.Node{root}, Meter: b.Meter, Exprs: b.Exprs})
	return err == nil && m.Lexes(), err
}

// An embeddedKey names a schema that is a part of other grammars.
type embeddedKey struct {
	digest  [32]byte
	options cfg.JSONOptions
}

// embeddedSchema returns the compiled schema of a JSON node. A schema that nothing satisfies has no machine, and
// is no error, since the grammar may have other branches. What the schema rests on is added to exprs.
func (c *Compiler) embeddedSchema(b *cfg.Builder, n *cfg.Node, exprs *regular.Tally) (compiledSchema, error) {
	key := embeddedKey{n.Schema.Digest, n.Options}
	if known := c.embedded.Find(key); known != nil {
		// Its memory counts as work, so that trying again and again gets no spec past the limit.
		before := exprs.Bytes()
		exprs.Add(known.exprs)
		b.Meter.Hold(known.footprint + exprs.Bytes() - before)
		return *known, nil
	}
	own, tally := *b, new(regular.Tally)
	own.Exprs = b.Exprs.Tallied(tally)
	compiled, err := c.compileSchema(&own, n, true)
	if e, ok := errors.AsType[*refusal.Error](err); ok && e.Cause != refusal.Unsatisfiable {
		// The refusal points into the schema, and the user needs a pointer into the spec around it.
		place := n.Place
		place.Pointer += e.Pointer
		return compiled, &refusal.Error{Place: place, Cause: e.Cause, Message: e.Message}
	}
	compiled.exprs = tally
	before := exprs.Bytes()
	exprs.Add(tally)
	bytes := compiled.footprint + exprs.Bytes() - before + int64(n.Schema.Size) // its numbers are parts of its text
	return *c.embedded.Keep(c.account, key, &compiled, int(bytes)), nil
}

// An earleyMachine is an Earley machine as a machine.
type earleyMachine struct{ *earley.Machine }

func (m earleyMachine) feed(s state, text []byte, effort *work.Budget) (_ state, ok bool, err error) {
	s.earley, ok, err = m.Feed(s.earley, text, effort.OrNew())
	if ok && err == nil {
		err = checkNesting(s.earley)
	}
	return s, ok && err == nil, err
}

func (m earleyMachine) feedToken(s state, token int32, text []byte, effort *work.Budget) (_ state, ok bool, err error) {
	s.earley, ok, err = m.FeedToken(s.earley, token, text, effort.OrNew())
	if ok && err == nil {
		err = checkNesting(s.earley)
	}
	return s, ok && err == nil, err
}

func (m earleyMachine) names(token int32) bool { return m.IsControl(token) }

func (m earleyMachine) feedNamed(s state, token int32, effort *work.Budget) (_ state, ok bool, err error) {
	s.earley, ok, err = m.FeedControl(s.earley, token, effort.OrNew())
	if ok && err == nil {
		err = checkNesting(s.earley)
	}
	return s, ok && err == nil, err
}

func checkNesting(s earley.State) error {
	switch rules, containers := s.Nesting(); {
	case containers > MaxNesting:
		return errTooManyContainers
	case rules > MaxOpenRules:
		return errTooManyRules
	}
	return nil
}

func (earleyMachine) accepting(s state) bool { return s.earley.Accepting() }

func (m earleyMachine) mask(s state, effort *work.Budget) (*mask.Mask, error) {
	return m.Mask(s.earley, effort.OrNew())
}

func (m earleyMachine) forced(s state, limit int, effort *work.Budget) []byte {
	return m.Forced(s.earley, limit, effort)
}

func (m earleyMachine) look(s state, into *Outlook, effort *work.Budget) {
	m.Look(s.earley, into, effort)
}

func (earleyMachine) key(s state) any { return new(earley.Finisher).Key(s.earley) }

func (earleyMachine) bytes(s state) int64 { return s.earley.Bytes() }

func (m earleyMachine) reasoning(s state) (inside, betweenCharacters bool) {
	return m.Watching(s.earley)
}

func (m earleyMachine) awaited(s state, effort *work.Budget) []*normal.Value {
	return m.Awaited(s.earley, effort.OrNew())
}

func (earleyMachine) document(state) (jsonmachine.State, bool) { return jsonmachine.State{}, false }

func (m earleyMachine) styles(s state) ([]*jsonmachine.Machine, bool) { return m.Styles(s.earley) }

func (m earleyMachine) newPlanner(c *Compiler, avoided []int32, effort *work.Budget) planner {
	return plannerOf[earley.State, earley.Key]{
		Planner: witness.NewPlanner(earley.NewFinisher(m.Machine, effort), c.vocabulary, c.shared.Memos, avoided),
		own:     func(s state) earley.State { return s.earley },
	}
}

func (m earleyMachine) moves(s state) moves {
	found := m.Moves(s.earley)
	return moves{bytes: found.Bytes, tokens: found.Tokens, json: found.JSON}
}

func (earleyMachine) depth(s state) int { return s.earley.Depth() }

func (earleyMachine) hash(seed maphash.Seed, s state) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	s.earley.Hash(&h)
	return h.Sum64()
}

func (m earleyMachine) holdState(h *memo.Hold, s state) { m.Hold(h, s.earley) }

func (m earleyMachine) holdMask(h *memo.Hold, s state) bool { return m.HoldMask(h, s.earley) }

func (earleyMachine) knowsMask(s state) bool { return s.earley.Knows() }
