package normal

import (
	"encoding/binary"
)

// A Progress says how far a machine has come in one Array or Object. It is comparable, and its counters stop rising
// once they cannot matter, so that two prefixes with the same continuations have equal progress.
type Progress struct {
	length       int32  // items or keys so far
	nextOrdered  int32  // the ordered keys before this one have come, or have been passed over
	requiredLeft int32  // required keys still to come
	keysLeft     int32  // named keys that may still come
	unmet        uint64 // a bit for each need that is not yet met
	seen         string // a bit for each unordered named key that has come
	tally        tally  // for each count of an array, or for each finite region of an object, how many have come
}

// AppendKey appends bytes that are equal only for equal progress in the same alternative.
// requiredLeft and keysLeft follow from the other fields.
func (p Progress) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(p.length))
	key = binary.AppendUvarint(key, uint64(p.nextOrdered))
	key = binary.AppendUvarint(key, p.unmet)
	key = append(binary.AppendUvarint(key, uint64(len(p.seen))), p.seen...)
	return append(binary.AppendUvarint(key, uint64(len(p.tally))), p.tally...)
}

// A tally is an immutable list of counters that start at zero, as a string so that Progress is comparable.
type tally string

func (t tally) at(i int) int {
	if 4*i >= len(t) {
		return 0
	}
	return int(binary.LittleEndian.Uint32([]byte(t[4*i : 4*i+4])))
}

func (t tally) raised(i int) tally {
	counters := make([]byte, max(len(t), 4*i+4))
	copy(counters, t)
	binary.LittleEndian.PutUint32(counters[4*i:], uint32(t.at(i)+1))
	return tally(counters)
}

// withBit returns a set of bits, which is a string for the same reason, with one more of them set.
func withBit(set string, i int) string {
	grown := make([]byte, max(len(set), i/8+1))
	copy(grown, set)
	grown[i/8] |= 1 << (i % 8)
	return string(grown)
}
