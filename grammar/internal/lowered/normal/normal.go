package normal

import (
	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/invariants"
	"logitgate/internal/spec/jsonvalue"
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

// An Order says which keys of an object must come in the order in which the schema lists them.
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

	// With a Style, only the objects that it can spell are left (styled.go). If there are none the error is
	// ErrUnsatisfiable, whichever narrowing is to blame, since such an object is one tool's among several.
	Style    *style.Style
	Excluded string // for a Style, a pattern that matches in no string or key; "" for none
}

// A Result is a normalised schema.
type Result struct {
	Root      *Value
	Footprint int64 // an estimate in bytes
}

// Normalize returns the values that root allows. The error is ErrUnsatisfiable or a *refusal.Error.
// The meter is that of the whole spec, and may be nil. The store should charge it too.
func Normalize(root *schema.Schema, store *regular.Store, options Options, meter *work.Compile) (result Result, err error) {
	n := newNormalizer(store, options, meter)
	n.at = root
	// The work recurses through every keyword, so a refusal unwinds it as a panic.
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
	if !value.live {
		return Result{}, n.whyNoValue(root)
	}
	n.refuseUnenforced(value)
	if invariants.Enabled {
		checkInvariants(value)
	}
	return Result{Root: value, Footprint: n.footprint}, nil
}

// whyNoValue returns the error for a schema of which nothing is left. That proves it unsatisfiable only if no
// narrowing is to blame.
func (n *normalizer) whyNoValue(root *schema.Schema) error {
	switch {
	case n.narrowedAt != nil && n.Style != nil:
		return ErrUnsatisfiable
	case n.narrowedAt != nil:
		return n.errorAt(n.narrowedAt, "", refusal.Unsupported,
			"no value can be generated, since a format or a draft 4 integer, or its negation, is generated only in part")
	case n.Open:
		return ErrUnsatisfiable
	}
	// Closing is rarely the cause: that takes an object that needs a key, while no key that it declares has a valid value.
	open := n.Options
	open.Open = true
	if _, err := Normalize(root, n.store, open, n.work.spec); err != nil {
		return err
	}
	return n.errorAt(root, "", refusal.Unsupported,
		`every valid value has a key or an item that is not declared; allow those with "additionalProperties" or "items"`)
}

// A normalizer holds the state of one call of Normalize. Its methods refuse a schema by panicking.
type normalizer struct {
	Options
	store *regular.Store
	work  effort
	at    *schema.Schema // where a refusal points

	// These serve the making of shapes.
	anything, nothing *node
	everything        shapes // of anything. Its alternatives are recognised by their addresses.
	atoms             map[atom]*node
	conjunctions      map[string]*node // by the ids of their parts
	nodes             uint32           // how many there are
	nesting           int              // of the references and applicators being expanded
	inTest            bool             // the schema being read is applied as a test (closed.go)

	// These serve proofs of disjointness.
	proofs        int // how many are in progress
	disjointPairs map[[2]*node]bool

	// These serve lowering.
	lowered    []*Value // children before their parents, except around a cycle
	lastID     uint32
	site       site                 // of the node that is being lowered
	sited      map[sitedNode]*Value // in place of node.value, if there is a style
	deferred   []deferredCheck
	narrowedAt *schema.Schema // where valid values were first left out, so that finding none proves nothing
	footprint  int64
}

func newNormalizer(store *regular.Store, options Options, meter *work.Compile) *normalizer {
	n := &normalizer{Options: options, store: store, work: effort{schema: maxWork, spec: meter}, atoms: map[atom]*node{}}
	if options.Style != nil {
		n.site.level = outermost
		n.sited = map[sitedNode]*Value{}
	}
	n.anything = n.newNode()
	n.nothing = n.newNode()
	n.everything = everything(store, n.anything)
	n.anything.shapes = &n.everything
	n.nothing.shapes = &shapes{}
	return n
}

// errorAt returns a refusal that points at a schema, or at one of its keywords.
func (n *normalizer) errorAt(at *schema.Schema, keyword string, cause refusal.Cause, format string, args ...any) *refusal.Error {
	pointer := at.Pointer()
	if keyword != "" {
		pointer = jsonvalue.PointerTo(pointer, keyword)
	}
	return refusal.New(cause, refusal.At(pointer), format, args...)
}

// refuse ends the call of Normalize with a refusal of the schema that is being read.
func (n *normalizer) refuse(keyword string, cause refusal.Cause, format string, args ...any) {
	panic(n.errorAt(n.at, keyword, cause, format, args...))
}
