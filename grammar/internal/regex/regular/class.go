package regular

import (
	"cmp"
	"slices"
	"unicode"
)

// A Range is the characters from Lo to Hi, inclusive.
type Range struct{ Lo, Hi rune }

// scalars are the code points that are not surrogates.
var scalars = []Range{{0, 0xD7FF}, {0xE000, unicode.MaxRune}}

// foldGroups are the sets of characters that a folded vocabulary cannot tell apart.
var foldGroups = [][]Range{{{'a', 'z'}}, {{'A', 'Z'}}, {{'0', '9'}}, others}

// others is the characters beyond ASCII, but for the blanks and line ends that \s and the dot tell apart.
var others = Complement([]Range{
	{0, 0x7F}, {0xA0, 0xA0}, {0x1680, 0x1680}, {0x2000, 0x200A}, {0x2028, 0x2029},
	{0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF},
})

// IsOther reports whether c is beyond ASCII, and no blank or line end. Most patterns treat all those alike.
func IsOther(c rune) bool { return contains(others, c) }

// Class returns the expression for one character in any of the ranges. Surrogates are left out.
func (s *Store) Class(ranges ...Range) *Expr {
	s.lock()
	defer s.unlock()
	return s.class(ranges)
}

func (s *Store) class(ranges []Range) *Expr {
	ranges = normalise(ranges)
	if len(ranges) == 0 {
		return s.nothing
	}
	return s.intern(form{op: opClass, ranges: ranges})
}

// Complement returns the scalar values that are in none of the ranges.
func Complement(ranges []Range) []Range {
	gaps := make([]Range, 0, len(ranges)+1)
	next := rune(0)
	for _, r := range normalise(ranges) {
		gaps = append(gaps, Range{next, r.Lo - 1})
		next = r.Hi + 1
	}
	return normalise(append(gaps, Range{next, unicode.MaxRune}))
}

// normalise returns the scalar values in ranges as a new list, sorted and merged.
func normalise(ranges []Range) []Range {
	clipped := make([]Range, 0, len(ranges))
	for _, r := range ranges {
		for _, valid := range scalars {
			if lo, hi := max(r.Lo, valid.Lo), min(r.Hi, valid.Hi); lo <= hi {
				clipped = append(clipped, Range{lo, hi})
			}
		}
	}
	slices.SortFunc(clipped, func(a, b Range) int { return cmp.Compare(a.Lo, b.Lo) })
	merged := clipped[:0]
	for _, r := range clipped {
		if last := len(merged) - 1; last >= 0 && r.Lo <= merged[last].Hi+1 {
			merged[last].Hi = max(merged[last].Hi, r.Hi)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// search returns the index of the first of the sorted ranges that does not end before c.
func search(ranges []Range, c rune) int {
	lo, hi := 0, len(ranges)
	for lo < hi {
		if middle := (lo + hi) / 2; ranges[middle].Hi < c {
			lo = middle + 1
		} else {
			hi = middle
		}
	}
	return lo
}

func contains(ranges []Range, c rune) bool {
	i := search(ranges, c)
	return i < len(ranges) && ranges[i].Lo <= c
}

// folds reports whether normalised ranges hold all or none of each fold group.
func folds(ranges []Range) bool {
	for _, group := range foldGroups {
		some, all := false, true
		for _, part := range group {
			i := search(ranges, part.Lo)
			some = some || i < len(ranges) && ranges[i].Lo <= part.Hi
			all = all && i < len(ranges) && ranges[i].Lo <= part.Lo && part.Hi <= ranges[i].Hi
		}
		if some && !all {
			return false
		}
	}
	return true
}
