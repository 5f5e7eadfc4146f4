// Package normal turns a JSON Schema into a graph of values, each a union of simple alternatives by type,
// from which everything that cannot be finished has been removed.
//
// It works in three stages. Keywords become shapes, with negation pushed down to ranges, patterns and
// needs such as "some key fails" (positive.go, negative.go, intersect.go). Shapes are lowered to the
// exported types, which is when the narrowings apply (lower.go). What has no finite instance is pruned
// (prune.go), and what remains is refused if it cannot be enforced (doubt.go).
package normal

import (
	"fmt"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

const (
	// maxWork keeps a refusal under a second. The costliest schema in MaskBench that compiles needs a fraction of it.
	maxWork = 4_000_000
	// maxAlternatives bounds a product of unions, since the matcher follows every live alternative at each step.
	maxAlternatives = 4096
	// maxNesting bounds the chain of references and applicators that apply to one value.
	maxNesting = 2000
)

// Unbounded is the upper count of something that has no limit.
const Unbounded = schema.Unbounded

// ErrUnsatisfiable reports a schema that is proved to have no valid value.
var ErrUnsatisfiable = &refusal.Error{Cause: refusal.Unsatisfiable, Message: "no value satisfies the schema"}

// An Order says which keys of an object have a fixed place.
type Order uint8

// The orders.
const (
	DeclaredOrder Order = iota // all declared keys; the others come after them
	LooseOrder                 // the declared keys that are required; the others come anywhere
	AnyOrder                   // none
)

// Options are the narrowings that a caller may choose.
type Options struct {
	Order Order
	Open  bool // objects and tuples are not closed (closed.go)
}

// A Result is a normalised schema.
type Result struct {
	Root      *Value
	Footprint int64 // an estimate in bytes
}

// Normalize returns the values that root allows. The error is ErrUnsatisfiable or a *refusal.Error.
func Normalize(root *schema.Schema, store *regular.Store, options Options) (result Result, err error) {
	n := newNormalizer(store, options)
	n.at = root
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *refusal.Error:
			err = failure
		case work.Exhausted:
			err = n.errorAt(n.at, "", refusal.TooLarge, "the schema takes more than %d steps to normalise", maxWork)
		default:
			panic(failure)
		}
	}()
	value := n.lower(n.of(root))
	n.prune()
	if !value.live && n.leftOut != nil {
		return Result{}, n.errorAt(n.leftOut, "", refusal.Unsupported,
			"no value can be generated, since a format or a draft 4 integer, or its negation, is generated only in part")
	}
	if !value.live {
		return Result{}, n.whyNoValue(root)
	}
	n.settleDoubts(value)
	return Result{Root: value, Footprint: n.footprint}, nil
}

// A normalizer holds the state of one call of Normalize. Its methods refuse a schema by panicking.
type normalizer struct {
	Options
	store *regular.Store
	work  work.Budget
	at    *schema.Schema // where a refusal points

	anything, nothing *node
	everything        shapes
	atoms             map[atom]*node
	conjunctions      map[string]*node
	nodes             uint32
	nesting           int
	testing           bool // the schema being read is applied as a test

	proofs   int // disjointness proofs in progress
	disjoins map[[2]*node]bool

	lowered   []*Value // children before their parents, except around a cycle
	doubts    []doubt
	leftOut   *schema.Schema // where valid values were first left out, so that finding none proves nothing
	ids       uint32
	footprint int64
}

func newNormalizer(store *regular.Store, options Options) *normalizer {
	n := &normalizer{Options: options, store: store, work: maxWork, atoms: map[atom]*node{}}
	n.anything, n.nothing = n.newNode(), n.newNode()
	n.everything = everything(store, n.anything)
	n.anything.shapes, n.nothing.shapes = &n.everything, &shapes{}
	return n
}

func (n *normalizer) errorAt(at *schema.Schema, keyword string, cause refusal.Cause, format string, args ...any) *refusal.Error {
	pointer := at.Pointer()
	if keyword != "" {
		pointer += "/" + keyword
	}
	return &refusal.Error{Cause: cause, Place: refusal.At(pointer), Message: fmt.Sprintf(format, args...)}
}

func (n *normalizer) refuse(keyword string, cause refusal.Cause, format string, args ...any) {
	panic(n.errorAt(n.at, keyword, cause, format, args...))
}
