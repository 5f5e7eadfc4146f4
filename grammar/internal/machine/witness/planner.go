package witness

import (
	"slices"
	"sync"
	"unsafe"

	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/invariants"
	"logitgate/mask"
)

// A Machine is what a planner needs of a grammar, whose states S have comparable keys K. The result of each method
// depends on the state alone, never on a cache, so that a replay meets the same masks.
type Machine[S any, K comparable] interface {
	Key(s S) K
	// Accepts reports whether the output is whole.
	Accepts(s S) bool
	// Step moves past a symbol, and reports whether s takes it. It is unsure if that depends on a text which
	// Relax has dropped.
	Step(s S, symbol Symbol, effort *work.Budget) (next S, ok, unsure bool)
	// Suggest appends the start of a short way to finish, or nothing if it knows none.
	Suggest(text []Symbol, s S, effort *work.Budget) []Symbol
	// Relax drops what makes similar states differ, such as the text of a free key. The result takes every text
	// that s takes. After any such text, what is suggested for the result finishes s too, unless Step is unsure.
	Relax(s S) S
	// Verbatim reports whether the next bytes, apart from quotes and backslashes, would stand for themselves in
	// a dropped text. They would not in the middle of an escape or of a character.
	Verbatim(s S) bool
	// Dropped appends the start of each text in progress that Relax drops, as a suggestion would spell it. It
	// appends "" for one that has been dropped already.
	Dropped(texts []string, s S) []string
	// Fillers returns about how many bytes must be written before no container lacks fillers, and a hash of the
	// texts that those must differ from.
	Fillers(s S, effort *work.Budget) (taken uint64, bytes int)
	// Detach ends a text in progress that must not repeat, and drops it. It fails if there is none, or if s has
	// dropped a text already.
	Detach(s S, effort *work.Budget) (_ Detached[S], ok bool)
	// Ceiling returns an upper bound on the symbols with which the suggestions finish the output, from s or after
	// any one token. It may be Never.
	Ceiling(s S, effort *work.Budget) int
	// Controls returns the control tokens that may come next. Where ordinary tokens may come whole, whatever their
	// bytes, it also returns enough of those to stand for all. Step takes any such token as if it were a control token.
	Controls(s S, effort *work.Budget) []int32
	// IsControl reports whether the grammar names the token, which then never matches as text.
	IsControl(token int32) bool
}

// Detached is a state without the text that it had in progress.
type Detached[S any] struct {
	Ending string // the bytes that ended the text
	Text   string // all of it, as a suggestion would spell it
	Next   S      // the relaxed state after it
}

// A Planner finds the witnesses of one machine. It is safe for concurrent use.
type Planner[S any, K comparable] struct {
	machine    Machine[S, K]
	vocabulary *trie.Vocabulary
	avoided    []int32
	spellsAll  bool      // see canSpellAll
	surveyors  sync.Pool // of *surveyor[S, K]
	lists      sync.Pool // of *[]suggestion[K], which for a long ending would take longer to allocate than to fill

	account *memo.Account
	plans   memo.Table[K, plan]
	surveys memo.Table[K, survey]
	masks   memo.Table[maskKey, mask.Mask]
}

// A plan is the witness of a state, which may be a relaxed one.
type plan struct {
	*Witness
	unsure bool // it holds only if the dropped text is none of the strings that the witness writes
}

// NewPlanner returns a planner whose witnesses have none of the avoided tokens.
func NewPlanner[S any, K comparable](m Machine[S, K], v *trie.Vocabulary, pool *memo.Pool, avoided []int32) *Planner[S, K] {
	p := &Planner[S, K]{machine: m, vocabulary: v, avoided: avoided}
	p.spellsAll = p.canSpellAll()
	p.account = pool.Open(func() {
		p.plans.Clear()
		p.surveys.Clear()
		p.masks.Clear()
	})
	return p
}

// From returns the witness of a state. Its only error is work.ErrStep.
func (p *Planner[S, K]) From(s S, effort *work.Budget) (_ *Witness, err error) {
	defer work.Recover(&err)
	w := p.planFrom(s, effort).Witness
	if invariants.Enabled {
		p.checkFinishes(s, nil, w)
	}
	return w, nil
}

// After returns the witness after a token that s takes. It is no longer than the one by which Narrow judges it.
// Its only error is work.ErrStep.
func (p *Planner[S, K]) After(s S, token int32, effort *work.Budget) (_ *Witness, err error) {
	defer work.Recover(&err)
	judge := p.judgeOf(s, effort)
	judge.oneToken = true
	w := judge.after(token)
	if invariants.Enabled {
		p.checkFinishes(s, p.appendToken(nil, token), w)
	}
	return w, nil
}

// appendToken appends the symbols of a token.
func (p *Planner[S, K]) appendToken(symbols []Symbol, token int32) []Symbol {
	if p.machine.IsControl(token) {
		return append(symbols, FirstControl+token)
	}
	return AppendText(symbols, p.vocabulary.Bytes(token))
}

// stepAll is Machine.Step for several symbols. It fails if there are none, so a machine with no suggestion
// cannot keep a planner in its loop.
func (p *Planner[S, K]) stepAll(s S, symbols []Symbol, effort *work.Budget) (_ S, ok, unsure bool) {
	effort.Spend(32 + 8*len(symbols))
	for _, symbol := range symbols {
		var stepUnsure bool
		s, ok, stepUnsure = p.machine.Step(s, symbol, effort)
		unsure = unsure || stepUnsure
		if !ok {
			break
		}
	}
	return s, ok, unsure
}

// A suggestion is one stretch of a witness's text.
type suggestion[K comparable] struct {
	from   K   // the state that it was made for
	offset int // where it begins in the text
	unsure bool
}

// planFrom returns the plan of a state, and remembers that of each state on the way to the end.
func (p *Planner[S, K]) planFrom(s S, effort *work.Budget) plan {
	// Go forward through the suggestions, to the end or to a state whose plan is known.
	room, _ := p.lists.Get().(*[]suggestion[K])
	if room == nil {
		room = new([]suggestion[K])
	}
	suggestions := (*room)[:0]
	defer func() {
		*room = suggestions
		p.lists.Put(room)
	}()
	var text []Symbol
	found := plan{Witness: empty}
	for !p.machine.Accepts(s) {
		next := suggestion[K]{from: p.machine.Key(s), offset: len(text)}
		if known := p.plans.Find(next.from); known != nil {
			found = *known
			break
		}
		var ok bool
		text = p.machine.Suggest(text, s, effort)
		s, ok, next.unsure = p.stepAll(s, text[next.offset:], effort)
		suggestions = append(suggestions, next)
		if !ok || len(text) > MaxLength {
			// Only the first state is marked as failed, since the later ones may be near enough to the end.
			unsure := slices.ContainsFunc(suggestions, func(earlier suggestion[K]) bool { return earlier.unsure })
			found = plan{unknown, unsure}
			suggestions = suggestions[:1]
			text = nil
			break
		}
	}

	// Then go back, and put each suggestion before the witness that follows it.
	for _, last := range slices.Backward(suggestions) {
		symbols := text[last.offset:]
		found.Witness = p.prependAll(symbols, found.Witness)
		effort.Spend(128 + 16*len(symbols))
		found.unsure = found.unsure || last.unsure
		size := int(unsafe.Sizeof(last)) + len(symbols)*int(unsafe.Sizeof(Witness{}))
		p.plans.Keep(p.account, last.from, new(found), size)
		text = text[:last.offset]
	}
	return found
}

// prependAll returns the witness of some symbols followed by w.
func (p *Planner[S, K]) prependAll(symbols []Symbol, w *Witness) *Witness {
	for _, symbol := range slices.Backward(symbols) {
		w = prepend(symbol, w, p.vocabulary.Root, p.barred)
	}
	return w
}

// barred reports whether a witness must do without a token, which it would use for its text or else as a control token.
func (p *Planner[S, K]) barred(token int32, asText bool) bool {
	return asText && p.machine.IsControl(token) || slices.Contains(p.avoided, token)
}
