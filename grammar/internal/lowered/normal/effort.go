package normal

import "logitgate/grammar/internal/store/work"

const (
	// firstSearch is the work that a search is first tried with. Nearly all need far less.
	firstSearch = 1 << 12
	// comparedBytesPerStep allows for a few passes over a text.
	comparedBytesPerStep = 128
)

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

// compare charges the spec for hashing or comparing texts, which a step does not cover if they are long.
func (e *effort) compare(texts ...string) {
	bytes := 0
	for _, text := range texts {
		bytes += len(text)
	}
	e.spec.Spend(bytes / comparedBytesPerStep)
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
