package jsonmachine

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"unsafe"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/trie"
)

// A frame is an open array or object, or the root. It is immutable but for its caches, and it changes into
// another only at a bracket, a key, a comma in an array, or a value that rules out some of its threads.
type frame struct {
	id      uint64
	parent  *frame
	depth   int // 0 for the root, which holds the whole value
	threads []thread
	pending []*choice    // those of the threads, without repeats
	starts  trie.ByteSet // of the pending values
	table   *keyTable    // nil unless this is an object
	used    *usedSet     // free keys, or the items of a unique array

	after [moves]atomic.Pointer[frame]
	keys  atomic.Pointer[nextKeys]

	key string // in the machine's table; empty for the root
}

// A thread is one alternative of a container that is still alive. Its progress already counts the pending value.
type thread struct {
	array    *normal.Array
	object   *normal.Object
	progress normal.Progress
	owner    *choice // the value of the parent frame that this is an alternative of
	pending  *choice
}

// noFrame is cached where a byte leads nowhere.
var noFrame = &frame{}

var lastFrame atomic.Uint64

func (f *frame) forget() {
	for i := range f.after {
		f.after[i].Store(nil)
	}
	f.keys.Store(nil)
}

func (f *frame) isArray() bool { return f.table == nil && f.parent != nil }

func (m *Machine) newFrame(parent *frame, table *keyTable, used *usedSet, threads []thread) *frame {
	f := &frame{id: lastFrame.Add(1), parent: parent, table: table, used: used, threads: slices.Clone(threads)}
	if parent != nil {
		f.depth = parent.depth + 1
	}
	for _, t := range threads {
		if t.pending != nil && !slices.Contains(f.pending, t.pending) {
			f.pending = append(f.pending, t.pending)
			f.starts.AddAll(&t.pending.starts)
		}
	}
	return f
}

// intern returns the one frame with this content, or noFrame if no thread is left.
func (t *stepper) intern(parent *frame, table *keyTable, used *usedSet, threads []thread) *frame {
	if len(threads) == 0 {
		return noFrame
	}
	t.work.Spend(4 * len(threads))
	key := used.appendKey(appendNumber(make([]byte, 0, 128), parent.id))
	if table != nil {
		key = appendNumber(key, table.id)
	} else {
		key = append(key, 0)
	}
	for i := range threads {
		th := &threads[i]
		if th.array != nil {
			key = appendNumber(key, uint64(th.array.ID))
		} else {
			key = appendNumber(key, uint64(th.object.ID))
		}
		key = th.pending.appendKey(th.owner.appendKey(th.progress.AppendKey(key)))
	}
	f := t.frames.Find(unsafe.String(&key[0], len(key)))
	if f != nil {
		return f
	}
	f = t.newFrame(parent, table, used, threads)
	f.key = string(key)
	return t.frames.Keep(t.account, f.key, f, f.footprint())
}

func (f *frame) footprint() int {
	return int(unsafe.Sizeof(*f)) + len(f.threads)*int(unsafe.Sizeof(thread{})) + 2*len(f.key) + f.used.footprint()
}

func appendNumber(key []byte, n uint64) []byte { return binary.AppendUvarint(key, n) }

// add appends a thread, and keeps only those of its alternative that no other covers. Otherwise each
// value that meets a need would double them.
func add(threads []thread, t thread) []thread {
	for i := len(threads) - 1; i >= 0; i-- {
		other := &threads[i]
		if other.array != t.array || other.object != t.object || other.owner != t.owner {
			break
		}
		if other.covers(&t) {
			return threads
		}
		if t.covers(other) {
			threads = slices.Delete(threads, i, i+1)
		}
	}
	return append(threads, t)
}

// covers reports whether t allows all that another thread of the same alternative does.
func (t *thread) covers(other *thread) bool {
	if t.pending != other.pending {
		return false
	}
	if t.array != nil {
		return t.array.Covers(t.progress, other.progress)
	}
	return t.object.Covers(t.progress, other.progress)
}

// A move is a change of frame that needs no text.
type move uint8

const (
	openArray move = iota
	openObject
	nextItem
	closeContainer
	moves
)

// follow returns the frame that a move leads to, or noFrame.
func (t *stepper) follow(f *frame, m move) *frame {
	next := f.after[m].Load()
	if next != nil {
		return next
	}
	switch m {
	case openArray:
		next = t.openArray(f)
	case openObject:
		next = t.openObject(f)
	case nextItem:
		next = t.nextItem(f)
	default:
		next = t.close(f)
	}
	if !t.unsure {
		f.after[m].Store(next)
	}
	return next
}

func (t *stepper) openArray(f *frame) *frame {
	threads := make([]thread, 0, 2)
	for _, c := range f.pending {
		for _, a := range c.value.Arrays {
			threads = append(threads, thread{array: a, progress: a.Start(), owner: c})
		}
	}
	return t.intern(f, nil, nil, threads)
}

func (t *stepper) openObject(f *frame) *frame {
	threads := make([]thread, 0, 2)
	for _, c := range f.pending {
		for _, o := range c.value.Objects {
			threads = append(threads, thread{object: o, progress: o.Start(), owner: c})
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
			if c := t.choiceOf(option.Value, th.array.Unique); !c.fresh || t.hasUnused(f, c) {
				threads = add(threads, thread{array: th.array, progress: progress, owner: th.owner, pending: c})
			}
		}
	}
	return t.intern(f.parent, nil, f.used, threads)
}

// close returns the parent frame after the container, with the threads that it satisfies.
func (t *stepper) close(f *frame) *frame {
	owners := make([]*choice, 0, 4)
	for _, th := range f.threads {
		if th.array != nil && th.array.CanClose(th.progress) || th.object != nil && th.object.CanClose(th.progress) {
			owners = append(owners, th.owner)
		}
	}
	return t.survivors(f.parent, owners, f.parent.used)
}

// survivors returns f with only the threads whose pending value is among the accepted ones.
func (t *stepper) survivors(f *frame, accepted []*choice, used *usedSet) *frame {
	if len(accepted) == 0 {
		return noFrame
	}
	if len(f.pending) == 1 && used == f.used {
		return f
	}
	t.work.Spend(len(f.threads) * len(accepted) / 8)
	threads := make([]thread, 0, 2)
	for _, th := range f.threads {
		if slices.Contains(accepted, th.pending) {
			th.pending = nil
			threads = add(threads, th)
		}
	}
	return t.intern(f.parent, f.table, used, threads)
}
