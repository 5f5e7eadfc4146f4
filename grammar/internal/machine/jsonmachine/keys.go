package jsonmachine

import (
	"slices"

	"logitgate/grammar/internal/lowered/normal"
)

// An object's alternative has named keys, and regions: disjoint sets of free keys that take the same values. A key
// of the frame's table that one alternative names can be a free key to another.

// A keySet is the keys that may come next in a frame.
type keySet struct {
	named []uint64 // a bit for each rank of the table
	free  []*lexeme
	any   bool // the set is not empty
}

func (k *keySet) has(rank int32) bool { return k.named[rank/64]>>(rank%64)&1 != 0 }

func (k *keySet) add(rank int32) {
	k.named[rank/64] |= 1 << (rank % 64)
	k.any = true
}

// anyIn reports whether the set has a rank from lo up to hi.
func (k *keySet) anyIn(lo, hi int32) bool {
	for ; lo < hi; lo = lo&^63 + 64 { // on to the start of the next word
		word := k.named[lo/64] >> (lo % 64)
		if hi-lo < 64 {
			word &= 1<<(hi-lo) - 1
		}
		if word != 0 {
			return true
		}
	}
	return false
}

// nextKeys returns the keys after which some thread of an object can still finish.
func (t *stepper) nextKeys(f *frame) *keySet {
	if known := f.keys.Load(); known != nil {
		return known
	}
	count := len(f.table.named.literals)
	keys := &keySet{named: make([]uint64, (count+63)/64)}
	for _, th := range f.threads {
		t.work.Spend(1 + count/16)
		if count > manyKeys && len(f.threads) == 1 && f.table.only != nil {
			t.addManyKeys(keys, f.table, th)
		} else {
			ranks := f.table.ranking(th.object)
			th.object.NextKeys(th.progress, &t.work, func(key int) { keys.add(ranks.rankOf[key]) })
		}
		for i, region := range th.object.Regions {
			if t.regionIsOpen(th, i) {
				t.addFreeKeys(keys, f, th.object, region.Keys)
			}
		}
	}
	f.keys.Store(keys)
	return keys
}

// regionIsOpen reports whether the thread can still finish after a key of the region.
func (t *stepper) regionIsOpen(th thread, region int) bool {
	for _, option := range th.object.Regions[region].Options {
		if _, ok := th.object.TakeFree(th.progress, region, option, &t.work); ok {
			return true
		}
	}
	return false
}

// addFreeKeys adds the keys of an open region of o.
func (t *stepper) addFreeKeys(keys *keySet, f *frame, o *normal.Object, region normal.Text) {
	keys.any = true
	t.work.Spend(2 + len(keys.free)/4)
	if !slices.ContainsFunc(keys.free, func(l *lexeme) bool { return l.keys == region }) {
		keys.free = append(keys.free, t.freeKey(region))
	}
	names := f.table.named.literals
	if len(o.Keys) == len(names) {
		return
	}
	// The keys that only other alternatives name are free ones to o, but they are read as literals.
	t.work.Spend(len(names) / 4)
	ranks := f.table.ranking(o)
	for rank := range int32(len(names)) {
		if ranks.indexOf(rank) >= 0 || keys.has(rank) || f.used.has(names[rank]) {
			continue
		}
		if t.holds(region, names[rank]) {
			keys.add(rank)
		}
	}
}

// holds reports whether a key, with its quotes, is among those of a region.
func (t *stepper) holds(region normal.Text, key string) bool {
	holds, steps := region.HoldsWithin(t.Leaves.Exprs, unquote(key), t.work.Steps())
	t.work.SpendSteps(steps)
	t.work.Spend(4 + len(key)/8)
	return holds
}

// manyKeys is where listing the next keys costs more than changing an earlier list.
const manyKeys = 64

// listedKeys is the named keys that may come next at some progress.
type listedKeys struct {
	progress normal.Progress
	named    []uint64
}

// addManyKeys adds the named keys of a large object that has one thread. It starts from the table's latest long
// list where it can, since listing all after each key would be quadratic.
func (t *stepper) addManyKeys(keys *keySet, table *keyTable, th thread) {
	rankOf := table.only.rankOf
	if latest := table.latest.Load(); latest != nil {
		if changed, ok := th.object.KeysBetween(latest.progress, th.progress, manyKeys); ok {
			copy(keys.named, latest.named)
			for _, key := range changed {
				keys.named[rankOf[key]/64] ^= 1 << (rankOf[key] % 64)
			}
			keys.any = keys.anyIn(0, int32(len(rankOf)))
			table.latest.Store(&listedKeys{th.progress, keys.named})
			return
		}
	}
	count := 0
	th.object.NextKeys(th.progress, &t.work, func(key int) {
		keys.add(rankOf[key])
		count++
	})
	if count > manyKeys {
		table.latest.Store(&listedKeys{th.progress, keys.named})
	}
}

// A keyEdge is a frame, and a key of its table.
type keyEdge struct {
	from *frame
	rank int32
}

// afterNamedKey returns the frame that waits for the value of a key of the table.
func (t *stepper) afterNamedKey(f *frame, rank int32) *frame {
	if known := t.keyEdges.Find(keyEdge{f, rank}); known != nil {
		return known
	}
	name, used := f.table.named.literals[rank], f.used
	threads := make([]thread, 0, 2)
	if len(f.threads) > cap(threads) {
		room := slices.Grow(t.spare, len(f.threads))
		t.spare = nil
		defer func() { t.spare = room }()
		threads = room
	}
	for _, th := range f.threads {
		if key := f.table.ranking(th.object).indexOf(rank); key >= 0 {
			for _, option := range th.object.Keys[key].Options {
				if progress, ok := th.object.TakeKey(th.progress, key, option, &t.work); ok {
					threads = addThread(threads, th.awaiting(progress, t.expectIn(f, option.Value, false)))
				}
			}
			continue
		}
		// To this thread the key is a free one.
		if len(th.object.Regions) == 0 || f.used.has(name) {
			continue
		}
		threads = t.takeFreeKey(threads, f, th, func(keys normal.Text) bool { return t.holds(keys, name) })
		// Its progress does not say which free key it took, so the used set must keep that from coming again.
		survived := len(threads) > 0 && threads[len(threads)-1].object == th.object
		if survived && used == f.used {
			used = used.with(name)
		}
	}
	next := t.ifCanDiffer(t.intern(f.parent, f.table, used, t.draftAfterKey(f.draft, name), threads))
	if t.unsure && f.draft != nil { // as in follow
		return next
	}
	return t.keyEdges.Keep(t.account, keyEdge{f, rank}, next, 0)
}

// afterFreeKey returns the frame that waits for the value of a key that the lexemes have read.
func (t *stepper) afterFreeKey(f *frame, lexemes []*lexeme, used *usedSet, key string) *frame {
	threads := make([]thread, 0, 2)
	for _, th := range f.threads {
		threads = t.takeFreeKey(threads, f, th, func(keys normal.Text) bool {
			t.work.Spend(1 + len(lexemes)/4)
			return slices.ContainsFunc(lexemes, func(l *lexeme) bool { return l.keys == keys })
		})
	}
	return t.ifCanDiffer(t.intern(f.parent, f.table, used, t.draftAfterKey(f.draft, key), threads))
}

// takeFreeKey appends what th becomes with a free key. holdsKey tells whether the key is among those of a region.
func (t *stepper) takeFreeKey(threads []thread, f *frame, th thread, holdsKey func(normal.Text) bool) []thread {
	t.work.Spend(24)
	for i, region := range th.object.Regions {
		if !holdsKey(region.Keys) {
			continue
		}
		for _, option := range region.Options {
			if progress, ok := th.object.TakeFree(th.progress, i, option, &t.work); ok {
				threads = addThread(threads, th.awaiting(progress, t.expectIn(f, option.Value, false)))
			}
		}
	}
	return threads
}
