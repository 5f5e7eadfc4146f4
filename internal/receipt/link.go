package receipt

import "sync"

// loans has, by link, a copy of the ledger that last measured a position. It is the process's, because a link
// joins sequences of different streams.
var loans sync.Map

func (l *Ledger) lend() {
	l.Close()
	if l.Options.Link != "" {
		l.loan = new(*l)
		loans.Store(l.Options.Link, l.loan)
	}
}

// Close takes back what the ledger has lent to a linked one.
func (l *Ledger) Close() {
	if l.loan != nil {
		loans.CompareAndDelete(l.loan.Options.Link, l.loan)
		l.loan = nil
	}
}

// Linked returns the ledger with the measures of the one that it is linked to, if it has none of its own.
func (l *Ledger) Linked(isStop func(int32) bool) *Ledger {
	found, _ := loans.Load(l.Options.Link)
	loan, ok := found.(*Ledger)
	if !ok || l.loan != nil || loan.grammarID != l.grammarID || loan.lexicon.vocabulary != l.lexicon.vocabulary {
		return l
	}
	joined := *loan
	joined.Options = l.Options
	joined.Failed = l.Failed
	if joined.Failed || joined.Abstains() { // whatever the engine drew after that is no part of the output
		return &joined
	}
	tokens := make([]int32, l.last.length)
	for e := l.last; e.previous != nil; e = e.previous {
		tokens[e.length-1] = e.token
	}
	if joined.Rewrite(0, tokens, nil, isStop) != nil {
		return l
	}
	return &joined
}
