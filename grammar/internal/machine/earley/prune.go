package earley

import "slices"

// prune removes the productions that can match nothing, so that no item is a dead end, and finds the
// nullable symbols. It returns which symbols are left.
func (c *compiler) prune() (live []bool) {
	live = c.derivable(func(s *symbol) bool { return s.text.State != nil || s.tokens != nil || s.value != nil })
	for id := range c.symbols {
		s := &c.symbols[id]
		s.productions = slices.DeleteFunc(s.productions, func(dot int32) bool {
			return slices.ContainsFunc(c.body(dot), func(id int32) bool { return !live[id] })
		})
	}
	for id, nullable := range c.derivable(func(s *symbol) bool { return s.nullable }) {
		c.symbols[id].nullable = nullable
	}
	return live
}

func (c *compiler) body(dot int32) []int32 {
	rest := c.bodies[dot:]
	return rest[:slices.IndexFunc(rest, func(id int32) bool { return id < 0 })]
}

// derivable returns, in linear time, which symbols can derive a string of given ones.
func (c *compiler) derivable(given func(*symbol) bool) []bool {
	type production struct{ symbol, unknown int32 }
	found, users := make([]bool, len(c.symbols)), make([][]*production, len(c.symbols))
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
			p := &production{id, int32(len(body))}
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
			p.unknown--
			if p.unknown == 0 {
				mark(p.symbol)
			}
		}
	}
	return found
}
