package propose

import (
	"sync"
	"unsafe"

	"logitgate/grammar"
	"logitgate/sampler/internal/split"
	"logitgate/vocab"
)

// A Proposer holds what the outputs of one vocabulary share. It is safe for concurrent use.
type Proposer struct {
	Habits

	vocabulary *vocab.Vocabulary
	splitter   func() *split.Splitter // made on first use
}

// New returns a proposer with no room for habits.
func New(v *vocab.Vocabulary) *Proposer {
	return &Proposer{vocabulary: v, splitter: sync.OnceValue(func() *split.Splitter { return split.New(v) })}
}

// An Output is what the proposer knows of one sequence. It is for one goroutine at a time.
type Output struct {
	*Proposer
	grammar, kind uint64 // the hashes under which its grammar's habits lie, and those of all grammars of its kind

	prompt  *prompt         // never nil
	first   grammar.Matcher // before its first token
	skipped int             // how many of its first tokens it has no text for
	own     source          // the text of the others
	ends    []int32         // by token of those: where it ends in that text
	cursor  cursor
	isLost  bool // the cursor does not belong to the text
	layout  layout
	noted   placeSet // where it has taught a habit

	// The pieces of the last draft, and its text from the cursor on. What the model accepts need not be read again.
	guessed     []guessedPiece
	guessedText []byte

	outlook *grammar.Outlook // at the cursor that is being moved; nil between proposals
}

// A scratch is the memory that one proposal works in.
type scratch struct {
	outlook grammar.Outlook
	draft   draft
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Start returns an empty output. The id names the grammar, and the matcher has taken no token.
func (p *Proposer) Start(id string, g *grammar.Grammar, start grammar.Matcher) *Output {
	return &Output{
		Proposer: p, grammar: hashOf(id), kind: uint64(g.Kind()), prompt: noPrompt, first: start, cursor: newCursor(start, 0),
	}
}

// Fork returns an output with the same prompt and no tokens, which costs the same however long this one is.
func (o *Output) Fork() *Output {
	return &Output{
		Proposer: o.Proposer, grammar: o.grammar, kind: o.kind, prompt: o.prompt, first: o.first, cursor: newCursor(o.first, 0),
		layout: o.layout, noted: o.noted,
	}
}

// SetPrompt gives the output the tokens that it may copy from, as PromptEnd has returned them. Ids that the vocabulary
// lacks have no text.
func (o *Output) SetPrompt(tokens []int32, length int) {
	o.prompt = newPrompt(o.vocabulary, tokens, length)
	o.cursor.found = found{}
	o.guessed = nil
}

// Len returns the number of the output's tokens.
func (o *Output) Len() int { return o.skipped + len(o.ends) }

// Truncate keeps at most n tokens.
func (o *Output) Truncate(n int) {
	switch {
	case n < o.skipped:
		o.SkipTo(n)
	case n < o.Len():
		o.ends = o.ends[:n-o.skipped]
		length := o.endOf(len(o.ends))
		o.own.truncate(length)
		o.isLost = o.isLost || o.cursor.end > length
	}
}

// SkipTo makes it an output of n tokens whose text it does not know.
func (o *Output) SkipTo(n int) {
	o.skipped = n
	o.own = source{}
	o.ends = nil
	o.isLost = true
}

// Append adds tokens that the grammar has taken.
func (o *Output) Append(tokens []int32) {
	if len(o.own.text) > maxSource {
		o.SkipTo(o.Len())
	}
	for _, token := range tokens {
		text := o.vocabulary.Bytes(token)
		if o.Len() == 0 {
			text = o.first.Text(token)
		}
		o.own.text = append(o.own.text, text...)
		o.ends = append(o.ends, int32(len(o.own.text)))
	}
}

// lastToken returns the bytes of the output's last token, which it must have.
func (o *Output) lastToken() []byte { return o.own.text[o.endOf(len(o.ends)-1):] }

// endOf returns the length of the text of the first n tokens that have one.
func (o *Output) endOf(n int) int {
	if n == 0 {
		return 0
	}
	return int(o.ends[n-1])
}

// Bytes returns about how much memory the output holds. A prompt counts in full for each fork.
func (o *Output) Bytes() int64 {
	guessed := int64(maxGuessed*unsafe.Sizeof(guessedPiece{})) + int64(cap(o.guessedText))
	return int64(unsafe.Sizeof(*o)) + guessed + o.prompt.bytes() + o.own.bytes() + 4*int64(cap(o.ends))
}

// Propose appends at most limit tokens that are likely to follow the output, and ends where the chance of all of them
// falls below leastChance. The matcher has taken the output's tokens, and the meter pays for the work.
//
// The caller must check the tokens against their masks.
func (o *Output) Propose(tokens []int32, at grammar.Matcher, meter *grammar.Meter, limit int, leastChance float32) []int32 {
	s := scratches.Get().(*scratch)
	o.outlook = &s.outlook
	o.skipGuessed()
	at = at.Metered(meter)
	o.cursor.at = o.cursor.at.Metered(meter)
	o.follow(at)
	o.own.index()
	tokens = append(tokens, s.draft.write(o, limit, leastChance)...)

	// The pool must keep no output or grammar alive.
	s.draft.Output = nil
	s.draft.cursor = cursor{}
	o.outlook = nil
	scratches.Put(s)
	return tokens
}
