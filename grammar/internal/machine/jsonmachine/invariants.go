package jsonmachine

import (
	"fmt"
	"hash/maphash"
	"slices"

	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// These checks run only under the build tag "invariants". Each panics with what it found.

// How many tokens checkMask takes from each of its lists.
const (
	computedSample   = 12 // for a mask that a walk has just made
	rememberedSample = 2  // for one that was found under a key that differs from the state
)

// maxMasksChecked is for each machine. It keeps tests with very long outputs quick.
const maxMasksChecked = 2000

var sampleSeed = maphash.MakeSeed()

func require(holds bool, what string) {
	if !holds {
		panic("jsonmachine: it must hold that " + what)
	}
}

// checkMask checks on a sample of tokens that the mask of s has just those that s can read byte by byte. That
// covers the summaries, the corrections for unique texts and MaskKey. Each state has a sample of its own.
func (m *Machine) checkMask(s *State, allowed *mask.Mask, sample int) {
	if s.text.head != nil || len(s.text.tail) > maxTail {
		return // each token that ends a long text copies it, which would make the text quadratic
	}
	if m.masksChecked.Add(1) > maxMasksChecked {
		return
	}
	defer work.Recover(new(error)) // a costly state is checked only in part
	t := stepper{Machine: m, work: work.PerStep / 64}
	v := m.Leaves.Vocabulary
	offset := int(maphash.Comparable(sampleSeed, *s) >> 40)
	listed, _ := allowed.Sparse()
	// Tokens with a quote are the likeliest to be wrong, since they cross from one key or string to the next.
	for _, tokens := range [...][]int32{v.Root.All(), v.Quoted.All(), listed} {
		count := min(sample, len(tokens))
		for i := range count {
			token := tokens[(offset+i*len(tokens)/count)%len(tokens)]
			if v.IsControl(token) {
				continue
			}
			next := *s
			t.unsure = false
			reads := t.reads(&next, v.Bytes(token))
			if !t.unsure && reads != allowed.Has(token) {
				panic(fmt.Sprintf("jsonmachine: the mask is wrong about %q, in a state like %s", v.Bytes(token), s.Stub()))
			}
		}
	}
}

// reads reports whether some text can follow s, which it leaves undefined.
func (t *stepper) reads(s *State, text []byte) (ok bool) {
	if !t.IsStyled() || len(text) == 0 {
		return t.feed(s, text)
	}
	t.branch(s, input{b: text[0]}, "", func(next State, _ string) { ok = ok || t.reads(&next, text[1:]) })
	return ok
}

// checkState checks that the parts of a live state fit together.
func checkState(s *State) {
	f := s.frame
	require(len(f.threads) > 0, "a live state has a thread")
	require(0 <= s.blanks && s.blanks <= MaxBlanks, "blanks are within their bounds")
	switch s.phase {
	case opened:
		require(!f.isRoot(), "the root has no bracket")
	case beforeKey, inKey:
		require(f.table != nil, "only an object has keys")
	case afterKey, beforeValue, inValue:
		require(len(f.pending) > 0, "a value that is due is expected")
	}
	if s.inGap() {
		require(s.reading == reading{} && s.text == uniqueText{}, "a gap has no reading and no text")
		return
	}
	keepsText := false
	for r := &s.reading; r != nil; r = r.next {
		require(r.inLeaf() || r.lo < r.hi, "a reading of literals has one left")
		require(!r.complete(), "a complete key or scalar is finished at once")
		require(r.inNumber() == s.InNumber(), "all readings are numbers, or none")
		require(s.phase == inKey || slices.Contains(f.pending, r.lexeme.expectation), "a scalar is read for an expectation")
		require(s.phase == inValue || r.inLeaf() || r == &s.reading, "the reading of named keys is the first")
		keepsText = keepsText || r.keepsText()
	}
	require(!keepsText || s.text != uniqueText{}, "a text is kept while a reading needs it")
	require(!s.text.mayCollide || s.text.head == nil, "a text that may collide is all in its tail")
}

// checkFrame checks a new frame of a container.
func checkFrame(f *frame) {
	for i := range f.threads {
		th := &f.threads[i]
		require((th.array != nil) == f.isArray() && (th.object != nil) != f.isArray(), "a thread is of its frame's kind")
		require(th.array != nil || f.table.ranking(th.object) != nil, "a key table knows each alternative")
		require(slices.Contains(f.parent.pending, th.owner), "the parent frame expects each alternative")
		require((th.pending != nil) == (len(f.pending) > 0), "all threads wait for a value, or none")
	}
}
