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
		next = t.openArray(f, f.pending)
	case openObject:
		next = t.openObject(f, f.pending)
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

// openArray returns a child of f, with a thread for each array that meets one of the expectations.
func (t *stepper) openArray(f *frame, pending []*expectation) *frame {
	threads := make([]thread, 0, 2)
	for _, e := range pending {
		for _, a := range e.value.Arrays {
			threads = append(threads, thread{array: a, progress: a.Start(), owner: e})
		}
	}
	if len(threads) == 0 {
		return noFrame
	}
	return t.ifCanDiffer(t.intern(f, nil, nil, t.draftInside(f, "["), threads))
}

// openObject returns a child of f, with a thread for each object that meets one of the expectations.
func (t *stepper) openObject(f *frame, pending []*expectation) *frame {
	threads := make([]thread, 0, 2)
	for _, e := range pending {
		for _, o := range e.value.Objects {
			threads = append(threads, thread{object: o, progress: o.Start(), owner: e})
		}
	}
	if len(threads) == 0 {
		return noFrame
	}
	return t.ifCanDiffer(t.intern(f, t.tableOf(threads), nil, t.draftInside(f, "{"), threads))
}

// nextItem returns the frame of an array that waits for one more item.
func (t *stepper) nextItem(f *frame) *frame {
	threads := make([]thread, 0, 2)
	for _, th := range f.threads {
		for _, option := range th.array.Options(th.progress) {
			if progress, ok := th.array.Take(th.progress, option, &t.work); ok {
				threads = addThread(threads, th.awaiting(progress, t.expectIn(f, option.Value, th.array.Unique)))
			}
		}
	}
	next := t.intern(f.parent, nil, f.used, t.draftBeforeItem(f.draft), threads)
	for _, e := range next.pending {
		if e.unique && !t.hasUntakenValue(next, e) { // the item would be a dead end
			threads = slices.DeleteFunc(threads, func(th thread) bool { return th.pending == e })
		}
	}
	if len(threads) < len(next.threads) {
		next = t.intern(f.parent, nil, f.used, next.draft, threads)
	}
	return t.ifCanDiffer(next)
}

// closeContainer returns the parent frame after the container, with the threads that it satisfies.
func (t *stepper) closeContainer(f *frame) *frame {
	met := make([]*expectation, 0, 4)
	for i := range f.threads {
		if th := &f.threads[i]; th.canClose() {
			met = append(met, th.owner)
		}
	}
	if f.draft.isCompared() && len(met) > 0 {
		return t.closeCompared(f, met)
	}
	return t.afterValue(f.parent, met, f.parent.used, f.parent.draft)
}

// afterValue returns f with only the threads whose expectation a value has met, and with a new used set and draft.
func (t *stepper) afterValue(f *frame, met []*expectation, used *usedSet, d *draft) *frame {
	if len(met) == 0 {
		return noFrame
	}
	if len(f.pending) == 1 && used == f.used && d == f.draft {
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
	return t.ifCanDiffer(t.intern(f.parent, f.table, used, d, threads))
}
