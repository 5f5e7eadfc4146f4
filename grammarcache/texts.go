package grammarcache

import (
	"crypto/sha256"
	"hash/maphash"

	"logitgate/grammar"
)

// maxKeptText is the longest text that is remembered as it is. Comparing a text is quicker than hashing it, but a few
// long ones would push out all others.
const maxKeptText = 256 << 10

// A textKey tells a spec from all others.
type textKey struct {
	spec grammar.Spec // without its text, if that is long
	sum  digest       // of a long text
}

func textKeyOf(spec grammar.Spec) textKey {
	if len(spec.Text) <= maxKeptText {
		return textKey{spec: spec}
	}
	hash := sha256.New()
	piece := make([]byte, 32<<10) // so that the text is not copied whole
	for spec.Text != "" {
		n := copy(piece, spec.Text)
		hash.Write(piece[:n])
		spec.Text = spec.Text[n:]
	}
	spec.Text = "" // an empty end of the text would keep all of it alive
	return textKey{spec: spec, sum: digest(hash.Sum(nil))}
}

// parsed is what came of one text: a digest with notes, or a refusal.
type parsed struct {
	key     textKey
	digest  digest
	notes   []grammar.Note
	refusal *grammar.Error
}

func (c *Cache) remember(text *parsed) {
	cost := entryOverhead + len(text.key.spec.Text)
	for _, note := range text.notes {
		cost += len(note.Pointer) + len(note.Message)
	}
	if text.refusal != nil {
		cost += len(text.refusal.Pointer) + len(text.refusal.Message)
		defer c.texts.Wait() // ristretto stores late, and a client may try again at once
	}
	c.texts.Set(maphash.Comparable(c.seed, text.key), text, int64(cost))
}

// recall returns what came of a text, or nil.
func (c *Cache) recall(key textKey) *parsed {
	text, ok := c.texts.Get(maphash.Comparable(c.seed, key))
	if !ok || text.key != key {
		return nil
	}
	return text
}
