package vocabularies

import (
	"log/slog"
	"slices"

	"logitgate/internal/sidecar/limits"
)

// Only the call of Add that has the turn evicts.

// isUnused is called with the registry's mutex held.
func isUnused(v *Served) bool { return v.users == 0 }

// inUse returns how many vocabularies cannot be evicted now.
func (r *Registry) inUse() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(r.served), isUnused))
}

// makeRoom takes out the vocabularies that have been unused longest, until the new one fits. If it never would, they stay.
func (r *Registry) makeRoom(added *Served) (evicted []*Served, exceeded *limits.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := slices.Clone(r.served)
	for {
		exceeded = r.check(append(kept, added))
		if exceeded == nil {
			break
		}
		unused := slices.IndexFunc(kept, isUnused)
		if unused < 0 {
			return nil, exceeded
		}
		evicted = append(evicted, kept[unused])
		kept = slices.Delete(kept, unused, unused+1)
	}
	r.served = kept
	for _, v := range evicted {
		addCounters(&r.evicted, v.Grammars.Stats())
	}
	return evicted, nil
}

// evictLongestUnused reports whether there was one to evict.
func (r *Registry) evictLongestUnused() bool {
	r.mu.Lock()
	unused := slices.IndexFunc(r.served, isUnused)
	if unused < 0 {
		r.mu.Unlock()
		return false
	}
	v := r.served[unused]
	r.served = slices.Delete(r.served, unused, unused+1)
	addCounters(&r.evicted, v.Grammars.Stats())
	r.mu.Unlock()
	closeEvicted(v)
	r.budgets.divide(r.all())
	return true
}

func closeEvicted(evicted ...*Served) {
	for _, v := range evicted {
		v.close()
		slog.Info("evicted a vocabulary that nobody uses", "vocabulary", v.Name)
	}
}
