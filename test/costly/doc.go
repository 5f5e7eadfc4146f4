// Costly searches for the specs and outputs that cost the most in a step, in a compile and in memory, and fails if
// one passes a stated limit. test/costly/run builds and starts it.
//
// The limits are enforced on counted work. So this measures what the counts stand for, the thread's CPU time and the
// live heap, and looks for the work and the memory that they miss.
//
// A candidate (candidate.go) is a spec, its options, and a script for its output. Spec and script are trees
// (tree.go) of templates (templates.go), or else a shape of package hostile at some size. The search (search.go)
// keeps the worst candidate for each cost (cost.go) and each kind of spec, and mutates those. A mutation may replace
// a subtree, repeat or nest it more often, or change a number or an option.
//
// A candidate is written out as a trial, which a second process measures (measure.go, walk.go). The search outlives
// that process if it crashes or runs away (worker.go). Trials share their stores, so one that passes a limit is
// measured again on fresh ones before it counts. The worst are saved as case files (casefile.go), which
// `logitgate check` runs, and which this program measures again if it is given their names.
package main
