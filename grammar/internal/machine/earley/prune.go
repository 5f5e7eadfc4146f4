package earley

import "slices"

// prune removes the productions that can match nothing, so that no item is a dead end, and marks the
// nullable symbols. It returns which symbols can match something.
func (c *compiler) prune() (productive []bool) {
	productive = c.deriving((*symbol).isTerminal)
	matchesNothing := func(id int32) bool { return !productive[id] }
	for id := range c.symbols {
		s := &c.symbols[id]
		s.productions = slices.DeleteFunc(s.productions, func(dot int32) bool {
			return slices.ContainsFunc(c.body(dot), matchesNothing)
		})
	}
	// Until here, only the texts that match the empty string are marked.
	for id, nullable := range c.deriving(func(s *symbol) bool { return s.nullable }) {
		c.symbols[id].nullable = nullable
	}
	return productive
}

// body returns the symbols from a dot to the end of its production.
func (c *compiler) body(dot int32) []int32 {
	rest := c.bodies[dot:]
	length := slices.IndexFunc(rest, func(id int32) bool { return id < 0 })
	return rest[:length]
}

// deriving returns which symbols derive a string, possibly empty, that has only given symbols. It takes linear time:
// each production counts its symbols that are not yet found, and its own symbol is found when none is left.
func (c *compiler) deriving(given func(*symbol) bool) []bool {
	type production struct{ defines, missing int32 }
	found := make([]bool, len(c.symbols))
	users := make([][]*production, len(c.symbols)) // by symbol: a production for each use of it
	var queue []int32
	mark := func(id int32) {
		if !found[id] {
			found[id] = true
			queue = append(queue, id)
		}
	}
	for id := range int32(len(c.symbols)) {
		if given(&c.symbols[id]) {
			mark(id)
		}
		for _, dot := range c.symbols[id].productions {
			body := c.body(dot)
			p := &production{defines: id, missing: int32(len(body))}
			for _, part := range body {
				users[part] = append(users[part], p)
			}
			if len(body) == 0 {
				mark(id)
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, p := range users[queue[0]] {
			p.missing--
			if p.missing == 0 {
				mark(p.defines)
			}
		}
	}
	return found
}
