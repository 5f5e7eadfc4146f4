package regular

// ShortestMatch returns the expression for the strings of e that have no shorter prefix in e.
func (s *Store) ShortestMatch(e *Expr) *Expr {
	goesPastMatch := s.Concat(e, s.Not(s.empty))
	return s.And(e, s.Not(goesPastMatch))
}

// Lazily returns the expression for a lazy repeat and then rest. The repeat stops as soon as rest can match, and
// what is optional at the end of rest is still taken: .*? before b+ matches "abb", and not "abab".
func (s *Store) Lazily(repeat, rest *Expr) *Expr {
	required, optional := s.cutOptional(rest)
	return s.Concat(s.ShortestMatch(s.Concat(repeat, required)), optional)
}

// cutOptional splits e before the longest ending that its structure shows to be optional.
func (s *Store) cutOptional(e *Expr) (required, optional *Expr) {
	var factors []*Expr
	for optional = e; optional != nil && !optional.Accepts(); {
		var factor *Expr
		factor, optional = optional.split()
		factors = append(factors, factor)
	}
	if optional == nil {
		optional = s.empty
	}
	if last := len(factors) - 1; last >= 0 {
		body, least, most := factors[last].counted()
		if most != Unbounded {
			most -= least
		}
		factors[last] = s.Repeat(body, int(least), int(least))
		optional = s.Concat(s.Repeat(body, 0, int(most)), optional)
	}
	return s.Concat(factors...), optional
}
