// Package layout holds the tests of the repository's own shape: the direction of imports, and the rules of style
// that no linter has. CONTRIBUTING.md gives the reasons.
package layout
