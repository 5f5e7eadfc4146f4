package ebnf

import (
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/schema"
)

const (
	// maxBytes leaves room for long word lists and for grammars converted from large JSON Schemas.
	maxBytes = 4 << 20
	// maxNodes keeps a tree under about 100 MB.
	maxNodes = 500_000
	// nodeWork is what a node costs a compile, with what it is lowered to.
	nodeWork = 10
	// maxRules bounds the recursion through references, here and in the compiler.
	maxRules = 50_000
	// maxNesting bounds the recursion within a rule. Old converters nest a group for each optional repeat.
	maxNesting = 1000
	// maxCount is the largest bound of a repeat: no output is longer, and twice it still fits 32 bits.
	maxCount = 1<<30 - 1
	// maxSchemas bounds the embedded JSON Schemas.
	maxSchemas = 1024
	// maxTerminalSize bounds the sum of all terminals, with those that they name written out.
	// That can double at each step.
	maxTerminalSize = 1 << 20
	// maxTerminalDepth bounds the recursion in derivatives.
	maxTerminalDepth = 100
	// maxTerminalCounters bounds how deep counted repeats nest in a terminal, since each can double the size of a state.
	maxTerminalCounters = 8
	// maxIgnoredRun keeps a model from writing blanks for ever, and is the same as between the tokens of JSON.
	maxIgnoredRun = 128
)

// An Op says what a node matches.
type Op uint8

// The ops.
const (
	Literal    Op = iota // Text
	Class                // one character of Ranges
	Regex                // a match of Text, a dialect.Regex
	Reference            // the rule named Text
	Token                // the added token spelled Text, or else one of the ids in Ranges
	JSON                 // a value of Schema
	Sequence             // each of Parts
	Choice               // one of Parts
	Repeat               // Parts[0], from Min to Max times
	And                  // a text that all of Parts match
	Not                  // a text that Parts[0] does not match
	Shortest             // a text that Parts[0] matches, and no shorter prefix of it
	OtherToken           // any one token that a Token with these fields would not match
	Substring            // a run of the chunks of Text
	Limited              // a text of Parts[0] with at most Max characters
	Counted              // Parts[0], which ends as soon as it can after Max tokens, and then the suffix Parts[1], if there is one
)

// A Node is a part of a rule.
type Node struct {
	Op       Op
	At       int // the byte offset at which it was written
	Text     string
	Ranges   []regular.Range
	Cuts     []int32 // where the chunks of Text begin; with none, at each character
	Min, Max int
	Parts    []*Node
	Schema   *schema.Document
}

// A Rule is a named node.
type Rule struct {
	Name string
	At   int
	Body *Node
	// A terminal is regular, and has no ignored text inside.
	Terminal bool
	// A rule of a dialect without terminals may stand where one would, unless it is recursive.
	MayBeText bool
	// An instance was not written as it is, but made from a template or a parametric rule.
	Instance bool
	// A terminal that has matched ends those of a lower priority.
	Priority int
}

// Ignored is the text that may come before, between and after terminals.
type Ignored struct {
	Parts []*Node
	Once  bool // at most one match of one part between two terminals, not any number
}
