package jsonmachine

import (
	"slices"

	"logitgate/grammar/internal/lowered/normal"
)

// This file keeps a compared container (draft.go) out of dead ends. If the items are {"on":true} and {"on":false}, and
// both are taken, then the comma after them is one already. So every change of a familiar frame is followed by a search
// for an ending that is not taken. The search makes the machine's own transitions, each of which searches on. It stops at
// the first new fact, and each way that fails ends in another taken item, so it is as short as those are few.

// ifCanDiffer returns f, or noFrame if each way to go on repeats an item.
func (t *stepper) ifCanDiffer(f *frame) *frame {
	switch {
	case !f.draft.mayRepeat() || t.isEndless(f):
		return f
	case !f.draft.isFamiliar():
		t.unsure = true
		return f
	case t.canGoOn(f):
		return f
	}
	return noFrame
}

// isEndless reports whether it is plain to see that a container has more endings than could ever be taken.
func (t *stepper) isEndless(f *frame) bool {
	return slices.ContainsFunc(f.threads, func(th thread) bool {
		switch {
		case th.pending != nil && th.pending.value.IsEndless(&t.work):
			return true
		case th.array != nil:
			return th.array.IsEndless(th.progress, &t.work)
		}
		return th.object.IsEndless(th.progress, &t.work)
	})
}

// canGoOn reports whether some transition leads on from a compared frame.
func (t *stepper) canGoOn(f *frame) bool {
	t.work.Spend(40)
	switch {
	case len(f.pending) > 0:
		return slices.ContainsFunc(f.pending, func(e *expectation) bool { return t.hasUntakenValue(f, e) })
	case t.follow(f, closeContainer) != noFrame:
		return true
	case f.isArray():
		return t.follow(f, nextItem) != noFrame
	}
	return t.hasNextKey(f)
}

// hasUntakenContainer reports whether an array or object that repeats no item meets one of the frame's expectations.
func (t *stepper) hasUntakenContainer(f *frame, e *expectation) bool {
	if len(f.pending) == 1 {
		return t.follow(f, openObject) != noFrame || t.follow(f, openArray) != noFrame
	}
	only := []*expectation{e}
	return t.openObject(f, only) != noFrame || t.openArray(f, only) != noFrame
}

// hasNextKey reports whether an object can take one more key.
func (t *stepper) hasNextKey(f *frame) bool {
	keys := t.nextKeys(f)
	if !keys.any || !f.draft.mayRepeat() {
		return keys.any
	}
	// The order of keys makes no difference to a value, so one order is enough to find each.
	needsKey := true
	for _, th := range f.threads {
		ranks := f.table.ranking(th.object)
		first, isRequired := th.object.FirstKeys(th.progress, &t.work)
		if slices.ContainsFunc(first, func(key int) bool { return t.afterNamedKey(f, ranks.rankOf[key]) != noFrame }) {
			return true
		}
		needsKey = needsKey && isRequired
	}
	if needsKey {
		return false
	}
	isFree := func(l *lexeme) bool { return t.hasUntakenEnding(f, l, l.start, "") }
	return slices.ContainsFunc(keys.free, isFree) || t.anyNamedKey(f, 0, int32(len(f.table.named.literals)))
}

// anyNamedKey reports whether a key of the table may come, of the ranks from lo up to hi.
func (t *stepper) anyNamedKey(f *frame, lo, hi int32) bool {
	keys := t.nextKeys(f)
	if !f.draft.mayRepeat() {
		return keys.anyIn(lo, hi)
	}
	t.work.Spend(int(hi-lo) / 4)
	for rank := lo; rank < hi; rank++ {
		if keys.has(rank) && t.afterNamedKey(f, rank) != noFrame {
			return true
		}
	}
	return false
}

// isRuledOut reports whether a whole canonical text of a lexeme is taken, or leads only to items that are.
func (t *stepper) isRuledOut(f *frame, l *lexeme, text string) bool {
	if l.mustDiffer() && t.isTaken(f, text) {
		return true
	}
	t.work.Spend(4)
	if !f.draft.isFamiliar() || !f.draft.facts.has(f.draft.next+text) {
		t.noteUntaken(f)
		return false
	}
	used := f.used
	if l.mustDiffer() {
		used = t.use(f, text)
	}
	if l.expectation == nil {
		return t.afterFreeKey(f, []*lexeme{l}, used, text) == noFrame
	}
	return t.afterValue(f, []*expectation{l.expectation}, used, t.draftAfterScalar(f.draft, text)) == noFrame
}

// closeCompared returns the parent frame after a compared container that meets some expectations, unless it is taken.
func (t *stepper) closeCompared(f *frame, met []*expectation) *frame {
	t.work.Spend(40)
	parent, text := f.parent, f.closedText()
	used := parent.used
	switch {
	case !slices.ContainsFunc(met, (*expectation).isUnique):
	case text == unknownText:
		t.noteUntaken(parent)
		used = used.withAnonymous()
	case t.isTaken(parent, text):
		met = slices.DeleteFunc(met, (*expectation).isUnique)
	default:
		used = t.use(parent, text)
	}
	return t.afterValue(parent, met, used, draftAfterContainer(parent.draft, f.draft, text))
}

// awaitsUnique reports whether the value that is due must differ from the array's items, for some thread.
func (f *frame) awaitsUnique() bool { return slices.ContainsFunc(f.pending, (*expectation).isUnique) }

// expectIn returns the expectation of a value in the frame's container.
func (t *stepper) expectIn(f *frame, v *normal.Value, unique bool) *expectation {
	return t.expect(expectationKey{value: v, unique: unique, compared: f.draft.isCompared()})
}

// detours are the bytes that can come between two of JSON's tokens, with those that bring the end nearest first.
const detours = `}],"0123456789tfn-[{`

// avoidRepeat returns a suggested piece, or if that could lead only to taken items, a byte that need not.
func (t *suggester) avoidRepeat(s State, piece string) string {
	next := s
	if piece != "" && t.feed(&next, []byte(piece)) {
		return piece
	}
	for i := range len(detours) {
		next = s
		if t.step(&next, detours[i]) {
			return detours[i : i+1]
		}
	}
	return ""
}
