package jsonmachine

import (
	"encoding/binary"
	"slices"
	"strings"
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
	t.work.Spend(3 * work.Sorting(count))
	names := make([]string, 0, count)
	for _, th := range threads {
		for i := range th.object.Keys {
			names = append(names, th.object.Keys[i].Spelled)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	table := &keyTable{
		id:    lastID.Add(1),
		key:   string(key),
		bytes: 200 + 20*count + 4*len(threads)*len(names),
		named: lexeme{literals: names},
	}
	if len(threads) == 1 {
		table.only = newRanking(threads[0].object, names)
	} else {
		t.work.Spend(len(threads) * len(names) / 16)
		table.rankings = make(map[*normal.Object]*ranking, len(threads))
		for _, th := range threads {
			table.rankings[th.object] = newRanking(th.object, names)
		}
	}
	return t.tables.Keep(t.account, table.key, table, table.bytes)
}

func newRanking(o *normal.Object, names []string) *ranking {
	both := make([]int32, len(o.Keys)+len(names)) // one allocation for the two
	r := &ranking{rankOf: both[:len(o.Keys)], keyAt: both[len(o.Keys):]}
	for i := range o.Keys {
		rank, _ := slices.BinarySearchFunc(names, o.Keys[i].Spelled, strings.Compare)
		r.rankOf[i] = int32(rank)
		r.keyAt[rank] = int32(i + 1)
	}
	return r
}
