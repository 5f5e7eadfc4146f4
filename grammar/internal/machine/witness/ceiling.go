package witness

import (
	"slices"

	"logitgate/grammar/internal/store/work"
)

// maxEstimatedFillers is the most bytes of fillers that Estimate plans.
const maxEstimatedFillers = 48

// Ceiling returns an upper bound on the tokens in the witness after any token that s takes, or Never. It searches
// for no witness. Its only error is work.ErrStep.
func (p *Planner[S, K]) Ceiling(s S, effort *work.Budget) (_ int32, err error) {
	defer work.Recover(&err)
	if !p.spellsAll {
		return Never, nil
	}
	if symbols := p.machine.Ceiling(s, effort); symbols < MaxLength {
		return int32(symbols), nil
	}
	return Never, nil
}

// canSpellAll reports whether each symbol that a witness may have is a token that it may use. Then no witness has
// more tokens than symbols.
func (p *Planner[S, K]) canSpellAll() bool {
	usable := func(token int32) bool { return !p.barred(token, true) }
	for b := range byte(0xF5) { // UTF-8 has no higher byte
		if b == 0xC0 || b == 0xC1 {
			continue // nor these two
		}
		if node, found := p.vocabulary.Root.Child(b); !found || !slices.ContainsFunc(node.Own(), usable) {
			return false
		}
	}
	return !slices.ContainsFunc(p.avoided, p.machine.IsControl)
}

// Estimate returns a number of tokens in which s is known to finish, given the ceiling that it was reached under.
// That is the length of its witness, unless finding one would be slow.
func (p *Planner[S, K]) Estimate(s S, ceiling int32, effort *work.Budget) (tokens int32) {
	tokens = ceiling
	defer work.Recover(new(error))
	if _, bytes := p.machine.Fillers(s, effort); bytes > maxEstimatedFillers {
		return ceiling
	}
	found := p.planFrom(p.machine.Relax(s), effort)
	if found.unsure && !absentFrom(found.bytes(), p.machine.Dropped(nil, s)) {
		found = p.planFrom(s, effort)
	}
	return min(found.Tokens, ceiling)
}
