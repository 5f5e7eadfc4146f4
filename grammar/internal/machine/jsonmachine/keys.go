package jsonmachine

import (
	"slices"
	"strings"
	"sync/atomic"

	"logitgate/grammar/internal/lowered/normal"
)

// A keyTable is every key that any alternative of an open object names. Those keys have one spelling, so
// they are matched as literals, also by the alternatives for which they are free.
type keyTable struct {
	id    uint64
	key   string // in the machine's table
	bytes int
	named lexeme // its literals are the keys, sorted
	ranks map[*normal.Object]*ranking
	only  *ranking // in place of ranks, for a single object

	latest atomic.Pointer[keysAt] // of a single object with many keys
}

// manyKeys is where listing the next keys costs more than changing an earlier list.
const manyKeys = 64

// keysAt is the named keys that may come next at some progress.
type keysAt struct {
	progress normal.Progress
	named    []uint64
}

// A ranking maps between an object's keys and their places in a table.
type ranking struct {
	rankOf []int32
	keyAt  []int32 // one more than the key's index, or 0 where the object does not name it
}

func (k *keyTable) ranking(o *normal.Object) *ranking {
	if k.only != nil {
		return k.only
	}
	return k.ranks[o]
}

func (t *stepper) tableOf(threads []thread) *keyTable {
	id := make([]byte, 0, 32)
	size := 0
	for _, th := range threads {
		id = appendNumber(id, uint64(th.object.ID))
		size += len(th.object.Keys)
	}
	if known := t.tables.Find(string(id)); known != nil {
		return known
	}
	t.work.Spend(4 * size)
	names := make([]string, 0, size)
	for _, th := range threads {
		for i := range th.object.Keys {
			names = append(names, th.object.Keys[i].Spelled)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	table := &keyTable{id: lastFrame.Add(1), key: string(id), bytes: 200 + 20*size + 4*len(threads)*len(names), named: lexeme{literals: names}}
	if len(threads) == 1 {
		table.only = rank(threads[0].object, names)
	} else {
		t.work.Spend(len(threads) * len(names) / 16)
		table.ranks = make(map[*normal.Object]*ranking, len(threads))
		for _, th := range threads {
			table.ranks[th.object] = rank(th.object, names)
		}
	}
	return t.tables.Keep(t.account, table.key, table, table.bytes)
}

func rank(o *normal.Object, names []string) *ranking {
	both := make([]int32, len(o.Keys)+len(names))
	r := &ranking{rankOf: both[:len(o.Keys)], keyAt: both[len(o.Keys):]}
	for i := range o.Keys {
		rank, _ := slices.BinarySearchFunc(names, o.Keys[i].Spelled, strings.Compare)
		r.rankOf[i] = int32(rank)
		r.keyAt[rank] = int32(i + 1)
	}
	return r
}

// nextKeys is the keys that may come next in a frame.
type nextKeys struct {
	named []uint64 // a bit for each key of the table
	free  []*lexeme
	any   bool
}

func (k *nextKeys) has(rank int32) bool { return k.named[rank/64]>>(rank%64)&1 != 0 }

func (k *nextKeys) add(rank int32) {
	k.named[rank/64] |= 1 << (rank % 64)
	k.any = true
}

// anyIn reports whether a key from lo up to hi may come.
func (k *nextKeys) anyIn(lo, hi int32) bool {
	for ; lo < hi; lo = lo&^63 + 64 {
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

func (t *stepper) nextKeys(f *frame) *nextKeys {
	if known := f.keys.Load(); known != nil {
		return known
	}
	names := f.table.named.literals
	keys := &nextKeys{named: make([]uint64, (len(names)+63)/64)}
	for _, th := range f.threads {
		t.work.Spend(1 + len(names)/16)
		ranks := f.table.ranking(th.object)
		if len(names) > manyKeys && len(f.threads) == 1 && f.table.only != nil {
			t.listManyKeys(keys, f.table, th)
		} else {
			th.object.NextKeys(th.progress, &t.work, func(key int) { keys.add(ranks.rankOf[key]) })
		}
		for i, region := range th.object.Regions {
			if !t.regionIsOpen(th, i) {
				continue
			}
			keys.any = true
			if !slices.ContainsFunc(keys.free, func(l *lexeme) bool { return l.keys == region.Keys }) {
				keys.free = append(keys.free, t.freeKey(region.Keys))
			}
			if len(th.object.Keys) == len(names) {
				continue
			}
			for rank, name := range names {
				if ranks.keyAt[rank] == 0 && !keys.has(int32(rank)) && !f.used.has(name) && region.Keys.Holds(t.Leaves.Exprs, unspell(name)) {
					keys.add(int32(rank))
				}
			}
		}
	}
	f.keys.Store(keys)
	return keys
}

// listManyKeys starts from the latest long list where it can. Listing all after each key would be quadratic.
func (t *stepper) listManyKeys(keys *nextKeys, table *keyTable, th thread) {
	rankOf := table.only.rankOf
	if latest := table.latest.Load(); latest != nil {
		if changed, ok := th.object.KeysBetween(latest.progress, th.progress, manyKeys); ok {
			copy(keys.named, latest.named)
			for _, key := range changed {
				keys.named[rankOf[key]/64] ^= 1 << (rankOf[key] % 64)
			}
			keys.any = keys.anyIn(0, int32(len(rankOf)))
			table.latest.Store(&keysAt{th.progress, keys.named})
			return
		}
	}
	count := 0
	th.object.NextKeys(th.progress, &t.work, func(key int) { keys.add(rankOf[key]); count++ })
	if count > manyKeys {
		table.latest.Store(&keysAt{th.progress, keys.named})
	}
}

func (t *stepper) regionIsOpen(th thread, region int) bool {
	for _, option := range th.object.Regions[region].Options {
		if _, ok := th.object.TakeFree(th.progress, region, option, &t.work); ok {
			return true
		}
	}
	return false
}

type keyEdge struct {
	from *frame
	rank int32
}

// afterNamedKey returns the frame that waits for the value of a key of the table.
func (t *stepper) afterNamedKey(f *frame, rank int32) *frame {
	if known := t.afterKey.Find(keyEdge{f, rank}); known != nil {
		return known
	}
	name, used := f.table.named.literals[rank], f.used
	threads := make([]thread, 0, 2)
	for _, th := range f.threads {
		if key := int(f.table.ranking(th.object).keyAt[rank]) - 1; key >= 0 {
			for _, option := range th.object.Keys[key].Options {
				if progress, ok := th.object.TakeKey(th.progress, key, option, &t.work); ok {
					threads = add(threads, th.awaiting(progress, t.choiceOf(option.Value, false)))
				}
			}
		} else if len(th.object.Regions) > 0 && !f.used.has(name) {
			threads = t.takeFree(threads, th, func(keys normal.Text) bool { return keys.Holds(t.Leaves.Exprs, unspell(name)) })
			if last := len(threads) - 1; last >= 0 && threads[last].object == th.object && used == f.used {
				used = used.with(name)
			}
		}
	}
	return t.afterKey.Keep(t.account, keyEdge{f, rank}, t.intern(f.parent, f.table, used, threads), 0)
}

// afterFreeKey returns the frame that waits for the value of a key that the lexemes have read.
func (t *stepper) afterFreeKey(f *frame, readers []*lexeme, used *usedSet) *frame {
	threads := make([]thread, 0, 2)
	for _, th := range f.threads {
		threads = t.takeFree(threads, th, func(keys normal.Text) bool {
			return slices.ContainsFunc(readers, func(l *lexeme) bool { return l.keys == keys })
		})
	}
	return t.intern(f.parent, f.table, used, threads)
}

// takeFree appends what th becomes with a key of the region that holds it.
func (t *stepper) takeFree(threads []thread, th thread, holds func(normal.Text) bool) []thread {
	for i, region := range th.object.Regions {
		if !holds(region.Keys) {
			continue
		}
		for _, option := range region.Options {
			if progress, ok := th.object.TakeFree(th.progress, i, option, &t.work); ok {
				threads = add(threads, th.awaiting(progress, t.choiceOf(option.Value, false)))
			}
		}
	}
	return threads
}

func (t thread) awaiting(progress normal.Progress, value *choice) thread {
	t.progress = progress
	t.pending = value
	return t
}
