package batch

import "fmt"

// A budget is the feature of a sequence whose output must end within some number of tokens. The matcher does the
// counting, and is saved with the history, so a rollback needs no work here.
type budget struct {
	noHooks
	maxTokens int
	reported  bool // Batch.OnForceClosed has been told of the sequence, or of its parent before the fork
}

func (b *Batch) startBudget(q *sequence, start *Start) error {
	if start.MaxTokens == 0 {
		return nil
	}
	if start.Origin != FromGrammar {
		return fmt.Errorf("%w: only a start from a grammar takes a token budget", ErrInvalid)
	}
	q.unplanned = start.MaxTokens
	q.effort.perToken = budgetTokenWork
	q.features = append(q.features, &budget{maxTokens: start.MaxTokens})
	return nil
}

func (f *budget) fork(bool) feature { return new(*f) }

// reportForceClosed tells the batch's owner, once for a sequence, that its budget has taken a token from a mask.
func (b *Batch) reportForceClosed(q *sequence) {
	if f := featureOf[*budget](q); !f.reported && b.OnForceClosed != nil {
		f.reported = true
		b.OnForceClosed()
	}
}

// maxTokens returns the budget with which the sequence began, or 0 if it has none.
func (q *sequence) maxTokens() int {
	if f := featureOf[*budget](q); f != nil {
		return f.maxTokens
	}
	return 0
}

// neededTokens is Outcome.NeededTokens.
func (q *sequence) neededTokens() int {
	if len(q.features) == 0 || q.history.state.stopped {
		return 0
	}
	return q.metered(&q.history.state).Needed()
}
