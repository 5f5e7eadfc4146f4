package randomwalk

import (
	"errors"
	"hash/crc64"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/spec/textfile"
	"logitgate/mask"
	"logitgate/vocab"
)

const (
	// maxStroll is the most moves that a walk makes before it looks for an end.
	maxStroll = 96
	// A first attempt is given up after this many further moves. Later ones get more.
	firstSearch = 256
	// maxHints bounds the texts taken from a spec, since a step may try them all.
	maxHints = 256

	// randomToken is the move that draws a token from the mask.
	randomToken = ""

	openers, closers = "([{", ")]}"
)

var (
	// hintPatterns find the texts that a spec may be waiting for: tags, quoted strings and words.
	hintPatterns = []*regexp.Regexp{
		regexp.MustCompile(`<[^<>"\s]{1,64}>`), regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`), regexp.MustCompile(`[\pL\pN_]{2,64}`),
	}
	openTag = regexp.MustCompile(`<([^<>/=\s"]{1,64})[ =>]`)
)

// An Explorer draws outputs of a grammar of any kind. It makes some moves, and then looks for an end: it closes
// brackets, and otherwise moves to the mask that it has seen least, which takes it out of loops. It is
// not safe for concurrent use.
type Explorer struct {
	walker Walker // for its position and its ways to take tokens
	start  grammar.Matcher
	moves  []string         // printable characters, and texts that free text may be waiting for
	leads  map[edge]mask.ID // where a move led last time, which saves computing most masks

	// The attempt in progress.
	visits map[mask.ID]int // how often it has come to each mask
	taken  map[edge]int    // how often it has made each move
	open   []byte          // the closers of the brackets that the text has opened
}

// An edge is a move from a mask. A move is a text to write, or randomToken.
type edge struct {
	from mask.ID
	move string
}

// NewExplorer returns an Explorer of the outputs from start, whose grammar was compiled from spec.
func NewExplorer(v *vocab.Vocabulary, start grammar.Matcher, spec grammar.Spec, seed uint64) *Explorer {
	// How the spec was saved, with its line ends, blank lines and byte order mark, must not change the outputs.
	words := strings.Join(strings.Fields(textfile.TrimMark(spec.Text)), " ")
	random := rand.New(rand.NewPCG(seed, crc64.Checksum([]byte(words), crc64.MakeTable(crc64.ISO))))
	e := &Explorer{
		walker: Walker{vocabulary: v, random: random, spellings: map[string][]int32{}},
		start:  start, moves: append(hints(v, spec), "\n", "\t"), leads: map[edge]mask.ID{},
	}
	for c := ' '; c <= '~'; c++ {
		e.moves = append(e.moves, string(c))
	}
	return e
}

// hints returns texts of a spec. A mask that allows any text does not show which one would end it.
func hints(v *vocab.Vocabulary, spec grammar.Spec) []string {
	text := strings.ReplaceAll(spec.Text, "\r\n", "\n")
	if spec.Kind == grammar.Tools {
		text, _ = grammar.PrintTools(text, v) // it has compiled
	}
	var found []string
	add := func(hint string) {
		if len(hint) > 1 && len(found) < maxHints && !slices.Contains(found, hint) {
			found = append(found, hint)
		}
	}
	add(spec.Options.Think.Start)
	add(spec.Options.Think.End)
	for _, pattern := range hintPatterns {
		for _, hint := range pattern.FindAllString(text, -1) {
			if plain, err := strconv.Unquote(hint); err == nil {
				add(plain)
			}
			add(hint)
		}
	}
	return found
}

// Walk returns an output whose tokens, and then a stop token, were each in the grammar's mask. A control
// token appears as its spelling.
func (e *Explorer) Walk() (string, error) {
	w := &e.walker
	w.tokens = 0
	for attempt := range maxAttempts {
		w.err = nil
		w.text = nil
		e.open = nil
		e.visits = map[mask.ID]int{}
		e.taken = map[edge]int{}
		w.enter(e.start)
		e.stroll(w.random.IntN(1 + maxStroll>>attempt))
		e.finish(firstSearch * (2 + attempt*attempt) / 2)
		if !errors.Is(w.err, ErrUnfinished) || w.tokens > maxTokens {
			break
		}
	}
	if w.err != nil {
		return "", w.err
	}
	return string(w.text), nil
}

// stroll makes some moves with no aim but to reach masks that it has not seen.
func (e *Explorer) stroll(moves int) {
	w := &e.walker
	for ; moves > 0 && w.err == nil; moves-- {
		if w.chance(0.25) && e.play(randomToken) {
			continue
		}
		if w.chance(0.1) && e.closeBracket() {
			continue
		}
		if !e.explore() {
			return
		}
	}
}

// finish moves until the output can stop, or gives up after so many moves.
func (e *Explorer) finish(moves int) {
	w := &e.walker
	clear(e.visits)
	for ; w.err == nil && !w.canStop(); moves-- {
		if moves == 0 {
			w.fail(ErrUnfinished)
			return
		}
		moved := e.closeBracket() || e.end() || e.explore() || e.play(randomToken)
		if !moved {
			w.deadEnd("no token can follow")
		}
	}
}

func (e *Explorer) closeBracket() bool {
	return len(e.open) > 0 && e.play(string(e.open[len(e.open)-1:]))
}

// end makes a move after which the output is whole, if there is one. It looks once from each mask.
func (e *Explorer) end() bool {
	if e.visits[e.walker.allowed.ID()] > 1 {
		return false
	}
	for _, move := range e.moves {
		m, ok := e.peek(move)
		if ok && m.Accepting() && e.play(move) {
			return true
		}
	}
	return false
}

// explore makes the move that leads to the least visited mask, or else the one that it has made least.
func (e *Explorer) explore() bool {
	w := &e.walker
	here := w.allowed.ID()
	w.random.Shuffle(len(e.moves), func(i, j int) { e.moves[i], e.moves[j] = e.moves[j], e.moves[i] })
	best, least := randomToken, -1
	for _, move := range e.moves {
		m, ok := e.peek(move)
		if !ok {
			continue
		}
		there, known := e.leads[edge{here, move}]
		if !known {
			allowed, err := m.Mask()
			if err != nil {
				continue
			}
			there = allowed.ID()
			e.leads[edge{here, move}] = there
		}
		if cost := e.visits[there] + e.taken[edge{here, move}]; least < 0 || cost < least {
			best = move
			least = cost
			if cost == 0 {
				break
			}
		}
	}
	// Now and then a random token, for what no move spells.
	if least > 0 && w.chance(0.1) && e.play(randomToken) {
		return true
	}
	return e.play(best)
}

// tokens returns the tokens of a move, with a marker as its own token if the mask has that.
func (e *Explorer) tokens(move string) []int32 {
	w := &e.walker
	if marker, ok := w.vocabulary.Added(move); ok && w.allows(marker) {
		return []int32{marker}
	}
	tokens, known := w.spellings[move]
	if !known {
		tokens, _ = w.vocabulary.Encode(move) // a text that has no tokens is no move
		w.spellings[move] = tokens
	}
	return tokens
}

// peek returns the matcher after a move, if the grammar allows it and it does not stop the output.
func (e *Explorer) peek(move string) (m grammar.Matcher, ok bool) {
	tokens := e.tokens(move)
	if len(tokens) == 0 || !e.walker.allows(tokens[0]) {
		return m, false
	}
	return e.after(tokens)
}

// after returns the matcher after some tokens, if the grammar takes them and they do not stop the output.
func (e *Explorer) after(tokens []int32) (m grammar.Matcher, ok bool) {
	m = e.walker.matcher
	for _, token := range tokens {
		var err error
		m, err = m.Advance(token)
		if err != nil {
			return m, false
		}
	}
	return m, !m.Finished()
}

// play makes a move through the masks, if it can be made.
func (e *Explorer) play(move string) bool {
	w := &e.walker
	if w.err != nil {
		return false
	}
	tokens := e.tokens(move)
	if move == randomToken {
		tokens = []int32{w.draw()}
	}
	// A token from the mask that Advance refuses is a fault, which take reports.
	if m, ok := e.after(tokens); len(tokens) == 0 || m.Finished() || !ok && move != randomToken {
		return false
	}
	made, before := edge{w.allowed.ID(), move}, len(w.text)
	for _, token := range tokens {
		if !w.take(token) {
			w.deadEnd("the mask lacks a token that the grammar takes")
		}
	}
	e.taken[made]++
	e.leads[made] = w.allowed.ID()
	e.visits[w.allowed.ID()]++
	e.noteOpenings(before)
	return true
}

// noteOpenings follows the brackets in the text from an offset on, and adds a move that closes each new tag.
func (e *Explorer) noteOpenings(from int) {
	text := e.walker.text
	for _, b := range text[from:] {
		if i := strings.IndexByte(openers, b); i >= 0 {
			e.open = append(e.open, closers[i])
		} else if len(e.open) > 0 && b == e.open[len(e.open)-1] {
			e.open = e.open[:len(e.open)-1]
		}
	}
	const longestTag = 66
	for _, tag := range openTag.FindAllSubmatch(text[max(from-longestTag, 0):], -1) {
		if move := "</" + string(tag[1]) + ">"; len(e.moves) < 2*maxHints && !slices.Contains(e.moves, move) {
			e.moves = append(e.moves, move)
		}
	}
}
