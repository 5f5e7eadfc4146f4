package regular

import "slices"

// sortSuffixes returns the offset of each suffix of text, in their order. The letters of text are below alphabet.
//
// It takes linear time, by induced sorting (G. Nong, S. Zhang and W. H. Chan, "Two efficient algorithms for linear
// time suffix array construction", 2011). A suffix rises if it is less than the next one, and a valley is one that
// rises after one that does not. The order of the valleys settles that of all the rest, and is found by sorting a
// text of at most half the length.
func sortSuffixes[Letter byte | int32](text []Letter, alphabet int, charge func(steps int)) []int32 {
	if len(text) == 0 {
		return nil
	}
	s := suffixSorter[Letter]{
		text:   text,
		rises:  make([]bool, len(text)),
		bounds: make([]int32, alphabet+1),
		order:  make([]int32, len(text)),
		charge: charge,
	}
	for i := len(text) - 2; i >= 0; i-- {
		s.rises[i] = text[i] < text[i+1] || text[i] == text[i+1] && s.rises[i+1]
	}
	var valleys []int32
	for i, letter := range text {
		s.bounds[int(letter)+1]++
		if s.isValley(int32(i)) {
			valleys = append(valleys, int32(i))
		}
	}
	for letter := range alphabet {
		s.bounds[letter+1] += s.bounds[letter]
	}

	s.induce(valleys) // in any order, they come out sorted as far as the next valley
	ranks, distinct := s.rank(valleys)
	sorted := make([]int32, len(valleys))
	if distinct == len(valleys) {
		for i, rank := range ranks {
			sorted[rank] = valleys[i]
		}
	} else {
		for rank, i := range sortSuffixes(ranks, distinct, charge) {
			sorted[rank] = valleys[i]
		}
	}
	s.induce(sorted)
	return s.order
}

// A suffixSorter holds one level of sortSuffixes.
type suffixSorter[Letter byte | int32] struct {
	text   []Letter
	rises  []bool
	bounds []int32 // by letter: where the suffixes that begin with it begin in order
	order  []int32
	charge func(steps int)
}

func (s *suffixSorter[Letter]) isValley(i int32) bool { return i > 0 && s.rises[i] && !s.rises[i-1] }

// induce fills order from that of the valleys. An entry of 0 has no suffix before it, so it also serves as a blank.
func (s *suffixSorter[Letter]) induce(valleys []int32) {
	s.charge(3 * len(s.text))
	clear(s.order)
	next := slices.Clone(s.bounds[1:])
	putLast := func(i int32) {
		next[s.text[i]]--
		s.order[next[s.text[i]]] = i
	}
	putFirst := func(i int32) {
		s.order[next[s.text[i]]] = i
		next[s.text[i]]++
	}
	for _, i := range slices.Backward(valleys) {
		putLast(i)
	}

	copy(next, s.bounds)
	putFirst(int32(len(s.text) - 1))
	for _, i := range s.order {
		if i > 0 && !s.rises[i-1] {
			putFirst(i - 1)
		}
	}

	copy(next, s.bounds[1:])
	for _, i := range slices.Backward(s.order) {
		if i > 0 && s.rises[i-1] {
			putLast(i - 1)
		}
	}
}

// rank numbers the valleys by their texts up to the next valley, and returns how many of those differ.
func (s *suffixSorter[Letter]) rank(valleys []int32) (ranks []int32, distinct int) {
	byOffset := make([]int32, len(s.text)/2+1) // no two valleys are neighbours
	var previous int32
	for _, i := range s.order {
		if !s.isValley(i) {
			continue
		}
		if distinct == 0 || !s.alike(previous, i) {
			distinct++
		}
		byOffset[i/2] = int32(distinct - 1)
		previous = i
	}
	ranks = make([]int32, len(valleys))
	for k, i := range valleys {
		ranks[k] = byOffset[i/2]
	}
	return ranks, distinct
}

// alike reports whether two valleys have the same text up to the next valley.
func (s *suffixSorter[Letter]) alike(a, b int32) bool {
	for n := int32(0); int(max(a, b)+n) < len(s.text) && s.text[a+n] == s.text[b+n]; n++ {
		aEnds, bEnds := s.isValley(a+n), s.isValley(b+n)
		if n > 0 && (aEnds || bEnds) {
			return aEnds && bEnds
		}
	}
	return false
}
