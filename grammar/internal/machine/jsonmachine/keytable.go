package jsonmachine

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/work"
)

// A keyTable is every key that any alternative of an open object names. Those keys have one spelling, so
// they are matched as literals, also by the alternatives for which they are free.
//
// A key's rank is its index in the sorted table, and not the one in its own object's Keys.
type keyTable struct {
	id    uint64
	key   string // under which it is interned
	bytes int    // its footprint
	named lexeme // its literals are the keys

	rankings map[*normal.Object]*ranking
	only     *ranking // in place of rankings, for a single object

	latest atomic.Pointer[listedKeys] // see addManyKeys
}

// A ranking maps between the indexes of an object's keys and their ranks in a table.
type ranking struct {
	rankOf []int32 // by index
	keyAt  []int32 // by rank: one more than the index, or 0
}

// indexOf returns the index of the key of a rank, or -1 if the object does not name it.
func (r *ranking) indexOf(rank int32) int { return int(r.keyAt[rank]) - 1 }

func (k *keyTable) ranking(o *normal.Object) *ranking {
	if k.only != nil {
		return k.only
	}
	return k.rankings[o]
}

// tableOf returns the one table for the threads of an object that has just opened.
func (t *stepper) tableOf(threads []thread) *keyTable {
	key := make([]byte, 0, 32)
	count := 0
	for _, th := range threads {
		key = binary.AppendUvarint(key, uint64(th.object.ID))
		count += len(th.object.Keys)
	}
	if known := t.tables.Find(string(key)); known != nil {
		return known
	}
	orders := make([][]int32, len(threads))
	for i, th := range threads {
		orders[i] = th.object.KeysByName(&t.work)
	}
	names := t.namesOf(threads, orders)
	table := &keyTable{
		id:    lastID.Add(1),
		key:   string(key),
		bytes: 200 + 20*count + 4*len(threads)*len(names),
		named: lexeme{literals: names},
	}
	if len(threads) == 1 {
		table.only = newRanking(threads[0].object, orders[0], names)
	} else {
		t.work.Spend(work.Sorting(count)/2 + len(threads)*len(names)/16)
		table.rankings = make(map[*normal.Object]*ranking, len(threads))
		for i, th := range threads {
			table.rankings[th.object] = newRanking(th.object, orders[i], names)
		}
	}
	return t.tables.Keep(t.account, table.key, table, table.bytes)
}

// namesOf returns the keys that the threads name, sorted and without repeats. Each has its KeysByName in orders.
func (t *stepper) namesOf(threads []thread, orders [][]int32) []string {
	if half := len(threads) / 2; half > 0 {
		first, second := t.namesOf(threads[:half], orders[:half]), t.namesOf(threads[half:], orders[half:])
		t.work.Spend(2 * (len(first) + len(second)))
		return slices.Compact(merged(first, second))
	}
	t.work.Spend(3 * len(orders[0]))
	names := make([]string, len(orders[0]))
	for rank, i := range orders[0] {
		names[rank] = threads[0].object.Keys[i].Spelled
	}
	return slices.Compact(names)
}

func newRanking(o *normal.Object, byName []int32, names []string) *ranking {
	both := make([]int32, len(o.Keys)+len(names)) // one allocation for the two
	r := &ranking{rankOf: both[:len(o.Keys)], keyAt: both[len(o.Keys):]}
	rank := 0
	for _, i := range byName {
		if name := o.Keys[i].Spelled; rank == len(names) || names[rank] != name {
			rank, _ = slices.BinarySearch(names, name)
		}
		r.rankOf[i] = int32(rank)
		r.keyAt[rank] = i + 1
		rank++
	}
	return r
}
