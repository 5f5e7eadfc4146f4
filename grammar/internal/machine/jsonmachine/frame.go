package jsonmachine

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"unsafe"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/invariants"
)

// A frame is an open array or object, or the root. It is immutable but for its caches. A state moves to another
// only at a bracket, a key, a comma in an array, or a value that rules out a thread or must not come again.
type frame struct {
	id      uint64
	parent  *frame // as it was when this container opened; nil for the root
	depth   int    // 0 for the root
	kept    int64  // the bytes that it keeps alive, with the frames around it
	threads []thread
	table   *keyTable // nil unless this is an object
	used    *usedSet  // the free keys so far, or the items of a unique array
	draft   *draft    // what has been written, in an item of a unique array

	// These follow from the threads.
	pending []*expectation // without repeats
	starts  trie.ByteSet   // the bytes that a pending value can begin with

	// These are caches; see follow and nextKeys.
	after [transitions]atomic.Pointer[frame]
	keys  atomic.Pointer[keySet]

	key string // under which it is interned; empty for the root
}

// A thread is one alternative of a container that is still alive. An alternative can have several, if a value
// could count for it in more than one way.
type thread struct {
	array    *normal.Array // the alternative is one of these two, and neither at the root
	object   *normal.Object
	progress normal.Progress // it already counts the pending value
	owner    *expectation    // of the parent frame; it is met if this thread closes
	pending  *expectation    // of the next value, if one is due
}

// What a frame and each of its threads take, with their part of its key.
const (
	frameBytes  = int64(unsafe.Sizeof(frame{})) + 64
	threadBytes = int64(unsafe.Sizeof(thread{})) + 24
)

// noFrame is where a byte leads that no thread survives. Unlike nil, it can be cached.
var noFrame = &frame{}

// lastID numbers frames and key tables.
var lastID atomic.Uint64

func (f *frame) isRoot() bool { return f.parent == nil }

func (f *frame) isArray() bool { return f.table == nil && f.parent != nil }

func (f *frame) canClose() bool {
	return slices.ContainsFunc(f.threads, func(th thread) bool { return th.canClose() })
}

// clearCaches lets go of the frames that f leads to.
func (f *frame) clearCaches() {
	for i := range f.after {
		f.after[i].Store(nil)
	}
	f.keys.Store(nil)
}

func (f *frame) footprint() int {
	own := int(unsafe.Sizeof(*f)) + len(f.threads)*int(unsafe.Sizeof(thread{})) + 2*len(f.key)
	return own + f.used.footprint() + f.draft.footprint()
}

func newFrame(parent *frame, table *keyTable, used *usedSet, d *draft, threads []thread) *frame {
	f := &frame{id: lastID.Add(1), parent: parent, table: table, used: used, draft: d, threads: slices.Clone(threads)}
	if parent != nil {
		f.depth = parent.depth + 1
		f.kept = parent.kept + frameBytes + threadBytes*int64(len(threads)) + used.bytes() + d.bytesBeyond(parent.draft)
	}
	for _, th := range threads {
		if th.pending != nil && !slices.Contains(f.pending, th.pending) {
			f.pending = append(f.pending, th.pending)
			f.starts.AddAll(&th.pending.starts)
		}
	}
	return f
}

// intern returns the one frame with this content, or noFrame if no thread is left.
func (t *stepper) intern(parent *frame, table *keyTable, used *usedSet, d *draft, threads []thread) *frame {
	if len(threads) == 0 {
		return noFrame
	}
	t.work.Spend(8 + 6*len(threads))
	var tableID uint64
	if table != nil {
		tableID = table.id
	}
	key := make([]byte, 0, 128)
	key = binary.AppendUvarint(key, parent.id)
	key = used.appendKey(key)
	key = d.appendKey(key)
	key = binary.AppendUvarint(key, tableID)
	for i := range threads {
		th := &threads[i]
		key = binary.AppendUvarint(key, th.alternativeID())
		key = th.progress.AppendKey(key)
		key = th.owner.appendKey(key)
		key = th.pending.appendKey(key)
	}
	if known := t.frames.Find(unsafe.String(&key[0], len(key))); known != nil { // Find keeps no key, so none is copied
		return known
	}
	t.work.Spend(80 + 4*len(threads) + len(threads)*len(threads)/32)
	f := newFrame(parent, table, used, d, threads)
	f.key = string(key)
	if invariants.Enabled {
		checkFrame(f)
	}
	return t.frames.Keep(t.account, f.key, f, f.footprint())
}

func (th *thread) alternativeID() uint64 {
	if th.array != nil {
		return uint64(th.array.ID)
	}
	return uint64(th.object.ID)
}

// canClose reports whether the thread's container may end here.
func (th *thread) canClose() bool {
	if th.array != nil {
		return th.array.CanClose(th.progress)
	}
	return th.object != nil && th.object.CanClose(th.progress)
}

// awaiting returns the thread after a key or a comma, which waits for a value.
func (th thread) awaiting(progress normal.Progress, value *expectation) thread {
	th.progress = progress
	th.pending = value
	return th
}

// covers reports whether th allows all that another thread of the same alternative does.
func (th *thread) covers(other *thread) bool {
	if th.pending != other.pending {
		return false
	}
	if th.array != nil {
		return th.array.Covers(th.progress, other.progress)
	}
	return th.object.Covers(th.progress, other.progress)
}

// addThread appends a thread, and keeps only those of its alternative that no other covers. Otherwise each value
// that may or may not count for a keyword such as contains would double them.
func addThread(threads []thread, th thread) []thread {
	// The threads of one alternative lie together, at the end.
	for i := len(threads) - 1; i >= 0; i-- {
		other := &threads[i]
		if other.array != th.array || other.object != th.object || other.owner != th.owner {
			break
		}
		if other.covers(&th) {
			return threads
		}
		if th.covers(other) {
			threads = slices.Delete(threads, i, i+1)
		}
	}
	return work.Append(threads, th)
}
