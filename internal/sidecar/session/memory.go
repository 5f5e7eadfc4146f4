package session

import (
	"logitgate/internal/observe/panics"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/transport/memory"
	"logitgate/sampler/batch"
)

// A sequenceClaim is a claim whose errors name the limit.
type sequenceClaim struct{ *memory.Claim }

func (c sequenceClaim) GrowNow(bytes int64) error {
	if err := c.Claim.GrowNow(bytes); err != nil {
		return limits.Memory.Exceeded("%v", err)
	}
	return nil
}

func (s *Session) openClaim(evicted func(cause error)) batch.Claim {
	return sequenceClaim{s.pool.config.Memory.Ledger.Open(limits.ForSequences, func(cause error) {
		evicted(limits.Memory.Exceeded("the sequence was dropped: %v", cause))
		go s.dropEvicted() // the stream may be idle, and another request is waiting for the memory
	})}
}

func (s *Session) openSpareClaim(evicted func(cause error)) batch.Claim {
	return vocabularies.OpenSpareClaim(s.pool.config.Memory, func(cause error) {
		evicted(cause)
		go s.dropEvicted()
	})
}

func (s *Session) dropEvicted() {
	defer func() {
		if cause := recover(); cause != nil {
			panics.Log("a row panicked", cause)
		}
	}()
	s.batchMu.Lock()
	defer s.batchMu.Unlock()
	s.batch.DropEvicted()
}

// DropRequest lets go of the last request, which the memory that steps reuse would keep alive. It ends the validity of
// the last response.
func (s *Session) DropRequest() {
	s.batchMu.Lock()
	defer s.batchMu.Unlock()
	if s.served == nil {
		return
	}
	clear(s.request.Rows)
	s.request = batch.Request{Rows: s.request.Rows[:0]}
	_, _ = s.batch.Masks(&s.request) // a step with no rows cannot fail
}
