// Package cfg is the one form that every kind of spec but a bare JSON Schema is lowered to: a context-free
// grammar whose terminals are regular texts, control tokens and JSON values.
package cfg

import (
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
	"logitgate/vocab"
)

// Unbounded is the upper count of a repeat that has none.
const Unbounded = regular.Unbounded

// An Op says what a node matches.
type Op uint8

// The ops.
const (
	OpText     Op = iota // any string of Text, wherever it ends
	OpToken              // one of Tokens, which then match as text nowhere in the grammar
	OpJSON               // one value of Schema, with no blanks around it
	OpSequence           // each of Parts; with none, the empty string
	OpChoice             // one of Parts; with none, nothing
	OpRepeat             // Parts[0], from Min to Max times
	OpRule               // Parts[0]; the only node through which a grammar may reach itself
)

// A Node is a part of a grammar. Nodes may be shared, ambiguous and recursive in any way. Parts that can
// match nothing are removed at compile time.
type Node struct {
	Op       Op
	Parts    []*Node
	Min, Max int
	Text     *regular.Expr
	Tokens   []int32
	Schema   *schema.Document
	Options  JSONOptions
	Place    refusal.Place // for errors; optional
}

// JSONOptions narrow an embedded JSON value.
type JSONOptions struct {
	Order           normal.Order
	Open            bool // objects and tuples are read as JSON Schema reads them
	Compact, Spaced bool // at most one; neither is flexible
}

// A Source is a spec that a front end has read. Reading needs no vocabulary.
type Source interface {
	// Digest is the same for specs of one kind that differ only in comments, annotations or spacing.
	Digest() [32]byte
	Notes() []schema.Note
	// Lower builds the grammar. It may be called many times, also at once. Its errors are of type *refusal.Error.
	Lower(b *Builder) (*Node, error)
}

// A Builder is what a front end lowers with.
type Builder struct {
	Exprs      *regular.Store
	Vocabulary *vocab.Vocabulary
	Options    JSONOptions // the caller's, for embedded JSON
}

// Text returns a node for the strings of an expression. It may use And and Not, and need not be proved.
func Text(expr *regular.Expr) *Node { return &Node{Op: OpText, Text: expr} }

// Token returns a node for any one of the tokens.
func Token(tokens ...int32) *Node { return &Node{Op: OpToken, Tokens: tokens} }

// JSON returns a node for a value of the schema. Compiled schemas are shared between grammars by digest.
// The place is put before the pointer of any refusal.
func JSON(document *schema.Document, options JSONOptions, place refusal.Place) *Node {
	return &Node{Op: OpJSON, Schema: document, Options: options, Place: place}
}

// Sequence returns a node for the parts, one after another.
func Sequence(parts ...*Node) *Node { return &Node{Op: OpSequence, Parts: parts} }

// Choice returns a node for any one of the parts.
func Choice(parts ...*Node) *Node { return &Node{Op: OpChoice, Parts: parts} }

// Repeat returns a node for the part, from least to most times.
func Repeat(part *Node, least, most int) *Node {
	return &Node{Op: OpRepeat, Parts: []*Node{part}, Min: least, Max: most}
}

// Rule returns a node that can be used before Define says what it matches.
func Rule() *Node { return &Node{Op: OpRule} }

// Define gives a rule its body.
func (n *Node) Define(body *Node) { n.Parts = []*Node{body} }
