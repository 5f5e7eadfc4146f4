package trie

// A ByteSet is a set of bytes. The zero value is empty.
type ByteSet [4]uint64

// AllBytes holds every byte.
var AllBytes = ByteSet{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}

// SetOf returns the set of the bytes of text.
func SetOf(text string) (s ByteSet) {
	for i := range len(text) {
		s.Add(text[i])
	}
	return s
}

// Has reports whether b is in the set.
func (s *ByteSet) Has(b byte) bool { return s[b/64]>>(b%64)&1 != 0 }

// Add puts b in the set.
func (s *ByteSet) Add(b byte) { s[b/64] |= 1 << (b % 64) }

// AddAll puts the bytes of other in the set.
func (s *ByteSet) AddAll(other *ByteSet) {
	for i, word := range other {
		s[i] |= word
	}
}

// Intersects reports whether the sets have a byte in common.
func (s *ByteSet) Intersects(other *ByteSet) bool {
	return s[0]&other[0]|s[1]&other[1]|s[2]&other[2]|s[3]&other[3] != 0
}

// IsEmpty reports whether the set has no byte.
func (s *ByteSet) IsEmpty() bool { return s[0]|s[1]|s[2]|s[3] == 0 }

// Common returns the bytes that are in both sets.
func (s *ByteSet) Common(other *ByteSet) ByteSet {
	return ByteSet{s[0] & other[0], s[1] & other[1], s[2] & other[2], s[3] & other[3]}
}

// Without returns the bytes of the set that are not in other.
func (s *ByteSet) Without(other *ByteSet) ByteSet {
	return ByteSet{s[0] &^ other[0], s[1] &^ other[1], s[2] &^ other[2], s[3] &^ other[3]}
}
