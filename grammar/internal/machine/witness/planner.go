package witness

import (
	"bytes"
	"slices"
	"sync"
	"unsafe"

	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A Machine is a grammar's states S, which have comparable keys K. Each method depends on the state alone,
// never on a cache, so that a replay meets the same masks.
type Machine[S any, K comparable] interface {
	Key(s S) K
	Accepts(s S) bool
	// Step moves past a symbol. It is unsure if that depends on a text which Relax has dropped.
	Step(s S, symbol Symbol, budget *work.Budget) (next S, ok, unsure bool)
	// Suggest appends the start of a short way to finish, or nothing if it knows none.
	Suggest(text []Symbol, s S, budget *work.Budget) []Symbol
	// Relax drops what makes similar states differ, such as the text of a free key. The result takes
	// all that s does. Wherever both still live, what is suggested for it finishes s too, unless Step is unsure.
	Relax(s S) S
	// Verbatim reports whether bytes other than quotes and backslashes stand for themselves in a dropped text.
	Verbatim(s S) bool
	// Controls returns the control tokens that may come next.
	Controls(s S) []int32
	IsControl(token int32) bool
}

// A Planner finds the witnesses of one machine. It is safe for concurrent use.
type Planner[S any, K comparable] struct {
	machine    Machine[S, K]
	vocabulary *trie.Vocabulary
	avoided    []int32
	surveyors  sync.Pool

	account *memo.Account
	plans   memo.Table[K, plan]
	surveys memo.Table[K, survey]
	masks   memo.Table[maskKey, mask.Mask]
}

// A plan is the witness of a state.
type plan struct {
	*Witness
	unsure bool // it holds only if the text that was dropped is none of those that the witness writes
}

// NewPlanner returns a planner whose witnesses have none of the avoided tokens.
func NewPlanner[S any, K comparable](m Machine[S, K], v *trie.Vocabulary, pool *memo.Pool, avoided []int32) *Planner[S, K] {
	p := &Planner[S, K]{machine: m, vocabulary: v, avoided: avoided}
	p.account = pool.Open(func() {
		p.plans.Clear()
		p.surveys.Clear()
		p.masks.Clear()
	})
	return p
}

// From returns the witness of a state.
func (p *Planner[S, K]) From(s S) (_ *Witness, err error) {
	defer work.Recover(&err)
	budget := work.Budget(work.PerStep)
	return p.plan(s, &budget).Witness, nil
}

// After returns the witness by which Narrow judges a token that s takes.
func (p *Planner[S, K]) After(s S, token int32) (_ *Witness, err error) {
	defer work.Recover(&err)
	budget := work.Budget(work.PerStep)
	if p.machine.IsControl(token) {
		return p.exactlyAfter(s, token, &budget), nil
	}
	loose, text := p.machine.Relax(s), p.vocabulary.Bytes(token)
	for _, b := range text {
		next, ok, unsure := p.machine.Step(loose, Symbol(b), &budget)
		if unsure || !ok {
			return p.exactlyAfter(s, token, &budget), nil
		}
		loose = p.machine.Relax(next)
	}
	found := p.plan(loose, &budget)
	if found.unsure && (!p.machine.Verbatim(s) || !setsApart(text, found.bytes())) {
		return p.exactlyAfter(s, token, &budget), nil
	}
	return found.Witness, nil
}

// setsApart reports whether a token stays in a string, and makes it differ from every string in what is written.
func setsApart(token, written []byte) bool {
	return !bytes.Contains(written, token) && !bytes.ContainsAny(token, `"\`)
}

// exactlyAfter returns the witness after a token, with nothing loosened.
func (p *Planner[S, K]) exactlyAfter(s S, token int32, budget *work.Budget) *Witness {
	symbols := []Symbol{FirstControl + token}
	if !p.machine.IsControl(token) {
		symbols = AppendText(symbols[:0], p.vocabulary.Bytes(token))
	}
	if s, ok, _ := p.takeAll(s, symbols, budget); ok {
		return p.plan(s, budget).Witness
	}
	return unknown
}

// takeAll is Step for one or more symbols.
func (p *Planner[S, K]) takeAll(s S, symbols []Symbol, budget *work.Budget) (_ S, ok, unsure bool) {
	budget.Spend(32 + 8*len(symbols))
	for _, symbol := range symbols {
		var doubt bool
		s, ok, doubt = p.machine.Step(s, symbol, budget)
		unsure = unsure || doubt
		if !ok {
			break
		}
	}
	return s, ok, unsure
}

// plan follows the machine's suggestions to the end, or to a state whose plan is known.
func (p *Planner[S, K]) plan(s S, budget *work.Budget) plan {
	type leg struct {
		from   K
		offset int
		unsure bool
	}
	var legs []leg
	var text []Symbol
	found := plan{Witness: empty}
	for !p.machine.Accepts(s) {
		l := leg{from: p.machine.Key(s), offset: len(text)}
		if known := p.plans.Find(l.from); known != nil {
			found = *known
			break
		}
		var ok bool
		text = p.machine.Suggest(text, s, budget)
		s, ok, l.unsure = p.takeAll(s, text[l.offset:], budget)
		legs = append(legs, l)
		if !ok || len(text) > MaxLength {
			found = plan{unknown, slices.ContainsFunc(legs, func(l leg) bool { return l.unsure })}
			legs, text = legs[:1], nil // the later states may be near enough to the end
			break
		}
	}
	for _, l := range slices.Backward(legs) {
		for _, symbol := range slices.Backward(text[l.offset:]) {
			found.Witness = prepend(symbol, found.Witness, p.vocabulary.Root, p.barred)
		}
		found.unsure = found.unsure || l.unsure
		p.plans.Keep(p.account, l.from, new(found), int(unsafe.Sizeof(l))+(len(text)-l.offset)*int(unsafe.Sizeof(Witness{})))
		text = text[:l.offset]
	}
	return found
}

func (p *Planner[S, K]) barred(token int32, asText bool) bool {
	return asText && p.machine.IsControl(token) || slices.Contains(p.avoided, token)
}

// AppendText appends the symbols of some bytes.
func AppendText[T string | []byte](symbols []Symbol, text T) []Symbol {
	for i := range len(text) {
		symbols = append(symbols, Symbol(text[i]))
	}
	return symbols
}
