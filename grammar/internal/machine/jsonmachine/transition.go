package jsonmachine

import "slices"

// A transition is a change of frame whose result depends on the frame alone, so that the frame can cache it.
type transition uint8

const (
	openArray transition = iota
	openObject
	nextItem
	closeContainer
	transitions // how many there are
)

// follow returns the frame that a transition leads to, or noFrame.
func (t *stepper) follow(f *frame, by transition) *frame {
	next := f.after[by].Load()
	if next != nil {
		return next
	}
	switch by {
	case openArray:
		next = t.openArray(f)
	case openObject:
		next = t.openObject(f)
	case nextItem:
		next = t.nextItem(f)
	default:
		next = t.closeContainer(f)
	}
	if !t.unsure { // whoever found it in the cache would not learn that it is unsure
		f.after[by].Store(next)
	}
	return next
}

// openArray returns a child of f, with a thread for each array that f expects.
func (t *stepper) openArray(f *frame) *frame {
	threads := make([]thread, 0, 2)
	for _, e := range f.pending {
		for _, a := range e.value.Arrays {
			threads = append(threads, thread{array: a, progress: a.Start(), owner: e})
		}
	}
	return t.intern(f, nil, nil, threads)
}

// openObject returns a child of f, with a thread for each object that f expects.
func (t *stepper) openObject(f *frame) *frame {
	threads := make([]thread, 0, 2)
	for _, e := range f.pending {
		for _, o := range e.value.Objects {
			threads = append(threads, thread{object: o, progress: o.Start(), owner: e})
		}
	}
	if len(threads) == 0 {
		return noFrame
	}
	return t.intern(f, t.tableOf(threads), nil, threads)
}

// nextItem returns the frame of an array that waits for one more item.
func (t *stepper) nextItem(f *frame) *frame {
	threads := make([]thread, 0, 2)
	for _, th := range f.threads {
		for _, option := range th.array.Options(th.progress) {
			progress, ok := th.array.Take(th.progress, option, &t.work)
			if !ok {
				continue
			}
			e := t.expect(option.Value, th.array.Unique)
			if e.unique && !t.hasUntakenValue(f, e) {
				continue // the item would be a dead end
			}
			threads = addThread(threads, th.awaiting(progress, e))
		}
	}
	return t.intern(f.parent, nil, f.used, threads)
}

// closeContainer returns the parent frame after the container, with the threads that it satisfies.
func (t *stepper) closeContainer(f *frame) *frame {
	met := make([]*expectation, 0, 4)
	for i := range f.threads {
		if th := &f.threads[i]; th.canClose() {
			met = append(met, th.owner)
		}
	}
	return t.afterValue(f.parent, met, f.parent.used)
}

// afterValue returns f with only the threads whose expectation a value has met, and with a new used set.
func (t *stepper) afterValue(f *frame, met []*expectation, used *usedSet) *frame {
	if len(met) == 0 {
		return noFrame
	}
	if len(f.pending) == 1 && used == f.used {
		// All threads survive. Their progress already counts the value, and nothing looks at pending after it.
		return f
	}
	t.work.Spend(len(f.threads) * (1 + len(met)/32))
	threads := make([]thread, 0, 2)
	for _, th := range f.threads {
		if slices.Contains(met, th.pending) {
			th.pending = nil
			threads = addThread(threads, th)
		}
	}
	return t.intern(f.parent, f.table, used, threads)
}
