// Package invariants is the lowest layer: the switch for checks that cost too much to ship.
// `make test-invariants` runs the tests with the build tag "invariants", which turns them on.
//
//	if invariants.Enabled && !slices.IsSorted(tokens) {
//		panic("the tokens are not sorted")
//	}
//
// Enabled is a constant, so other builds hold no trace of the check.
package invariants
