package jsonmachine

import (
	"encoding/binary"
	"hash/maphash"
	"strconv"
	"unsafe"
)

// This file keeps what has been written of an array or object that lies in an item of a unique array. We call such a
// container compared. When it closes it becomes a short text, a digest of its entries, which is the same for any order
// of keys and any spelling. That text is then taken, or not, as a scalar is.
//
// To tell early that an item cannot become a taken one, all that the items hold is noted as facts. A fact is a key, a
// scalar, a bracket or a length, after its place: a hash of the keys that lead to it. An item with a fact that is new
// differs from all before it. Until it has one it is familiar, and differ.go checks each step.

// A draft is what a frame knows of compared containers. It is immutable, and nil where there have been none.
type draft struct {
	facts *usedSet // of all that has been written in the outermost unique array
	place uint64   // of the container
	next  string   // the place of the key or value that is due, as facts begin with it

	key    string    // of the value that is due; in an array, its index
	length int       // of an array, with the item that is due
	digest [2]uint64 // the sum of the entries' hashes

	compared  bool // it is false for the outermost unique array, which only keeps the facts
	rivalled  bool // when it opened, an item around it could still become a taken one
	novel     bool // it has a fact that was new
	anonymous bool // it holds a text that is not known, so the digest says nothing
	blind     bool // an item around it must differ from one that is not known
}

// unknownText stands for an anonymous key or value.
const unknownText = ""

func (d *draft) isCompared() bool { return d != nil && d.compared }

// isFamiliar reports whether an item that the container is part of may still become one that is known to be taken.
func (d *draft) isFamiliar() bool { return d != nil && d.rivalled && !d.novel }

func (d *draft) isBlind() bool { return d != nil && d.blind }

// mayRepeat reports whether an item that the container is part of may still become a taken one, known or not.
func (d *draft) mayRepeat() bool { return d.isFamiliar() || d.isBlind() }

// moveTo makes the place under a key the next one. The keys and lengths of a container lie under "".
func (d *draft) moveTo(key string) {
	place := maphash.Comparable(usedSeeds[0], [2]uint64{d.place, maphash.String(usedSeeds[0], key)})
	d.next = string(binary.LittleEndian.AppendUint64(nil, place))
}

// note adds the fact that a text stands at the next place.
func (t *stepper) note(d *draft, text string) {
	t.work.Spend(60 + len(text)/4)
	if text == unknownText {
		d.novel = true
		d.anonymous = true
		return
	}
	if fact := d.next + text; !d.facts.has(fact) {
		d.novel = true
		d.facts = d.facts.with(fact)
		t.work.Spend(2 * len(d.facts.run))
	}
}

// draftInside returns the draft of a container that opens in f with a bracket.
func (t *stepper) draftInside(f *frame, bracket string) *draft {
	isItem := f.awaitsUnique()
	if !isItem && !f.draft.isCompared() {
		return nil
	}
	d := &draft{
		compared: true,
		rivalled: f.draft.isFamiliar() || isItem && f.used != nil,
		blind:    f.draft.isBlind() || isItem && f.used.isAnonymous(),
	}
	if f.draft != nil {
		d.facts = f.draft.facts
	}
	if f.draft.isCompared() {
		d.place = binary.LittleEndian.Uint64([]byte(f.draft.next))
	}
	d.moveTo("")
	t.note(d, bracket)
	return d
}

// draftAfterKey returns the draft of an object after a canonical key.
func (t *stepper) draftAfterKey(before *draft, key string) *draft {
	if !before.isCompared() {
		return before
	}
	d := *before
	t.note(&d, key)
	d.key = key
	d.moveTo(":" + key)
	return &d
}

// draftBeforeItem returns the draft of an array that waits for one more item. All items have one place.
func (t *stepper) draftBeforeItem(before *draft) *draft {
	if !before.isCompared() {
		return before
	}
	d := *before
	d.key = strconv.Itoa(d.length)
	d.length++
	t.note(&d, d.key)
	d.moveTo(",")
	return &d
}

// draftAfterScalar returns the draft of a container after a canonical scalar.
func (t *stepper) draftAfterScalar(before *draft, text string) *draft {
	if !before.isCompared() {
		return before
	}
	d := *before
	t.note(&d, text)
	d.addEntry(text)
	return &d
}

// draftAfterContainer returns the draft of a frame after the compared container in it, whose text is given.
func draftAfterContainer(before, inner *draft, text string) *draft {
	var d draft
	if before != nil {
		d = *before
	}
	d.facts = inner.facts
	if d.compared {
		d.novel = d.novel || inner.novel
		d.anonymous = d.anonymous || inner.anonymous
		d.addEntry(text)
	}
	return &d
}

// addEntry adds the value that was due to the digest.
func (d *draft) addEntry(text string) {
	entry := d.key + ":" + text
	for i, seed := range usedSeeds {
		d.digest[i] += maphash.String(seed, entry)
	}
	d.key = ""
	d.moveTo("")
}

// closedText returns the text that stands for the compared container of f, if it ends here.
func (f *frame) closedText() string {
	if f.draft.anonymous {
		return unknownText
	}
	text := []byte("{")
	if f.isArray() {
		text = []byte("[")
	}
	text = binary.LittleEndian.AppendUint64(text, f.draft.digest[0])
	return string(binary.LittleEndian.AppendUint64(text, f.draft.digest[1]))
}

// appendKey appends bytes that name the draft, among those under one parent frame.
func (d *draft) appendKey(key []byte) []byte {
	if d == nil {
		return append(key, 0)
	}
	flags := byte(1)
	for _, flag := range [...]bool{d.novel, d.anonymous} { // the others follow from the parent
		flags <<= 1
		if flag {
			flags++
		}
	}
	key = d.facts.appendKey(append(key, flags))
	key = binary.LittleEndian.AppendUint64(key, d.digest[0])
	key = binary.LittleEndian.AppendUint64(key, d.digest[1])
	key = binary.AppendUvarint(key, uint64(d.length))
	return append(binary.AppendUvarint(key, uint64(len(d.key))), d.key...)
}

// bytes returns about how much memory the draft takes, with all its facts.
func (d *draft) bytes() int64 {
	if d == nil {
		return 0
	}
	return int64(unsafe.Sizeof(*d)) + int64(len(d.key)) + d.facts.bytes()
}

// bytesBeyond returns about how much memory the draft takes that the draft of the frame around it does not.
func (d *draft) bytesBeyond(outer *draft) int64 {
	if d == nil || outer == nil {
		return d.bytes()
	}
	return d.bytes() - outer.facts.bytes()
}

// footprint returns the bytes that a draft has beyond the one that it was made from.
func (d *draft) footprint() int {
	if d == nil {
		return 0
	}
	return int(unsafe.Sizeof(*d)) + len(d.key) + d.facts.footprint()
}
