package grammarcache

// A recentQueue holds the newest grammars, first in and first out. The cache's mutex guards it.
type recentQueue struct {
	byDigest     map[digest]*compiled
	order        []digest // oldest first
	used, budget int64
}

func newRecentQueue(budget int64) recentQueue {
	return recentQueue{byDigest: map[digest]*compiled{}, budget: budget}
}

// add drops the oldest grammars to make room. It keeps the new one even if that alone passes the budget.
func (q *recentQueue) add(g *compiled) {
	if q.byDigest[g.digest] != nil {
		return
	}
	q.makeRoom(g.cost)
	q.byDigest[g.digest] = g
	q.order = append(q.order, g.digest)
	q.used += g.cost
}

func (q *recentQueue) makeRoom(bytes int64) {
	for len(q.order) > 0 && q.used+bytes > q.budget {
		oldest := q.order[0]
		q.order = q.order[1:]
		q.used -= q.byDigest[oldest].cost
		delete(q.byDigest, oldest)
	}
}
