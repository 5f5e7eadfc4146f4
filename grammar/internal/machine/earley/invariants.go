package earley

import (
	"fmt"
	"slices"
)

// maxCheckedCompletions bounds the check of one completion, which would make right recursion quadratic.
const maxCheckedCompletions = 32

// checkRow panics unless a new row has no item twice, and is closed under prediction and under skipping a
// nullable symbol. In the kernel, another item with its dot may stand for the one that skips.
func (m *Machine) checkRow(r *row) {
	has := make(map[item]bool, len(r.items))
	for _, it := range r.items {
		if has[it] {
			panic(fmt.Sprintf("earley: a row has the item at dot %d twice", it.dot))
		}
		has[it] = true
	}
	require := func(it item) {
		if finished := m.bodies[it.dot] < 0; !finished && !has[it] {
			panic(fmt.Sprintf("earley: a row lacks the item at dot %d", it.dot))
		}
	}
	for i, it := range r.items {
		id := m.awaitedBy(it)
		if m.symbols[id].nullable && (it.origin == r || len(lastWithDot(r.kernel, it.dot+1)) == 0) {
			require(item{it.dot + 1, it.origin})
		}
		if i > 0 && m.awaitedBy(r.items[i-1]) == id {
			continue
		}
		for _, dot := range m.symbols[id].productions {
			require(item{dot, r})
		}
	}
}

// checkCompletion panics unless kernel is what the textbook's completion gives with nothing remembered, less items whose
// dot another has.
func (m *Machine) checkCompletion(first completion, kernel []item) {
	want := map[item]bool{}
	completions := []completion{first}
	for i := 0; i < len(completions); i++ {
		for _, it := range m.waitingFor(completions[i].origin, completions[i].symbol) {
			if m.awaitedBy(it) != completions[i].symbol {
				break
			}
			passed := true
			for it.dot++; passed && m.bodies[it.dot] >= 0; it.dot++ {
				want[it] = true
				passed = m.symbols[m.awaitedBy(it)].nullable
			}
			if !passed {
				continue
			}
			if it.origin == outside {
				return // it has no items to check against
			}
			if next := (completion{it.origin, ^m.bodies[it.dot]}); !slices.Contains(completions, next) {
				completions = append(completions, next)
			}
			if len(completions) > maxCheckedCompletions {
				return
			}
		}
	}
	isLost := false
	for it := range want {
		isLost = isLost || len(lastWithDot(kernel, it.dot)) == 0
	}
	if isLost || slices.ContainsFunc(kernel, func(it item) bool { return !want[it] }) {
		panic(fmt.Sprintf("earley: completing symbol %d gave %d items, and not the %d expected", first.symbol, len(kernel), len(want)))
	}
}
