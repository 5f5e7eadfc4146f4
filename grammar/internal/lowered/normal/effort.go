package normal

import "logitgate/grammar/internal/store/work"

// firstSearch is the work that a search is first tried with. Nearly all need far less.
const firstSearch = 1 << 12

// An effort counts work twice: against the limit of one schema, and against that of the spec which holds it.
type effort struct {
	schema work.Budget
	spec   *work.Compile
	trial  work.Budget // of the search under way
}

// Spend panics with work.Exhausted at the schema's limit, and with work.Stopped if the spec may not go on.
func (e *effort) Spend(n int) {
	e.schema.Spend(n)
	e.spec.Spend(n)
}

// search runs a search that steps use too, and that so takes a plain budget. It cannot be stopped from outside, so it
// gets a small budget first and larger ones after, with the spec asked in between.
func (e *effort) search(search func(*work.Budget) bool) bool {
	for allowed := work.Budget(firstSearch); ; allowed *= 2 {
		allowed = min(allowed, e.schema)
		e.trial = allowed
		found, err := try(search, &e.trial)
		if err == nil || allowed == e.schema {
			e.Spend(int(allowed - e.trial))
			return found
		}
		e.spec.Spend(int(allowed))
	}
}

func try(search func(*work.Budget) bool, budget *work.Budget) (found bool, err error) {
	defer work.Recover(&err)
	return search(budget), nil
}
