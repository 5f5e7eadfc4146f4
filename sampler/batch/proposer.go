package batch

import (
	"sync"

	"logitgate/sampler/internal/propose"
	"logitgate/vocab"
)

// A Proposer guesses how sequences go on, and learns from them the key order and the spacing of each grammar. It
// carries no value from one sequence to another. It is safe for concurrent use.
type Proposer struct {
	// OpenClaim, if set, opens the claim for what it learns, which has a fixed size. If that is refused or evicted, it
	// proposes without.
	OpenClaim func(evicted func(cause error)) Claim

	shared *propose.Proposer
	mu     sync.Mutex // held to give the habits memory, or to take it back
	claim  Claim      // for that memory
}

// NewProposer returns a proposer that has learned nothing. It takes no memory until it is used.
func NewProposer(v *vocab.Vocabulary) *Proposer { return &Proposer{shared: propose.New(v)} }

// makeRoom gives the proposer the memory to learn, if it has none and some can be had.
func (p *Proposer) makeRoom() {
	if p.shared.HasRoom() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shared.HasRoom() {
		return
	}
	if p.OpenClaim != nil {
		var claim Claim
		claim = p.OpenClaim(func(error) { go p.giveBack(claim) })
		if claim.GrowNow(propose.HabitBytes) != nil {
			claim.Close()
			return
		}
		p.claim = claim
	}
	p.shared.MakeRoom()
}

// Close gives back the proposer's claim, once no batch uses it.
func (p *Proposer) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claim != nil {
		p.claim.Close()
	}
}

func (p *Proposer) giveBack(claim Claim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shared.Forget()
	claim.Close()
}
