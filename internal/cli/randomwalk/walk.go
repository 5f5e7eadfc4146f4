package randomwalk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp/syntax"

	"logitgate/grammar"
	"logitgate/internal/spec/schema"
	"logitgate/mask"
	"logitgate/vocab"
)

const (
	// Past this much text or nesting, a walk takes the shortest way to the end.
	hurryLength = 64 << 10
	hurryDepth  = 32
	// Nearer the root than this, a walk now and then adds keys and items that no schema suggests.
	shallow = 4
	// A walk is given up after this many tokens in all, and an attempt at this nesting.
	maxTokens = 1 << 20
	maxDepth  = 2000
	// A first attempt is also given up when it recurses so often, since a fresh start is likely to end sooner.
	firstRecursion = 8
	// The same goes for an object that still cannot end after so many members of the masks' choosing.
	firstPatience = 16
	// maxAttempts bounds the fresh starts of one walk. Nearly every walk needs only the first.
	maxAttempts = 30
)

var (
	// ErrDeadEnd reports masks that allowed a text and then no way to go on, which is a fault in the grammar.
	ErrDeadEnd = errors.New("dead end")
	// ErrUnfinished reports a walk that gave up.
	ErrUnfinished = errors.New("the walk found no end within its limits")
)

// A Source returns a further output at each call.
type Source func() (string, error)

// For returns the outputs of g, which was compiled from spec. Only JSON with nothing before it gets a Walker.
// Any other spec gets an Explorer, which begins at start.
func For(v *vocab.Vocabulary, g *grammar.Grammar, start grammar.Matcher, spec grammar.Spec, seed uint64) (Source, error) {
	if spec.Kind != grammar.JSONSchema || spec.Options.Think.End != "" {
		return NewExplorer(v, start, spec, seed).Walk, nil
	}
	walker, err := New(v, g, spec.Text, seed)
	if err != nil {
		return nil, err
	}
	return walker.Walk, nil
}

// A Walker draws outputs of a JSON Schema's grammar. Its walks take the schema's branches in turn, so that a few
// of them reach most of it. It is not safe for concurrent use.
type Walker struct {
	vocabulary *vocab.Vocabulary
	grammar    *grammar.Grammar
	random     *rand.Rand
	spellings  map[string][]int32 // the tokens of the texts that have been tried
	byteTokens [256]int32         // -1 where the vocabulary has none

	root       *schema.Schema
	heights    []int // how deeply each schema's shallowest value nests; by serial number, as are turns, visits and open
	turns      []int // which branch of each schema is next, counted over all walks
	properties map[*schema.Objects]map[string]*schema.Schema
	patterns   map[string]*syntax.Regexp

	// The attempt in progress. After an error no token is taken, and every loop ends.
	position
	err       error
	tokens    int
	depth     int
	visits    []int   // how often each schema has been chosen
	open      []int   // how many of the enclosing values each reference applies to
	patience  int     // how many needless members an object may take in search of one that lets it end
	recursion int     // the most that open may count
	curiosity float64 // the chance of taking up what is optional
}

// A position is a point of the walk. Assigning an earlier one goes back to it.
type position struct {
	matcher grammar.Matcher
	allowed *mask.Mask
	text    []byte
}

// New returns a Walker of g, which was compiled from schemaText. Its outputs depend only on the schema,
// the options, the vocabulary and the seed.
func New(v *vocab.Vocabulary, g *grammar.Grammar, schemaText string, seed uint64) (*Walker, error) {
	document, err := schema.ParseLiterally(schemaText)
	if err != nil {
		return nil, err
	}
	w := &Walker{
		vocabulary: v,
		grammar:    g,
		random:     rand.New(rand.NewPCG(seed, binary.LittleEndian.Uint64(document.Digest[:]))),
		spellings:  map[string][]int32{},
		root:       document.Root,
		heights:    heights(document),
		turns:      make([]int, document.Count),
		visits:     make([]int, document.Count),
		open:       make([]int, document.Count),
		properties: map[*schema.Objects]map[string]*schema.Schema{},
		patterns:   map[string]*syntax.Regexp{},
	}
	for i := range w.turns {
		w.turns[i] = w.random.IntN(1 << 20)
	}
	for b := range w.byteTokens {
		w.byteTokens[b] = -1
		if tokens, err := v.Encode(string([]byte{byte(b)})); err == nil {
			w.byteTokens[b] = tokens[0]
		}
	}
	return w, nil
}

// Walk returns an output whose tokens, and then a stop token, were each in the grammar's mask.
func (w *Walker) Walk() (string, error) {
	w.tokens = 0
	for attempt := range maxAttempts {
		// Each attempt takes up less of what is optional, and holds out longer before it gives up.
		w.curiosity = [...]float64{0.6, 0.9, 0.95, 1}[w.random.IntN(4)] / float64(1+attempt*attempt)
		w.recursion = firstRecursion + attempt*attempt*attempt
		w.patience = firstPatience * (1 + attempt)
		w.err = nil
		w.text = nil
		clear(w.visits)
		w.enter(w.grammar.Start())
		w.value(guide{chosen: []*schema.Schema{w.root}})
		if w.err == nil && !w.canStop() {
			w.deadEnd("a whole value cannot stop")
		}
		if !errors.Is(w.err, ErrUnfinished) || w.tokens > maxTokens {
			break
		}
	}
	if w.err != nil {
		return "", w.err
	}
	return string(w.text), nil
}

func (w *Walker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *Walker) deadEnd(why string) {
	const shown = 200
	w.fail(fmt.Errorf("%w: %s after %#q", ErrDeadEnd, why, w.text[max(0, len(w.text)-shown):]))
}

// enter moves to a matcher, and computes its mask.
func (w *Walker) enter(m grammar.Matcher) {
	allowed, err := m.Mask()
	if err != nil {
		w.fail(err)
		return
	}
	w.matcher = m
	w.allowed = allowed
	if allowed.Count() == 0 {
		w.deadEnd("the mask is empty")
	}
}

func (w *Walker) allows(token int32) bool { return w.err == nil && w.allowed.Has(token) }

func (w *Walker) allowsByte(b byte) bool { return w.allows(w.byteTokens[b]) }

func (w *Walker) canStop() bool { return w.allows(w.vocabulary.Stops()[0]) }

// take takes a token if the mask allows it.
func (w *Walker) take(token int32) bool {
	if !w.allows(token) {
		return false
	}
	w.text = append(w.text, w.vocabulary.Bytes(token)...)
	if next, err := w.matcher.Advance(token); err != nil {
		w.fail(fmt.Errorf("token %d is in the mask: %w", token, err))
	} else {
		w.enter(next)
	}
	w.tokens++
	if w.tokens > maxTokens {
		w.fail(ErrUnfinished)
	}
	return w.err == nil
}

func (w *Walker) takeByte(b byte) bool { return w.take(w.byteTokens[b]) }

// write takes the whole of a text or, if the masks refuse it, nothing.
func (w *Walker) write(text string) bool {
	tokens, known := w.spellings[text]
	if !known {
		var err error
		tokens, err = w.vocabulary.Encode(text)
		if err != nil {
			return false
		}
		w.spellings[text] = tokens
	}
	start := w.position
	for _, token := range tokens {
		if !w.take(token) {
			w.position = start
			return false
		}
	}
	return true
}

// choose returns one of the given bytes that the mask allows, if there is one.
func (w *Walker) choose(bytes string) (chosen byte, ok bool) {
	seen := 0
	for i := range len(bytes) {
		if w.allowsByte(bytes[i]) {
			seen++
			if w.random.IntN(seen) == 0 { // which leaves each as likely as another
				chosen = bytes[i]
			}
		}
	}
	return chosen, seen > 0
}

// takeOneOf takes one of the given bytes, if the mask allows any.
func (w *Walker) takeOneOf(bytes string) bool {
	b, ok := w.choose(bytes)
	return ok && w.takeByte(b)
}

// draw returns a token of the mask, each as likely as another.
func (w *Walker) draw() int32 {
	if tokens, ok := w.allowed.Sparse(); ok {
		return tokens[w.random.IntN(len(tokens))]
	}
	for {
		if token := w.random.Int32N(int32(w.vocabulary.Size())); w.allowed.Has(token) {
			return token
		}
	}
}

// pick returns a random element of a list that is not empty.
func pick[T any](w *Walker, list []T) T { return list[w.random.IntN(len(list))] }

func (w *Walker) chance(p float64) bool { return w.random.Float64() < p }

// hurried reports whether the output has grown so large that the walk should only look for its end.
func (w *Walker) hurried() bool { return len(w.text) > hurryLength || w.depth > hurryDepth }
