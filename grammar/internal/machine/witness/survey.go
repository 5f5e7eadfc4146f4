package witness

import (
	"slices"

	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// A survey gives the cost of each token in a loosened state: the tokens of the witness after it. What it
// says of a token that the grammar does not allow there means nothing. It is immutable.
type survey struct {
	spans    []span
	costs    []int32 // those of the spans, ascending
	doubtful []int32 // the tokens whose cost depends on what was loosened
}

// A span is the tokens from an offset in the trie's order up to the next span.
type span struct{ offset, cost int32 }

// A surveyor walks the vocabulary's trie with an automaton of loosened states, which it builds on the way.
type surveyor[S any, K comparable] struct {
	*Planner[S, K]
	survey
	work     work.Budget
	verbatim bool
	reached  int // the tokens before this offset are surveyed

	places  []place[S]
	numbers map[K]number
}

// A number names a place. One step's work cannot pay for more places than it can count.
type number uint16

const (
	unexplored number = iota
	dead
	doubted
	start

	placeWork = 1 + work.PerStep>>16
	// minVisits is when a place is worth asking for its loops, which takes a step for every byte.
	minVisits = 24
)

type place[S any] struct {
	state   S
	edges   [256]number
	plan    plan
	written []byte // by an unsure plan

	visits        int
	loops, leaves trie.Kinds // what is known to end here or nowhere, and what is known not to
	returnsTo     number     // within a character: where all its endings are known to lead
}

// surveyOf returns the survey of a state. If the work runs out, the tokens that are left cost Never.
func (p *Planner[S, K]) surveyOf(s S) *survey {
	loose := p.machine.Relax(s)
	key := p.machine.Key(loose)
	if known := p.surveys.Find(key); known != nil {
		return known
	}
	w, _ := p.surveyors.Get().(*surveyor[S, K])
	if w == nil {
		w = &surveyor[S, K]{Planner: p, numbers: map[K]number{}}
	}
	defer p.surveyors.Put(w)
	err := w.run(loose)
	if err != nil {
		w.note(w.reached, Never)
	}
	slices.Sort(w.costs)
	result := &survey{slices.Clone(w.spans), slices.Clone(w.costs), slices.Clone(w.doubtful)}
	if err != nil {
		return result // another try gets further, on what this one has planned
	}
	return p.surveys.Keep(p.account, key, result, 256+8*len(result.spans)+4*len(result.costs)+4*len(result.doubtful))
}

func (w *surveyor[S, K]) run(s S) (err error) {
	defer work.Recover(&err)
	w.survey = survey{w.spans[:0], w.costs[:0], append(w.doubtful[:0], w.machine.Controls(s)...)}
	w.work, w.verbatim, w.reached = work.PerStep, w.machine.Verbatim(s), 0
	w.places = slices.Grow(w.places[:0], 64)[:start]
	clear(w.numbers)
	w.walk(w.number(s), w.vocabulary.Root)
	return nil
}

func (w *surveyor[S, K]) number(s S) number {
	key := w.machine.Key(s)
	n, known := w.numbers[key]
	if !known {
		w.work.Spend(placeWork + 1)
		n = number(len(w.places))
		w.places = append(w.places, place[S]{state: s})
		w.numbers[key] = n
	}
	return n
}

func (w *surveyor[S, K]) step(from number, b byte) number {
	if to := w.places[from].edges[b]; to != unexplored {
		return to
	}
	return w.explore(from, b)
}

func (w *surveyor[S, K]) explore(from number, b byte) number {
	w.work.Spend(8)
	to := dead
	if next, ok, unsure := w.machine.Step(w.places[from].state, Symbol(b), &w.work); unsure {
		to = doubted
	} else if ok {
		to = w.number(w.machine.Relax(next))
	}
	w.places[from].edges[b] = to
	return to
}

// walk surveys the tokens below a node, at which the automaton is in a place.
func (w *surveyor[S, K]) walk(at number, node trie.Node) {
	w.places[at].visits++
	if w.places[at].visits > minVisits {
		if kinds, _ := node.Reach(); w.loopsOver(at, kinds) {
			w.arrive(at, node.Offset()+len(node.Own()), node.Below())
			return
		}
	}
	labels := node.Labels()
	w.work.Spend(len(labels))
	for i, label := range labels {
		next := w.step(at, label)
		if next == dead {
			continue
		}
		child := node.ChildAt(i)
		if next == doubted {
			w.doubtful = append(w.doubtful, child.All()...)
			continue
		}
		if own := child.Own(); len(own) > 0 {
			w.arrive(next, child.Offset(), own)
		}
		if len(child.Labels()) > 0 {
			w.walk(next, child)
		}
	}
}

// arrive notes the tokens at an offset, which all end in one place.
func (w *surveyor[S, K]) arrive(at number, offset int, tokens []int32) {
	p := &w.places[at]
	if p.plan.Witness == nil {
		p.plan = w.plan(p.state, &w.work)
		if p.plan.unsure {
			p.written = p.plan.bytes()
		}
	}
	for i := 0; p.plan.unsure && i < len(tokens); i++ {
		w.work.Spend(1 + len(p.written)/256)
		if !w.verbatim || !setsApart(w.vocabulary.Bytes(tokens[i]), p.written) {
			w.doubtful = append(w.doubtful, tokens[i])
		}
	}
	w.note(offset, p.plan.Tokens)
	w.reached = offset + len(tokens)
}

func (w *surveyor[S, K]) note(offset int, cost int32) {
	if last := len(w.spans) - 1; last >= 0 && w.spans[last].cost == cost {
		return
	}
	w.spans = append(w.spans, span{int32(offset), cost})
	if !slices.Contains(w.costs, cost) {
		w.costs = append(w.costs, cost)
	}
}

// loopsOver reports whether every text of these kinds leads from a place back to it, or nowhere. It tries the
// later bytes of characters too, since the place may be within one.
func (w *surveyor[S, K]) loopsOver(at number, kinds trie.Kinds) bool {
	if kinds&w.places[at].leaves != 0 {
		return false
	}
	for open := kinds &^ w.places[at].loops; open != 0; open &= open - 1 {
		kind := open & -open
		starts := kind.Bytes()
		if len(starts) == 0 || slices.ContainsFunc(starts, func(b byte) bool { return !w.returns(w.step(at, b), at, continuations(b)) }) {
			w.places[at].leaves |= kind
			return false
		}
		w.places[at].loops |= kind
	}
	return true
}

// returns reports whether the last bytes of a character lead from a place to home, or nowhere.
func (w *surveyor[S, K]) returns(at, home number, bytes int) bool {
	if at == dead || at == doubted || bytes == 0 {
		return at == dead || at == home
	}
	for b := byte(0x80); b < 0xC0 && w.places[at].returnsTo != home; b++ {
		if !w.returns(w.step(at, b), home, bytes-1) {
			return false
		}
	}
	w.places[at].returnsTo = home
	return true
}

// continuations returns how many bytes follow the first of a character.
func continuations(first byte) int {
	switch {
	case first < 0xC0:
		return 0
	case first < 0xE0:
		return 1
	case first < 0xF0:
		return 2
	}
	return 3
}
