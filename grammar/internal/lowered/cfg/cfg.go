// Package cfg is the one form that every kind of spec but a bare JSON Schema is lowered to: a context-free
// grammar whose terminals are regular texts, control tokens and JSON values.
//
// A grammar is a graph of Nodes. A front end reads a spec into a Source, which needs no vocabulary and can be cached
// by its digest, and the Source builds the graph when it is given a Builder. The GBNF rule
//
//	root ::= "(" root? ")"
//
// becomes a Rule whose body is Sequence(Text, Repeat(the rule, 0, 1), Text). Print shows any such graph.
//
// The terminals are large on purpose. A whole regular expression or JSON value is one terminal, which an automaton
// follows and whose masks are cached, so the parser has work to do only where one terminal ends.
package cfg

import (
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/work"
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
	OpJSON               // one value of Schema, with no blanks after it; in a style, Tokens may stand for markup
	OpSequence           // each of Parts; with none, the empty string
	OpChoice             // one of Parts; with none, nothing
	OpRepeat             // Parts[0], from Min to Max times
	OpRule               // Parts[0]; the only node through which a grammar may reach itself
)

// A Node is a part of a grammar. Nodes may be shared, ambiguous and recursive in any way. Parts that can
// match nothing are removed at compile time.
type Node struct {
	Op       Op // says which of the other fields count
	Parts    []*Node
	Min, Max int
	Text     *regular.Expr
	Lexeme   *Lexeme // if not nil, the text does not end wherever it can, but where a lexer ends it
	Tokens   []int32

	MaxTokens   int     // if not 0, a text ends as soon as it can once it has had a part in this many tokens
	AnyOrdinary bool    // beside its Tokens, a node of tokens matches any one that is not a control token,
	Except      []int32 // but for these, which are sorted

	Schema  *schema.Document
	Options JSONOptions

	Place refusal.Place // for errors; optional
}

// A Lexeme says how a text competes with the other lexemes that may begin where it does. They are read together until
// none takes the next byte. Those that match then have ended, and if there are none, the output is not valid.
type Lexeme struct {
	Priority  int   // once it matches, those of a lower priority are out
	Lazy      bool  // once it matches, all end, and only the lazy ones count
	Ignored   bool  // the grammar never needs it, and it wins a tie
	Skipped   bool  // it is ignored, and all that may come before it may also come after it,
	Capped    bool  // but for its own characters, of which it is a run
	Separator *Node // an ignored lexeme that the grammar allows after each use of this one; may be nil

	Escaped bool    // its text has Escapes, and competes as what they stand for
	Filter  *Filter // for the text of all the lexemes that follow each other; may be nil

	// A text with MaxTokens does not compete. If it is lazy, this may be the text after it with which it matches.
	Suffix string
}

// JSONOptions narrow an embedded JSON value.
type JSONOptions struct {
	Order           normal.Order
	Open            bool // objects and tuples are read as JSON Schema reads them
	Compact, Spaced bool // at most one is set; with neither, blanks are flexible

	// With a Style, the value is an object that is written in it. Compact and Spaced are then for the JSON inside.
	Style    *style.Style
	Blanks   int    // the most in a row between the style's own pieces
	Excluded string // a pattern that matches in none of its strings and keys, or ""
}

// A Source is a spec that a front end has read. Reading needs no vocabulary.
type Source interface {
	// Digest is the same for specs of one kind that differ only in comments, annotations or spacing.
	Digest() [32]byte
	// Notes returns what the spec's author should know.
	Notes() []schema.Note
	// Lower builds the grammar. It may be called many times, also at once. Its errors are of type *refusal.Error.
	Lower(b *Builder) (*Node, error)
}

// A Builder holds what a Source needs from the compiler in order to build a grammar.
type Builder struct {
	Exprs      *regular.Store
	Vocabulary *vocab.Vocabulary
	Options    JSONOptions   // the caller's, for embedded JSON
	Meter      *work.Compile // counts the work of the whole spec, and may be nil. Exprs charges it for its own work.

	// Lexes compiles a grammar of texts by itself, and reports whether longest match may change its language.
	Lexes func(b *Builder, root *Node) (bool, error)

	// Notes are what the spec's author should know, and reading could not tell without the vocabulary.
	Notes []schema.Note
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

// Normalize returns the normal form of a JSON node. Its errors are those of normal.Normalize.
func (n *Node) Normalize(b *Builder) (normal.Result, error) {
	options := normal.Options{Order: n.Options.Order, Open: n.Options.Open, Style: n.Options.Style, Excluded: n.Options.Excluded}
	return normal.Normalize(n.Schema.Root, b.Exprs, options, b.Meter)
}
