package regular

// leastNoted is the weight below which using an expression again goes uncounted. Most patterns are lighter.
const leastNoted = 4 << 10

// A Tally counts the bytes of the expressions and automata that one caller rests on. They outlive an eviction for as
// long as the caller keeps them, so the store's own count cannot cover them. The zero Tally is empty.
type Tally struct {
	made   int64
	reused map[*Expr]int64 // the weights of what other callers made
	sum    int64           // of those
}

// Tallied returns the same store for one caller, with its meter, and counts in t what the caller makes or uses again.
func (s *Store) Tallied(t *Tally) *Store {
	view := *s
	view.tally = t
	return &view
}

// Bytes returns the count.
func (t *Tally) Bytes() int64 { return t.made + t.sum }

// Add counts what another tally has. What both have used again counts once.
func (t *Tally) Add(other *Tally) {
	t.made += other.made
	for e := range other.reused {
		t.reuse(e)
	}
}

// Weight returns the bytes that it took to read e from a pattern and to prove it, which e keeps alive.
func (e *Expr) Weight() int64 { return int64(e.weight.Load()) }

// OwnBytes returns the size of e, without the expressions that it is made of.
func (e *Expr) OwnBytes() int64 { return exprBytes + int64(8*cap(e.subs)+8*cap(e.ranges)) }

func (t *Tally) madeSoFar() int64 {
	if t == nil {
		return 0
	}
	return t.made
}

// weigh gives e what was made since madeSoFar returned before.
func (t *Tally) weigh(e *Expr, before int64) {
	if bytes := t.madeSoFar() - before; bytes >= leastNoted {
		e.weight.Store(uint32(min(e.Weight()+bytes, 1<<30)))
	}
}

func (t *Tally) reuse(e *Expr) {
	if t == nil || e.Weight() == 0 || t.reused[e] != 0 {
		return
	}
	if t.reused == nil {
		t.reused = map[*Expr]int64{}
	}
	t.reused[e] = e.Weight()
	t.sum += t.reused[e]
}
