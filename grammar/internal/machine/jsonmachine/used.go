package jsonmachine

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"

	"logitgate/grammar/internal/store/trie"
)

// A usedSet is an immutable set of canonical texts; nil is the empty one.
//
// It is a list of sorted runs, whose lengths are the powers of two that add up to its size: five texts are a run
// of one and an older run of four. So adding a text shares nearly all of the old set, and prefixes can be searched.
type usedSet struct {
	run       []string
	older     *usedSet
	hash      [2]uint64 // the sum of the texts' keyed hashes, which names the set whatever their order
	anonymous bool      // it also holds a text that is not known
	newBytes  int32     // the length of the text that was added last
	longest   int32     // the length of the longest text
	total     int64     // see bytes
}

var usedSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func (u *usedSet) has(text string) bool {
	for ; u != nil; u = u.older {
		if _, found := slices.BinarySearch(u.run, text); found {
			return true
		}
	}
	return false
}

// hasPrefix reports whether a text of the set begins with the prefix.
func (u *usedSet) hasPrefix(prefix string) bool {
	for ; u != nil; u = u.older {
		i, _ := slices.BinarySearch(u.run, prefix)
		if i < len(u.run) && strings.HasPrefix(u.run[i], prefix) {
			return true
		}
	}
	return false
}

// addNextBytes adds the next byte of each text that begins with an unfinished string.
func (u *usedSet) addNextBytes(set *trie.ByteSet, prefix string) {
	offset := int32(len(prefix))
	for ; u != nil; u = u.older {
		first, _ := slices.BinarySearch(u.run, prefix)
		count, _ := slices.BinarySearch(u.run[first:], prefix+"\xff") // UTF-8 has no such byte
		for at, end := int32(first), int32(first+count); at < end; {
			b := u.run[at][offset]
			set.Add(b)
			at = firstFrom(u.run, at, end, offset, int(b)+1)
		}
	}
}

func (u *usedSet) isAnonymous() bool { return u != nil && u.anonymous }

// with returns the set with a text that it does not have.
func (u *usedSet) with(text string) *usedSet {
	next := &usedSet{run: []string{text}, older: u, newBytes: int32(len(text))}
	if u != nil {
		next.hash = u.hash
		next.anonymous = u.anonymous
		next.longest = u.longest
	}
	next.longest = max(next.longest, next.newBytes)
	next.total = u.bytes() + int64(len(text)) + 32
	for i, seed := range usedSeeds {
		next.hash[i] += maphash.String(seed, text)
	}
	// Merge runs of equal length, as a binary counter carries.
	for next.older != nil && len(next.older.run) <= len(next.run) {
		next.run = merged(next.run, next.older.run)
		next.older = next.older.older
	}
	return next
}

// withAnonymous returns the set with a text that is not known.
func (u *usedSet) withAnonymous() *usedSet {
	next := usedSet{}
	if u != nil {
		next = *u
	}
	next.anonymous = true
	return &next
}

// merged returns the texts of two sorted lists, sorted.
func merged(a, b []string) []string {
	all := make([]string, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0] < a[0] {
			a, b = b, a
		}
		all = append(all, a[0])
		a = a[1:]
	}
	all = append(all, a...)
	return append(all, b...)
}

// appendKey appends bytes that name the set.
func (u *usedSet) appendKey(key []byte) []byte {
	if u == nil {
		return append(key, 0)
	}
	if u.anonymous {
		key = append(key, 1)
	} else {
		key = append(key, 2)
	}
	key = binary.LittleEndian.AppendUint64(key, u.hash[0])
	return binary.LittleEndian.AppendUint64(key, u.hash[1])
}

// bytes returns about how much memory the whole set takes.
func (u *usedSet) bytes() int64 {
	if u == nil {
		return 0
	}
	return u.total
}

// footprint returns the bytes that a set has beyond the one that it was made from: its newest text, and
// an average share of the runs.
func (u *usedSet) footprint() int {
	if u == nil {
		return 0
	}
	return 256 + int(u.newBytes)
}
