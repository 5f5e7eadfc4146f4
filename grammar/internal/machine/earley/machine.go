package earley

import (
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/lexer"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A Machine is a compiled grammar, with what has been worked out about its states. It is safe for concurrent use.
type Machine struct {
	*jsonmachine.Shared
	symbols []symbol
	// bodies holds the productions end to end. Each is the numbers of its symbols, and then the bitwise complement,
	// which is negative, of the symbol that it defines. So one index, called a dot, names a production and a point
	// in it. The production that starts from a root is the root and endSymbol, with no complement.
	bodies  []int32
	defines []int32 // by dot: the symbol that its production defines, or endSymbol for the production of a root
	isLast  []bool  // by dot: its production can end with the symbol there
	isInner []bool  // by dot: two symbols before it cannot be empty, so left recursion does not lead to it
	control []int32 // the tokens that the grammar names, sorted
	watched int32   // the symbol of Grammar.Watch, or -1

	anywhere *row        // see addAnywhere; nil in a large grammar
	grows    atomic.Bool // an item has been dropped for a newer one that has more of a future

	seesTokens bool // some symbol has maxTokens or ordinary

	// These are nil if the grammar has no lexeme.
	lexer         *lexer.Lexer
	lexemeSymbols []int32 // by lexeme
	ending        []item  // the kernel that follows what began outside a local row
	skips         bool    // all lexemes have the same ignored text after them
	proof         lexer.Proof
	leastCosts    *costTable // steers searches
	cleanCosts    *costTable // 0 for what clean lexemes can finish; nil too if they can finish everything

	// The tables may be emptied at any time. States in use stay valid, and fill them again.
	account     *memo.Account
	rows        memo.Table[string, row]
	completions memo.Table[completion, []item]
	predictions memo.Table[string, prediction]
	inclusions  memo.Table[inclusion, bool]
	verdicts    memo.Table[question, verdict]
	nextRows    memo.Table[completion, row]
	configs     memo.Table[string, configuration]
	edges       memo.Table[edge, configuration]
	lexerStarts memo.Table[*row, lexer.State]
	tiedRows    memo.Table[place, row]
	mendedRows  memo.Table[*row, row]
	localRows   memo.Table[*row, row]
	reaches     memo.Table[reachKey, reach]
	live        memo.Table[place, bool]
}

// A symbol is a nonterminal, which has productions, or a terminal, which has one of text, tokens and value.
// One that has none of these matches nothing.
type symbol struct {
	productions []int32 // the first dot of each
	nullable    bool    // it matches the empty string

	text   leaf.Cursor          // the start of a text
	tokens []int32              // any one of these control tokens
	value  *jsonmachine.Machine // one JSON value
	starts trie.ByteSet         // the bytes with which a text or a value can begin

	isLexeme bool  // it is a text that the lexer reads,
	lexeme   int32 // by this number

	maxTokens int32      // of a text, or 0
	ordinary  *mask.Mask // beside tokens, any one of these that is not a control token; may be nil
	except    []int32    // the tokens that ordinary lacks
}

func (s *symbol) isText() bool { return s.text.State != nil }

func (s *symbol) isTerminal() bool { return s.isText() || s.tokens != nil || s.value != nil }

// endSymbol stands for the end of the output. Nothing matches it, and a row that waits for it is accepting.
const endSymbol = 0

func (m *Machine) forget() {
	m.rows.Clear()
	m.completions.Clear()
	m.predictions.Clear()
	m.inclusions.Clear()
	m.verdicts.Clear()
	m.nextRows.Clear()
	m.configs.Clear()
	m.edges.Clear()
	m.lexerStarts.Clear()
	m.tiedRows.Clear()
	m.mendedRows.Clear()
	m.localRows.Clear()
	m.reaches.Clear()
	m.live.Clear()
}

// A State is all that the machine knows after a prefix of an output. It is a value: a copy goes on by itself.
type State struct {
	config *configuration
	values []valueScan // shared between copies, so never changed in place
	passed int64       // the bytes of every row on the way here; see Bytes
}

// What the tables take, in the units of work.Budget.
const (
	lookupWork = 4
	keepWork   = 60 // to allocate an entry and add it
)

// A stepper is a machine with the work budget of one call.
type stepper struct {
	*Machine
	work work.Budget
}

// settle is deferred by a call whose stepper began with the caller's budget, to give back what is left.
func (t *stepper) settle(budget *work.Budget) { *budget = t.work }

// Feed returns the state after text, and whether that can still become a whole output.
func (m *Machine) Feed(s State, text []byte, budget *work.Budget) (_ State, ok bool, err error) {
	defer work.Recover(&err)
	t := stepper{m, *budget}
	defer t.settle(budget)
	t.work.Spend(20 + 2*len(text)) // what a call takes beyond its steps, which tells in a long replay
	s, ok = t.feed(s, text)
	return s, ok, nil
}

// IsControl reports whether the grammar names the token, which then never matches as text.
func (m *Machine) IsControl(token int32) bool {
	_, named := slices.BinarySearch(m.control, token)
	return named
}

// FeedControl is Feed for a token that the grammar names.
func (m *Machine) FeedControl(s State, token int32, budget *work.Budget) (_ State, ok bool, err error) {
	defer work.Recover(&err)
	t := stepper{m, *budget}
	defer t.settle(budget)
	s, ok = t.stepControl(s, token)
	return s, ok, nil
}

// Accepting reports whether the text so far is a whole output.
func (s State) Accepting() bool { return s.config.row.accepting }

// Forced returns up to limit bytes with which every output goes on, or as many as the budget finds.
func (m *Machine) Forced(s State, limit int, budget *work.Budget) (text []byte) {
	defer work.Recover(new(error))
	t := stepper{m, *budget}
	defer t.settle(budget)
	// No byte is forced where the output could end, or take a control token instead.
	for len(text) < limit && !s.Accepting() && len(s.config.row.tokens) == 0 && len(t.markersAt(s)) == 0 {
		b, next, only := t.onlyByte(s)
		if !only {
			break
		}
		text = append(text, b)
		s = next
	}
	return text
}

// onlyByte returns the byte that s takes and the state after it, if s takes just one.
func (t *stepper) onlyByte(s State) (b byte, next State, only bool) {
	for candidate := range 256 {
		if !t.mayTake(s, byte(candidate)) {
			continue
		}
		after, ok := t.step(s, byte(candidate))
		if !ok {
			continue
		}
		if only {
			return 0, State{}, false
		}
		b = byte(candidate)
		next = after
		only = true
	}
	return b, next, only
}

// mayTake is false for most bytes that step refuses. It is far cheaper, since it remembers nothing.
func (t *stepper) mayTake(s State, b byte) bool {
	if len(s.values)+len(s.config.places) > 0 || s.config.row.starts.Has(b) {
		return true
	}
	t.work.Spend(1 + len(s.config.scans))
	return slices.ContainsFunc(s.config.scans, func(scan textScan) bool {
		_, ok := t.Leaves.Step(scan.cursor, b, &t.work)
		return ok
	})
}

// Watching reports whether the text of Grammar.Watch is being read or may begin, and whether the state is
// between two of its characters.
func (m *Machine) Watching(s State) (inside, between bool) {
	for _, scan := range s.config.scans {
		if scan.symbol == m.watched {
			return true, scan.cursor.BetweenCharacters()
		}
	}
	mayBegin := slices.Contains(s.config.row.texts, m.watched)
	return mayBegin, mayBegin
}

// Awaited returns the sets of JSON values of which one may begin at s, by itself or inside another.
func (m *Machine) Awaited(s State, budget *work.Budget) (values []*normal.Value) {
	for _, v := range s.values {
		values = v.machine.AppendAwaited(values, &v.state, budget)
	}
	for _, id := range s.config.row.values {
		machine := m.symbols[id].value
		start := machine.Start()
		values = machine.AppendAwaited(values, &start, budget)
	}
	return values
}

// Styles returns the styled machines whose values may begin at s, and whether anything but such values is being read.
func (m *Machine) Styles(s State) (begin []*jsonmachine.Machine, others bool) {
	for _, id := range s.config.row.values {
		if machine := m.symbols[id].value; machine.IsStyled() {
			begin = append(begin, machine)
		}
	}
	isJSON := func(v valueScan) bool { return !v.machine.IsStyled() }
	return begin, !s.config.isEmpty() || slices.ContainsFunc(s.values, isJSON)
}
