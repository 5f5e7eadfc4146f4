package grammarcache

// A shelf holds grammars in the order that they came.
type shelf struct {
	byDigest     map[digest]*compiled
	order        []digest
	used, budget int64
}

func newShelf(budget int64) shelf { return shelf{byDigest: map[digest]*compiled{}, budget: budget} }

// add drops the oldest grammars to make room. It keeps the new one even if that alone passes the budget.
func (s *shelf) add(g *compiled) {
	if s.byDigest[g.digest] != nil {
		return
	}
	for ; len(s.order) > 0 && s.used+g.cost > s.budget; s.order = s.order[1:] {
		s.used -= s.byDigest[s.order[0]].cost
		delete(s.byDigest, s.order[0])
	}
	s.byDigest[g.digest] = g
	s.order = append(s.order, g.digest)
	s.used += g.cost
}
